"""All that one stretch of vibration shows: each rule's findings, and what could not be checked."""

from dataclasses import replace

from motorfm.diagnosis.evidence.audibility import NoMachine, bearing_gaps, why_unheard
from motorfm.diagnosis.evidence.bearing import examine_bearings
from motorfm.diagnosis.evidence.common_faults import with_common_faults
from motorfm.diagnosis.evidence.cross_talk import strongest_channel
from motorfm.diagnosis.evidence.found_speed import examine_found_speed
from motorfm.diagnosis.evidence.gear import examine_gears, without_gear_lines
from motorfm.diagnosis.evidence.observation import Observation
from motorfm.diagnosis.evidence.rotor import examine_rotor
from motorfm.diagnosis.evidence.severity import graded
from motorfm.diagnosis.evidence.unexplained import unexplained
from motorfm.diagnosis.result import Evidence, combined


def examine(seen: Observation) -> Evidence:
    unheard = why_unheard(seen)
    if NoMachine() in unheard:
        return Evidence(reasons=unheard)
    gaps = list(bearing_gaps(seen))
    found = combined(
        Evidence(reasons=unheard + gaps),
        examine_found_speed(seen),
        _only_if_clear(examine_bearings(seen)) if gaps else examine_bearings(seen),
        examine_gears(seen),
        examine_rotor(seen),
    )
    found = strongest_channel(graded(seen, with_common_faults(seen, without_gear_lines(seen, found))))
    if gaps:
        found = replace(found, checked=[fault for fault in found.checked if fault != "bearing"])
    return replace(found, reasons=[*found.reasons, *unexplained(seen, found)])


def _only_if_clear(bearings: Evidence) -> Evidence:
    """A few turns or a narrow band support no doubtful sign of a defect. The levels still speak."""
    return Evidence() if bearings.reasons else bearings
