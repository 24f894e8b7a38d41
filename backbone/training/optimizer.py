"""AdamW, with Muon's orthogonal steps for the convolutions, which then need fewer views to learn.

torch's own Muon computes in bfloat16, which most CPUs emulate, and takes only matrices.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
# An odd polynomial that, applied this often, takes every singular value to about 1.
POLYNOMIAL, ROUNDS = (3.4445, -4.775, 2.0315), 5
# The usual RMS of AdamW's steps, so that one learning rate serves both.
STEP_RMS = 0.2


class OrthogonalAdamW(torch.optim.AdamW):
    def __init__(self, model: nn.Module, learning_rate: float, weight_decay: float) -> None:
        kernels = [p for name, p in model.named_parameters() if name.endswith(".conv.weight")]
        others = [p for name, p in model.named_parameters() if not name.endswith(".conv.weight")]
        groups: list[dict[str, Any]] = [
            {"params": kernels},
            {"params": [p for p in others if p.ndim > 1]},
            {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0.0},
        ]
        super().__init__(groups, learning_rate, weight_decay=weight_decay, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for kernel in (p for p in group["params"] if p.grad is not None):
            by_shape.setdefault(kernel.shape, []).append(kernel)
        for kernels in by_shape.values():
            steps = _orthogonal(torch.stack([self._direction(kernel).flatten(1) for kernel in kernels]))
            for kernel, step in zip(kernels, steps, strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(step.view(kernel.shape), alpha=group["lr"] * STEP_RMS * max(step.shape) ** 0.5)
                kernel.grad = None  # so that AdamW leaves it alone
        super().step()

    def _direction(self, kernel: Tensor) -> Tensor:
        assert kernel.grad is not None
        if not self.state[kernel]:
            self.state[kernel] = {"step": torch.zeros(()), "momentum": torch.zeros_like(kernel)}
        momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - MOMENTUM)
        return kernel.grad.lerp(momentum, MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    first, third, fifth = POLYNOMIAL
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(ROUNDS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=third, alpha=fifth), matrices, beta=first)
    return matrices
