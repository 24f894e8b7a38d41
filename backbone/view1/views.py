"""One door to every modality's and architecture's analysis."""

from dataclasses import replace

import numpy as np

from motorfm.backbone.view1 import vibration
from motorfm.backbone.view1.analysis import Analysis
from motorfm.backbone.views import current, waveform
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import ChannelGroup, FloatArray

# Stored in every checkpoint. Raise it whenever a view or a summary changes its meaning.
VIEW_VERSION = 1


def analyse(
    windows: FloatArray,
    group: ChannelGroup,
    machine: Machine,
    architecture: str = "spectral",
    top_hz: float = np.inf,
) -> Analysis:
    """Of `windows` of shape (windows, channels, samples). Vibration above `top_hz` is left out."""
    if group.modality == "current":
        analysis = current.analyse(windows, group, machine)
    else:
        analysis = vibration.analyse(windows, group, machine, top_hz)
    return replace(analysis, view=waveform.view(windows, group)) if architecture == "waveform" else analysis
