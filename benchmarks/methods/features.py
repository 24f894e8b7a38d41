"""The features that an engineer would compute, per channel, remembered between folds and methods."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy import fft, signal, stats

from benchmarks.folds import samples_of
from motorfm.data_registry.recording import FloatArray, Recording

Feature = Callable[[Recording], FloatArray]

DEFECTS = {"outer": "bpfo", "inner": "bpfi", "ball": "ball"}
HARMONICS = (1, 2, 3)
# Impacts ring the structure above the shaft's tones.
ENVELOPE_BAND_HZ = (500, 10_000)
ENVELOPE_FLOOR_HZ = 1000
SLIP_TOLERANCE = 0.02
WELCH_SEGMENT = 2048

_remembered: dict[tuple[object, ...], FloatArray] = {}


def matrix(feature: Feature, recordings: Sequence[Recording]) -> FloatArray:
    """One flat row per recording."""
    rows = []
    for recording in recordings:
        content = hashlib.sha1(samples_of(recording).tobytes()).digest()
        key = (feature, content, recording.groups[0].sample_rate, recording.machine)
        if key not in _remembered:
            _remembered[key] = feature(recording).ravel().astype(np.float32)
        rows.append(_remembered[key])
    return np.stack(rows)


def log_spectrum(recording: Recording) -> FloatArray:
    centred = _centred(recording)
    padded = np.pad(centred, ((0, 0), (0, max(0, WELCH_SEGMENT - centred.shape[1]))))
    segments = np.lib.stride_tricks.sliding_window_view(padded, WELCH_SEGMENT, axis=1)
    overlapping = segments[:, :: WELCH_SEGMENT // 2]
    return np.log(np.mean(_amplitudes(overlapping) ** 2, axis=1) + 1e-20)


def crest_factor(recording: Recording) -> FloatArray:
    centred = _centred(recording)
    return np.abs(centred).max(1) / centred.std(1)


def kurtosis(recording: Recording) -> FloatArray:
    return stats.kurtosis(samples_of(recording), axis=1, fisher=False)


def handbook(recording: Recording) -> FloatArray:
    """Time statistics. With a speed, also shaft harmonics and envelope lines at shaft and defect rates."""
    centred = _centred(recording)
    rms = centred.std(1)
    shape = [
        kurtosis(recording),
        stats.skew(centred, axis=1),
        crest_factor(recording),
        rms / np.abs(centred).mean(1),
    ]
    parts = [np.log(rms), *shape]
    if recording.machine.rpm:
        parts += list(np.log(_peaks(_amplitudes(centred), recording, 1)))
        parts += list(
            envelope_heights(recording, [1, *defect_orders(recording).values()]).reshape(-1, len(rms))
        )
    return np.stack(parts)


def defect_orders(recording: Recording) -> dict[str, float]:
    bearings = recording.machine.bearings[:1]
    return {place: order for b in bearings for place, name in DEFECTS.items() if (order := getattr(b, name))}


def envelope_heights(recording: Recording, orders: Sequence[float]) -> FloatArray:
    """Natural logarithm of each line over the envelope spectrum's median: (orders, harmonics, channels)."""
    group = recording.groups[0]
    band_pass = _band_pass(group.sample_rate)
    lines = _amplitudes(np.abs(signal.hilbert(signal.sosfiltfilt(band_pass, _centred(recording)))))
    floor = np.median(lines[:, : round(ENVELOPE_FLOOR_HZ * group.seconds)], axis=1)
    return np.log(np.stack([_peaks(lines, recording, order) for order in orders]) / floor)


@cache
def _band_pass(sample_rate: float) -> FloatArray:
    high = min(ENVELOPE_BAND_HZ[1], 0.45 * sample_rate)
    low = min(ENVELOPE_BAND_HZ[0], high / 2)
    return signal.butter(4, (low, high), "bandpass", fs=sample_rate, output="sos")


def _centred(recording: Recording) -> FloatArray:
    samples = samples_of(recording)
    return samples - samples.mean(1, keepdims=True)


def _amplitudes(waves: FloatArray) -> FloatArray:
    taper = signal.get_window("hann", waves.shape[-1]).astype(np.float32)
    return np.abs(fft.rfft((waves - waves.mean(-1, keepdims=True)) * taper))


def _peaks(spectrum: FloatArray, recording: Recording, order: float) -> FloatArray:
    """The highest bin near each harmonic of `order`: (harmonics, channels)."""
    turns = (recording.machine.rpm or 0) / 60 * recording.groups[0].seconds
    centres = [min(harmonic * order * turns, spectrum.shape[1] - 1) for harmonic in HARMONICS]
    ranges = [(int(at * (1 - SLIP_TOLERANCE)), int(at * (1 + SLIP_TOLERANCE)) + 2) for at in centres]
    return np.stack([spectrum[:, first:last].max(1) for first, last in ranges])
