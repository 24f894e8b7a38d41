import math

import numpy as np
import pytest
import torch
from scipy.special import log_softmax, logsumexp

from motorfm.backbone.training.augmentations import augmented
from motorfm.backbone.training.batches import Examples
from motorfm.backbone.training.loop import one_cycle
from motorfm.backbone.training.networks import Backbone
from motorfm.backbone.training.objectives import LABEL_SMOOTHING, Objectives, spread
from motorfm.backbone.training.settings import Settings
from motorfm.backbone.view1.analysis import BINS, CUES, MEASURED_PLANES, PLANES
from motorfm.backbone.view1.vibration import BEARING_CUES, BEARING_PLANES, SPEED_CUES, SPEED_PLANES

REAL = (-1, -1)


def objectives(*names, **settings):
    torch.manual_seed(0)
    settings = Settings(sources=["any"], objectives=names, **settings)
    return Objectives(Backbone("spectral"), settings, ["vibration"], gather=False)


def batch_of(answers):
    views = 1 + torch.rand(len(answers), PLANES, BINS, generator=generator())
    return {"vibration": Examples(views, torch.ones(len(answers), CUES), torch.tensor(answers))}


def generator():
    return torch.Generator().manual_seed(0)


def answering(layer, values):
    layer.weight.data.zero_()
    layer.bias.data[:] = torch.as_tensor(values)


def test_the_simulated_loss_is_smoothed_cross_entropy_and_ignores_real_recordings():
    model, logits = objectives("simulated"), np.array([[2.0, 0, -1, 0], [0, 0.5, 3, 0]])
    answering(model.head["vibration"].output, logits.ravel())
    loss, measures = model(batch_of([(0, 2), (1, 2), REAL, REAL]), generator())
    surprise = -log_softmax(logits, 1)
    true = (surprise[0, 0] + surprise[0, 1]) / 2 + surprise[1, 2]
    assert loss.item() == pytest.approx(
        (1 - LABEL_SMOOTHING) * true + LABEL_SMOOTHING * surprise.mean(1).sum()
    )
    assert measures["accuracy"] == 0.75


def test_a_batch_without_simulated_machines_still_has_a_gradient_of_zero():
    model = objectives("simulated")
    loss, _ = model({"current": batch_of([REAL] * 2)["vibration"]}, generator())
    loss.backward()
    assert (loss.item(), model.backbone.layers[0].conv.weight.grad.abs().max()) == (0, 0)


def test_the_contrastive_loss_pairs_neighbouring_rows():
    model = objectives("contrastive", temperature=0.5, contrastive_weight=0.25)
    angles, lengths = np.array([0, 0.3, 2, 1.2]), np.array([[1], [5], [0.2], [3]])
    projected = torch.tensor(lengths * np.c_[np.cos(angles), np.sin(angles)])
    model.projection.register_forward_hook(lambda *_: projected)
    loss, measures = model(batch_of([REAL] * 4), generator())
    similarity = np.cos(angles[:, None] - angles) / 0.5
    expected = np.mean([logsumexp(np.delete(row, i)) - row[i ^ 1] for i, row in enumerate(similarity)])
    assert (measures["contrastive"].item(), loss.item()) == pytest.approx(
        (expected, 0.25 * expected), rel=1e-5
    )


def test_the_masked_loss_is_the_error_on_what_the_network_did_not_see():
    model, batch, seen = objectives("masked", masked_weight=1), batch_of([REAL] * 10), []
    model.backbone.stems["vibration"].register_forward_pre_hook(
        lambda _, inputs: seen.append(inputs[0][:, :, 0])
    )
    # Each plane is rebuilt as minus its number, so every error is on the straight part of the smooth L1.
    guess = -torch.arange(float(MEASURED_PLANES))
    answering(model.decoder, guess.repeat_interleave(model.backbone.architecture.shrinkage()))
    views = batch["vibration"].views
    loss, _ = model(batch, generator())
    hidden = seen[0] != views
    assert (seen[0][hidden] == 0).all()
    assert not hidden[:, MEASURED_PLANES:].any()
    assert 0 < hidden.any(2).any(1).sum() < 10
    errors = (views[:, :MEASURED_PLANES] - guess[:, None])[hidden[:, :MEASURED_PLANES]]
    assert loss.item() == pytest.approx(errors.mean().item() - 0.1 / 2, rel=1e-5)


def test_the_spread_is_zero_for_one_direction_and_one_for_orthogonal_ones():
    assert spread(torch.tensor([[1.0, 2], [3, 6], [2, 4]])) == pytest.approx(0, abs=1e-6)
    assert spread(torch.eye(4)) == pytest.approx(1)


def test_the_learning_rate_rises_for_a_tenth_and_falls_as_a_cosine():
    rates = [one_cycle(step, 100) for step in (0, 4, 9, 10, 40, 55, 99)]
    assert rates == pytest.approx([0.1, 0.5, 1, 1, 0.75, 0.5, math.sin(math.pi / 180) ** 2])
    assert one_cycle(0, 1) == 1


def test_a_forgotten_fact_leaves_both_the_view_and_the_cues():
    batch = batch_of([REAL] * 100)
    views, cues, _ = augmented(batch, "spectral", generator())["vibration"]
    bearing, speed = views[:, BEARING_PLANES].flatten(1).any(1), views[:, SPEED_PLANES].flatten(1).any(1)
    assert torch.equal(bearing, cues[:, BEARING_CUES].any(1))
    assert torch.equal(speed, cues[:, SPEED_CUES].any(1))
    assert 0 < (~speed).sum() < (~bearing).sum() < 50
    assert speed[bearing].all()
    assert batch["vibration"].views.min() >= 1
