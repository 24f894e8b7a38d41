"""The backbones in torch. Fine-tuning imports this, so it needs no other library of the train extra."""

from collections.abc import Callable, Mapping
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.encoder import FAULT
from motorfm.backbone.questions import DEFECTS, QUESTIONS, SOUND_BEARING, WHOLE_OUTPUTS
from motorfm.backbone.training.planes import PLANES, stacked_planes
from motorfm.backbone.views import current, vibration, waveform
from motorfm.data_registry.errors import InputError

FILTERS = 64
HALF = FAULT.stop
LEAK = 0.1
PREFIX = "backbone."
CURRENT_SHAPE = current.PLANES, current.BINS


class Outputs(NamedTuple):
    embedding: Tensor  # (n, 256)
    rates: Tensor | None = None  # (n, the shaft and DEFECTS, RATES) logits
    whole: Tensor | None = None  # (n, WHOLE_OUTPUTS)


class Layer(nn.Module):
    """A one-dimensional convolution, written over (n, channels, 1, length).

    In channels-last order, that trains faster on a CPU than `Conv1d` does.
    """

    def __init__(
        self, inputs: int, stride: int = 1, dilation: int = 1, kernel: int = 3, residual: bool = False
    ) -> None:
        super().__init__()
        padding = (0, dilation * (kernel // 2))
        self.conv = nn.Conv2d(inputs, FILTERS, (1, kernel), (1, stride), padding, (1, dilation), bias=False)
        self.norm = nn.BatchNorm2d(FILTERS, momentum=0.03)
        self.residual = residual

    def forward(self, maps: Tensor) -> Tensor:
        result = functional.leaky_relu(self.norm(self.conv(maps)), LEAK, inplace=True)
        return maps + result if self.residual else result


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


class Network(nn.Module):
    """Fifteen layers, of which each modality has a first one of its own."""

    shapes: Mapping[str, tuple[int, int]]  # of each modality's view
    shrinkage: int  # of the view's length, in the maps
    stems: nn.ModuleDict
    layers: nn.ModuleList

    def forward(self, view: Tensor, modality: str) -> Tensor:
        """(n, planes, length) to the embedding, (n, 256)."""
        return self.outputs(self.maps({modality: view})).embedding

    def maps(self, views: Mapping[str, Tensor]) -> Tensor:
        """Shape (n, filters, 1, positions). Modalities are joined early, so that batch norms see both."""
        firsts = [
            self.stems[modality](_channels_last(self._planes(view, modality).unsqueeze(2)))
            for modality, view in views.items()
        ]
        return self._trunk(torch.cat(firsts) if len(firsts) > 1 else firsts[0])

    def outputs(self, maps: Tensor) -> Outputs:
        raise NotImplementedError

    def first_parameters(self, layers: int) -> list[nn.Parameter]:
        """The parameters of the first `layers` layers. The first layer is every modality's."""
        return [p for layer in [self.stems, *self.layers][:layers] for p in layer.parameters()]

    def _planes(self, view: Tensor, modality: str) -> Tensor:
        return view

    def _trunk(self, maps: Tensor) -> Tensor:
        raise NotImplementedError


class Backbone(Network):
    """The detector: for every frequency, is it the shaft's rate, or that of a bearing's defect?"""

    # (stride, dilation) of the layers after the first. The wide ones see the whole axis, and the last two
    # join them to the fine ones, which keep each line's place.
    FINE = ((2, 1), (2, 1), (1, 1))
    WIDE = ((2, 1), (1, 2), (1, 4), (2, 1), (1, 2), (1, 4), (1, 8), (1, 3), (1, 1))
    JOINED = ((1, 2), (1, 1))
    THIN = 8
    shrinkage = 8

    def __init__(self) -> None:
        super().__init__()
        self.shapes = {"vibration": (vibration.ROWS, vibration.BINS), "current": CURRENT_SHAPE}
        self.stems = nn.ModuleDict({"vibration": Layer(PLANES, 2), "current": Layer(CURRENT_SHAPE[0], 2)})
        self.layers = _layers(self.FINE + self.WIDE + self.JOINED, residual=True)
        self.rates = nn.Conv2d(FILTERS, (1 + len(DEFECTS)) * self.shrinkage, 1)
        self.pooled = nn.Linear(2 * FILTERS, HALF)
        self.whole = nn.Linear(HALF, WHOLE_OUTPUTS)
        self.fault = nn.Linear(HALF + 1 + len(DEFECTS), HALF)
        self.thin = nn.Conv2d(FILTERS, self.THIN, 1)
        self.sound = nn.Linear(self.THIN * vibration.RATES // self.shrinkage + HALF, HALF)

    def outputs(self, maps: Tensor) -> Outputs:
        # Each position answers for the eight bins that it stands for.
        rates = (
            self.rates(maps)[:, :, 0].unflatten(1, (-1, self.shrinkage)).transpose(2, 3).flatten(2).float()
        )
        pooled = torch.cat([maps.mean((2, 3)), maps.amax((2, 3)) / 4], 1)
        pooled = functional.leaky_relu(self.pooled(pooled), LEAK)
        whole = self.whole(pooled).float()
        # "Sound" competes with every rate of every defect, so it starts with the weight of as many.
        whole = whole + 7.0 * (torch.arange(WHOLE_OUTPUTS, device=maps.device) == SOUND_BEARING)
        chances = bearing_logits(rates, whole).softmax(1).detach()
        fault = self.fault(torch.cat([pooled, 8 * chances.to(pooled.dtype)], 1))
        sound = self.sound(torch.cat([self.thin(maps).flatten(1), pooled], 1))
        halves = [functional.normalize(half.float()) for half in (fault, sound)]
        return Outputs(torch.cat(halves, 1), rates, whole)

    def _planes(self, view: Tensor, modality: str) -> Tensor:
        device = view.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        return stacked_planes(view, dtype) if modality == "vibration" else view.to(dtype)

    def _trunk(self, maps: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            if index == len(self.FINE):
                fine = maps
            if index == len(self.FINE + self.WIDE):
                maps = fine + functional.interpolate(maps, scale_factor=(1, 4))
            maps = layer(maps)
        return maps


class LayerStack(Network):
    """The layers one after another, pooled: the paper's network on raw samples, and that of format 1."""

    # The outputs also read this layer, whose features are still local.
    MIDDLE = 10

    def __init__(self, shape: tuple[int, int], layers: tuple[tuple[int, int], ...], residual: bool) -> None:
        super().__init__()
        self.shapes, strides = dict.fromkeys(QUESTIONS, shape), [stride for stride, _ in layers]
        self.shrinkage, self._late_shrinkage = prod(strides), prod(strides[self.MIDDLE :])
        self.stems = nn.ModuleDict({modality: Layer(shape[0], *layers[0]) for modality in QUESTIONS})
        self.layers = _layers(layers[1:], residual)
        self.fault = Layer(2 * FILTERS, kernel=1)
        self.sound = Layer(2 * FILTERS, kernel=1)

    def outputs(self, maps: Tensor) -> Outputs:
        halves = (self.fault(maps), self.sound(maps))
        return Outputs(
            torch.cat([part for h in halves for part in (h.mean((2, 3)), h.amax((2, 3)))], 1).float()
        )

    def _trunk(self, maps: Tensor) -> Tensor:
        for number, layer in enumerate(self.layers, start=2):
            maps = layer(maps)
            if number == self.MIDDLE:
                middle = functional.avg_pool2d(maps, (1, self._late_shrinkage))
        return torch.cat([middle, maps], 1)


ARCHITECTURES: dict[str, Callable[[], Network]] = {
    "detector": Backbone,
    "waveform": lambda: LayerStack((waveform.PLANES, waveform.SAMPLES), ((1, 1),) * 15, False),
    "spectral": lambda: LayerStack((16, 768), ((2, 1), *((2, 1), (1, 1), (1, 2)) * 4, (1, 4), (1, 8)), True),
}


def bearing_logits(rates: Tensor, whole: Tensor) -> Tensor:
    """Of sound and DEFECTS, from one softmax over every rate of every defect, and "sound"."""
    return torch.cat([whole[:, SOUND_BEARING, None], rates[:, 1:].logsumexp(2)], 1)


def _layers(shapes: tuple[tuple[int, int], ...], residual: bool) -> nn.ModuleList:
    return nn.ModuleList(Layer(FILTERS, *shape, residual=residual and shape[0] == 1) for shape in shapes)


def load_network(checkpoint: Checkpoint) -> Network:
    """The checkpoint's backbone, in evaluation mode."""
    try:
        network = ARCHITECTURES[checkpoint.backbone.architecture]()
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
