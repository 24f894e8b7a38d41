"""What a stretch can show at all: whether a machine runs in it, and which faults it could hide."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motorfm.backbone.measurements.band import RINGING_HZ
from motorfm.backbone.measurements.slip import MAINS_HZ
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import ROTOR_FAULTS

# The mains hold their frequency to about this share.
MAINS_TOLERANCE = 0.002
# Fewer turns than this do not part a defect's rate from the shaft's harmonics.
FEWEST_TURNS = 6
# Noise alone stays under this ratio to its floor, in all the bins of a stretch.
LINE_RATIO = 25
# In fine bins: the taper's side lobes reach this far from a strong line, and what is left of the offset.
SIDE_LOBES, OFFSET_BINS = np.arange(-12, 13), 6
# A shorter window parts too few lines to tell a machine from noise.
SHORTEST_HEARD_S = 0.25
# That of steady noise is 3.
STEADY_KURTOSIS = 3.5


@dataclass(frozen=True)
class NoMachine(Reason):
    effect = "no_machine"
    text = (
        "No running machine was heard: the signal holds only noise or mains hum. "
        "Check that the machine runs, and the sensor, its cable and its mounting."
    )


@dataclass(frozen=True)
class OnlyHum(Reason):
    effect = "unchecked"
    concerns = ROTOR_FAULTS
    text = (
        "The signal has no line but at the supply frequency and its multiples, which may be hum and not the "
        "shaft. Check that the machine runs, and the sensor's cable."
    )


@dataclass(frozen=True)
class SilentChannel(Reason):
    channel: str
    effect = "note"
    text = "Channel {channel} holds only noise or hum, so nothing was checked on it. Check its sensor."


@dataclass(frozen=True)
class TooFewTurns(Reason):
    turns: float
    needs_s: float
    effect = "unchecked"
    concerns = ("bearing",)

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
    concerns = ("bearing",)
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


def has_steady_lines(seen: Observation, rows: slice = slice(None)) -> bool:
    """Whether the spectrum or an envelope of these channels has a sharp line that is not hum."""
    spectra, step_hz = seen.spectra, seen.spectra.fine_step_hz
    # Where a spectrum ends, its floor falls away from under it. The lowest envelope ends half way up.
    ratios = spectra.ratios[rows, :, : spectra.power.shape[1]].max((0, 1))
    bins = OFFSET_BINS + np.flatnonzero(ratios[OFFSET_BINS:] > LINE_RATIO)
    summits = bins[ratios.take(bins[:, None] + SIDE_LOBES, mode="clip").max(1) == ratios[bins]]
    return not is_supply(summits * step_hz, None, step_hz / 2, seen.machine).all()


def why_unheard(seen: Observation) -> list[Reason]:
    """A machine shows in lines, in impacts, or in a floor that the network takes for a machine's."""
    if seen.spectra.step_hz > 1 / SHORTEST_HEARD_S:
        return []
    is_flat, is_steady = seen.band.is_flat, (seen.moments.kurtosis < STEADY_KURTOSIS).tolist()
    if has_steady_lines(seen):
        return [
            SilentChannel(name)
            for row, name in enumerate(seen.group.names)
            if is_flat[row] and is_steady[row] and not has_steady_lines(seen, slice(row, row + 1))
        ]
    sounds_stopped = max(channel.running for channel in seen.detection.channels) < 0.5
    turns_with_supply = seen.machine.rpm and is_supply(seen.machine.rpm / 60, 1, 0, seen.machine)
    if all(is_steady) and (sounds_stopped or all(is_flat)) and not turns_with_supply:
        return [NoMachine()]
    return [OnlyHum()] if seen.is_speed_measured and all(is_steady) else []


def turns(seen: Observation) -> float:
    """Of the shaft, in one window."""
    return seen.shaft_hz / seen.spectra.step_hz


def bearing_gaps(seen: Observation) -> Iterator[Reason]:
    """Why a bearing's defect could have gone unseen."""
    if turns(seen) < FEWEST_TURNS:
        yield TooFewTurns(turns(seen), max(1, round(10 / seen.shaft_hz, 1)))
    if (reaches_hz := seen.band.top_hz) < RINGING_HZ:
        yield BandTooNarrow(round(reaches_hz, -1), RINGING_HZ)
