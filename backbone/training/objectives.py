"""The three pretraining objectives, and the small networks that only they need."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from motorfm.backbone.encoder import FAULT, SOUND
from motorfm.backbone.training.augmentations import uniform
from motorfm.backbone.training.batches import Batch
from motorfm.backbone.training.networks import FILTERS, Backbone
from motorfm.backbone.training.settings import Settings
from motorfm.backbone.training.takes import UNKNOWN
from motorfm.backbone.view1.analysis import CUES, MEASURED_PLANES, QUESTIONS

HALF = FAULT.stop
ANSWERS = 4
LABEL_SMOOTHING = 0.02
# With the cues always at hand the head would lean on them, and the embedding would learn little.
CUES_HIDDEN = 0.3
# Few examples are masked, since a hidden span may hold the one line that the other objectives need.
MASKED_EXAMPLES, MASKED_SPANS = 0.2, 0.15
# The waveform network sees 31 samples at once, so it could not bridge a longer span.
SPAN = {"spectral": 32, "waveform": 8}


class Objectives(nn.Module):
    """The backbone with a head per simulated modality, a projection and a decoder, as `settings` ask."""

    def __init__(
        self, backbone: Backbone, settings: Settings, simulated: Sequence[str], gather: bool
    ) -> None:
        super().__init__()
        self.backbone = backbone
        weights = {
            "simulated": 1.0,
            "contrastive": settings.contrastive_weight,
            "masked": settings.masked_weight,
        }
        self.weights: dict[str, float] = {name: weights[name] for name in settings.objectives}
        self.head = nn.ModuleDict(
            {modality: _head() for modality in simulated if "simulated" in self.weights}
        )
        if not self.head:
            self.weights.pop("simulated", None)
        if "contrastive" in self.weights:
            from lightly.loss import NTXentLoss
            from lightly.models.modules import SimCLRProjectionHead

            self.projection = SimCLRProjectionHead(HALF, HALF, HALF // 2)
            self.contrast = NTXentLoss(settings.temperature, gather_distributed=gather)
        if "masked" in self.weights:
            shape = backbone.architecture
            self.span, self.rebuilt_planes = SPAN[settings.architecture], min(MEASURED_PLANES, shape.planes)
            self.decoder = nn.Linear(FILTERS, self.rebuilt_planes * shape.shrinkage())

    def forward(self, batch: Batch, generator: torch.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss, and measures to log: each objective's loss, the heads' accuracy and the spread."""
        views = {modality: examples.views for modality, examples in batch.items()}
        measures = {}
        if "masked" in self.weights:
            maps, measures["masked"] = self._masked(views, generator)
        else:
            maps = self.backbone.maps(views)
        embedding = self.backbone.pool(maps).float()
        if "simulated" in self.weights:
            measures["simulated"], measures["accuracy"] = self._simulated(
                embedding[:, FAULT], batch, generator
            )
        if "contrastive" in self.weights:
            projected = self.projection(embedding[:, SOUND]).float()
            with torch.autocast(projected.device.type, enabled=False):
                measures["contrastive"] = self.contrast(projected[0::2], projected[1::2])
        # The term in zero gives a process whose batch has no simulated machine something to differentiate.
        loss = 0 * embedding.sum() + sum(weight * measures[name] for name, weight in self.weights.items())
        measures |= {"loss": loss, "spread": spread(embedding)}
        return loss, {name: value.detach() for name, value in measures.items()}

    def _simulated(self, faults: Tensor, batch: Batch, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        total, right, count = faults.new_zeros(3).unbind()
        parts = faults.split([len(examples.views) for examples in batch.values()])
        for (modality, examples), part in zip(batch.items(), parts, strict=True):
            if modality in self.head:
                cues = examples.cues * (uniform(generator, len(part), 1) >= CUES_HIDDEN)
                logits = self.head[modality](torch.cat([part, cues], 1)).float().reshape(-1, ANSWERS)
                answers = examples.answers.flatten()
                total = total + functional.cross_entropy(
                    logits, answers, ignore_index=UNKNOWN, reduction="sum", label_smoothing=LABEL_SMOOTHING
                )
                right, count = right + (logits.argmax(1) == answers).sum(), count + (answers != UNKNOWN).sum()
        # The loss is summed over a machine's two questions.
        return 2 * total / count.clamp(min=1), right / count.clamp(min=1)

    def _masked(self, views: dict[str, Tensor], generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The backbone's maps of the views with spans hidden, and the error in rebuilding those spans."""
        shown = torch.cat(list(views.values()))
        count, _, length = shown.shape
        chosen = uniform(generator, count).argsort()[: max(1, round(MASKED_EXAMPLES * count))]
        spans = uniform(generator, len(chosen), 1, length // self.span + 1) < MASKED_SPANS
        offsets = (uniform(generator, len(chosen), 1, 1) * self.span).long()
        hidden = spans.gather(2, (torch.arange(length, device=shown.device) + offsets) // self.span)
        truth = shown[chosen, : self.rebuilt_planes]
        shown[chosen, : self.rebuilt_planes] = truth * ~hidden
        parts = shown.split([len(view) for view in views.values()])
        maps = self.backbone.maps(dict(zip(views, parts, strict=True)))
        top = maps[chosen, FILTERS:, 0].transpose(1, 2)
        rebuilt = self.decoder(top).unflatten(2, (self.rebuilt_planes, -1)).transpose(1, 2).flatten(2)
        errors = functional.smooth_l1_loss(rebuilt.float(), truth, reduction="none", beta=0.1)
        return maps, (errors.mean(1, keepdim=True) * hidden).sum() / hidden.sum().clamp(min=1)


def spread(embedding: Tensor) -> Tensor:
    """How far a batch's directions differ: 0 when all have collapsed into one, and at most about 1."""
    return functional.normalize(embedding.detach()).var(0).sum().sqrt()


def _head() -> nn.Module:
    outputs = sum(map(len, QUESTIONS["vibration"].values()))
    return nn.Sequential(
        OrderedDict(hidden=nn.Linear(HALF + CUES, HALF), relu=nn.ReLU(), output=nn.Linear(HALF, outputs))
    )
