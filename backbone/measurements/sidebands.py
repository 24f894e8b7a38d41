"""The fine spectrum on both sides of the supply line, from a steady stretch of current."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from motorfm.backbone.measurements.phasors import TINY, ComplexArray
from motorfm.data_registry.recording import FloatArray

# Slip drifts with load and heat, so longer segments smear the lines instead of sharpening them.
LONGEST_SEGMENT_S = 32
# In multiples of the supply frequency. A two-pole motor's upper shaft sideband lies just under 2.
BAND = 2.3
PADDING = 4
# A Hann window's main lobe is two bins wide on each side, and taking out the trend costs one more.
CLOSEST_BINS = 3
# Over the floor's power: 15 dB. Real floors are lumpy, and often reach 10 dB over their median.
STANDS_OUT = 30


@dataclass(frozen=True)
class Pair:
    """Two sidebands `hz` from the supply line, with amplitudes as shares of the fundamental."""

    hz: float
    lower: float
    upper: float
    floor: float

    @property
    def mean(self) -> float:
        return (self.lower + self.upper) / 2

    @property
    def weaker(self) -> float:
        return min(self.lower, self.upper)

    def shows(self, amplitude: float) -> bool:
        return amplitude**2 > STANDS_OUT * self.floor**2


@dataclass(frozen=True)
class Sidebands:
    line_hz: float
    seconds: float  # which set the resolution
    amplitudes: FloatArray  # (2, points): below and above the line, as shares of the fundamental

    @cached_property
    def distances_hz(self) -> FloatArray:
        return np.arange(self.amplitudes.shape[1]) / (self.seconds * PADDING)

    @property
    def closest_hz(self) -> float:
        return CLOSEST_BINS / self.seconds

    def at(self, hz: float) -> Pair:
        """The floor is the neighbours' median, taken as flat or, if higher, as a load step's skirt."""
        point = min(round(hz * self.seconds * PADDING), self.amplitudes.shape[1] - 1)
        reach = np.clip(point, 6 * PADDING, 20 * PADDING)
        near = np.arange(max(point - reach, 0), min(point + reach, self.amplitudes.shape[1]))
        near = near[(abs(near - point) >= 2 * PADDING) & (near >= 2 * PADDING)]
        around = self.amplitudes[:, near]
        floor = max(np.median(around), np.median(around * near / max(point, 1))) if len(near) else 1
        lower, upper = self.amplitudes[:, point].tolist()
        return Pair(float(self.distances_hz[point]), lower, upper, float(floor) + TINY)

    def peaks(self, low_hz: float, high_hz: float) -> list[Pair]:
        """Between two distances from the line, the strongest few, strongest first."""
        total = self.amplitudes.sum(0)
        tops = np.flatnonzero((total[1:-1] > total[:-2]) & (total[1:-1] >= total[2:])) + 1
        hz = self.distances_hz[tops]
        slack = 0.5 / self.seconds
        tops = tops[(hz >= max(low_hz, self.closest_hz) - slack) & (hz <= high_hz + slack)]
        return [self.at(self.distances_hz[top]) for top in tops[np.argsort(-total[tops])][:4]]


def measure_sidebands(
    samples: FloatArray, weights: ComplexArray, sample_rate: float, line_hz: float
) -> Sidebands:
    """Of `samples` (phases, samples), which `weights` combine."""
    seconds = samples.shape[1] / sample_rate
    points = fft.next_fast_len(round(BAND * line_hz * seconds))
    band = weights @ fft.rfft(samples)[:, :points]
    band[0] = 0
    baseband = fft.ifft(np.roll(np.pad(band, (0, points - len(band))), -round(line_hz * seconds)))
    amplitudes = abs(_modulation_spectrum(baseband))
    outwards = np.arange(len(amplitudes) // 2)
    return Sidebands(line_hz, seconds, amplitudes[np.stack([-outwards, outwards])])


def _modulation_spectrum(baseband: ComplexArray) -> ComplexArray:
    """In the logarithm the supply line and its wander are a smooth trend, which leaves no skirt behind."""
    swing = np.log(abs(baseband) + TINY) + 1j * np.unwrap(np.angle(baseband))
    time = np.linspace(-1, 1, len(swing), endpoint=False)
    taper = np.cos(np.pi / 2 * time) ** 2
    trend = np.polyval(np.polyfit(time, swing, 2, w=np.sqrt(taper)), time)
    return fft.fft((swing - trend) * taper, PADDING * len(swing)) / taper.sum()
