"""The two backbones in torch. Fine-tuning imports this, so it needs no other library of the train extra."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.view1 import analysis
from motorfm.backbone.views import waveform
from motorfm.data_registry.errors import InputError

FILTERS = 64
LEAK = 0.1
# The outputs also read this layer, whose features are still local: a line, or a line and its sidebands.
MIDDLE_LAYER = 10
PREFIX = "backbone."


@dataclass(frozen=True)
class Architecture:
    planes: int
    length: int
    layers: tuple[tuple[int, int], ...]  # (stride, dilation)
    residual: bool

    def shrinkage(self, after_layer: int = 0) -> int:
        return prod(stride for stride, _ in self.layers[after_layer:])


_STAGE = ((2, 1), (1, 1), (1, 2))
ARCHITECTURES = {
    "spectral": Architecture(analysis.PLANES, analysis.BINS, ((2, 1), *_STAGE * 4, (1, 4), (1, 8)), True),
    "waveform": Architecture(waveform.PLANES, waveform.SAMPLES, ((1, 1),) * 15, False),
}


class Layer(nn.Module):
    """A one-dimensional convolution, written over (n, channels, 1, length).

    In channels-last order and bfloat16, that trains over twice as fast on a CPU as `Conv1d` does.
    """

    def __init__(
        self, inputs: int, stride: int = 1, dilation: int = 1, kernel: int = 3, residual: bool = False
    ) -> None:
        super().__init__()
        padding = (0, dilation * (kernel // 2))
        self.conv = nn.Conv2d(inputs, FILTERS, (1, kernel), (1, stride), padding, (1, dilation), bias=False)
        self.norm = nn.BatchNorm2d(FILTERS)
        self.residual = residual

    def forward(self, maps: Tensor) -> Tensor:
        result = functional.leaky_relu(self.norm(self.conv(maps)), LEAK, inplace=True)
        return maps + result if self.residual else result


class Backbone(nn.Module):
    def __init__(self, architecture: str) -> None:
        super().__init__()
        self.architecture = shape = ARCHITECTURES[architecture]
        first, *rest = shape.layers
        self.stems = nn.ModuleDict({modality: Layer(shape.planes, *first) for modality in analysis.QUESTIONS})
        self.layers = nn.ModuleList(
            Layer(FILTERS, stride, dilation, residual=shape.residual and stride == 1)
            for stride, dilation in rest
        )
        self.fault = Layer(2 * FILTERS, kernel=1)
        self.sound = Layer(2 * FILTERS, kernel=1)

    def forward(self, view: Tensor, modality: str) -> Tensor:
        """(n, planes, length) to the embedding, (n, 256)."""
        return self.pool(self.maps({modality: view}))

    def maps(self, views: Mapping[str, Tensor]) -> Tensor:
        """The middle and top layers' maps, (n, 2 * FILTERS, 1, positions), of views keyed by modality.

        The modalities are joined after their first layers, so that the shared batch norms see both.
        """
        firsts = [
            self.stems[modality](view.unsqueeze(2).contiguous(memory_format=torch.channels_last))
            for modality, view in views.items()
        ]
        maps = middle = torch.cat(firsts) if len(firsts) > 1 else firsts[0]
        for number, layer in enumerate(self.layers, start=2):
            maps = layer(maps)
            if number == MIDDLE_LAYER:
                middle = functional.avg_pool2d(maps, (1, self.architecture.shrinkage(MIDDLE_LAYER)))
        return torch.cat([middle, maps], 1)

    def pool(self, maps: Tensor) -> Tensor:
        outputs = (self.fault(maps), self.sound(maps))
        return torch.cat(
            [part for output in outputs for part in (output.mean((2, 3)), output.amax((2, 3)))], 1
        )

    def first_parameters(self, layers: int) -> list[nn.Parameter]:
        """The parameters of the first `layers` layers. The first layer is every modality's."""
        return [p for layer in [self.stems, *self.layers][:layers] for p in layer.parameters()]


def load_network(checkpoint: Checkpoint) -> Backbone:
    """The checkpoint's backbone, in evaluation mode."""
    try:
        network = Backbone(checkpoint.config["architecture"])
        network.load_state_dict({name: torch.tensor(t) for name, t in checkpoint.under(PREFIX).items()})
    except (KeyError, RuntimeError) as error:
        raise InputError(
            "The checkpoint's weights do not fit its architecture. Copy it again or make it anew."
        ) from error
    return network.eval()


def network_tensors(network: nn.Module, prefix: str = PREFIX) -> dict[str, np.ndarray]:
    """Copies of the weights and batch-norm statistics, under their names in a checkpoint."""
    state = network.state_dict(prefix=prefix)
    return {name: t.cpu().numpy().copy() for name, t in state.items() if t.is_floating_point()}
