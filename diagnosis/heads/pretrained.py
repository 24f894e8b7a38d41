"""The opinion of a backbone without labels: the head that the simulators taught, held to the evidence."""

from dataclasses import dataclass, replace

import numpy as np

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.view1.analysis import QUESTIONS
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.labels import LEVELS
from motorfm.data_registry.recording import FloatArray, Recording
from motorfm.diagnosis.features import Blocks, Reading
from motorfm.diagnosis.heads.channels import channels_of
from motorfm.diagnosis.opinion import Opinion
from motorfm.diagnosis.result import ACTIONS, Examination, Finding

# What a clear finding adds to the head's log odds, and what a mere hint takes from them. The head has
# seen simulations only, and raises more false alarms on real machines than on those.
# Sound bearings tick at the rates of their races, so those hints count least.
FINDING_ODDS, HINT_ODDS = 3.0, {"outer": -2.1, "inner": -2.1, "ball": -0.8}
# Below this chance of a sound bearing, the head's suspicion is told even where no line supports it.
SUSPECTED = 0.15
# Without defect rates the head is a poor judge, so its odds are damped and joined to the kurtosis,
# which gives even odds at this value.
TRUST_WITHOUT_RATES, IMPULSIVE = 0.3, 4.5
SURE = 0.8
# The chance of a fault that leaves no line, when the signal shows none.
UNSEEN_FAULTS = 0.1
# Root mean square distance from the pretraining embeddings, in standard deviations along their axes.
FARTHEST = {"vibration": 1.05, "current": 1.4}
SMALLEST_VARIANCE_SHARE = 0.02


@dataclass(frozen=True)
class _Candidate:
    finding: Finding
    is_clear: bool
    chance: float  # that the fault is there
    place_share: float  # of that chance, what falls on its location


class PretrainedJudge:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._heads = {
            modality: checkpoint.under(f"head.{modality}.") for modality in checkpoint.backbone.heads
        }
        self._familiar = {modality: checkpoint.under(f"familiar.{modality}.") for modality in self._heads}
        self._whitening: dict[str, FloatArray] = {}

    def opinion(self, reading: Reading, found: Examination) -> Opinion:
        recording, chances, strange = reading.recording, {}, []
        for bound in channels_of(recording):
            modality, name = bound.channel.modality, "+".join(bound.channel.names)
            features = reading.features(bound.group, recording.machine)
            blocks = features.of_channel(bound.rows[0] * (bound.channel.modality != "current"))
            chances[name] = self._chances(blocks, modality)
            if self._distance(blocks, modality) > FARTHEST[modality]:
                strange.append(name)
        unfamiliar = (
            f"The signal on {', '.join(strange)} is unlike the machines that the model knows. "
            "Check the sensor, the sample rate and the quantity."
        )
        kurtosis = {level.channel: level.kurtosis for level in found.levels}
        candidates = [
            _weighed(finding, is_clear, chances[finding.channel], kurtosis.get(finding.channel, 3))
            for is_clear, among in (
                (True, found.findings),
                (False, [*found.hints, *_unplaced(recording, kurtosis)]),
            )
            for finding in among
        ]
        likely = [candidate for candidate in candidates if candidate.chance > 0.5]
        opinion = _faulty(likely, found) if likely else _healthy(candidates, found)
        if not likely and any(
            each["bearing"]["sound"] < SUSPECTED for each in chances.values() if "bearing" in each
        ):
            opinion.doubts.append(
                "The model suspects a bearing, but no line shows a defect clearly. Record for longer."
            )
        return replace(opinion, unfamiliar=unfamiliar) if strange else opinion

    def _chances(self, blocks: Blocks, modality: str) -> dict[str, dict[str, float]]:
        """The head's answers to each question, pooled over the windows by their mean logits."""
        if modality not in self._heads:
            raise InputError(
                f"This backbone was never trained on simulated-{modality}, so it has no answers of its own "
                f"for {modality}. Fine-tune it, or use the shipped model."
            )
        head = self._heads[modality]
        hidden = (
            np.concatenate([blocks["fault"], blocks["cues"]], 1) @ head["hidden.weight"].T
            + head["hidden.bias"]
        )
        logits = (head["output.weight"] @ np.maximum(hidden, 0).mean(0) + head["output.bias"]).reshape(2, -1)
        odds = np.exp(logits - logits.max(1, keepdims=True)) + 1e-9
        shares = (odds / odds.sum(1, keepdims=True)).tolist()
        return {
            question: dict(zip(answers, row, strict=True))
            for (question, answers), row in zip(QUESTIONS[modality].items(), shares, strict=True)
        }

    def _distance(self, blocks: Blocks, modality: str) -> float:
        familiar = self._familiar[modality]
        if modality not in self._whitening:
            covariance = familiar["covariance"].astype(float)
            floor = SMALLEST_VARIANCE_SHARE * covariance.diagonal().mean() * np.eye(len(covariance))
            self._whitening[modality] = np.linalg.inv(np.linalg.cholesky(covariance + floor)).astype(
                np.float32
            )
        embedding = np.concatenate([blocks["fault"].mean(0), blocks["sound"].mean(0)])
        standard = self._whitening[modality] @ (embedding - familiar["mean"])
        return float(standard @ standard / len(standard)) ** 0.5


