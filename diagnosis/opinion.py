"""What a model of any kind makes of a recording, before the evidence and the zone are weighed in."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from motorfm.diagnosis.evidence.audibility import NoMachine
from motorfm.diagnosis.evidence.bearing import examine_bearings
from motorfm.diagnosis.features import Reading
from motorfm.diagnosis.measuring import Measurements
from motorfm.diagnosis.prediction import Prediction
from motorfm.diagnosis.reasons import ReadingNote, Reason
from motorfm.diagnosis.result import Action, Evidence, Examination, combined


@dataclass(frozen=True)
class Opinion:
    answer: dict[str, str | None]
    confidence: dict[str, float | None]
    action: Action = "none"
    says_healthy: bool = False  # in whatever words the model was taught
    doubts: list[str] = field(default_factory=list)  # each makes the answer uncertain
    unfamiliar: str | None = None  # how the recording differs from what the model learned
    warnings: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)  # the faults that the model was taught
    measured: dict[str, float] = field(default_factory=dict)
    health: float | None = None
    changes: list[str] = field(default_factory=list)


class Judge(Protocol):
    def opinion(self, reading: Reading, found: Examination) -> Opinion: ...


# Bridges for the rules and heads that still give sentences.
@dataclass(frozen=True)
class Doubt(ReadingNote):
    effect = "doubt"


@dataclass(frozen=True)
class Gap(ReadingNote):
    effect = "unchecked"


@dataclass(frozen=True)
class Unfamiliar(ReadingNote):
    effect = "unfamiliar"


def as_evidence(found: Examination | Evidence) -> Evidence:
    if isinstance(found, Evidence):
        return found
    reasons = [*map(Doubt, found.doubts), *map(ReadingNote, found.warnings), *map(Gap, found.gaps)]
    return Evidence(
        found.findings,
        found.hints,
        found.evidence,
        found.checked,
        reasons,
        found.measured,
        found.levels,
        found.traces,
    )


def as_examination(found: Evidence) -> Examination:
    def sentences(*effects: str) -> list[str]:
        return [reason.sentence() for reason in found.reasons if reason.effect in effects]

    return Examination(
        findings=list(found.findings),
        hints=list(found.hints),
        levels=list(found.levels),
        checked=list(found.checked),
        doubts=sentences("doubt", "no_machine", "bad_signal"),
        gaps=sentences("unchecked", "unexplained"),
    )


def as_prediction(opinion: Opinion, knows_machine: bool) -> Prediction:
    reasons: list[Reason] = [*map(Doubt, opinion.doubts), *map(ReadingNote, opinion.warnings)]
    shared = {k: v for k, v in vars(opinion).items() if k not in ("doubts", "warnings", "unfamiliar")}
    reasons += [Unfamiliar(opinion.unfamiliar)] if opinion.unfamiliar else []
    return Prediction(reasons=reasons, knows_machine=knows_machine, **shared)


def with_bearing_rules(measured: Measurements, reading: Reading) -> Measurements:
    machine, groups = measured.recording.machine, []
    for result in measured.groups:
        found, features = Examination(), reading.features(result.group, machine)
        if result.stretches and not machine.rpm and result.evidence.reasons[:1] != [NoMachine()]:
            found.gaps.append("No speed was given, so no fault's lines could be looked for. Give the rpm.")
        elif result.stretches and "unbalance" in result.evidence.checked:
            found.measured["rpm"] = result.evidence.measured.get("rpm", machine.rpm or 0)
            examine_bearings(features, machine, found, False)
            if machine.bearings and all(reason.effect != "unchecked" for reason in result.evidence.reasons):
                found.checked.append("bearing")
            speeds = np.exp(features.blocks["speed"][:, 0, 0])
            steadied = np.sort([speeds[:-2], speeds[1:-1], speeds[2:]], 0)[1]
            if len(steadied) and steadied.max() > 1.02 * steadied.min():
                found.doubts.append("The speed drifts. Record while it holds steady.")
        groups.append(replace(result, evidence=combined(as_evidence(found), result.evidence)))
    return Measurements(measured.recording, groups)
