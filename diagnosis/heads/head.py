"""Applying a fine-tuned head: kernel ridge regression on blocks from which the speed's effect is removed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.features import Blocks
from motorfm.diagnosis.heads.speed_effect import basis

# Two unrelated windows lie at a squared distance of about 2 in every block, and so are 37 % alike.
REACH = 0.5


@dataclass(frozen=True)
class HeadBlock:
    weight: FloatArray  # one value
    mean: FloatArray  # (features,)
    speed_effect: FloatArray  # (basis functions, features)
    scale: FloatArray  # one value, which gives the training windows a mean squared norm of 1
    landmarks: FloatArray  # (landmarks, features), standardised; NaN rows lacked the block

    def standardise(self, values: FloatArray, speeds: FloatArray) -> FloatArray:
        return (values - self.mean - speeds @ self.speed_effect) * self.scale

    @cached_property
    def _norms(self) -> FloatArray:
        return np.vecdot(self.landmarks, self.landmarks)

    def distances(self, standard: FloatArray) -> FloatArray:
        """Squared, shape (windows, landmarks). NaN where either side lacks the block."""
        return np.vecdot(standard, standard)[:, None] + self._norms - 2 * (standard @ self.landmarks.T)

    def kernel(self, distances: FloatArray) -> FloatArray:
        # fmax turns NaN into zero: a missing block makes a window like no other.
        return np.fmax(self.weight * np.exp(-REACH * distances), 0)


@dataclass(frozen=True)
class Head:
    blocks: dict[str, HeadBlock]
    centres: FloatArray  # of the speed's basis
    coefficients: FloatArray  # (landmarks, the hierarchy's columns)

    def distances(self, inputs: Blocks) -> Blocks:
        speeds = basis(inputs["speed"][:, 0], self.centres)
        return {name: b.distances(b.standardise(inputs[name], speeds)) for name, b in self.blocks.items()}

    def kernel(self, distances: Blocks) -> FloatArray:
        return np.sum([block.kernel(distances[name]) for name, block in self.blocks.items()], 0)

    def tensors(self) -> dict[str, np.ndarray]:
        parts = {
            f"{name}.{part}": getattr(block, part)
            for name, block in self.blocks.items()
            for part in HeadBlock.__dataclass_fields__
        }
        return parts | {"centres": self.centres, "coefficients": self.coefficients}

    @classmethod
    def of(cls, tensors: Mapping[str, np.ndarray]) -> Self:
        names = sorted(name.removesuffix(".landmarks") for name in tensors if name.endswith(".landmarks"))
        blocks = {
            name: HeadBlock(*(tensors[f"{name}.{part}"] for part in HeadBlock.__dataclass_fields__))
            for name in names
        }
        return cls(blocks, tensors["centres"], tensors["coefficients"])
