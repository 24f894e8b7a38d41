"""The views that go into the cache, in families: any two takes of one family are a positive pair."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from motorfm.backbone.augment import with_noise
from motorfm.backbone.measurements.windows import read_windows, spread_starts, window_length
from motorfm.backbone.view1.analysis import QUESTIONS
from motorfm.backbone.view1.views import analyse
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup, FloatArray

if TYPE_CHECKING:
    from motorfm.data_registry.manifest import Row

NOISY_SHARE = 0.5
UNKNOWN = -1


@dataclass(frozen=True)
class Family:
    """Takes of one simulated machine, or of one channel of a real recording."""

    modality: str
    views: FloatArray  # (takes, planes, length)
    cues: FloatArray  # (takes, CUES)
    answers: tuple[int, ...] = (UNKNOWN, UNKNOWN)  # to the modality's QUESTIONS; only simulators know them

    def __post_init__(self) -> None:
        largest = np.finfo(np.float16).max
        if not all(np.abs(values).max() <= largest for values in (self.views, self.cues)):
            raise InputError("Its view holds values that are not finite, which would ruin the weights.")


@dataclass(frozen=True)
class SimulatedTakes:
    """A machine is seeded by its number alone, so a larger corpus reuses a smaller one's cache."""

    modality: str
    numbers: range
    held_out: bool
    architecture: str

    def families(self) -> Iterator[Family]:
        simulator = import_module(f"motorfm.data_registry.simulators.{self.modality}")
        questions = QUESTIONS[self.modality]
        for number in self.numbers:
            rng = np.random.default_rng([number, self.held_out, zlib.crc32(self.modality.encode())])
            machine = simulator.draw_machine(rng)
            views, cues = [], []
            channel = None
            for _ in range(2):
                recording = machine.record(rng)
                group = recording.groups[0]
                window = group.read(0, window_length(group, recording.machine))[None]
                if rng.random() < NOISY_SHARE:
                    window = with_noise(window, rng)
                view, cue = _analysed(window, group, recording.machine, self.architecture)
                channel = rng.integers(view.shape[1]) if channel is None else channel
                views.append(view[0, channel % view.shape[1]])
                cues.append(cue[0, channel % view.shape[1]])
            answers = tuple(options.index(machine.truth[question]) for question, options in questions.items())
            yield Family(self.modality, np.stack(views), np.stack(cues), answers)


@dataclass(frozen=True)
class RecordedTakes:
    """Windows spread over a recording, each as it is and in variants that are shifted and mostly noisy."""

    row: Row
    windows: int
    variants: int
    architecture: str

    def families(self) -> Iterator[Family]:
        recording = self.row.read()
        for group in recording.groups:
            length = window_length(group, recording.machine)
            # Seeded by the samples, so that a corpus gives the same views wherever it is kept.
            rng = np.random.default_rng(zlib.crc32(group.read(0, length).tobytes()))
            starts = spread_starts(group.length, length, self.windows)
            parts = []
            for variant in range(self.variants):
                shifts = rng.integers(-length // 2, length // 2, len(starts)) if variant else 0
                shifted = np.clip(starts + shifts, 0, group.length - length)
                for windows in read_windows(group, shifted, length):
                    # Where there is no room to shift, only noise can make a variant differ.
                    if variant % 2 or (variant and group.length < 1.5 * length):
                        windows = with_noise(windows, rng)
                    parts.append(_analysed(windows, group, recording.machine, self.architecture))
            views, cues = (np.concatenate(blocks) for blocks in zip(*parts, strict=True))
            for channel in range(views.shape[1]):
                yield Family(group.modality, views[:, channel], cues[:, channel])


def _analysed(
    windows: FloatArray, group: ChannelGroup, machine: Machine, architecture: str
) -> tuple[FloatArray, FloatArray]:
    analysis = analyse(windows, group, machine, architecture)
    return analysis.view, analysis.summary["cues"]
