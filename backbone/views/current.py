"""The view and summary of motor current.

The axis is logarithmic in multiples of the supply frequency, and sizes are relative to the
fundamental, so that one backbone takes every motor, supply and clamp.
"""

import numpy as np

from motorfm.backbone.measurements.phasors import HARMONICS, THIRD_TURN, TINY, ComplexArray, measure_phasors
from motorfm.backbone.view1.analysis import BINS, CUES, PLANES, Analysis
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup, FloatArray

EDGES = np.geomspace(1 / 64, 64, BINS + 1)
ORDERS = np.sqrt(EDGES[1:] * EDGES[:-1])
# Each bin shows the symmetrical components of the harmonic nearest to it.
NEAREST_HARMONIC = np.rint(ORDERS).clip(1, HARMONICS + 1).astype(int) - 1
HARMONIC_COMB = np.exp(-0.5 * (np.log(ORDERS / np.rint(ORDERS).clip(1, HARMONICS)) / 0.01) ** 2)
# Third-octave bands, over which the floor is a median.
FLOOR_BINS = 24
# 100 dB under the fundamental. What is lower tells of the recorder, not of the motor.
QUIETEST = 1e-10
# Healthy motors have a negative-sequence ratio of about this size.
USUAL_RATIO = 0.03
# Bands of distance from the supply line, in its multiples: the slip's up to 0.2, then the shaft's.
SIDEBAND_EDGES = np.searchsorted(
    ORDERS, [0, 0.025, 0.04, 0.06, 0.09, 0.13, 0.2, 0.26, 0.35, 0.43, 0.52, 0.85, 1]
)
# Sound rotors stay under this share of the fundamental.
USUAL_SIDEBAND = 0.003
# The highest bin of folded noise, over the floor's power.
NOISE_PEAKS = 20
# On a drive a short's current grows with the frequency, or with its square where a current loop fights it.
SHORT_GROWTH = 1.5
# Below this, a negative-sequence ratio is noise.
SMALLEST_RATIO = 0.001
# Radians for each factor of e in a short's current, so that one turn spans a factor of eight.
HELIX_PACE = 3

HEAD_WEIGHTS = {
    "asymmetry": 0.7,
    "short": 1.0,
    "short_size": 0.15,
    "operation": 0.1,
    "cues": 0.02,
    "fault": 0.005,
    "sound": 0.005,
}


def analyse(windows: FloatArray, group: ChannelGroup, machine: Machine) -> Analysis:
    """`windows` has shape (windows, phases, samples). The phases come out as one channel."""
    count, phases, length = windows.shape
    phasors = measure_phasors(windows, group.sample_rate)
    harmonics = abs(phasors.sequences(phasors.harmonics))
    size = harmonics[:, 0, 0] + TINY
    power = np.square(abs(phasors.sequences(phasors.rest)[:, :2]) / size[:, None, None]) + QUIETEST
    cycles = phasors.hz * length / group.sample_rate
    ratios = phasors.ratios()

    view = np.zeros((count, PLANES, BINS), np.float32)
    for planes, spectra, line in zip(view, power, cycles, strict=True):
        _draw_spectra(planes, spectra, line)
    shown = np.pad(_compressed(ratios), ((0, 0), (0, 0), (0, 1)))[..., NEAREST_HARMONIC]
    view[:, 4:6], view[:, 6:8] = shown.real, shown.imag
    view[:, 9] = np.linspace(-1, 1, BINS)
    view[:, 10] = HARMONIC_COMB
    view[:, 11] = np.log2(phasors.hz / 50)[:, None] / 2
    view[:, 12] = phases - 2

    cues = _cues(view, harmonics / size[:, None, None], ratios)
    summary = {"cues": cues} | _head_blocks(view, ratios[:, 0, 0], size, phasors.hz)
    return Analysis(
        view[:, None], {name: block[:, None].astype(np.float32) for name, block in summary.items()}
    )