def _unplaced(recording: Recording, kurtosis: dict[str, float]) -> list[Finding]:
    """Where defect rates are unknown, impacts may point to a bearing, but not to a part of it."""
    if recording.machine.rpm and recording.machine.bearings:
        return []
    names = [name for group in recording.groups if group.modality == "vibration" for name in group.names]
    return [
        Finding(
            "bearing",
            None,
            name,
            f"The signal has impacts, with a kurtosis of {kurtosis[name]:.1f}.",
            "watch",
        )
        for name in names
    ]


def _weighed(
    finding: Finding, is_clear: bool, answers: dict[str, dict[str, float]], kurtosis: float
) -> _Candidate:
    question = {"bearing": "bearing", "current_unbalance": "winding"}.get(finding.fault)
    if not question and finding.fault not in answers.get("rotor", ()):
        return _Candidate(finding, is_clear, 0.9 if is_clear else 0.1, 1)
    if question:
        sound = answers[question]["sound"]
        ours = answers[question].get(finding.location or "", 1 - sound)
    else:
        ours = answers["rotor"][finding.fault] + answers["rotor"].get("both", 0)
        sound = answers["rotor"]["sound"]
    if finding.fault == "bearing" and not finding.location:
        impacts = max(kurtosis - 3, 0.2) / (IMPULSIVE - 3)
        odds = (ours / sound) ** TRUST_WITHOUT_RATES * impacts**3 * np.exp(FINDING_ODDS * is_clear)
        return _Candidate(finding, is_clear, float(odds / (1 + odds)), 1)
    # Rotor and current findings rest on physical limits, which the head knows nothing of.
    clear_shift = FINDING_ODDS if finding.fault == "bearing" else 2 * FINDING_ODDS
    weight = ours * np.exp(
        clear_shift if is_clear else HINT_ODDS.get(finding.location or "", -FINDING_ODDS / 2)
    )
    elsewhere = max(1 - sound - ours, 0)
    return _Candidate(
        finding, is_clear, float(weight / (weight + sound)), float(weight / (weight + elsewhere))
    )


def _faulty(likely: list[_Candidate], found: Examination) -> Opinion:
    def urgency(candidate: _Candidate) -> tuple[object, ...]:
        finding = candidate.finding
        is_bearing = finding.fault == "bearing"
        return (
            finding.action == "act_now",
            is_bearing,
            candidate.is_clear,
            candidate.chance * candidate.place_share,
        )

    worst = max(likely, key=urgency)
    finding, doubts = worst.finding, []
    placed = worst.chance * worst.place_share if finding.location else None
    if not worst.is_clear or (finding.fault == "bearing" and finding.action == "watch"):
        doubts = found.gaps or [
            f"The evidence is weak. {finding.reason} Record for longer, nearer the bearing and under load."
        ]
    elif worst.chance * worst.place_share < SURE:
        doubts = [f"The model is unsure of what the signal shows. {finding.reason} Record again, for longer."]
    return Opinion(
        answer=dict(zip(LEVELS, ("faulty", finding.fault, finding.location, None), strict=True)),
        confidence=_confidence(max(candidate.chance for candidate in likely), worst.chance, placed),
        action=min(finding.action, "watch", key=ACTIONS.index) if doubts else finding.action,
        doubts=doubts,
    )


def _healthy(candidates: list[_Candidate], found: Examination) -> Opinion:
    if not found.checked and found.doubts:
        return Opinion(dict.fromkeys(LEVELS), _confidence())
    nearest = max(candidates, key=lambda candidate: candidate.chance, default=None)
    chance, doubts = max(nearest.chance if nearest else 0, UNSEEN_FAULTS), list(found.gaps)
    if nearest and 1 - chance < SURE:
        doubts.append(f"A fault cannot be ruled out. {nearest.finding.reason} Record again, for longer.")
    return Opinion(
        dict.fromkeys(LEVELS) | {"state": "healthy"},
        _confidence(1 - chance),
        says_healthy=True,
        doubts=doubts,
    )


def _confidence(*by_level: float | None) -> dict[str, float | None]:
    given = [None if value is None else round(min(value, 1 - UNSEEN_FAULTS / 10), 4) for value in by_level]
    return dict.fromkeys(LEVELS) | dict(zip(LEVELS, given, strict=False))
