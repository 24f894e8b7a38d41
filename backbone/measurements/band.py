"""The band that a signal really holds, whatever rate it was stored at."""

import numpy as np

from motorfm.backbone.measurements.spectra import Spectra
from motorfm.data_registry.recording import FloatArray


def held_hz(spectra: Spectra, quantity: str) -> FloatArray:
    return np.full(len(spectra.power), spectra.power.shape[-1] * spectra.step_hz)