def _draw_spectra(planes: FloatArray, power: FloatArray, line: float) -> None:
    """Fill the planes of magnitudes. `power` is (2, bins), by sequence, with the supply at bin `line`."""
    edges, bins = EDGES * line, power.shape[-1]
    valid = edges[1:] < bins - 1
    forward, backward = _height(_peaks(power, edges))
    # Rotor faults modulate the current, so fold the spectrum about the supply line.
    grid = np.arange(bins)
    distances = grid[: int(line) + 2]
    folded = sum(np.interp(line + side * distances, grid, power[0]) for side in (-1, 1))
    sidebands = _height(_peaks(np.atleast_2d(folded), edges))[0]
    bands = np.sort(forward.reshape(-1, FLOOR_BINS))[:, FLOOR_BINS // 2]
    floor = np.interp(np.arange(BINS), (np.arange(len(bands)) + 0.5) * FLOOR_BINS, bands)
    planes[:3] = np.stack([floor, 2 * (forward - floor), 2 * (backward - floor)]) * valid
    planes[3] = sidebands * (ORDERS < 1)
    planes[8] = valid


def _peaks(power: FloatArray, edges: FloatArray) -> FloatArray:
    """The highest value between each two edges, interpolated where they are closer than the bins."""
    grid = np.arange(power.shape[-1])
    starts = np.ceil(edges).astype(int).clip(0, len(grid) - 1)
    highest = np.maximum.reduceat(power, starts, -1)[:, :-1]
    between = [np.interp(edges[:-1], grid, row) for row in power]
    return np.where(np.diff(starts) > 0, highest, between)


def _height(power: FloatArray) -> FloatArray:
    """0 at 60 dB under the fundamental, and 1 more for each 20 dB."""
    return np.log10(power + QUIETEST) / 2 + 3


def _compressed(ratio: ComplexArray) -> ComplexArray:
    """The same angle, with a size that is linear for small ratios and logarithmic for large ones."""
    return ratio * np.log1p(abs(ratio) / USUAL_RATIO) / (abs(ratio) + TINY)


def _cues(view: FloatArray, harmonics: FloatArray, ratios: ComplexArray) -> FloatArray:
    negative, zero = ratios[..., 0].T
    # A clamp's gain error adds to the negative sequence the mirror image of what it adds to the zero one.
    points = _compressed(np.stack([negative, zero, negative - zero.conj()], 1))
    towards_phases = (points[:, ::2, None] * THIRD_TURN ** -(np.arange(12) / 4)).real.reshape(len(view), -1)
    sidebands = np.maximum.reduceat(view[:, 3], SIDEBAND_EDGES, -1)[:, :-1]
    slip, shaft = sidebands[:, :6].max(1, keepdims=True), sidebands[:, 6:].max(1, keepdims=True)
    cues = np.hstack(
        [
            points.real,
            points.imag,
            abs(points),
            np.maximum(towards_phases - 1, 0),
            sidebands,
            np.maximum(np.hstack([slip, shaft]) - 0.5, 0) * 2,
            np.maximum(np.hstack([slip, shaft]) - 1, 0) * 2,
            _height(np.square(harmonics[:, :2, [1, 2, 4, 6]])).reshape(len(view), -1) / 2,
            view[:, 0, BINS // 4 : 3 * BINS // 4 : BINS // 8],
            view[:, 11:13, 0],
        ]
    )
    return np.pad(cues, ((0, 0), (0, CUES - cues.shape[1])))


def _head_blocks(
    view: FloatArray, negative: ComplexArray, amperes: FloatArray, hz: FloatArray
) -> dict[str, FloatArray]:
    """What a fine-tuned head compares. Ratios carry over between motors, and amperes between loads."""
    sidebands = np.maximum(_power(_rotor_sidebands(view)) - NOISE_PEAKS * _power(view[:, :1, BINS // 2]), 0)
    # On one scale with the ratio, so that whichever of them a fault moves outweighs the others' noise.
    rotor = USUAL_RATIO / 2 * np.log1p(np.sqrt(sidebands) / USUAL_SIDEBAND)
    scale = amperes / hz**SHORT_GROWTH
    # The root keeps small shorts apart beside large ones.
    root = negative / np.sqrt(abs(negative) + TINY)
    size = np.log(np.hypot(abs(negative), SMALLEST_RATIO) * scale)
    # The head's kernel is as wide as the data. Wound into a helix, sizes a quarter apart still differ.
    helix = [np.cos(HELIX_PACE * size), np.sin(HELIX_PACE * size), 0.3 * size]
    return {
        "asymmetry": np.column_stack([negative.real, negative.imag, rotor]),
        "short": np.column_stack([root.real, root.imag, rotor / np.sqrt(USUAL_RATIO)])
        * np.sqrt(scale)[:, None],
        "short_size": np.column_stack([*helix, 2 * np.log(hz)]),
        "operation": np.log(np.column_stack([amperes, hz])),
    }


def _rotor_sidebands(view: FloatArray) -> FloatArray:
    """The highest at a slip's distance and at a shaft's. The nearest band is left out, as mostly wander."""
    return np.maximum.reduceat(view[:, 3], SIDEBAND_EDGES[[1, 6, -1]], -1)[:, :-1]


def _power(height: FloatArray) -> FloatArray:
    return 100 ** (height - 3)
