"""From a trained model to a checkpoint."""

import numpy as np
import torch
from torch import nn

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.configs import BackboneConfig
from motorfm.backbone.training.card import model_card
from motorfm.backbone.training.curves import json_lines, plot_curves
from motorfm.backbone.training.networks import network_tensors
from motorfm.backbone.training.run import FINISHING, Run
from motorfm.backbone.training.state import LOG, Progress
from motorfm.backbone.view1.views import VIEW_VERSION

# Enough views per modality for a covariance of 256 values, and for the batch norms' statistics.
SAMPLE_VIEWS = 4096
# A rare modality is looked for in at most this many times the batches that a common one needs.
PATIENCE = 8


def finish(run: Run, progress: Progress, inherited: BackboneConfig | None) -> Checkpoint:
    """`inherited` is the config of the checkpoint that the run started from."""
    _settle_norms(run)
    tensors = network_tensors(run.model.backbone) | _familiar(run)
    # A head that was never trained would answer at random, so it is left out.
    heads = list(run.model.head) if run.settings.steps else []
    for modality in heads:
        tensors |= network_tensors(run.model.head[modality], f"head.{modality}.")
    data = [source.describe() for source in run.sources]
    data += [entry.model_dump() | {"inherited": True} for entry in (inherited.data if inherited else [])]
    config = {
        "kind": "backbone",
        "architecture": run.settings.architecture,
        "view_version": VIEW_VERSION,
        "heads": heads,
        "settings": progress.recipe,
        "data": data,
    }
    files = {}
    if progress.history:
        files["curves.png"] = plot_curves(progress.history)
        files[LOG] = json_lines(progress.history).encode()
    typed = BackboneConfig.model_validate(config)
    return Checkpoint(typed, tensors, model_card(typed.model_dump(), progress.history), files)


def _sample_batches(run: Run, views: int) -> int:
    return -(-min(SAMPLE_VIEWS, views) // (2 * run.settings.batch_pairs))


@torch.no_grad()
def _settle_norms(run: Run) -> None:
    """Replace the running statistics, which trail the weights and have seen masks, by plain averages."""
    backbone, batches = run.model.backbone.train(), run.batches(FINISHING)
    for norm in backbone.modules():
        if isinstance(norm, nn.BatchNorm2d) and norm.num_batches_tracked is not None:
            norm.momentum = None
            norm.num_batches_tracked.zero_()
    for step in range(_sample_batches(run, sum(sum(source.views.values()) for source in run.sources))):
        batch, _ = run.on_device(batches[step], batches, step)
        backbone.pool(backbone.maps({modality: examples.views for modality, examples in batch.items()}))
    backbone.eval()


@torch.no_grad()
def _familiar(run: Run) -> dict[str, np.ndarray]:
    """Mean and covariance of each modality's embedding, over views as training saw them."""
    batches, tensors = run.batches(FINISHING), {}
    for modality in sorted({modality for source in run.sources for modality in source.views}):
        wanted = min(SAMPLE_VIEWS, sum(source.views.get(modality, 0) for source in run.sources))
        embeddings: list[torch.Tensor] = []
        for step in range(PATIENCE * _sample_batches(run, SAMPLE_VIEWS)):
            if modality in (batch := batches[step]):
                batch, _ = run.on_device({modality: batch[modality]}, batches, step)
                embeddings += run.model.backbone(batch[modality].views, modality).cpu()
            if len(embeddings) >= wanted:
                break
        if embeddings:
            sample = torch.stack(embeddings).numpy()
            tensors[f"familiar.{modality}.mean"] = sample.mean(0)
            tensors[f"familiar.{modality}.covariance"] = np.cov(sample.T).astype(np.float32)
    return tensors
