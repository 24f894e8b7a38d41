"""The opinion of a fine-tuned model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.current import DriveInput, NoSupply
from motorfm.diagnosis.features import Blocks, Reading
from motorfm.diagnosis.heads.channels import Channel, bind, shortfalls
from motorfm.diagnosis.heads.familiarity import Familiarity
from motorfm.diagnosis.heads.head import Head
from motorfm.diagnosis.heads.head_inputs import ABSOLUTE_BLOCKS, head_inputs
from motorfm.diagnosis.heads.hierarchy import Hierarchy, Path, class_shares
from motorfm.diagnosis.opinion import Opinion
from motorfm.diagnosis.result import Examination

HEAD, FAMILIAR, USUAL_SPECTRUM = "finetuned.", "familiarity.", "usual_spectrum."
# Below this confidence at any level, the answer is uncertain.
SURE = 0.95
# A class scores 1 on its own training windows. A fault that was never taught scores about 0.4 on the nearest.
LEAST_FIT, CLOSE_FIT = 0.5, 0.65
POOR_FIT = "It fits no class well, so it may be a fault that the model was not taught. Inspect the machine."
ONLY_FAULTS = (
    "The model knows no healthy class, and the signal shows no clear fault. Label healthy recordings."
)
OTHER_MACHINE = (
    "It does not sound like the machine that the model was trained on. "
    "Check the sensor and its place, or fine-tune a model for this machine."
)
SIMULATED_CALIBRATION = (
    "The model has one recording per class, so its confidence is calibrated on simulated tasks, not on yours."
)


def with_facts(machine: Machine, facts: Sequence[str]) -> Machine:
    """A head reads a recording with the facts that it learned with, and no others."""
    rpm, bearings = machine.rpm if "rpm" in facts else None, machine.bearings if "bearings" in facts else ()
    return (
        machine
        if (rpm, bearings) == (machine.rpm, machine.bearings)
        else replace(machine, rpm=rpm, bearings=bearings)
    )


class FinetunedJudge:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config["head"]
        stages = tuple(tuple(map(tuple, stage)) for stage in config["classes"])
        self._hierarchy = Hierarchy(tuple(config["levels"]), stages, tuple(config["priors"]))
        self._faulty = np.array(config["faulty"], float)
        self._channels = [Channel(**channel) for channel in config["channels"]]
        self._facts: list[str] = config["facts"]
        self._sharpness = float(config["calibration"]["sharpness"])
        self._warnings = [SIMULATED_CALIBRATION] * (config["calibration"]["fitted_on"] == "simulation")
        self._head = Head.of(checkpoint.under(HEAD))
        self._familiarity = Familiarity(**checkpoint.under(FAMILIAR))
        self._usual_spectra = checkpoint.under(USUAL_SPECTRUM)
        if self._head.coefficients.shape[1] != sum(map(len, stages)) or len(self._faulty) != len(stages[-1]):
            raise ValueError("its classes do not match its weights")
        levels = self._hierarchy.levels
        faults = [path[levels.index("fault")] for path in stages[-1]] if "fault" in levels else []
        self._checked = [fault for fault in dict.fromkeys(faults) if fault and fault != "healthy"]

    def opinion(self, reading: Reading, found: Examination) -> Opinion:
        inputs, doubts = self._inputs(reading)
        if {NoSupply.text, DriveInput.text} & {*found.doubts} and any(
            channel.modality == "current" for channel in self._channels
        ):
            return Opinion(dict.fromkeys(self._hierarchy.levels), dict.fromkeys(self._hierarchy.levels))
        scores = self._head.kernel(self._head.distances(inputs)).mean(0) @ self._head.coefficients
        hierarchy = self._hierarchy
        probabilities = hierarchy.probabilities(scores, self._sharpness)
        path, confidence = hierarchy.decode(probabilities)
        chosen, own_scores = hierarchy.classes.index(path), scores[hierarchy.columns[-1]]
        fit = own_scores[chosen] / (1 - 1 / len(hierarchy.classes))
        if len(hierarchy.stages) > 1 and fit < LEAST_FIT:
            # Partly labelled rows show that there are faults beyond the named ones, and this may be one.
            share, known = round(float(class_shares(own_scores)[chosen]), 4), len(hierarchy.stages[0][0])
            confidence[known:] = [value and min(value, share) for value in confidence[known:]]
            doubts.append(POOR_FIT)
        elif unsure := [
            depth for depth, value in enumerate(confidence) if value is not None and value < SURE
        ]:
            doubts.append(self._hesitation(path, probabilities, unsure[0]))
        elif fit < LEAST_FIT:
            doubts.append(POOR_FIT)
        is_unproven = self._faulty.all() and not found.findings and fit < CLOSE_FIT
        doubts += [ONLY_FAULTS] if is_unproven else []
        answer, measured = dict(zip(hierarchy.levels, path, strict=True)), {}
        if size := hierarchy.size(path, scores):
            measured["severity"], answer["severity"] = size
        is_faulty = self._faulty[chosen]
        is_sure = probabilities @ self._faulty >= SURE and POOR_FIT not in doubts and not is_unproven
        return Opinion(
            answer=answer,
            confidence=dict(zip(hierarchy.levels, confidence, strict=True)),
            action="none" if not is_faulty else "plan_repair" if is_sure else "watch",
            says_healthy=not is_faulty and self._faulty.any().item(),
            doubts=doubts,
            unfamiliar=None if self._familiarity.knows(inputs) else OTHER_MACHINE,
            warnings=self._warnings,
            checked=self._checked,
            measured=measured,
        )

    def _inputs(self, reading: Reading) -> tuple[Blocks, list[str]]:
        """The head's inputs, and a doubt for each thing that the model learned with and now lacks."""
        machine = with_facts(reading.recording.machine, self._facts)
        found = bind(self._channels, reading.recording)
        blocks, doubts, rescaled = [], shortfalls(self._channels, found), set()
        for place, (channel, bound) in enumerate(zip(self._channels, found, strict=True)):
            features = reading.features(bound.group, machine, channel.top_hz)
            own = features.of_channel(bound.index)
            if channel.modality == "vibration":
                own["spectrum"] = _completed(own["spectrum"], self._usual_spectra[str(place)])
            if bound.channel.physical != channel.physical:
                rescaled.add(channel.modality)
            blocks.append(own)
        inputs = head_inputs(self._channels, blocks)
        for name in ABSOLUTE_BLOCKS:
            if name in self._head.blocks and name.split(".")[0] in rescaled:
                inputs[name] = np.full_like(inputs[name], np.nan)
                doubts.append(
                    "Only one of this recording and the model's has a physical unit, so amplitudes could "
                    "not be compared. Give the unit and scale as in training."
                )
        if "rpm" in self._facts and not machine.rpm and "vibration.unbalance" in inputs:
            doubts.append("The model learned with the shaft speed. Give the rpm.")
        elif "bearings" in self._facts and not machine.bearings and "vibration.defect_lines" in inputs:
            doubts.append(
                "The model learned with the bearing's defect rates. Give the bearing or its orders."
            )
        return inputs, doubts

    def _hesitation(self, path: Path, probabilities: FloatArray, depth: int) -> str:
        classes = self._hierarchy.classes
        rival = next(
            classes[i] for i in np.argsort(-probabilities) if classes[i][: depth + 1] != path[: depth + 1]
        )
        first, second = (" ".join(word for word in labels[: depth + 1] if word) for labels in (path, rival))
        return f"The model cannot choose between {first} and {second}. Label more recordings like this one."


def _completed(spectrum: FloatArray, usual: FloatArray) -> FloatArray:
    """Cut to the model's bands. Those not recorded take their usual shape, which favours no class."""
    recorded = min(spectrum.shape[1], len(usual))
    if recorded == len(usual):
        return spectrum[:, :recorded]
    shift = (spectrum - usual[:recorded])[:, recorded * 3 // 4 :].mean(1, keepdims=True)
    return np.concatenate([spectrum, usual[recorded:] + shift], 1)
