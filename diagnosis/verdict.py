"""Weighing a model's prediction, the evidence and the zone into one diagnosis."""

from motorfm.diagnosis.evidence.zones import ZONE_ACTIONS, Zone, zone_of
from motorfm.diagnosis.measuring import Measurements
from motorfm.diagnosis.opinion import Doubt
from motorfm.diagnosis.prediction import Prediction
from motorfm.diagnosis.reasons import EFFECTS, BadSignal, ReadingNote, Reason
from motorfm.diagnosis.result import ACTIONS, Action, Diagnosis, Evidence, Finding, Status

FAULT_NAMES = {
    "bearing": "bearing defect",
    "current_unbalance": "current unbalance",
    "broken_bar": "broken rotor bar",
    "eccentricity": "rotor eccentricity",
}
PLACE_NAMES = {"inner": "inner race", "outer": "outer race", "ball": "rolling element"}
REPAIRS = {
    "bearing": "Plan to replace the bearing, and measure often until then.",
    "unbalance": "Clean and inspect the rotor, then balance it.",
    "misalignment": "Check the coupling and the alignment.",
    "looseness": "Check the bolts, the base and the bearing's fit.",
    "current_unbalance": "Measure the supply voltages, then test the winding and its connections.",
    "broken_bar": "Avoid heavy starts, and plan to inspect the rotor.",
}
STEPS: dict[Action, str] = {
    "none": "Nothing to do. Measure again at the usual interval.",
    "watch": "Measure again soon, and watch whether it grows.",
    "plan_repair": "Plan a repair, and measure often until then.",
    "act_now": "Stop the machine or reduce its load as soon as that is safe, and inspect it.",
}


def conclude(measured: Measurements, prediction: Prediction, model: str, sha256: str) -> Diagnosis:
    recording, found = measured.recording, measured.evidence
    machine, findings = recording.machine, _one_per_fault(found.findings)
    shaken = [each.evidence for each in measured.groups if each.group.modality == "vibration"]
    zone, zone_warnings = zone_of([level for each in shaken for level in each.levels], machine)
    against, beside = _disagreements(prediction, found, findings)
    reasons: list[Reason] = [*map(BadSignal, recording.doubts), *found.reasons, *prediction.reasons]
    reasons += [*map(Doubt, against), *map(ReadingNote, (*beside, *recording.warnings, *zone_warnings))]
    reasons.sort(key=lambda reason: EFFECTS.index(reason.effect))
    reasons = [r for i, r in enumerate(reasons) if r.sentence() not in [e.sentence() for e in reasons[:i]]]
    mildest = (
        "doubt" if not prediction.says_healthy else "unexplained" if prediction.knows_machine else "unchecked"
    )
    doubts = [reason for reason in reasons if EFFECTS.index(reason.effect) <= EFFECTS.index(mildest)]
    effects = {reason.effect for reason in doubts}
    status: Status = "unfamiliar" if "unfamiliar" in effects else "uncertain" if doubts else "ok"
    # A model that is out of its depth cannot call for a repair, and nor can evidence that is in doubt.
    calls: list[Action] = [
        "none" if status == "unfamiliar" else prediction.action,
        *(finding.action for finding in findings),
    ]
    if "bad_signal" in effects:
        calls = [min(call, "watch", key=ACTIONS.index) for call in calls]
    calls += [ZONE_ACTIONS.get(zone, "none"), "none" if status == "ok" else "measure_again"]
    action = max(calls, key=ACTIONS.index)
    checked = list(dict.fromkeys([*prediction.checked, *found.checked]))
    return Diagnosis(
        source=recording.source,
        status=status,
        action=action,
        answer=prediction.answer,
        confidence=prediction.confidence,
        verdict=_verdict(prediction, status, findings, zone, checked),
        next_step=_next_step(action, prediction, findings, [reason.sentence() for reason in doubts]),
        findings=findings,
        evidence=list(found.lines),
        levels=list(found.levels),
        measured={**found.measured, **prediction.measured},
        checked=checked,
        zone=zone,
        warnings=[reason.sentence() for reason in reasons],
        reasons=reasons,
        model=model,
        model_sha256=sha256,
        asset=machine.asset,
        point=machine.point,
        time=machine.time.isoformat() if machine.time else None,
        health=prediction.health,
        alarm=None if prediction.health is None else prediction.health > 1,
        changes=list(prediction.changes),
        machine=machine,
        traces=list(found.traces),
    )


