"""Changes to cached views, made on the training device. Those to the waveform are in the cache."""

import torch
from torch import Tensor

from motorfm.backbone.training.batches import Batch, Examples
from motorfm.backbone.view1.analysis import MEASURED_PLANES
from motorfm.backbone.view1.vibration import BEARING_CUES, BEARING_PLANES, SPEED_CUES, SPEED_PLANES

# Users often do not know the bearing, and sometimes not the speed, so the network must do without.
FORGET_BEARING, FORGET_SPEED = 0.25, 0.08
GAIN_SPREAD = 0.2
# A sensor and its mounting bend the floor smoothly: this many half-waves, each about this high.
TILT_WAVES, TILT_HEIGHT = 4, 0.1


def augmented(batch: Batch, architecture: str, generator: torch.Generator) -> Batch:
    """A float32 copy of `batch` on the generator's device. Only vibration is changed."""
    result = {}
    for modality, examples in batch.items():
        views, cues, answers = (values.to(generator.device, non_blocking=True) for values in examples)
        views, cues = views.to(torch.float32, copy=True), cues.to(torch.float32, copy=True)
        if modality == "vibration":
            chance = uniform(generator, len(views), 1)
            knows_bearing, knows_speed = chance >= FORGET_BEARING, chance >= FORGET_SPEED
            cues[:, BEARING_CUES] *= knows_bearing
            cues[:, SPEED_CUES] *= knows_speed
            if architecture == "spectral":
                views[:, BEARING_PLANES] *= knows_bearing[..., None]
                views[:, SPEED_PLANES] *= knows_speed[..., None]
                views[:, 0] += _tilt(views[:, 0], generator)
                gains = 1 + GAIN_SPREAD * (2 * uniform(generator, len(views), MEASURED_PLANES - 1, 1) - 1)
                views[:, 1:MEASURED_PLANES] *= gains
        result[modality] = Examples(views, cues, answers)
    return result


def uniform(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device)


def _tilt(floors: Tensor, generator: torch.Generator) -> Tensor:
    position = torch.linspace(0, torch.pi, floors.shape[1], device=floors.device)
    waves = torch.cos(torch.arange(1, TILT_WAVES + 1, device=floors.device)[:, None] * position)
    heights = TILT_HEIGHT * torch.randn(len(floors), TILT_WAVES, generator=generator, device=floors.device)
    # Bins outside the recording's band are zero in every real view, and stay so.
    return heights @ waves * (floors != 0)
