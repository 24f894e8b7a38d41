"""The view's frequency axis: logarithmic, so that a change of speed is a shift."""

from functools import lru_cache

import numpy as np

from motorfm.backbone.view1.analysis import BINS
from motorfm.data_registry.recording import FloatArray

LOWEST_HZ = 0.5
BINS_PER_OCTAVE = 64
# Below this the axis turns linear, since no window is long enough to resolve finer bins there.
KNEE_HZ = 4.0


def hertz_at(position: FloatArray) -> FloatArray:
    return (LOWEST_HZ + KNEE_HZ) * 2 ** (position / BINS_PER_OCTAVE) - KNEE_HZ


CENTRES_HZ = hertz_at(np.arange(float(BINS))).astype(np.float32)
EDGES_HZ = hertz_at(np.arange(BINS + 1) - 0.5)
POSITION = np.linspace(-1, 1, BINS, dtype=np.float32)


@lru_cache(64)
def edges(length: int, step_hz: float) -> np.ndarray:
    """Where each bin of the axis starts in a linear spectrum, for as many bins as the spectrum covers."""
    starts = np.round(EDGES_HZ / step_hz).astype(np.intp)
    return starts[starts < length]


def peaks_on_axis(values: FloatArray, step_hz: float) -> FloatArray:
    """The largest value in each bin, shape (..., covered bins), so that no line falls between two."""
    return np.maximum.reduceat(values, edges(values.shape[-1], step_hz), axis=-1)[..., :-1]


def combs(rates_hz: FloatArray, resolution_hz: float, harmonics: int = 6) -> FloatArray:
    """Teeth at the first multiples of each rate, shape (..., BINS)."""
    rates = rates_hz[..., None].astype(np.float32)
    tooth = np.clip(np.rint(CENTRES_HZ / rates), 1, harmonics)
    half_width = 0.02 * CENTRES_HZ + np.float32(resolution_hz)
    return np.maximum(1 - np.abs(CENTRES_HZ - tooth * rates) / half_width, 0) / np.sqrt(tooth)
