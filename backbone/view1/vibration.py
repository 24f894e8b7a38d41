"""The view and the summary of vibration windows."""

from functools import lru_cache

import numpy as np

from motorfm.backbone.view1 import axis, lines, spectra
from motorfm.backbone.view1.analysis import BINS, CUES, PLANES, Analysis
from motorfm.backbone.view1.spectra import ALL_BANDS, EACH_BAND, ENVELOPES, FLOOR_BINS, PLAIN, TINY, Spectra
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup, FloatArray

FLOOR, LINES, ENVELOPE_LINES, ENVELOPE_FLOOR = 0, 1, slice(2, 7), 7
RECORDED, POSITION, RESOLUTION = 8, 9, 10
# What needs the speed, and what needs the bearing too. Both are zero when the fact is not given.
SPEED_PLANES, BEARING_PLANES = slice(11, 12), slice(12, 16)
FREE_CUES, SPEED_CUES, BEARING_CUES = slice(0, 26), slice(26, 48), slice(48, 96)

# The summary's spectrum. Resonances do not move with speed, so its bands are linear.
BAND_EDGES_HZ = np.concatenate([np.arange(0, 512, 16), np.arange(512, spectra.HIGHEST_HZ + 1, 32)])
ORDERS = np.arange(1, 13, dtype=np.float32)
SHAFT_LINES = np.concatenate([ORDERS, np.array([0.5, 1.5, 2.5], np.float32)])
CAGE_HARMONICS = np.arange(1, 4, dtype=np.float32)
NOISE_HEIGHT = np.float32(0.6)


def analyse(windows: FloatArray, group: ChannelGroup, machine: Machine, top_hz: float = np.inf) -> Analysis:
    """Of `windows` of shape (windows, channels, samples), using nothing above `top_hz`."""
    count, channels, length = windows.shape
    stated_hz = machine.rpm / 60 if machine.rpm else None
    found = spectra.compute(windows.reshape(-1, length), group.sample_rate, group.quantity, stated_hz, top_hz)
    view = _measured_planes(found)
    cues = np.zeros((len(view), CUES), np.float32)
    cues[:, FREE_CUES] = _free_cues(found)
    log_level = np.log(found.rms + TINY)[:, None]
    summary = {"cues": cues, "level": log_level, "spectrum": _band_levels(found) + log_level}
    summary["orders"] = np.full((len(view), len(ORDERS)), np.nan, np.float32)
    summary["speed"] = np.full((len(view), 1), np.nan, np.float32)
    ratios = found.ratios.reshape(count, channels, *found.ratios.shape[1:])
    if stated_hz:
        shaft_hz = lines.refine_speed(ratios, found.fine_step_hz, stated_hz, machine.bearings).repeat(
            channels
        )
        order_levels = _order_levels(found, shaft_hz)
        summary["orders"], summary["speed"] = order_levels + log_level, np.log(shaft_hz)[:, None]
        cues[:, SPEED_CUES] = _speed_cues(found, shaft_hz, order_levels)
        view[:, SPEED_PLANES] = axis.combs(shaft_hz[:, None], found.step_hz)
        if machine.bearings:
            defects = lines.find_defects(found.ratios, found.fine_step_hz, shaft_hz, machine.bearings)
            cues[:, BEARING_CUES] = _bearing_cues(found, defects)
            rates = np.concatenate([defects.rate_hz, defects.cage_hz[:, None]], 1)
            view[:, BEARING_PLANES] = axis.combs(rates + TINY, found.step_hz) * (rates > 0)[..., None]
    return Analysis(
        view=view.reshape(count, channels, PLANES, BINS),
        summary={name: block.reshape(count, channels, -1) for name, block in summary.items()},
        spectra={"ratios": ratios, "power": found.power.reshape(count, channels, -1)},
    )


