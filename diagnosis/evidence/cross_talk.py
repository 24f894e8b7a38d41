"""One bearing's impacts are heard all over a machine. The place that hears them most strongly is named."""

from collections.abc import Sequence
from dataclasses import replace

from motorfm.diagnosis.evidence.zones import ZONE_ACTIONS
from motorfm.diagnosis.result import ACTIONS, Diagnosis, Evidence, Finding, urgency

# Between the points of one visit, load and slip move a defect's rate by up to this share.
SAME_RATE = 0.015
# Mounting alone changes a level by this factor, so a point must be weaker than that to be only an echo.
WEAKER = 0.7


def strongest_channel(found: Evidence) -> Evidence:
    """`found` with each defect once, on its strongest channel, and as urgent and sure as on any."""
    if len(found.findings) < 2:
        return found
    kept: list[list[Finding]] = []
    for finding in sorted(found.findings, key=lambda finding: -(finding.strength or 0)):
        if same := next((each for each in kept if _is_one_defect(each[0], finding)), None):
            same.append(finding)
        else:
            kept.append([finding])
    return replace(found, findings=[_merged(*each) for each in kept])


def referred(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    """Of the points of one machine at one visit. Each that only echoes another's defect says so."""
    return [_referred(diagnosis, diagnoses) for diagnosis in diagnoses]


def _is_one_defect(one: Finding, other: Finding) -> bool:
    if not (one.strength and other.strength and one.rate_hz and other.rate_hz):
        return False
    return one.location == other.location and abs(one.rate_hz / other.rate_hz - 1) < SAME_RATE


def _merged(strongest: Finding, *weaker: Finding) -> Finding:
    if not weaker:
        return strongest
    worst, others = max(strongest, *weaker, key=urgency), ", ".join(each.channel for each in weaker)
    return replace(
        strongest,
        action=worst.action,
        severity=worst.severity,
        confidence=max(each.confidence or 0 for each in (strongest, *weaker)),
        reason=f"{strongest.reason} The same defect is heard less strongly on {others}.",
    )


def _referred(diagnosis: Diagnosis, visit: Sequence[Diagnosis]) -> Diagnosis:
    findings = [_traced(finding, diagnosis, visit) for finding in diagnosis.findings]
    if not (source := next((each.heard_from for each in findings if each.heard_from), None)):
        return diagnosis
    verdict = f"{diagnosis.verdict} That defect is stronger at {source}, and probably lies there."
    # A baseline's alarm, and a fault that a model was taught, stand by themselves.
    if diagnosis.health is not None or diagnosis.answer.get("fault") != "bearing":
        return replace(diagnosis, findings=findings, verdict=verdict)
    calls = ZONE_ACTIONS.get(diagnosis.zone, "watch"), *(each.action for each in findings)
    action = min(diagnosis.action, max(calls, key=ACTIONS.index), key=ACTIONS.index)
    step = (
        f"See {source} first, and measure here again after its repair."
        if action == "watch"
        else diagnosis.next_step
    )
    return replace(diagnosis, findings=findings, verdict=verdict, action=action, next_step=step)


def _traced(finding: Finding, own: Diagnosis, visit: Sequence[Diagnosis]) -> Finding:
    """An echo refers to a point that calls for as much, so the machine's action never falls."""
    louder = {
        other.point: theirs.strength or 0
        for other in visit
        for theirs in other.findings
        if other.point != own.point
        and _is_one_defect(theirs, finding)
        and _has_unit(other, theirs) == _has_unit(own, finding)
        and (finding.strength or 0) < WEAKER * (theirs.strength or 0)
        and ACTIONS.index(other.action) >= ACTIONS.index(own.action)
    }
    if not (source := max(louder, key=louder.__getitem__, default=None)):
        return finding
    reason = (
        f"{finding.reason} It is {louder[source] / (finding.strength or 1):.1f} times as strong at {source}."
    )
    return replace(finding, heard_from=source, action="watch", reason=reason)


def _has_unit(diagnosis: Diagnosis, finding: Finding) -> bool:
    """Whether its strength is physical. Points without a unit are taken to share one sensor."""
    return any(level.unit for level in diagnosis.levels if level.channel == finding.channel)
