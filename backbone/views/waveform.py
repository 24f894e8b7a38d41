"""The view of the "waveform" architecture: standardised samples, as in the paper that proposes the method."""

import numpy as np

from motorfm.data_registry.recording import ChannelGroup, FloatArray

# A plane per phase of a current. A vibration axis fills the first, so that both share one graph.
PLANES = 3
# This network never shortens its input, so each sample costs as much as a bin of the other's first layers.
SAMPLES = 2048
# One rate per modality, or a filter would mean another frequency in every recording.
RATE_HZ = {"vibration": 12_000, "current": 2_000}


def view(windows: FloatArray, group: ChannelGroup) -> FloatArray:
    """(windows, channels, length) to (windows, channels, PLANES, SAMPLES). A current counts as one channel.

    The view is the start of each window, which is repeated if it is too short.
    """
    import soxr

    rate = RATE_HZ[group.modality]
    start = windows[..., : int(np.ceil(SAMPLES * group.sample_rate / rate)) + 1]
    start = start - start.mean(-1, keepdims=True, dtype=np.float64)
    resampled = np.stack([soxr.resample(window.T, group.sample_rate, rate).T for window in start])
    samples = resampled.take(np.arange(SAMPLES), axis=-1, mode="wrap")
    # The phases share one scale, which keeps their unbalance.
    planes = samples[:, None, :PLANES] if group.modality == "current" else samples[:, :, None]
    scale = planes.std((2, 3), keepdims=True)
    result = np.zeros((*planes.shape[:2], PLANES, SAMPLES), np.float32)
    result[:, :, : planes.shape[2]] = planes / np.where(scale > 0, scale, 1)
    return result
