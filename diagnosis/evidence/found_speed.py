"""Whether the signal shows the shaft's speed, and whether that agrees with the stated one."""

from collections.abc import Sequence
from dataclasses import dataclass

from motorfm.diagnosis.evidence.audibility import FEWEST_TURNS, turns
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.evidence.rotor import ROTOR_FAULTS
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import Evidence


@dataclass(frozen=True)
class SpeedContradicted(Reason):
    found_rpm: float
    stated_rpm: float
    effect = "unexplained"
    # At half or twice the speed, the same line is unbalance or misalignment.
    concerns = ROTOR_FAULTS
    text = (
        "The signal shows {found_rpm:.0f} rpm, which was used, and not the stated {stated_rpm:g}. "
        "Check `rpm`, and the sample rate."
    )


@dataclass(frozen=True)
class SpeedUnconfirmed(Reason):
    stated_rpm: float
    effect = "unchecked"
    concerns = ROTOR_FAULTS
    text = (
        "The signal does not confirm the stated {stated_rpm:g} rpm. Check `rpm`, and record while the speed "
        "holds steady, or with a tachometer."
    )


@dataclass(frozen=True)
class SpeedUnknown(Reason):
    possible_rpm: Sequence[int]
    effect = "unchecked"
    concerns = ROTOR_FAULTS

    def template(self) -> str:
        possible = " or ".join(map(str, self.possible_rpm))
        return f"The signal does not settle the speed, which may be {possible} rpm. Give `rpm`."


def examine_found_speed(seen: Observation) -> Evidence:
    stated, speed, rpm = seen.machine.rpm, seen.detection.speed, 60 * seen.shaft_hz
    if seen.is_speed_measured:
        reasons = [SpeedContradicted(rpm, stated)] if stated and speed.contradicts_stated else []
        return Evidence(reasons=reasons, measured={"rpm": rpm})
    if not stated:
        return Evidence(reasons=[SpeedUnknown([round(60 * hz) for hz in (speed.hz, *speed.rivals_hz)])])
    return Evidence(reasons=[SpeedUnconfirmed(stated)] if turns(seen) >= FEWEST_TURNS else [])
