"""The statistics that the signal checks need, from one pass over a recording."""

import math
from dataclasses import dataclass, field

import numpy as np

from motorfm.data_registry.groups import BLOCK_SAMPLES, ChannelGroup, FloatArray, blocks

# Fewer samples than this have no shape to judge.
FEWEST_SAMPLES = 64
# Long enough to hold a turn of a slow shaft, so that the lull between impacts is not taken for a stop.
LEVEL_S = 1
# Enough samples for several of the largest buffers that a logger fills.
STEPS_WITHIN = 1 << 15


@dataclass
class Tally:
    """Running totals for one channel."""

    count: int = 0
    total: float = 0
    low: float = math.inf
    high: float = -math.inf
    levels: list[float] = field(default_factory=list)  # the RMS of each block
    missing: int = 0
    first_missing: int = 0
    piled: dict[float, int] = field(default_factory=dict)  # samples piled up at a block's extreme, by value
    between: int = 0  # samples at neither extreme of their block
    lost_every: int = 0  # the spacing of sudden steps that come like clockwork
    repeats: int = 0
    stepped: int = 0  # samples in blocks that are stair-stepped
    longest_hold: int = 0
    least_step: float = math.inf

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def clipped(self) -> int:
        return self.piled.get(self.low, 0) + self.piled.get(self.high, 0)

    def add(self, block: FloatArray) -> None:
        low, high = float(block.min()), float(block.max())
        if not math.isfinite(high - low):
            unknown = np.flatnonzero(~np.isfinite(block))
            self.first_missing = self.first_missing if self.missing else self.count + int(unknown[0])
            self.missing += len(unknown)
        else:
            self.low, self.high = min(low, self.low), max(high, self.high)
            self._add_level(block, max(-low, high) or 1)
            if low < high:
                self.between += len(block) - self._add_pile(block, low) - self._add_pile(block, high)
                self.lost_every = self.lost_every if self.count else _spacing_of_steps(block[:STEPS_WITHIN])
            self._add_repeats(block, low, high)
        self.count += len(block)

    def _add_level(self, block: FloatArray, peak: float) -> None:
        # Scaled, so that no unit overflows float32 when squared.
        scaled = block * np.float32(min(1 / peak, 1e30))
        mean = float(np.add.reduce(scaled)) / len(block)
        scaled -= mean
        self.total += mean * peak * len(block)
        self.levels.append(peak * math.sqrt(float(scaled @ scaled) / len(block)))

    def _add_pile(self, block: FloatArray, extreme: float) -> int:
        at_extreme = block == extreme
        if (count := int(np.count_nonzero(at_extreme))) < 4:
            return count
        # A sinusoid dwells at its peak too, but at most 2.4 times as long as on the level next to it.
        distances = np.abs(block[~at_extreme] - extreme)
        if count > 4 * np.count_nonzero(distances == distances.min()):
            self.piled[extreme] = self.piled.get(extreme, 0) + count
        return count

    def _add_repeats(self, block: FloatArray, low: float, high: float) -> None:
        changes = block[1:] != block[:-1]
        repeats = len(changes) - int(np.count_nonzero(changes))
        self.repeats += repeats
        if repeats < min(FEWEST_SAMPLES, len(block) // 4 + 1):
            return
        starts = np.flatnonzero(np.r_[True, changes])
        holds, values = np.diff(starts, append=len(block)), block[starts]
        inside = (low < values) & (values < high)
        held_share = np.mean(holds[inside] > 1) if inside.any() else 0
        jumps = np.abs(np.diff(values))
        self.least_step = min(self.least_step, float(jumps.min(initial=math.inf)))
        if held_share < 0.4:
            # Few values repeat, so a long hold is not coarse resolution.
            self.longest_hold = max(self.longest_hold, int(holds.max()))
        elif len(jumps) >= 8 and np.median(jumps) > 4 * jumps.min():
            # A coarse converter repeats values as well, but then moves on by one step.
            self.stepped += len(block)


def _spacing_of_steps(block: FloatArray) -> int:
    """A smooth signal jumps where a logger paused. An impact would ring, and a spike would return."""
    with np.errstate(all="ignore"):
        steps = np.abs(block[1:] - block[:-1])
        at = np.flatnonzero(steps[1:-1] > 6 * steps.sum() / len(steps)) + 1
    if len(at) < 6:
        return 0
    lone = at[steps[at] / 3 > np.maximum(steps[at - 1], steps[at + 1])]
    if len(lone) < max(6, len(at) / 2):
        return 0
    # Where the signal happens to come back to the same value, a step is missing.
    spacing = int(np.gcd.reduce(np.diff(lone)))
    return spacing if spacing >= 16 and len(lone) * spacing > len(block) / 4 else 0


def tally_group(group: ChannelGroup) -> list[Tally]:
    tallies = [Tally() for _ in group.names]
    size = min(max(round(LEVEL_S * group.sample_rate), 16 * FEWEST_SAMPLES), BLOCK_SAMPLES)
    for start, stop in blocks(group.length, BLOCK_SAMPLES):
        samples = group.read(start, stop)
        for first, last in blocks(stop - start, size):
            for tally, block in zip(tallies, samples[:, first:last], strict=True):
                tally.add(block)
    return tallies