def named(fault: str, location: str | None = None, severity: str | None = None) -> str:
    """Such as "bearing defect (inner race)"."""
    details = [PLACE_NAMES.get(detail, detail.replace("_", " ")) for detail in (location, severity) if detail]
    return FAULT_NAMES.get(fault, fault.replace("_", " ")) + (f" ({', '.join(details)})" if details else "")


def _one_per_fault(findings: list[Finding]) -> list[Finding]:
    """The most urgent first. Several channels of one sensor show the same fault."""
    ranked = sorted(findings, key=lambda finding: -ACTIONS.index(finding.action))
    first: dict[tuple[str, str | None], Finding] = {}
    for finding in ranked:
        first.setdefault((finding.fault, finding.location), finding)
    return list(first.values())


def _disagreements(
    prediction: Prediction, found: Evidence, findings: list[Finding]
) -> tuple[list[str], list[str]]:
    """Those that put the answer in doubt, and those that are only worth telling."""
    answer, shown = prediction.answer, ", ".join(named(f.fault, f.location) for f in findings)
    if prediction.says_healthy and findings:
        return [f"The model answers healthy, but the signal shows: {shown}."], []
    fault, location = answer.get("fault"), answer.get("location")
    if fault not in found.checked:
        return [], []
    places = {finding.location for finding in findings if finding.fault == fault}
    is_elsewhere = fault == "bearing" and location in PLACE_NAMES and not places & {location, None}
    if is_elsewhere if places else any(finding.action != "watch" for finding in findings):
        return [f"The model answers {named(fault or '', location)}, but the signal shows: {shown}."], []
    if not places:
        return [], [f"The model answers {named(fault or '', location)}, but no line shows that clearly."]
    return [], []


def _verdict(
    prediction: Prediction, status: Status, findings: list[Finding], zone: Zone | None, checked: list[str]
) -> str:
    answer = prediction.answer
    fault, state = answer.get("fault"), answer.get("state")
    what = named(fault or "faulty", answer.get("location"), answer.get("severity"))
    if prediction.health is not None:
        said = "It has changed since its baseline" if prediction.health > 1 else "It runs as in its baseline"
        said += f", with {'' if status == 'ok' else 'a possible '}{what}" if fault else ""
    elif prediction.says_healthy:
        said = "Healthy" if status == "ok" else "No fault found"
        said += f" (checked for {', '.join(map(named, checked))})" if checked else ""
    elif fault or state:
        said = f"Possibly {what}" if status != "ok" else f"Faulty: {what}" if fault else "Faulty"
    else:
        given = ", ".join(f"{level} is {value}" for level, value in answer.items() if value)
        said = f"Its {given}" if given else "No answer can be given"
    if status == "unfamiliar":
        said = f"Unlike what the model knows. Its best guess: {said[0].lower()}{said[1:]}"
    others = [
        named(f.fault, f.location)
        for f in findings
        if (f.fault, f.location) != (fault, answer.get("location"))
    ]
    also = " also" if fault else ""
    sentences = [said, others and f"The signal{also} shows {', '.join(others)}"]
    sentences.append(f"Vibration is in zone {zone}" if zone in ZONE_ACTIONS else "")
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _next_step(action: Action, prediction: Prediction, findings: list[Finding], reasons: list[str]) -> str:
    if action == "measure_again":
        return reasons[0]
    step = STEPS[action]
    if action == "plan_repair":
        called_for = prediction.answer.get("fault") if prediction.action == action else None
        step = REPAIRS.get(called_for or (findings[0].fault if findings else ""), step)
    return f"{step} {reasons[0]}" if reasons and action == "watch" else step
