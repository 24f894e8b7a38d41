"""The spectra of a vibration window, from one long FFT: the plain one, and the envelope's in four bands."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from motorfm.data_registry.recording import FloatArray

# Above this share of the sample rate, a spectrum shows the anti-aliasing filter and not the machine.
USABLE_SHARE = 0.47
HIGHEST_HZ = 24_576
BANDS_HZ = ((150, 800), (800, 2200), (2200, 5000), (5000, 14_000))
NARROWEST_BAND_HZ = 250
# Rows of `Spectra.fine`: the low end of the plain spectrum, the envelope of all bands, and of each.
PLAIN, ALL_BANDS, ENVELOPES, EACH_BAND = 0, 1, slice(1, None), slice(2, None)
# Bins averaged for a floor: many more than a line is wide.
FLOOR_BINS = 16
TAPERED_SHARE = 0.5
# A line's share of the window's power over its peak in the fine plain spectrum, from the two tapers.
LINE_POWER = (1 - 5 * TAPERED_SHARE / 8) / 0.5**2
TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Spectra:
    """Of windows scaled to unit RMS, so nothing but `rms` depends on the unit. Logarithms are natural."""

    rms: FloatArray  # (...,) of the acceleration in the usable band
    step_hz: float
    power: FloatArray  # (..., bins), sums to 1
    log_power: FloatArray
    log_floor: FloatArray  # (..., bins / FLOOR_BINS)
    fine: FloatArray  # (..., 6, fine bins), power at half the step
    fine_log_floor: FloatArray  # (..., 6, fine bins / (2 FLOOR_BINS))
    ratios: FloatArray  # `fine` over its floor; zero in a band that was not recorded
    band_kurtosis: FloatArray  # (..., 4), near 1 for steady noise

    @property
    def fine_step_hz(self) -> float:
        return self.step_hz / 2


@lru_cache(32)
def taper(length: int, share: float) -> FloatArray:
    """A Tukey window. With `share` 1 it is a Hann window."""
    from_end = np.minimum(np.arange(length) + 0.5, length - 0.5 - np.arange(length))
    return (np.sin(np.pi * np.minimum(from_end / (share * length), 0.5)) ** 2).astype(np.float32)


@lru_cache(32)
def _widening(blocks: int, width: int) -> FloatArray:
    """The matrix that smooths block values and interpolates them to `width` points per block."""
    distance = (np.arange(blocks * width) + 0.5) / width - 0.5 - np.arange(blocks)[:, None]
    weights = np.maximum(1 - np.abs(distance) / 1.6, 0)
    return (weights / weights.sum(0)).astype(np.float32)


def block_means(values: FloatArray, width: int) -> FloatArray:
    blocks = values.shape[-1] // width
    flat = values[..., : blocks * width].reshape(-1, width)
    return (flat @ np.full(width, 1 / width, np.float32)).reshape(*values.shape[:-1], blocks)


def _smoothed(values: FloatArray) -> FloatArray:
    out = values * np.float32(0.5)
    quarter = values * np.float32(0.25)
    out[..., 1:] += quarter[..., :-1]
    out[..., :-1] += quarter[..., 1:]
    out[..., 0] += quarter[..., 0]
    out[..., -1] += quarter[..., -1]
    return out


def _squared(spectrum: np.ndarray) -> FloatArray:
    magnitude = np.abs(spectrum)
    return np.square(magnitude, out=magnitude)


def compute(
    windows: FloatArray, sample_rate: float, quantity: str, shaft_hz: float | None, top_hz: float = np.inf
) -> Spectra:
    """Spectra of `windows` of shape (..., samples), up to `top_hz`. Velocity is turned into acceleration."""
    length = windows.shape[-1]
    step_hz, window = sample_rate / length, taper(length, TAPERED_SHARE)
    top_hz = min(top_hz, USABLE_SHARE * sample_rate, HIGHEST_HZ)
    bins = max(int(top_hz / step_hz) // FLOOR_BINS, 2) * FLOOR_BINS
    centred = windows - windows.mean(-1, keepdims=True)
    centred *= window
    spectrum = fft.rfft(centred, overwrite_x=True)[..., :bins]
    if quantity == "velocity":
        spectrum = spectrum * (2j * np.pi * 1e-3 * step_hz * np.arange(bins)).astype(np.complex64)
    spectrum[..., 0] = spectrum[..., 1]
    power = _squared(spectrum)
    total = power.sum(-1, keepdims=True) + np.float32(1e-30)
    power /= total
    spectrum *= total**-0.5
    log_power = np.log(power + TINY)
    # The mean logarithm of noise power lies Euler's constant below the logarithm of its mean.
    log_floor = _smoothed(block_means(log_power, FLOOR_BINS)) + np.float32(np.euler_gamma)

    # The fine spectra reach 1 kHz in a one-second window, and at least 24 times the shaft rate.
    points = 2 ** int(np.ceil(np.log2(max(2000 * min(1 / step_hz, 1), 48 * (shaft_hz or 0) / step_hz))))
    # Tones are cut down to the floor, since they beat with each other. The floor is flattened half way:
    # fully, and bands that hold only noise would dilute the resonances that carry the impacts.
    floor = np.exp(log_floor)
    tones = np.maximum(power * (0.3 / floor).repeat(FLOOR_BINS, -1), 1)
    whitened = spectrum * ((floor**-0.25).repeat(FLOOR_BINS, -1) / np.sqrt(tones))
    slow, kurtosis = _slow_signals(spectrum, whitened, step_hz, points)
    fine = _squared(fft.rfft(slow, 2 * points)[..., :points])
    fine_log_floor = block_means(np.log(fine + TINY), 2 * FLOOR_BINS) + np.float32(np.euler_gamma)
    blocks = fine_log_floor.shape[-1]
    inverse_floor = np.exp(-fine_log_floor.reshape(-1, blocks) @ _widening(blocks, 2 * FLOOR_BINS))
    return Spectra(
        rms=np.sqrt(2 * total[..., 0] / (length * (window @ window))),
        step_hz=step_hz,
        power=power,
        log_power=log_power,
        log_floor=log_floor,
        fine=fine,
        fine_log_floor=fine_log_floor,
        ratios=fine * inverse_floor.reshape(fine.shape),
        band_kurtosis=kurtosis,
    )


def _slow_signals(
    spectrum: np.ndarray, whitened: np.ndarray, step_hz: float, points: int
) -> tuple[FloatArray, FloatArray]:
    """The rows of `Spectra.fine` in time, `points` samples each, and each band's kurtosis."""
    slow = np.zeros((*spectrum.shape[:-1], 2 + len(BANDS_HZ), points), np.float32)
    kurtosis = np.ones((*spectrum.shape[:-1], len(BANDS_HZ)), np.float32)
    slow[..., PLAIN, :] = fft.irfft(spectrum[..., : points // 2], points)
    window, widths = taper(points, TAPERED_SHARE), np.zeros(len(BANDS_HZ), np.float32)
    for index, (low, high) in enumerate(BANDS_HZ):
        band = whitened[..., int(low / step_hz) : int(high / step_hz)]
        if band.shape[-1] * step_hz < NARROWEST_BAND_HZ * 0.6:
            break
        widths[index] = band.shape[-1]
        # Shifting the band to zero gives the same envelope as filtering and a Hilbert transform would.
        factor = int(np.ceil(1.1 * band.shape[-1] / points))
        envelope = np.abs(fft.ifft(band, factor * points))
        envelope = block_means(envelope, factor) if factor > 1 else envelope
        envelope *= (window @ window) / (envelope @ window + TINY)[..., None]
        square = envelope * envelope
        kurtosis[..., index] = np.vecdot(square, square) * points / (square.sum(-1) ** 2 + TINY)
        slow[..., 2 + index, :] = envelope - window
    slow[..., ALL_BANDS, :] = (widths / max(widths.sum(), 1)) @ slow[..., EACH_BAND, :]
    # Completing the taper to a Hann window keeps a strong shaft line from leaking onto a defect rate.
    slow *= taper(points, 1) / window
    return slow, kurtosis
