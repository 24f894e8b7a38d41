"""From the detector's outputs to rates and chances. Pretraining fits `Calibration` through the same code."""

from typing import NamedTuple

import numpy as np

from motorfm.backbone.questions import SIZE, SOUND_BEARING
from motorfm.backbone.views.vibration import RATES, comb_heights
from motorfm.data_registry.recording import FloatArray

# Two speeds this many bins apart, 3.7 %, are one answer.
SAME_SPEED = 5
NEAR = np.arange(-2, 3)


class Calibration(NamedTuple):
    """Fitted on held-out simulations and backgrounds, and stored with the weights."""

    # The log odds of a bearing defect: a constant, and a weight for each of `Defects.signs`.
    defect_bias: float = 0
    defect_odds: float = 1
    defect_size: float = 0
    defect_lines: float = 0
    place_temperature: float = 1
    rotor_temperature: float = 1
    current_temperature: float = 1
    speed_temperature: float = 1
    sure_speed: float = 0.9  # the least chance of a speed that is stated as measured


class Defects(NamedTuple):
    """What each view says of DEFECTS."""

    places: FloatArray  # (n, defects) logits
    bins: FloatArray  # (n, defects): where on the axis each would be
    signs: FloatArray  # (n, 4): 1, the network's log odds, the size, and the height of the likeliest's lines


def read_defects(views: FloatArray, rates: FloatArray, whole: FloatArray) -> Defects:
    logits = rates[:, 1:]
    places, bins = log_sum(logits), summit(softmax(logits))
    likeliest = np.take_along_axis(bins, places.argmax(1)[:, None], 1)
    lines = comb_heights(views, np.rint(likeliest).astype(np.intp))[:, 0]
    odds = log_sum(places) - whole[:, SOUND_BEARING]
    return Defects(places, bins, np.stack([np.ones_like(odds), odds, whole[:, SIZE], lines], 1))


def summit(chances: FloatArray, around: np.ndarray | None = None) -> FloatArray:
    """The place of the highest peak, or of the one `around` a bin, to a fraction of a bin."""
    near = np.clip((chances.argmax(-1) if around is None else around)[..., None] + NEAR, 0, RATES - 1)
    weights = np.take_along_axis(chances, near, -1) + 1e-30
    return (near * weights).sum(-1) / weights.sum(-1)


def likeliest_speed(chances: FloatArray) -> tuple[float, float]:
    """The place of the speed with the most chance near it, and that chance."""
    nearby = np.convolve(chances, np.ones(2 * SAME_SPEED + 1, chances.dtype), "same")
    first = max(int(nearby.argmax()) - SAME_SPEED, 0)
    peak = first + chances[first : first + 2 * SAME_SPEED + 1].argmax()
    return float(summit(chances, np.asarray(peak))), float(nearby.max())


def softmax(logits: FloatArray) -> FloatArray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def log_sum(logits: FloatArray) -> FloatArray:
    top = logits.max(-1)
    return top + np.log(np.exp(logits - top[..., None]).sum(-1))
