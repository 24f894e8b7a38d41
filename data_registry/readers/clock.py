"""The sample rate that a time column gives, and where its samples stop being evenly spaced."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motorfm.data_registry.spelling import EPOCH_S

Floats = NDArray[np.float64]

# A rate known less well than this would misplace the lines of a diagnosis.
RATE_KNOWN_WITHIN = 0.005
# A late timestamp is made up for within this many. Lost samples never are.
SETTLING_TICKS = 16
# Enough consecutive ticks to tell bounded jitter from samples that are lost at random.
WANDER_TICKS = 2000
# Segments are stamped by the computer, which may be this late.
LATE_S = 0.1


@dataclass(frozen=True)
class Clock:
    rate: float | None  # samples per unit of the column; None where it is too coarse to tell
    breaks: list[int]


def read_clock(times: Floats) -> Clock:
    """Timestamps may be rounded, even to less than one digit per sample, and may jitter."""
    steps = np.diff(times)
    if len(steps) and (least := steps.min()) > 0 and steps.max() < 1.4 * least:
        return Clock(_rounded(len(steps), times[-1] - times[0], steps.max() - least), [])
    # The samples at which the time changes are placed to within one step, however coarse it is.
    known = np.flatnonzero(np.isfinite(times))
    changes = np.diff(times[known]) != 0
    ticks = known if changes.all() else known[1:][changes]
    if len(ticks) < 3:
        return Clock(None, [])
    spans, counts = np.diff(times[ticks]), np.diff(ticks)
    marks = ticks[:: max(1, len(ticks) // 64)]
    step = float(np.median(np.diff(times[marks]) / np.diff(marks)))
    if step <= 0:
        return Clock(None, [int(ticks[1])])
    excess = spans - counts * step
    jitter = float(np.quantile(np.abs(excess[:: max(1, len(excess) // 10_000)]), 0.9))
    broken = _jumps(excess, counts, step, jitter) | (spans < 0)
    if jitter > step / 4 and _wanders(excess[~broken], jitter):
        broken |= excess > step / 4
    count, span = counts[~broken].sum(), spans[~broken].sum()
    rate = _rounded(count, span, 2 * jitter) if jitter < RATE_KNOWN_WITHIN * span else None
    return Clock(rate, ticks[1:][broken].tolist())


def segment_breaks(starts: Sequence[tuple[int, float]], rate: float) -> list[int]:
    """Of the first sample and the time in seconds of each segment, those that do not follow on."""
    samples, seconds = np.array(starts, float).reshape(-1, 2).T
    changes = np.diff(seconds, prepend=math.nan) != 0  # some writers repeat the time of the first
    samples, seconds = samples[changes], seconds[changes]
    expected = np.diff(samples) / rate
    allowed = (LATE_S if (seconds % 1).any() else 1) + RATE_KNOWN_WITHIN * expected
    return samples[1:][np.abs(np.diff(seconds) - expected) > allowed].astype(int).tolist()


def epoch_unit(first: float) -> float | None:
    """The unit in seconds, where a time column counts from 1970."""
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 9e8 < first * unit < EPOCH_S[1]), None)


def _jumps(excess: Floats, counts: NDArray[np.intp], step: float, jitter: float) -> NDArray[np.bool_]:
    """Steps that are too long or too short, and after which the time stays shifted."""
    coarseness = np.maximum(counts, np.r_[counts[1:], 1])
    allowed = np.maximum(0.6 * step * coarseness, 4 * jitter)
    suspects = np.flatnonzero(np.abs(excess) > allowed)
    totals = np.cumsum(np.r_[0, 0, np.cumsum(excess)])
    middle = suspects + 1
    first, last = np.maximum(middle - SETTLING_TICKS, 0), np.minimum(middle + SETTLING_TICKS, len(totals) - 1)
    before = (totals[middle] - totals[first]) / (middle - first)
    after = (totals[last] - totals[middle]) / (last - middle)
    lasting = suspects[np.abs(after - before) > allowed[suspects]]
    # 990 Hz stamped in milliseconds skips a tick like clockwork, and has lost nothing.
    if len(lasting) > 2 and np.ptp(np.diff(lasting)) <= 2 and excess[lasting].max() < 1.1 * step:
        lasting = lasting[:0]
    jumps = np.zeros(len(excess), bool)
    jumps[lasting] = True
    return jumps


def _wanders(excess: Floats, jitter: float) -> bool:
    stretch = excess[:WANDER_TICKS]
    return len(stretch) > 0 and bool(np.ptp(np.cumsum(stretch - stretch.mean())) > 6 * jitter)


def _rounded(count: float, span: float, error: float) -> float | None:
    """The roundest rate that a `span` known to within `error` allows."""
    rate = float(count / span)
    if not 0 < rate < math.inf:
        return None
    within = rate * min(max(error / span, 1e-9), RATE_KNOWN_WITHIN / 10)
    candidates = (float(f"{rate:.{digits}g}") for digits in range(1, 11))
    return next((candidate for candidate in candidates if abs(candidate - rate) <= within), rate)
