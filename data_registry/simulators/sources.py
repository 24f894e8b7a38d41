"""The sources of vibration in a rotating machine: tones, trains of impacts and bearing defects."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import fft

from motorfm.data_registry.machine import Bearing
from motorfm.data_registry.recording import FloatArray

# Points per period of a tone. Reading the nearest one keeps the error of low harmonics under -70 dB.
TABLE = 16384
# Where damage starts: its impacts' RMS over the background's.
LEAST_GAIN = 0.55


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sometimes(rng: Generator, chance: float, low: float, high: float) -> float:
    """A log-uniform size with the given chance, else zero."""
    return log_uniform(rng, low, high) if rng.random() < chance else 0.0


def slow_noise(rng: Generator, time: FloatArray, hz: float) -> FloatArray:
    """A random wander of unit size that changes about `hz` times a second."""
    knots = np.arange(-1, time[-1] * hz + 2) + rng.random()
    return np.interp(time * hz, knots, rng.normal(size=len(knots))).astype(np.float32)


def harmonic_wave(rng: Generator, cycles: FloatArray, amplitudes: FloatArray) -> FloatArray:
    """Harmonics 1, 2, ... with random phases, of a rotation that has made `cycles` at each sample."""
    spectrum = np.zeros(len(amplitudes) + 1, np.complex64)
    spectrum[1:] = amplitudes * np.exp(2j * np.pi * rng.random(len(amplitudes))) * TABLE / 2
    return fft.irfft(spectrum, TABLE)[(cycles * TABLE).astype(np.int64) & (TABLE - 1)]


def impacts(
    rng: Generator, cycles: FloatArray, jitter: float, roughness: float, play: float = 0
) -> FloatArray:
    """One impulse per cycle. Errors of `jitter` add up, as slip does. Those of `play` do not."""
    due = cycles[0] - rng.random() + np.cumsum(rng.normal(1, jitter, int(cycles[-1] - cycles[0]) + 3))
    if play:
        due += rng.normal(0, play, len(due))
    at = np.searchsorted(cycles, due[(due > cycles[0]) & (due < cycles[-1])])
    return np.bincount(at, rng.lognormal(0, roughness, len(at)), len(cycles)).astype(np.float32)


@dataclass(frozen=True)
class Shaft:
    hz: float
    time: FloatArray
    turns: FloatArray
    top_hz: float  # tones above this would alias

    @classmethod
    def turning(
        cls, rng: Generator, hz: float, ramp: float, length: int, sample_rate: float, drift: float = 0
    ) -> Self:
        """At a mean of `hz`, with a slight flutter, and changing by the share `ramp` from end to end."""
        time = np.arange(length) / sample_rate
        speed = 1 + ramp * (time / time[-1] - 0.5) + log_uniform(rng, 1e-4, 3e-3) * slow_noise(rng, time, 3)
        if drift:
            speed += drift * slow_noise(rng, time, 0.5)
        return cls(hz, time, np.cumsum(speed) * hz / sample_rate, 0.45 * sample_rate)

    def tones(self, rng: Generator, order: float, amplitudes: FloatArray) -> FloatArray:
        """Harmonics 1, 2, ... of `order` times the shaft's rate."""
        heard = self.hz * order * np.arange(1, len(amplitudes) + 1) < self.top_hz
        return harmonic_wave(rng, self.turns * order, amplitudes * heard)


