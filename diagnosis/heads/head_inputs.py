"""What a fine-tuned head compares: blocks made from each channel's summary and embedding."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from motorfm.backbone.view1.vibration import BAND_EDGES_HZ, BEARING_CUES, FREE_CUES, SPEED_CUES
from motorfm.backbone.views import current
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.features import Blocks, stretched
from motorfm.diagnosis.heads.channels import Channel

WEIGHTS = {
    "vibration": {
        "resonances": 1.0,
        "shape": 0.8,
        "defect_lines": 1.0,
        "shaft_lines": 0.3,
        "impacts": 0.5,
        "loudness": 0.2,
        "unbalance": 0.4,
        "fault": 0.2,
        "sound": 0.1,
    },
    "current": current.HEAD_WEIGHTS,
}
# These follow the sensor and the recorder as much as the machine.
FLOOR_BLOCKS = ("vibration.resonances", "vibration.shape", "vibration.sound")
# These change with the unit.
ABSOLUTE_BLOCKS = (
    "vibration.loudness",
    "vibration.unbalance",
    "current.operation",
    "current.short",
    "current.short_size",
)
# The spectrum less its mean over this many bands leaves the structure's resonances.
SMOOTHED_BANDS = 30
# The shape's bands are this wide in the logarithm of frequency, and no narrower at the low end.
SHAPE_WIDTH, SHAPE_KNEE_HZ = 0.06, 300


def weight_of(name: str) -> float:
    modality, block = name.split(".")
    return WEIGHTS[modality][block]


def head_inputs(channels: Sequence[Channel], blocks: Sequence[Blocks]) -> Blocks:
    """From each channel's blocks (windows, features) to named blocks that hold all channels side by side.

    A block is NaN where it needs a fact that was not given. `speed` is the log shaft rate.
    """
    windows = max(len(part["cues"]) for part in blocks)
    parts: dict[str, list[FloatArray]] = {}
    for channel, own in zip(channels, blocks, strict=True):
        made = own | _vibration_blocks(own) if channel.modality == "vibration" else own
        for name in WEIGHTS[channel.modality]:
            parts.setdefault(f"{channel.modality}.{name}", []).append(stretched(made[name], windows))
    speed = next((stretched(own["speed"], windows) for own in blocks if "speed" in own), None)
    inputs = {name: np.concatenate(values, 1) for name, values in parts.items()}
    return inputs | {"speed": np.full((windows, 1), np.nan, np.float32) if speed is None else speed}


def _vibration_blocks(blocks: Blocks) -> Blocks:
    cues, spectrum = blocks["cues"], blocks["spectrum"] - blocks["level"]
    smoothing, shaping = _filters(spectrum.shape[1])
    defects = cues[:, BEARING_CUES]
    # The last cues of their kinds tell of the window and the sample rate, not of the machine.
    return {
        "resonances": spectrum - spectrum @ smoothing[0] @ smoothing[1],
        "shape": spectrum @ shaping,
        "defect_lines": np.where(defects.any(1, keepdims=True), defects, np.float32("nan")),
        "shaft_lines": cues[:, SPEED_CUES][:, :-1] + 0 * blocks["speed"],
        "impacts": cues[:, FREE_CUES][:, :-2],
        "loudness": blocks["level"] - np.nan_to_num(blocks["speed"]),
        # An unbalance's force grows with the square of the speed.
        "unbalance": blocks["orders"][:, :1] - 2 * blocks["speed"],
    }


@lru_cache(16)
def _filters(bands: int) -> tuple[tuple[FloatArray, FloatArray], FloatArray]:
    """The smoothing, as two thin matrices, and the matrix of the shape's bands with their mean removed."""
    places = np.arange(bands)[:, None]
    knots = np.linspace(0, bands - 1, 2 + 2 * bands // SMOOTHED_BANDS)
    bumps = np.exp(-(((places - knots) / SMOOTHED_BANDS) ** 2))
    smoothing = (bumps / bumps.sum(0)).astype(np.float32), (bumps.T / bumps.sum(1)).astype(np.float32)
    log_hz = np.log(BAND_EDGES_HZ[:bands, None] + SHAPE_KNEE_HZ)
    shaping = np.maximum(
        1 - np.abs(log_hz - np.arange(log_hz[0, 0], log_hz[-1, 0], SHAPE_WIDTH)) / SHAPE_WIDTH, 0
    )
    shaping = shaping / np.maximum(shaping.sum(0), 1e-9)
    return smoothing, (shaping - shaping.mean(1, keepdims=True)).astype(np.float32)
