"""Vibration cut into stretches of a few seconds, whose windows' spectra are averaged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np
from scipy import fft

from motorfm.backbone.measurements.spectra import Spectra, measure_spectra, pace_for
from motorfm.backbone.measurements.windows import LONGEST_WINDOW_S, check_length
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup, FloatArray

# Long enough to part a defect from a shaft harmonic 1 % away.
WINDOW_S = 2
# Enough windows to bring out weak lines, and too few for the speed to wander and smear them.
FEWEST_WINDOWS, MOST_WINDOWS = 2.5, 10
# The FFT takes four windows at once. So a long stretch is cut into this many, a little longer or shorter.
TILES = 8
# Spectra take several times their samples' memory, so the channels of a long stretch go a few at a time.
SAMPLES_AT_ONCE = 600_000
# glibc keeps freed memory up to twice the largest block that it has seen freed. Without this one, it hands
# each stretch's arrays back to the system, and mapping them again takes a quarter of a long file's time.
np.empty(32 * SAMPLES_AT_ONCE, np.uint8)


@dataclass(frozen=True)
class Stretch:
    start_s: float
    end_s: float
    samples: FloatArray  # (channels, samples)
    spectra: Spectra


def stretches(group: ChannelGroup, machine: Machine) -> Iterator[Stretch]:
    """All of the group, in order."""
    return (measure_stretch(group, machine, *span) for span in stretch_spans(group, machine))


def stretch_spans(group: ChannelGroup, machine: Machine) -> list[tuple[int, int]]:
    """The first sample of each stretch and the one after its last. Stretches are short in a short file."""
    check_length(group)
    windows = group.length / _window_length(group, machine)
    count = max(1, round(windows / min(max(windows / 3, FEWEST_WINDOWS), MOST_WINDOWS)))
    return list(pairwise(index * group.length // count for index in range(count + 1)))


def measure_stretch(group: ChannelGroup, machine: Machine, start: int, stop: int) -> Stretch:
    samples, length = group.read(start, stop), _window_length(group, machine)
    spanned = (stop - start) / length
    if spanned < 1.5:
        windows = samples[None, :, : fft.prev_fast_len(stop - start, real=True)]
    elif spanned > TILES - 1:
        length = fft.next_fast_len(ceil((stop - start) / TILES), real=True)
        windows = _spread(samples, length, TILES)
    else:
        # Where there are few windows, overlapping them wins back what the taper takes.
        windows = _spread(samples, length, max(ceil(spanned - 0.05), 3 if spanned >= 1.9 else 2))
    shaft_hz = machine.rpm / 60 if machine.rpm else None
    width = max(SAMPLES_AT_ONCE // (stop - start), 1)
    parts = [
        measure_spectra(windows[:, first : first + width], group.sample_rate, group.quantity, shaft_hz)
        for first in range(0, len(samples), width)
    ]
    return Stretch(start / group.sample_rate, stop / group.sample_rate, samples, _joined(parts))


def _joined(parts: list[Spectra]) -> Spectra:
    if len(parts) == 1:
        return parts[0]
    arrays = [name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)]
    joined: dict[str, Any] = {name: np.concatenate([vars(part)[name] for part in parts]) for name in arrays}
    return replace(parts[0], **joined)


def _spread(samples: FloatArray, length: int, count: int) -> FloatArray:
    hop = (samples.shape[-1] - length) // (count - 1)
    return np.lib.stride_tricks.sliding_window_view(samples, length, -1)[:, ::hop].swapaxes(0, 1)


def _window_length(group: ChannelGroup, machine: Machine) -> int:
    seconds = min(WINDOW_S * pace_for(machine.rpm / 60 if machine.rpm else None), LONGEST_WINDOW_S)
    return fft.prev_fast_len(max(round(seconds * group.sample_rate), 128), real=True)
