"""Whether the signal shows the shaft's speed, and whether that agrees with the stated one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from motorfm.backbone.detector import FARTHEST_FROM_STATED
from motorfm.diagnosis.evidence.audibility import FEWEST_TURNS, turns
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.reasons import Reason
from motorfm.diagnosis.result import ROTOR_FAULTS, Evidence

# Load moves a motor's speed by about this share.
SAME_SPEED = 0.01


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
class SpeedDoubt(Reason):
    likeliest_rpm: float
    effect = "unchecked"
    concerns = ROTOR_FAULTS


@dataclass(frozen=True)
class SpeedUnconfirmed(SpeedDoubt):
    stated_rpm: float
    text = (
        "The signal does not confirm the stated {stated_rpm:g} rpm. Check `rpm`, and record while the speed "
        "holds steady, or with a tachometer."
    )


@dataclass(frozen=True)
class SpeedUnknown(SpeedDoubt):
    rivals_rpm: Sequence[float]

    def template(self) -> str:
        possible = " or ".join(f"{rpm:.0f}" for rpm in (self.likeliest_rpm, *self.rivals_rpm))
        return f"The signal does not settle the speed, which may be {possible} rpm. Give `rpm`."


def examine_found_speed(seen: Observation) -> Evidence:
    stated, speed, rpm = seen.machine.rpm, seen.detection.speed, 60 * seen.shaft_hz
    if seen.is_speed_measured:
        # No one speed can be right for all of a ramp.
        is_wrong = speed.contradicts_stated and not (
            seen.speed_curve and seen.speed_curve.change > FARTHEST_FROM_STATED
        )
        reasons = [SpeedContradicted(rpm, stated)] if stated and is_wrong else []
        return Evidence(reasons=reasons, measured={"rpm": rpm})
    if not stated:
        return Evidence(reasons=[SpeedUnknown(rpm, [60 * hz for hz in speed.rivals_hz])])
    return Evidence(reasons=[SpeedUnconfirmed(60 * speed.hz, stated)] if turns(seen) >= FEWEST_TURNS else [])


def with_speeds_agreed(stretches: Sequence[Evidence]) -> list[Evidence]:
    """A doubted speed is confirmed by a stretch that measured the same. At any other, nothing was checked."""
    measured = [found.measured["rpm"] for found in stretches if "rpm" in found.measured]

    def agreed(found: Evidence) -> Evidence:
        doubt = next((reason for reason in found.reasons if isinstance(reason, SpeedDoubt)), None)
        if not doubt:
            return found
        if any(abs(rpm / doubt.likeliest_rpm - 1) < SAME_SPEED for rpm in measured):
            return replace(found, reasons=[reason for reason in found.reasons if reason is not doubt])
        return replace(found, checked=())

    return list(map(agreed, stretches))
