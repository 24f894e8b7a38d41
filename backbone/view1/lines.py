"""Reading lines off the fine spectra: the true shaft speed, and the combs of each bearing defect.

A height is ln(1 + power over the floor): about 0.6 for noise, and 0.23 per decibel for a clear line.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from motorfm.backbone.view1.spectra import ALL_BANDS, EACH_BAND, PLAIN
from motorfm.data_registry.machine import Bearing
from motorfm.data_registry.recording import FloatArray

DEFECTS = ("outer", "inner", "ball")
HARMONICS = np.arange(1, 5, dtype=np.float32)
HARMONIC_WEIGHTS = np.array([0.35, 0.3, 0.2, 0.15], np.float32)
# Rolling elements slip, so a defect line sits up to 2 % from its kinematic rate.
SLIPS = np.linspace(0.98, 1.02, 33, dtype=np.float32)
SLIP_COST = 0.25 * ((SLIPS - 1) / 0.02) ** 2
# A nameplate or a drive's set point can be 6 % off, but usually is within half a per cent.
SPEED_FACTORS = np.linspace(0.94, 1.06, 121, dtype=np.float32)
STATED = len(SPEED_FACTORS) // 2
SPEED_COST = 0.9 * np.log1p(((SPEED_FACTORS - 1) / 0.005) ** 2)
SHAFT_HARMONICS = np.arange(1, 9, dtype=np.float32)
USUAL_CAGE_ORDER = 0.4
MAINS_HZ = (50, 60)


@dataclass(frozen=True)
class DefectLines:
    """The best comb of each defect. Arrays start with (signals, DEFECTS)."""

    nominal_hz: FloatArray
    rate_hz: FloatArray
    cage_hz: FloatArray  # (signals,)
    heights: FloatArray  # (..., rows of the fine spectra, harmonics)
    sidebands: FloatArray  # (..., rows): at the shaft rate, or the cage's for a ball
    shaft_heights: FloatArray  # (..., rows): the comb on the nearest multiple of the shaft rate
    shaft_distance_hz: FloatArray  # to that multiple


def heights_at(ratios: FloatArray, hz: FloatArray, step_hz: float) -> FloatArray:
    """Heights of shape (signals, rows, ...) from ratios (signals, rows, bins) at hz (signals, ...)."""
    signals, rows, bins = ratios.shape
    at = (hz * np.float32(1 / step_hz) + np.float32(0.5)).astype(np.intp).reshape(signals, 1, -1)
    starts = np.arange(0, ratios.size, bins).reshape(signals, rows, 1)
    found = ratios.reshape(-1).take(starts + np.minimum(np.abs(at), bins - 1)) * (at < bins)
    return np.log1p(found).reshape(signals, rows, *hz.shape[1:])


@lru_cache(256)
def defect_orders(bearings: tuple[Bearing, ...]) -> FloatArray:
    """Shape (DEFECTS + cage, bearings). An unknown order is 0."""
    orders = [(b.bpfo or 0, b.bpfi or 0, b.ball or 0, b.ftf or 0) for b in bearings or (Bearing(),)]
    return np.array(orders, np.float32).T


@lru_cache(256)
def _speed_weights(bearings: tuple[Bearing, ...]) -> FloatArray:
    """How far to trust each shaft harmonic, in the plain spectrum and in the envelope.

    One that lies near a defect line is left out, or the speed would be pulled until the two coincide.
    """
    defect_lines = (defect_orders(bearings)[:3, :, None] * HARMONICS).reshape(-1, 1)
    clear = (np.abs(defect_lines / SHAFT_HARMONICS - 1) > 0.035).all(0)
    return (
        np.array([[1, 0.8, 0.6, 0.5, 0.4, 0.4, 0.3, 0.3], [0.7, 0.6, 0.3, 0, 0, 0, 0, 0]], np.float32) * clear
    )


@lru_cache(64)
def _speed_candidates(shaft_hz: float, step_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """The bin of each harmonic at each speed, and whether a low harmonic of the mains covers it."""
    hz = np.float32(shaft_hz) * SHAFT_HARMONICS[:, None] * SPEED_FACTORS
    distances = [np.abs(hz - mains * np.clip(np.rint(hz / mains), 1, 6)) for mains in MAINS_HZ]
    return (hz / step_hz + 0.5).astype(np.intp), np.minimum(*distances) < 2.5 * step_hz


def refine_speed(
    ratios: FloatArray, step_hz: float, shaft_hz: float, bearings: tuple[Bearing, ...]
) -> FloatArray:
    """The shaft rate of each window, from ratios of shape (windows, channels, rows, bins)."""
    at, on_mains = _speed_candidates(shaft_hz, step_hz)
    heights = np.log1p(ratios[:, :, PLAIN : ALL_BANDS + 1].take(at, axis=-1, mode="clip")).mean(1)
    # An induction motor turns just below a fraction of the supply, whose hum must not pull the speed up.
    np.minimum(heights, heights[..., STATED, None], out=heights, where=on_mains)
    gains = ((heights - heights[..., STATED, None]) * _speed_weights(bearings)[..., None]).sum(1)
    odd, even = gains[:, 0::2].sum(1), gains[:, 1::2].sum(1)
    # A drive's hum lies just above the even harmonics, so a faster speed must show in the odd ones too.
    np.minimum(even, 1 + 2 * np.maximum(odd, 0), out=even, where=SPEED_FACTORS > 1)
    return np.float32(shaft_hz) * SPEED_FACTORS[(odd + even - SPEED_COST).argmax(-1)]


def both_ways(by_row: FloatArray, axis: int) -> FloatArray:
    """The mean of the all-band envelope and the best single band: a defect may ring in many or in one."""
    by_row = by_row.swapaxes(0, axis)
    return (
        ((by_row[ALL_BANDS : ALL_BANDS + 1] + by_row[EACH_BAND].max(0)) / 2).swapaxes(0, axis).squeeze(axis)
    )


def find_defects(
    ratios: FloatArray, step_hz: float, shaft_hz: FloatArray, bearings: tuple[Bearing, ...]
) -> DefectLines:
    """Search every bearing and slip, in ratios (signals, rows, bins) with a shaft rate per signal."""
    orders, shaft = defect_orders(bearings), shaft_hz[:, None]
    candidates = (orders[:3, :, None] * SLIPS).reshape(3, -1)
    heights = heights_at(ratios, (shaft[..., None] * candidates)[..., None] * HARMONICS, step_hz)
    heights *= (candidates > 0)[..., None]
    best = (both_ways(heights @ HARMONIC_WEIGHTS, 1) - np.tile(SLIP_COST, orders.shape[1])).argmax(-1)
    signal, defect, bearing = np.arange(len(best))[:, None], np.arange(3), best // len(SLIPS)
    rate = shaft * candidates[defect, best]
    cage_orders = np.where(orders[3] > 0, orders[3], np.float32(USUAL_CAGE_ORDER))
    spacing = shaft * np.where(defect == 2, cage_orders[bearing], 1)
    multiple = shaft * np.rint(rate / shaft)
    around = rate[..., None] * np.array([1, 1, 2, 2], np.float32) + spacing[..., None] * np.array(
        [-1, 1, -1, 1], np.float32
    )
    others = heights_at(ratios, np.stack([around, multiple[..., None] * HARMONICS], -2), step_hz)
    others = (others @ HARMONIC_WEIGHTS).transpose(0, 2, 1, 3) * (rate > 0)[..., None, None]
    return DefectLines(
        nominal_hz=shaft * orders[defect, bearing],
        rate_hz=rate,
        cage_hz=spacing[:, 2],
        heights=heights[signal, :, defect, best],
        sidebands=others[..., 0],
        shaft_heights=others[..., 1],
        shaft_distance_hz=np.abs(rate - multiple),
    )
