"""Embeddings for users: one for each window, or one for a whole recording."""

from collections.abc import Iterator

import numpy as np

from motorfm.backbone.encoder import FEATURES
from motorfm.backbone.measurements.spectra import measure_spectra
from motorfm.backbone.measurements.windows import read_windows, window_length, window_starts
from motorfm.backbone.views import current, vibration, waveform
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis import format1
from motorfm.diagnosis.embedding import Embedding
from motorfm.diagnosis.evidence.worst import is_running
from motorfm.diagnosis.measuring import GroupResult, Measurements

CURRENT_WINDOWS_AT_ONCE = 64
# Keeps the odds of a fault finite, and from vanishing.
LEAST_CHANCE = 0.01


def window_views(result: GroupResult, machine: Machine, architecture: str) -> Iterator[FloatArray]:
    """The network's input, in batches of (windows, channels, planes, bins)."""
    group = result.group
    if result.current and architecture != "waveform":
        windows = result.current.windows
        for first in range(0, len(windows), CURRENT_WINDOWS_AT_ONCE):
            yield current.view(windows[first : first + CURRENT_WINDOWS_AT_ONCE])[:, None]
        return
    length = window_length(group, machine)
    starts = window_starts(group.length, length)
    middles_s = (starts + length / 2) / group.sample_rate
    for batch in read_windows(group, starts, length):
        if architecture == "detector":
            yield _detector_views(batch, middles_s[: len(batch)], result, machine)
            middles_s = middles_s[len(batch) :]
        elif architecture == "waveform":
            yield waveform.view(batch, group)
        else:
            yield format1.analyse(batch, group, machine)["view"]


def by_window(measured: Measurements, embedding: Embedding) -> FloatArray:
    """Shape (windows, channels, FEATURES). Longer windows are repeated, so that groups line up in time."""
    groups = [_embedded(result, measured.recording.machine, embedding) for result in measured.groups]
    windows = max(map(len, groups))
    return np.concatenate([each[np.arange(windows) * len(each) // windows] for each in groups], 1)


def pooled(measured: Measurements, embedding: Embedding) -> FloatArray:
    """Shape (FEATURES,), from measurements that kept each stretch's embedding.

    Stretches and channels count by their odds of a bearing fault, so that quiet ones do not drown it.
    """
    vectors, odds, currents = [], [], []
    for result in measured.groups:
        running = [each for each in result.stretches if is_running(each.evidence)]
        for stretch in running or result.stretches:
            sound = np.array([channel.bearing["sound"] for channel in stretch.detection.channels])
            odds.append((1 - sound + LEAST_CHANCE) / (sound + LEAST_CHANCE))
            vectors.append(stretch.kept)
        if result.current:
            windows, runs = (
                _embedded(result, measured.recording.machine, embedding)[:, 0],
                result.current.running,
            )
            currents.append((windows[runs] if runs.any() else windows).mean(0))
    shaken = [np.concatenate(odds) @ np.concatenate(vectors)] if vectors else []
    return _unit_halves(np.sum([_unit_halves(each) for each in shaken + currents], 0))


def _detector_views(
    windows: FloatArray, middles_s: FloatArray, result: GroupResult, machine: Machine
) -> FloatArray:
    """Each window is told the speed that was found in its stretch."""
    (count, channels, length), group = windows.shape, result.group
    within = np.searchsorted([stretch.end_s for stretch in result.stretches[:-1]], middles_s)
    speeds_hz = np.repeat([result.stretches[at].detection.speed.hz for at in within], channels)
    stated_hz = machine.rpm / 60 if machine.rpm else None
    spectra = measure_spectra(windows.reshape(1, -1, length), group.sample_rate, group.quantity, stated_hz)
    views = vibration.view(spectra, speeds_hz, next(iter(machine.bearings), None))
    return views.reshape(count, channels, *views.shape[1:])


def _embedded(result: GroupResult, machine: Machine, embedding: Embedding) -> FloatArray:
    batches = [
        embedding.encoder.embed(np.concatenate(views), result.group.modality).reshape(
            len(views), -1, FEATURES
        )
        for views in window_views(result, machine, embedding.architecture)
    ]
    return np.concatenate(batches)


def _unit_halves(vector: FloatArray) -> FloatArray:
    halves = vector.reshape(2, -1)
    return (halves / (np.linalg.norm(halves, axis=1, keepdims=True) + 1e-20)).ravel().astype(np.float32)
