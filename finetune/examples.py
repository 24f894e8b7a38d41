"""Training windows: some from each case, as they are and with noise added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from motorfm.backbone.augment import add_noise
from motorfm.backbone.measurements.windows import read_windows, spread_starts, window_length
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.reading import naming
from motorfm.data_registry.recording import ChannelGroup, FloatArray
from motorfm.diagnosis.features import Blocks, Extractor, stretched
from motorfm.diagnosis.heads.channels import Channel, bind
from motorfm.diagnosis.heads.finetuned import with_facts
from motorfm.finetune.labelling import Case
from motorfm.finetune.survey import Survey

# Windows of one recording are much alike, so a large set gains more from recordings than from windows.
WINDOWS_IN_ALL, MOST_WINDOWS_PER_CASE = 1200, 32
NOISY_COPIES = 3
# Noise as a share of the signal's RMS. Each copy takes its own part of this range.
NOISE_SHARES = (0.04, 1.2)
EMBEDDED_AT_ONCE = 256


@dataclass(frozen=True)
class Examples:
    """A row per window. Each channel has its summary blocks, and its `view` in half precision."""

    channels: list[Channel]
    blocks: list[Blocks]
    cases: np.ndarray  # the index of each window's case
    noisy: np.ndarray

    def of_cases(self, kept: np.ndarray) -> Self:
        """Those of the cases in the mask `kept`, which are numbered anew."""
        rows = kept[self.cases]
        blocks = [{name: values[rows] for name, values in own.items()} for own in self.blocks]
        return replace(
            self, blocks=blocks, cases=(np.cumsum(kept) - 1)[self.cases[rows]], noisy=self.noisy[rows]
        )

    def embedded(self, extractor: Extractor) -> Self:
        """With the embedding that `extractor` gives."""
        result = []
        for channel, own in zip(self.channels, self.blocks, strict=True):
            views = np.array_split(own["view"][:, None], -(-len(self.cases) // EMBEDDED_AT_ONCE))
            parts = [extractor.embed(view, channel.modality) for view in views]
            result.append(
                own | {name: np.concatenate([part[name][:, 0] for part in parts]) for name in parts[0]}
            )
        return replace(self, blocks=result)


def gather(cases: Sequence[Case], found: Survey, extractor: Extractor, seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    windows = int(np.clip(WINDOWS_IN_ALL // len(cases), 1, MOST_WINDOWS_PER_CASE))
    copies = NOISY_COPIES if len(cases) <= WINDOWS_IN_ALL // 2 else 1
    parts: list[list[Blocks]] = [[] for _ in found.channels]
    numbers, noisy = [], []
    for number, case in enumerate(cases):
        recording = case.read()
        bound, machine = bind(found.channels, recording), with_facts(recording.machine, found.facts)
        groups = {(id(b.group), c.top_hz): b.group for b, c in zip(bound, found.channels, strict=True)}
        with naming(recording.source):
            made = {
                (identity, top_hz): _analysed(group, machine, top_hz, windows, copies, extractor, rng)
                for (identity, top_hz), group in groups.items()
            }
        count = max(len(blocks["cues"]) for blocks in made.values())
        for own, each, channel in zip(parts, bound, found.channels, strict=True):
            blocks = made[id(each.group), channel.top_hz]
            own.append({name: stretched(values[:, :, each.index], count) for name, values in blocks.items()})
        numbers += [number] * count * (1 + copies)
        noisy += [False, *[True] * copies] * count
    return Examples(found.channels, [_joined(own) for own in parts], np.array(numbers), np.array(noisy))


def _analysed(
    group: ChannelGroup,
    machine: Machine,
    top_hz: float,
    most: int,
    copies: int,
    extractor: Extractor,
    rng: Generator,
) -> Blocks:
    """Blocks of shape (windows, 1 + copies, channels, ...)."""
    length = window_length(group, machine)
    starts = spread_starts(group.length, length, most)
    parts = []
    for window in (one for batch in read_windows(group, starts, length) for one in batch):
        shares = NOISE_SHARES[0] * np.divide(*NOISE_SHARES[::-1]) ** (
            (np.arange(copies) + rng.random(copies)) / copies
        )
        variants = [window, *(add_noise(window, float(share), rng.random() < 0.5, rng) for share in shares)]
        analysis = extractor.analyse(np.stack(variants), group, machine, top_hz)
        parts.append(analysis.summary | {"view": analysis.view.astype(np.float16)})
    return {name: np.stack([part[name] for part in parts]) for name in parts[0]}


def _joined(parts: list[Blocks]) -> Blocks:
    """Windows and copies along one axis. Windows of other lengths may differ by a band at the top."""
    joined: dict[str, FloatArray] = {}
    for name in list(parts[0]):
        width = min(part[name].shape[-1] for part in parts)
        joined[name] = np.concatenate([np.concatenate(part.pop(name)[..., :width]) for part in parts])
    return joined
