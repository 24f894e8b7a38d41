"""What else an accelerometer hears in a plant: gear stages, a neighbour, and a sound bearing's tones."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from motorfm.data_registry.machine import Bearing
from motorfm.data_registry.recording import FloatArray
from motorfm.data_registry.simulators.sources import Shaft, harmonic_wave, impacts, log_uniform, sometimes


@dataclass(frozen=True)
class GearFault:
    kind: str  # tooth or eccentric
    shaft: int  # 0 is the driving one
    gain: float


@dataclass(frozen=True)
class Gearbox:
    stages: tuple[tuple[int, int], ...]  # teeth of the driving and the driven gear
    mesh: float = 0.5  # amplitude of each mesh's tone
    rattle: float = 0.2  # RMS of the impacts as teeth meet
    runout: float = 0.1  # how deeply each shaft modulates its meshes
    tones: float = 0.03  # the driven shafts' own harmonics

    @property
    def ratios(self) -> list[float]:
        """Each shaft's speed over the driving one's."""
        return np.cumprod([1, *(driving / driven for driving, driven in self.stages)]).tolist()

    def meshing(self, rng: Generator, shaft: Shaft) -> tuple[FloatArray, FloatArray]:
        """The tones, and the impacts that are still to ring through the structure."""
        tones, strikes = np.zeros((2, len(shaft.turns)), np.float32)
        for (teeth, _), driving, driven in zip(self.stages, self.ratios, self.ratios[1:], strict=False):
            swell = np.ones_like(tones)
            for ratio in (driving, driven):
                swell += harmonic_wave(rng, shaft.turns * ratio, self.runout * rng.random(5) ** 2)
            tones += swell * shaft.tones(rng, teeth * driving, self.mesh * rng.lognormal(-1, 0.8, 5))
            tones += shaft.tones(rng, driven, self.tones * rng.lognormal(-0.5, 1, 10))
            if self.rattle and shaft.hz * teeth * driving < shaft.top_hz:
                strikes += swell * impacts(rng, shaft.turns * teeth * driving, 0, 0.3)
        return tones, strikes

    def damage(self, rng: Generator, shaft: Shaft, fault: GearFault) -> FloatArray:
        """A damaged tooth's impact at each turn, or the sidebands that an eccentric gear puts on its mesh."""
        turns, stage = shaft.turns * self.ratios[fault.shaft], max(fault.shaft - 1, 0)
        if fault.kind == "tooth":
            return impacts(rng, turns, 0, 0.2)
        mesh = shaft.tones(rng, self.stages[stage][0] * self.ratios[stage], np.array([1, 0.4]))
        return mesh * harmonic_wave(rng, turns, np.array([1, 0.2]))


@dataclass(frozen=True)
class Surroundings:
    gearbox: Gearbox | None = None
    neighbour_hz: float = 0
    neighbour: float = 0  # amplitude of another machine's harmonics
    waviness: float = 0  # tones at a sound bearing's rates, with sidebands at the shaft's and the cage's
    whines: float = 0  # steady tones of no known origin
    drift: float = 0  # how far the speed wanders, as a share

    def tones(self, rng: Generator, shaft: Shaft, bearing: Bearing) -> FloatArray:
        total = np.zeros(len(shaft.turns), np.float32)
        if self.neighbour:
            sizes = self.neighbour * rng.lognormal(-0.5, 1, 12) / np.arange(1, 13)
            total += shaft.tones(rng, self.neighbour_hz / shaft.hz, sizes)
        if self.waviness:
            cage, sizes = bearing.ftf or 0.4, self.waviness * rng.lognormal(-1, 1, (4, 6))
            total += shaft.tones(rng, cage, 0.2 * sizes[0])
            for order, carrier, size in zip(
                (bearing.bpfo, bearing.bpfi, bearing.ball), (1, 1, cage), sizes[1:], strict=True
            ):
                swell = 1 + harmonic_wave(rng, shaft.turns * carrier, 2 * rng.random(3) ** 2)
                total += swell * shaft.tones(rng, (order or 0) * rng.normal(1, 0.003), size)
        for _ in range(3 * bool(self.whines)):
            total += shaft.tones(rng, log_uniform(rng, 0.3, 40), self.whines * rng.random(2) ** 2)
        return total


def draw_surroundings(rng: Generator) -> Surroundings:
    stages = tuple((int(rng.integers(13, 50)), int(rng.integers(30, 110))) for _ in range(rng.integers(1, 3)))
    gearbox = Gearbox(
        stages,
        mesh=log_uniform(rng, 0.1, 3),
        rattle=sometimes(rng, 0.5, 0.1, 1.5),
        runout=log_uniform(rng, 0.03, 0.6),
        tones=log_uniform(rng, 0.003, 0.1),
    )
    return Surroundings(
        gearbox=gearbox if rng.random() < 0.25 else None,
        neighbour_hz=log_uniform(rng, 8, 60),
        neighbour=sometimes(rng, 0.2, 0.005, 0.15),
        waviness=sometimes(rng, 0.35, 0.005, 0.25),
        whines=sometimes(rng, 0.3, 0.01, 0.5),
        drift=sometimes(rng, 0.2, 0.002, 0.01),
    )