@lru_cache(64)
def _floor_sampling(bins: int, step_hz: float, block: int) -> tuple[np.ndarray, np.ndarray, FloatArray]:
    """For each covered bin of the axis: the floor's two nearest blocks, and the weight of the second."""
    covered = len(axis.edges(bins, step_hz)) - 1
    at = np.clip(axis.CENTRES_HZ[:covered] / step_hz / block - 0.5, 0, bins // block - 1)
    return np.floor(at).astype(np.intp), np.ceil(at).astype(np.intp), (at % 1).astype(np.float32)


def _floor_on_axis(log_floor: FloatArray, step_hz: float, block: int) -> FloatArray:
    below, above, weight = _floor_sampling(log_floor.shape[-1] * block, step_hz, block)
    return log_floor[..., below] * (1 - weight) + log_floor[..., above] * weight


def _measured_planes(found: Spectra) -> FloatArray:
    view = np.zeros((len(found.power), PLANES, BINS), np.float32)
    floor = _floor_on_axis(found.log_floor, found.step_hz, FLOOR_BINS)
    covered = floor.shape[-1]
    view[:, FLOOR, :covered] = np.clip(floor - floor.mean(-1, keepdims=True), -12, 12) / 3
    view[:, LINES, :covered] = np.maximum(axis.peaks_on_axis(found.log_power, found.step_hz) - floor, 0) / 3
    view[:, RECORDED, :covered] = 1
    envelopes = np.log1p(axis.peaks_on_axis(found.ratios[:, ENVELOPES], found.fine_step_hz))
    view[:, ENVELOPE_LINES, : envelopes.shape[-1]] = envelopes / 2
    depth = _floor_on_axis(_modulation(found)[:, 0], found.fine_step_hz, 2 * FLOOR_BINS)
    view[:, ENVELOPE_FLOOR, : depth.shape[-1]] = depth / 2
    view[:, POSITION] = axis.POSITION
    view[:, RESOLUTION] = np.minimum(4 * found.step_hz / axis.CENTRES_HZ, 1)
    return view


def _modulation(found: Spectra) -> FloatArray:
    """Each envelope's floor over its value at 150 to 250 bins. Bursts at random times raise its low end."""
    floor = found.fine_log_floor[:, ENVELOPES]
    middle = min(10, floor.shape[-1] // 2)
    return floor - floor[..., middle : middle + 6].mean(-1, keepdims=True)


def _free_cues(found: Spectra) -> FloatArray:
    modulation = _modulation(found)
    highest = np.log1p(found.ratios[:, ENVELOPES, 4:].max(-1))
    # The envelope's power, which is lowest for steady noise, on a scale that does not depend on the window.
    points = found.fine.shape[-1]
    depth = np.log(found.fine[:, ENVELOPES].sum(-1) / points**2 + 1e-3) + 4
    scales = np.array(
        [np.log(found.step_hz), np.log(found.step_hz * found.power.shape[-1] / 5000)], np.float32
    )
    parts = [modulation[..., 0] / 2, modulation[..., 1:4].mean(-1), highest / 3, depth / 2]
    return np.concatenate([*parts, np.log(found.band_kurtosis + 1e-2), np.tile(scales, (len(depth), 1))], 1)


@lru_cache(64)
def _band_starts(bins: int, step_hz: float) -> tuple[np.ndarray, FloatArray]:
    starts = np.rint(BAND_EDGES_HZ / step_hz).astype(np.intp)
    starts = starts[starts < bins]
    return starts, (0.5 / np.maximum(np.diff(starts), 1)).astype(np.float32)


def _band_levels(found: Spectra) -> FloatArray:
    """Log amplitude density of a unit-RMS window, in as many bands as it covers.

    The mean of logarithms follows the floor, and so the structure, and not the tones that move over it.
    """
    starts, weights = _band_starts(found.log_power.shape[-1], found.step_hz)
    levels = np.add.reduceat(found.log_power, starts, axis=-1)[:, :-1] * weights
    return levels - np.float32(np.log(found.step_hz) / 2)


def _order_levels(found: Spectra, shaft_hz: FloatArray) -> FloatArray:
    """Log RMS of each shaft harmonic in a unit-RMS window."""
    points = found.fine.shape[-1]
    at = np.rint(shaft_hz[:, None] * ORDERS / found.fine_step_hz).astype(np.intp)[..., None] + (-1, 0, 1)
    power = found.fine[np.arange(len(at))[:, None, None], PLAIN, np.clip(at, 0, points - 1)].max(-1)
    return np.log(power * np.float32(spectra.LINE_POWER) + TINY) / 2


def _speed_cues(found: Spectra, shaft_hz: FloatArray, order_levels: FloatArray) -> FloatArray:
    heights = (
        lines.heights_at(found.ratios, shaft_hz[:, None] * SHAFT_LINES, found.fine_step_hz) - NOISE_HEIGHT
    )
    plain, halves = heights[:, PLAIN, :6], heights[:, PLAIN, len(ORDERS) :]
    envelope = [heights[:, ALL_BANDS, :4], heights[:, EACH_BAND, :4].max(1)]
    revolutions = np.log(shaft_hz / found.step_hz / 25)[:, None]
    return np.concatenate(
        [plain / 4, halves / 4, *(part / 3 for part in envelope), order_levels[:, :4] / 2 + 2, revolutions], 1
    )


def _bearing_cues(found: Spectra, defects: lines.DefectLines) -> FloatArray:
    heights, known = defects.heights, (defects.rate_hz > 0)[..., None]
    per_defect = [
        heights[:, :, ALL_BANDS],
        heights[:, :, EACH_BAND].max(2),
        heights[:, :, PLAIN].mean(-1, keepdims=True),
        defects.sidebands[..., ALL_BANDS, None],
        defects.sidebands[..., EACH_BAND].max(-1, keepdims=True),
        lines.both_ways(defects.shaft_heights, -1)[..., None],
        np.minimum(defects.shaft_distance_hz / found.step_hz, 3)[..., None],
        150 * np.abs(defects.rate_hz / (defects.nominal_hz + TINY) - 1)[..., None],
    ]
    cage = lines.heights_at(found.ratios, defects.cage_hz[:, None] * CAGE_HARMONICS, found.fine_step_hz)
    parts = [
        (np.concatenate(per_defect, -1) * known).reshape(len(cage), -1),
        cage[:, ALL_BANDS],
        cage[:, EACH_BAND].max(1),
    ]
    return np.concatenate(parts, 1) / 3
