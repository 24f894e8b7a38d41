"""A run's parts, and the random streams that it draws its batches from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from motorfm.backbone.training.augmentations import augmented
from motorfm.backbone.training.batches import Batch, Batches
from motorfm.backbone.training.corpus import Part, Source
from motorfm.backbone.training.objectives import Objectives
from motorfm.backbone.training.settings import Settings

# Separate streams of random numbers.
TRAINING, HELD_OUT = range(2)


@dataclass(frozen=True)
class Run:
    settings: Settings
    sources: list[Source]
    model: Objectives
    accelerator: Accelerator
    folder: Path

    @cached_property
    def training(self) -> Batches:
        """The only stream that is divided among the processes."""
        place = self.accelerator.process_index, self.accelerator.num_processes
        return self._batches(
            [(s.training, s.share) for s in self.sources], self.settings.seed, TRAINING, *place
        )

    @cached_property
    def held_out(self) -> Batches | None:
        """The same whatever the seed."""
        shares = [(source.held_out, source.share) for source in self.sources if source.held_out.units]
        return self._batches(shares, 0, HELD_OUT) if shares else None

    def on_device(self, batch: Batch, batches: Batches, step: int) -> tuple[Batch, torch.Generator]:
        """The batch augmented, and the generator for the rest of its step."""
        seed = np.random.SeedSequence([*batches.seed, step], spawn_key=[batches.process]).generate_state(1)
        generator = torch.Generator(self.accelerator.device).manual_seed(int(seed[0]))
        return augmented(batch, self.settings.architecture, generator), generator

    def _batches(self, shares: list[tuple[Part, float]], seed: int, stream: int, *place: int) -> Batches:
        return Batches(shares, self.model.backbone.shapes, self.settings.pairs, (seed, stream), *place)
