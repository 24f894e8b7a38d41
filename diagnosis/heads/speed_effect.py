"""Smooth functions of speed, for telling what the speed does to a feature from what a fault does."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from motorfm.data_registry.recording import FloatArray

# In log speed. A bump spans about a factor of two, and neighbours overlap enough to add up smoothly.
WIDTH, SPACING = 0.5, 0.3
# Scales the bumps so that unit-variance weights give a curve of variance one half.
HEIGHT = (0.5 * SPACING / WIDTH * (2 / np.pi) ** 0.5) ** 0.5


def centres_for(log_speeds: FloatArray) -> FloatArray:
    """Bumps that cover these speeds and a margin, around their mean. NaN is an unknown speed."""
    known = log_speeds[np.isfinite(log_speeds)]
    if not len(known):
        return np.zeros(0, np.float32)
    reach = int(np.abs(known - known.mean()).max() / SPACING) + 3
    return (known.mean() + SPACING * np.arange(-reach, reach + 1)).astype(np.float32)


def basis(log_speeds: FloatArray, centres: FloatArray) -> FloatArray:
    """Shape (speeds, 1 + bumps): a slope, then the bumps. An unknown speed counts as the usual one."""
    if not len(centres):
        return np.zeros((len(log_speeds), 0), np.float32)
    usual = centres[len(centres) // 2]
    speeds = np.where(np.isnan(log_speeds), usual, log_speeds)[:, None]
    return np.concatenate([speeds - usual, HEIGHT * np.exp(-(((speeds - centres) / WIDTH) ** 2))], 1)


@dataclass(frozen=True)
class Regression:
    """Bayesian, in the eigenvectors of the design, so that each column of values may have its own scatter."""

    axes: FloatArray  # (basis functions, basis functions)
    support: FloatArray  # (basis functions,): how much data lies along each axis

    @classmethod
    def of(cls, design: FloatArray) -> Self:
        support, axes = np.linalg.eigh(design.T @ design)
        return cls(axes, np.maximum(support, 0))

    def solve(self, design: FloatArray, values: FloatArray, variance: FloatArray | float) -> FloatArray:
        """Along the axes, for weights of unit variance and values that scatter by `variance`."""
        return (design @ self.axes).T @ values / (self.support[:, None] + variance)
