"""The simulated objective: what the detector should have said of each view."""

import torch
from torch import Tensor
from torch.nn import functional

from motorfm.backbone.questions import GEAR, ROTOR, RUNNING, SIZE
from motorfm.backbone.training.examples import UNKNOWN, Truth
from motorfm.backbone.training.networks import bearing_logits
from motorfm.backbone.training.planes import position
from motorfm.backbone.views.vibration import RATES

WEIGHTS = {"place": 1.0, "rate": 0.25, "speed": 0.4, "rotor": 0.25, "size": 0.4, "gear": 0.2, "running": 0.3}
LABEL_SMOOTHING = 0.01
# In bins of the axis.
RATE_TOLERANCE, SPEED_FOUND_WITHIN = 0.8, 5


def detection_losses(rates: Tensor, whole: Tensor, truth: Tensor, knows_speed: Tensor) -> dict[str, Tensor]:
    """A loss for each of WEIGHTS, and the shares of places and speeds that were right."""
    place, rotor = truth[:, Truth.PLACE].long(), truth[:, Truth.ROTOR].long()
    logits, is_labelled = bearing_logits(rates, whole), place != UNKNOWN
    shaft, defect = position(truth[:, Truth.SHAFT_HZ]), position(truth[:, Truth.DEFECT_HZ])
    of_defect = rates[torch.arange(len(rates), device=rates.device), place.clamp(min=0)]
    seeks_speed = ~knows_speed & _on_axis(shaft)
    size = functional.smooth_l1_loss(whole[:, SIZE], truth[:, Truth.SIZE], reduction="none", beta=0.3)
    return {
        "place": answer_loss(logits, place),
        "rate": mean_where(_located(of_defect, defect), _on_axis(defect)),
        "speed": mean_where(_located(rates[:, 0], shaft), seeks_speed),
        "rotor": answer_loss(whole[:, ROTOR], rotor),
        "size": mean_where(size, is_labelled),
        "gear": _yes_or_no(whole[:, GEAR], truth[:, Truth.GEAR]),
        "running": _yes_or_no(whole[:, RUNNING], truth[:, Truth.RUNNING]),
        "accuracy": mean_where(logits.argmax(1) == place, is_labelled),
        "speeds_found": mean_where((rates[:, 0].argmax(1) - shaft).abs() < SPEED_FOUND_WITHIN, seeks_speed),
    }


def answer_loss(logits: Tensor, answers: Tensor) -> Tensor:
    losses = functional.cross_entropy(
        logits, answers, ignore_index=UNKNOWN, reduction="none", label_smoothing=LABEL_SMOOTHING
    )
    return mean_where(losses, answers != UNKNOWN)


def mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    """0 where none is chosen. Indexing would make a GPU wait for the count."""
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def _on_axis(bins: Tensor) -> Tensor:
    return (bins >= 0) & (bins < RATES - 1)


def _located(logits: Tensor, bins: Tensor) -> Tensor:
    distance = torch.arange(RATES, device=logits.device) - bins[:, None]
    target = (-0.5 * (distance / RATE_TOLERANCE).square()).clamp(min=-30).softmax(1)
    return functional.kl_div(logits.log_softmax(1), target, reduction="none").sum(1)


def _yes_or_no(logits: Tensor, truth: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, truth.clamp(min=0), reduction="none")
    return mean_where(losses, truth != UNKNOWN)
