"""Vibration zones after ISO 20816-3, or by the user's own limits."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal

from motorfm.data_registry.machine import Machine
from motorfm.diagnosis.levels import velocity_band_hz
from motorfm.diagnosis.result import Action, Levels

Zone = Literal["A", "B", "C", "D"]
Limits = tuple[float, float, float]
ZONES: tuple[Zone, ...] = ("A", "B", "C", "D")
ZONE_ACTIONS: dict[Zone | None, Action] = {"C": "plan_repair", "D": "act_now"}
# The A/B, B/C and C/D limits in mm/s, by machine group and mounting.
LIMITS: dict[tuple[int, str], Limits] = {
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
}
SMALLEST_KW, LARGE_ABOVE_KW = 15, 300
SLOWEST_RPM, FASTEST_RPM = 120, 30_000


def limits_for(machine: Machine) -> Limits | str | None:
    """The limits, or why the standard gives none, or None if the user did not ask for a zone."""
    if machine.limits:
        return machine.limits
    if not (machine.machine_group or machine.mounting or machine.power_kw):
        return None
    by_power = machine.power_kw and (1 if machine.power_kw > LARGE_ABOVE_KW else 2)
    if machine.power_kw and machine.power_kw < SMALLEST_KW:
        return f"ISO 20816-3 covers machines from {SMALLEST_KW} kW. Give your own limits"
    if machine.rpm and not SLOWEST_RPM <= machine.rpm <= FASTEST_RPM:
        return f"ISO 20816-3 covers {SLOWEST_RPM} to {FASTEST_RPM} rpm. Give your own limits"
    if by_power and machine.machine_group not in (None, by_power):
        return (
            f"{machine.power_kw:g} kW is group {by_power}, not {machine.machine_group}. Correct one of them"
        )
    if not (group := machine.machine_group or by_power):
        return "give machine_group or power_kw as well"
    if not machine.mounting:
        return "give the mounting as well, rigid or flexible"
    return LIMITS[int(group), machine.mounting]


def zone_of(levels: Sequence[Levels], machine: Machine) -> tuple[Zone | None, list[str]]:
    """The zone of the worst of these vibration channels, or a warning that says why there is none."""
    limits = limits_for(machine)
    if limits is None or not levels:
        return None, []
    if isinstance(limits, str):
        return None, [f"No vibration zone: {limits}."]
    if velocities := [level.velocity_rms_mm_s for level in levels if level.velocity_rms_mm_s is not None]:
        return ZONES[bisect_left(limits, max(velocities))], []
    if not any(level.unit for level in levels):
        return None, ["No vibration zone: give the unit (g, m/s2, mm/s or in/s), and the scale for volts."]
    low, high = velocity_band_hz(machine.rpm)
    return None, [
        f"No vibration zone: the recording does not cover {low} to {high} Hz. "
        "Record a second or more, at 2560 Hz or more."
    ]
