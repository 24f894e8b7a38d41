"""What a stretch can show at all: whether a machine runs in it, and which faults it could hide."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.reasons import Reason

MAINS_HZ = (50, 60)
# The mains hold their frequency to about this share.
MAINS_TOLERANCE = 0.002
# Fewer turns than this do not part a defect's rate from the shaft's harmonics.
FEWEST_TURNS = 6
# Bearing impacts ring mostly above this.
RINGING_HZ = 1800


@dataclass(frozen=True)
class NoMachine(Reason):
    effect = "no_machine"
    text = (
        "No running machine was heard: the signal holds only noise or mains hum. "
        "Check that the machine runs, and the sensor, its cable and its mounting."
    )


@dataclass(frozen=True)
class TooFewTurns(Reason):
    turns: float
    needs_s: float
    effect = "unchecked"

    def template(self) -> str:
        return (
            "The recording holds {turns:.2g} turns of the shaft, too few to tell its lines apart. "
            "Record at least {needs_s:.2g} s." + " `rpm` is per minute, not per second." * (self.needs_s > 6)
        )


@dataclass(frozen=True)
class BandTooNarrow(Reason):
    reaches_hz: float
    needs_hz: float
    effect = "unchecked"
    text = (
        "The signal reaches about {reaches_hz:.0f} Hz, and a bearing's impacts ring mostly above "
        "{needs_hz:.0f} Hz. Record acceleration at 10 kHz or more, with a sensor that reaches that far."
    )


def is_supply(hz: FloatArray | float, multiple: int | None, within_hz: float, machine: Machine) -> np.ndarray:
    """Whether `hz` is that multiple of the supply, or any if None. With no supply stated, of either mains."""
    supplies = np.array([machine.line_hz] if machine.line_hz else MAINS_HZ)
    given = np.asarray(hz)[..., None]
    nearest = supplies * (np.rint(given / supplies) if multiple is None else multiple)
    return (abs(given - nearest) < within_hz + MAINS_TOLERANCE * nearest).any(-1)


def turns(seen: Observation) -> float:
    """Of the shaft, in one window."""
    return (seen.shaft_hz or 0) / seen.spectra.step_hz


def bearing_gaps(seen: Observation) -> Iterator[Reason]:
    """Why a bearing's defect could have gone unseen."""
    if seen.shaft_hz and turns(seen) < FEWEST_TURNS:
        yield TooFewTurns(turns(seen), max(1, round(10 / seen.shaft_hz, 1)))
    if (reaches_hz := float(seen.held_hz.max())) < RINGING_HZ:
        yield BandTooNarrow(round(reaches_hz, -1), RINGING_HZ)