@dataclass(frozen=True)
class Defect:
    place: str  # sound, outer, inner or ball
    gain: float
    sharpness_hz: float  # a wide, worn defect strikes softly and excites little above this
    slip: float  # the true rate over the kinematic one
    jitter: float
    roughness: float  # spread of the impacts' strength
    zone_depth: float  # how much weaker it strikes outside the load zone
    wander: float  # a ball turns its defect away from the races at random
    second_race: float  # a ball's strike on the far race, relative to the near one
    inequality: float  # rolling elements of unequal size strike a race's defect unequally
    second_zone: float = 0  # preload or misalignment loads a bearing on the far side too
    lobes: float = 0  # set screws, or a seat that is out of round, load it unevenly all round
    play: float = 0  # of the rolling elements in their cage, as a share of their spacing
    tick: str = "outer"  # where a sound bearing ticks
    clearance: float = 0  # the cosine at which the load zone ends: a narrow zone gives many sidebands

    def strikes(self, rng: Generator, shaft: Shaft, bearing: Bearing) -> FloatArray:
        site = self.tick if self.place == "sound" else self.place
        order = {"inner": bearing.bpfi, "ball": bearing.ball}.get(site, bearing.bpfo) or 0
        cycles = shaft.turns * order * self.slip
        train = impacts(rng, cycles, self.jitter, self.roughness, self.play)
        at = np.flatnonzero(train)
        # An inner defect rides through the load zone with the shaft, and a ball with the cage.
        carried = shaft.turns[at] * ((bearing.ftf or 0) * self.slip if site == "ball" else 1)
        towards_load = np.cos(2 * np.pi * (carried + rng.random()))
        towards_load = np.maximum(towards_load, -self.second_zone * towards_load)
        loaded = (np.maximum(towards_load - self.clearance, 0) / (1 - self.clearance)) ** 1.5
        if site == "ball" and rng.random() < 0.3:
            loaded += rng.random() * np.maximum(np.cos(4 * np.pi * (carried + rng.random())), 0)
        train[at] *= 1 - self.zone_depth + self.zone_depth * loaded
        if self.lobes:
            train[at] *= np.exp(harmonic_wave(rng, carried, self.lobes * rng.random(5) ** 3))
        if site == "ball":
            train[at[::2]] *= self.second_race
        elif self.inequality:
            elements = round((bearing.bpfo or 0) + (bearing.bpfi or 0))
            train[at] *= np.resize(rng.lognormal(0, self.inequality, elements), len(at))
        if self.wander:
            train *= np.exp(self.wander * slow_noise(rng, shaft.time, shaft.hz * log_uniform(rng, 0.15, 1.5)))
        return train


def draw_defect(rng: Generator, place: str) -> Defect:
    """A sound bearing may tick faintly, at any of its rates."""
    site = place if place != "sound" else str(rng.choice(["outer", "inner", "ball"], p=[0.6, 0.3, 0.1]))
    ball, inner = site == "ball", site == "inner"
    least = LEAST_GAIN * (1.3 if ball else 1)
    return Defect(
        place=place,
        # Small defects are drawn most, since there is most to learn from them.
        gain=sometimes(rng, 0.55, 0.1, 0.8 * least)
        if place == "sound"
        else least * 16 ** rng.random() ** 1.15,
        sharpness_hz=log_uniform(rng, 700, 20_000),
        slip=rng.normal(1, 0.005),
        # Under load, a real race's defect keeps time almost like a gear.
        jitter=log_uniform(rng, 0.001, 0.3) if ball else log_uniform(rng, 2e-4, 0.02),
        roughness=log_uniform(rng, 0.1, 1) if ball else log_uniform(rng, 0.04, 0.6),
        zone_depth=min(rng.uniform(0.3, 1.15), 1) if ball or inner else sometimes(rng, 0.5, 0.15, 1),
        wander=sometimes(rng, 0.8, 0.2, 1.3) if ball else sometimes(rng, 0.15, 0.05, 0.4),
        second_race=rng.uniform(0.2, 1),
        inequality=sometimes(rng, 0.65, 0.1, 1.1),
        second_zone=sometimes(rng, 0.35, 0.3, 1),
        lobes=sometimes(rng, 0.55 if inner else 0.25, 0.2, 1.5),
        play=sometimes(rng, 0.6, 0.002, 0.03),
        tick=site,
        clearance=sometimes(rng, 0.35, 0.2, 0.85),
    )
