"""The supply's fundamental through a current record, and the stretch over which it is steady."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motorfm.backbone.measurements.phasors import LOWEST_BIN, TINY, ComplexArray, measure_phasors
from motorfm.backbone.measurements.windows import read_windows, window_length, window_starts
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup, FloatArray

# A running motor's fundamental is at least this share of the RMS of all else, even before a rectifier.
LEAST_FUNDAMENTAL = 0.5
# A stopped motor's clamps still pick up hum. Starting draws up to ten times the running current.
LEAST_RUNNING_SHARE = 0.03
# Wide enough for the swing of several broken bars, which is no change of operating point.
STEADY_SIZE, STEADY_SHARE, STEADY_HZ = 0.15, 0.01, 0.25
STEADY_UNBALANCE = 0.04


@dataclass(frozen=True)
class Supply:
    """A row for each window in which the motor runs."""

    starts: NDArray[np.integer]
    length: int
    hz: FloatArray
    amperes: FloatArray  # RMS of the positive sequence
    negative: ComplexArray  # over the positive sequence
    zero: ComplexArray
    noise: FloatArray  # the standard error of those ratios
    harmonics: ComplexArray  # (windows, channels, harmonics)
    polarity: FloatArray  # (windows, channels)
    backwards: NDArray[np.bool_]

    def steady(self) -> slice:
        """The longest run of adjoining windows that stay near the first of them."""
        best, first = slice(0, 0), 0
        # 1 when balanced, 0 with a phase lost, and -1 when turning the other way.
        balance = np.where(self.backwards, -1, 1) * (1 - abs(self.negative))
        for at in range(len(self.hz)):
            if (
                self.starts[at] - self.starts[at - 1] > self.length
                or abs(self.hz[at] - self.hz[first]) > max(STEADY_HZ, STEADY_SHARE * self.hz[first])
                or abs(self.amperes[at] / self.amperes[first] - 1) > STEADY_SIZE
                or abs(balance[at] - balance[first]) > STEADY_UNBALANCE + 4 * self.noise[at]
            ):
                first = at
            if at + 1 - first > best.stop - best.start:
                best = slice(first, at + 1)
        return best


def follow_supply(group: ChannelGroup, machine: Machine) -> Supply:
    length = window_length(group, machine)
    starts = window_starts(group.length, length)
    batches = []
    for windows in read_windows(group, starts, length):
        found = measure_phasors(windows, group.sample_rate)
        amperes = abs(found.sequences(found.harmonics)[:, 0, 0]) / np.sqrt(2) + TINY
        negative, zero = found.ratios()[..., 0].T
        rest = found.rest_rms.mean(1)
        noise = rest / amperes * np.sqrt(3 / (length * len(group.names)))
        strongest = abs(found.harmonics[..., 0]).max(1) / np.sqrt(2)
        runs = (strongest > LEAST_FUNDAMENTAL * rest) & (found.hz * length / group.sample_rate > LOWEST_BIN)
        rows = found.hz, amperes, negative, zero, noise, found.harmonics, found.polarity, found.backwards
        batches.append((runs * strongest, *rows))
    level, *columns = (np.concatenate(column) for column in zip(*batches, strict=True))
    running = level > LEAST_RUNNING_SHARE * level.max()
    return Supply(starts[running], length, *(column[running] for column in columns))
