import numpy as np
import pytest
import torch
from scipy.special import logsumexp

from motorfm.backbone.questions import WHOLE_OUTPUTS
from motorfm.backbone.training import objectives as module
from motorfm.backbone.training.augmentations import augmented
from motorfm.backbone.training.batches import Examples
from motorfm.backbone.training.detection_losses import WEIGHTS, detection_losses
from motorfm.backbone.training.examples import Truth, unknown_truth
from motorfm.backbone.training.networks import Backbone, Outputs
from motorfm.backbone.training.objectives import FAMILY_BONUS, Objectives, spread
from motorfm.backbone.training.optimizer import STEP_RMS, OrthogonalAdamW
from motorfm.backbone.training.planes import position
from motorfm.backbone.training.settings import Settings
from motorfm.backbone.views.vibration import BINS, CENTRES_HZ, FACTS, ORDERS, PLAIN, RATES, ROWS, Fact

SHAFT_BIN = 280


def objectives(*names, **settings):
    torch.manual_seed(0)
    settings = Settings(sources=["any"], objectives=names, **settings)
    return Objectives(Backbone(), settings, ["vibration"], gather=False)


def generator():
    return torch.Generator().manual_seed(0)


def batch_of(count, family_rows=8):
    """Unlabelled views with a line at their shaft's rate."""
    views = 1 + torch.rand(count, ROWS, BINS, generator=generator())
    truth = torch.tensor(unknown_truth()).repeat(count, 1)
    views[:, FACTS], views[:, PLAIN, SHAFT_BIN] = 0, 5
    views[:, FACTS, Fact.SHAFT_HZ] = truth[:, Truth.SHAFT_HZ] = CENTRES_HZ[SHAFT_BIN]
    truth[:, Truth.BPFO :] = 3 + torch.arange(count)[:, None] / 10
    return {"vibration": Examples(views, torch.ones(count, 96), truth, torch.arange(count) // family_rows)}


def test_one_softmax_gives_the_place_and_only_the_true_rate_costs_nothing():
    truth = torch.tensor(unknown_truth()).repeat(2, 1)
    truth[:, Truth.PLACE], truth[:, Truth.DEFECT_HZ] = 2, CENTRES_HZ[500]
    rates, whole = torch.full((2, 4, RATES), -50.0), torch.zeros(2, WHOLE_OUTPUTS)
    bump = -0.5 * ((torch.arange(RATES) - 500) / 0.8) ** 2
    rates[0, 2], rates[1, 2] = bump + 5, bump.roll(4) - 5
    right, wrong = (
        detection_losses(rates[[row]], whole[[row]], truth[[row]], torch.tensor([True])) for row in (0, 1)
    )
    assert (right["accuracy"], wrong["accuracy"]) == (1, 0)
    assert (right["rate"].item(), wrong["rate"].item()) == pytest.approx((0, 0.5 * (4 / 0.8) ** 2), abs=0.02)


def test_a_real_recording_teaches_its_speed_and_nothing_else():
    truth, rates = batch_of(2)["vibration"].truth, torch.randn(2, 4, RATES, generator=generator())
    for knows_speed, taught in ((True, []), (False, ["speed"])):
        losses = detection_losses(rates, torch.ones(2, WHOLE_OUTPUTS), truth, torch.tensor([knows_speed] * 2))
        assert [name for name in WEIGHTS if losses[name]] == taught


def test_a_batch_without_simulated_machines_still_has_a_gradient_of_zero():
    model = objectives("simulated")
    loss, _ = model(batch_of(2), generator())
    loss.backward()
    assert (loss.item(), model.backbone.layers[0].conv.weight.grad.abs().max()) == (0, 0)


def test_the_contrastive_loss_pairs_neighbouring_rows_and_a_familys_negatives_are_harder(monkeypatch):
    model = objectives("contrastive", temperature=0.5, contrastive_weight=0.25)
    angles, families = np.array([0, 0.3, 2, 1.2, 4, 5]), np.arange(6) // 4
    embedding = torch.zeros(6, 256)
    embedding[:, 128:130] = torch.tensor(np.c_[np.cos(angles), np.sin(angles)])
    monkeypatch.setattr(model.backbone, "outputs", lambda _: Outputs(embedding))
    loss, _ = model(batch_of(6, family_rows=4), generator())
    bonus = FAMILY_BONUS**2 * (families[:, None] == families)
    similarity = (np.cos(angles[:, None] - angles) + bonus) / (1 + FAMILY_BONUS**2) / 0.5
    expected = np.mean([logsumexp(np.delete(row, i)) - row[i ^ 1] for i, row in enumerate(similarity)])
    assert loss.item() == pytest.approx(0.25 * expected, rel=1e-5)


def test_the_masked_loss_is_the_error_on_what_the_network_did_not_see(monkeypatch):
    model, batch, seen = objectives("masked", masked_weight=1), batch_of(10), []
    maps = model.backbone.maps
    monkeypatch.setattr(module, "MASKED_EXAMPLES", 0.5)
    monkeypatch.setattr(model.backbone, "maps", lambda views: seen.append(views["vibration"]) or maps(views))
    # Everything is rebuilt as zero, so every error is on the straight part of the smooth L1.
    model.decoder.weight.data.zero_(), model.decoder.bias.data.zero_()
    views, (loss, _) = batch["vibration"].views, model(batch, generator())
    hidden, rebuilt = seen[0] != views, module.MASKED_ROWS["detector"]["vibration"][1]
    assert (seen[0][hidden] == 0).all()
    assert (hidden[:, FACTS].any(), 0 < hidden.any(2).any(1).sum() < 10) == (False, True)
    errors = views[:, rebuilt, :RATES][hidden[:, rebuilt, :RATES]]
    assert loss.item() == pytest.approx(errors.mean().item() - 0.1 / 2, rel=1e-5)


def test_the_spread_is_zero_for_one_direction_and_one_for_orthogonal_ones():
    assert spread(torch.tensor([[1.0, 2], [3, 6], [2, 4]])) == pytest.approx(0, abs=1e-6)
    assert spread(torch.eye(4)) == pytest.approx(1)


def test_a_convolutions_step_is_as_long_in_every_direction():
    model = Backbone()
    kernel, optimizer = model.layers[3].conv.weight, OrthogonalAdamW(model, 0.01, 0)
    before = kernel.detach().clone()
    kernel.grad = torch.randn(kernel.shape, generator=generator()) * torch.logspace(0, 1, 64).view(
        -1, 1, 1, 1
    )
    optimizer.step()
    lengths = torch.linalg.svdvals((kernel.detach() - before).flatten(1)) / (0.01 * STEP_RMS * 192**0.5)
    assert 0.6 < lengths.min() < lengths.max() < 1.25


def test_another_speed_moves_the_lines_the_truth_and_the_told_speed_together():
    batch = batch_of(96)
    views, _, truth, draws = augmented(batch, "detector", generator())["vibration"]
    lines, told = views[:, PLAIN].argmax(1), views[:, FACTS, Fact.SHAFT_HZ]
    assert torch.equal(position(truth[:, Truth.SHAFT_HZ]).round().long(), lines)
    assert torch.equal(told[told > 0], truth[told > 0, Truth.SHAFT_HZ])
    assert len(lines.unique()) > 6
    assert all(len(lines[draws == draw].unique()) == 1 for draw in draws.unique())
    assert (batch["vibration"].views[:, PLAIN].argmax(1) == SHAFT_BIN).all()


def test_facts_are_sometimes_hidden_and_sometimes_wrong():
    views, _, truth, _ = augmented(batch_of(200), "detector", generator())["vibration"]
    speed, orders = views[:, FACTS, Fact.SHAFT_HZ] > 0, views[:, FACTS, ORDERS]
    told = orders[:, 0] > 0
    is_right = (orders[:, 0] / truth[:, Truth.BPFO] - 1).abs() <= views[:, FACTS, Fact.SPREAD] + 1e-6
    assert speed[told].all()
    assert 0 < (told & ~is_right).sum() < (told & is_right).sum() < speed.sum() < 150
