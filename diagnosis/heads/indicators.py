"""The named measures that a baseline watches. Each grows with damage, and is a natural logarithm."""

import numpy as np

from motorfm.backbone.view1.lines import DEFECTS, HARMONIC_WEIGHTS
from motorfm.backbone.view1.vibration import BAND_EDGES_HZ, BEARING_CUES
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.bearing import PARTS
from motorfm.diagnosis.features import Blocks

BANDS_HZ = (16, 250, 500, 1000, 2000, 4000, 8000, 16_000)
KURTOSIS_CUES, TALLEST_LINE_CUES = slice(20, 24), slice(10, 15)
CUES_PER_DEFECT = 14


def indicators(blocks: Blocks, modality: str) -> dict[str, float]:
    """Of one channel's blocks (windows, features). One that needs a fact that is not given is left out."""
    means = {name: values.mean(0) for name, values in blocks.items()}
    found = _vibration(means) if modality == "vibration" else _current(means)
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}


def _vibration(means: dict[str, FloatArray]) -> dict[str, float]:
    cues, spectrum = means["cues"], means["spectrum"]
    found = {
        "overall level": means["level"][0],
        "impacts": cues[KURTOSIS_CUES].max(),
        "the tallest envelope line": cues[TALLEST_LINE_CUES].max() * 1.5,
    }
    edges = np.searchsorted(BAND_EDGES_HZ, BANDS_HZ)
    for low, high, first, last in zip(BANDS_HZ, BANDS_HZ[1:], edges, edges[1:], strict=False):
        if len(spectrum) > first + 4:
            found[f"noise from {low} to {high} Hz"] = spectrum[first:last].mean()
    found |= {f"{order}× shaft": means["orders"][order - 1] for order in (1, 2, 3)}
    per_defect = cues[BEARING_CUES][: len(DEFECTS) * CUES_PER_DEFECT].reshape(len(DEFECTS), -1)
    for place, heights in zip(DEFECTS, per_defect, strict=True):
        if heights.any():
            # Cues are a third of the logarithm of power, in all bands and then in the best one.
            found[f"{PARTS[place]} lines"] = 0.75 * (heights[:4] + heights[4:8]) @ HARMONIC_WEIGHTS
    return found


def _current(means: dict[str, FloatArray]) -> dict[str, float]:
    real, imaginary, slip, shaft = means["asymmetry"]
    # Sound motors stay within these, so that a change in a tiny value does not count as a large one.
    return {
        "current unbalance": np.log(np.hypot(real, imaginary) + 0.02),
        "rotor-bar sidebands": np.log(slip + 0.01),
        "eccentricity sidebands": np.log(shaft + 0.01),
    }
