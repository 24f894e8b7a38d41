"""One pass over a channel group, which gathers everything that heads and evidence need."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from motorfm.backbone.encoder import FAULT, SOUND, Encoder
from motorfm.backbone.measurements.windows import read_windows, window_length, window_starts
from motorfm.backbone.view1.analysis import Analysis
from motorfm.backbone.view1.spectra import HIGHEST_HZ, USABLE_SHARE
from motorfm.backbone.view1.views import analyse
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup, FloatArray, Recording
from motorfm.diagnosis.levels import Meter

# Spectra are averaged over a stretch of windows: enough to bring out weak lines, too few for the
# speed to wander and smear them. A long recording keeps a few stretches, spread over its length.
STRETCH_WINDOWS, STRETCHES = 16, 7
# Beyond a few threads, they wait for each other in the interpreter.
SAMPLES_PER_THREAD, MOST_THREADS = 1_000_000, 4

Blocks = dict[str, FloatArray]
T = TypeVar("T")


@dataclass(frozen=True)
class Features:
    group: ChannelGroup
    step_hz: float  # one over the window's duration
    blocks: Blocks  # the summary and the embedding's halves, each (windows, channels, features)
    meter: Meter
    # Vibration only.
    power: FloatArray | None  # (channels, bins): mean square acceleration in each bin
    stretches: list[tuple[slice, FloatArray]]  # windows, and their mean ratios (channels, rows, bins)

    def of_channel(self, index: int) -> Blocks:
        """One channel's blocks, each (windows, features)."""
        return {name: block[:, index] for name, block in self.blocks.items()}


class Extractor:
    def __init__(self, encoder: Encoder, architecture: str) -> None:
        self.encoder, self.architecture = encoder, architecture
        self.threads = os.cpu_count() or 1  # at most, and only for a long recording

    def analyse(self, windows: FloatArray, group: ChannelGroup, machine: Machine, top_hz: float) -> Analysis:
        return analyse(windows, group, machine, self.architecture, top_hz)

    def embed(self, view: FloatArray, modality: str) -> Blocks:
        """The embedding's halves, of a view of shape (windows, channels, planes, bins)."""
        flat = self.encoder.embed(view.reshape(-1, *view.shape[2:]), modality)
        embedding = flat.reshape(*view.shape[:2], -1)
        return {"fault": embedding[..., FAULT], "sound": embedding[..., SOUND]}

    def features(self, group: ChannelGroup, machine: Machine, top_hz: float = np.inf) -> Features:
        length = window_length(group, machine)
        starts = window_starts(group.length, length)

        def of_batch(windows: FloatArray) -> tuple[Meter, Blocks, Blocks]:
            analysis = self.analyse(windows, group, machine, top_hz)
            blocks = analysis.summary | self.embed(analysis.view, group.modality)
            return Meter.of(windows), blocks, analysis.spectra

        threads = min(self.threads, MOST_THREADS, group.length * len(group.names) // SAMPLES_PER_THREAD)
        kept, meter, parts = _kept_stretches(len(starts)), Meter(), defaultdict(list)
        power, done, sums = None, 0, dict[int, FloatArray]()
        for measured, blocks, spectra in _mapped(of_batch, read_windows(group, starts, length), threads):
            meter += measured
            for name, block in blocks.items():
                parts[name].append(block)
            if spectra:
                power = (spectra["power"] * np.exp(2 * blocks["level"])).sum(0) + (
                    0 if power is None else power
                )
                for index, stretch in enumerate(kept):
                    inside = slice(max(stretch.start - done, 0), max(stretch.stop - done, 0))
                    if len(ratios := spectra["ratios"][inside]):
                        sums[index] = ratios.sum(0) + sums[index] if index in sums else ratios.sum(0)
            done += len(blocks["cues"])
        if (end := int(starts[-1]) + length) < group.length:
            meter += Meter.of(group.read(end, group.length)[None])
        return Features(
            group=group,
            step_hz=group.sample_rate / length,
            blocks={name: np.concatenate(blocks) for name, blocks in parts.items()},
            meter=meter,
            power=None if power is None else power / done,
            stretches=[(kept[i], total / (kept[i].stop - kept[i].start)) for i, total in sums.items()],
        )


class Reading:
    """A recording, with the features that have been asked of it so far. Each is computed once."""

    def __init__(self, recording: Recording, extractor: Extractor) -> None:
        if not isinstance(recording, Recording):
            raise InputError(
                f"Give a Recording, not a {type(recording).__name__}: motorfm.read(path) makes one of a "
                "file, and motorfm.Recording(array, sample_rate) of samples."
            )
        self.recording, self.name, self._extractor = recording, recording.source or "The recording", extractor
        self._known: dict[tuple[ChannelGroup, Machine, float], Features] = {}

    def whole(self) -> list[Features]:
        return [self.features(group, self.recording.machine) for group in self.recording.groups]

    def features(self, group: ChannelGroup, machine: Machine, top_hz: float = np.inf) -> Features:
        """Of `group`, read with these facts and up to `top_hz`."""
        cuts = group.modality == "vibration" and top_hz < usable_hz(group)
        key = group, machine, top_hz if cuts else np.inf
        if (features := self._known.get(key)) is None:
            features = self._known[key] = self._extractor.features(*key)
        return features


def usable_hz(group: ChannelGroup) -> float:
    return min(USABLE_SHARE * group.sample_rate, HIGHEST_HZ)


def _mapped(function: Callable[[FloatArray], T], batches: Iterator[FloatArray], threads: int) -> Iterator[T]:
    """In order, reading only a little ahead so that memory stays flat."""
    if threads < 2:
        yield from map(function, batches)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[T]] = deque()
        for batch in batches:
            pending.append(pool.submit(function, batch))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _kept_stretches(windows: int) -> list[slice]:
    count = -(-windows // STRETCH_WINDOWS)
    kept = min(count, STRETCHES)
    numbers = [(2 * index + 1) * count // (2 * kept) for index in range(kept)]
    return [slice(number * windows // count, (number + 1) * windows // count) for number in numbers]


def stretched(values: FloatArray, windows: int) -> FloatArray:
    """Repeats rows so that groups whose windows differ in duration line up in time."""
    return values if len(values) == windows else values[np.arange(windows) * len(values) // windows]
