"""A loaded checkpoint of any kind, and the one path from a recording to its diagnosis."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from motorfm.backbone import checkpoint as checkpoints
from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.encoder import Encoder
from motorfm.backbone.view1.views import VIEW_VERSION
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.reading import naming
from motorfm.data_registry.recording import FloatArray, Recording
from motorfm.diagnosis.evidence import current as current_evidence
from motorfm.diagnosis.evidence import vibration as vibration_evidence
from motorfm.diagnosis.features import Extractor, Features, Reading, stretched
from motorfm.diagnosis.heads.baseline import BaselineJudge
from motorfm.diagnosis.heads.finetuned import FinetunedJudge
from motorfm.diagnosis.heads.pretrained import PretrainedJudge
from motorfm.diagnosis.opinion import Judge
from motorfm.diagnosis.result import Diagnosis, Examination, Trace
from motorfm.diagnosis.verdict import conclude

JUDGES: dict[str, Callable[[Checkpoint], Judge]] = {
    "backbone": PretrainedJudge,
    "finetuned": FinetunedJudge,
    "baseline": BaselineJudge,
}
PLOTTED_S = 2


class Model:
    """Safe to share between threads."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        if checkpoint.config["view_version"] > VIEW_VERSION:
            raise InputError(f"{name} was saved by a newer motorfm. Upgrade motorfm to open it.")
        self.checkpoint, self.name = checkpoint, name
        self.kind: str = checkpoint.config["kind"]
        self.sha256 = checkpoint.sha256()
        self.extractor = Extractor(Encoder(checkpoint), checkpoint.config["architecture"])
        self._judge = JUDGES[self.kind](checkpoint)

    def __repr__(self) -> str:
        return f"<motorfm {self.kind} model {self.name!r}>"

    def diagnose(self, recording: Recording, traces: bool = False) -> Diagnosis:
        """With `traces`, the diagnosis keeps the curves that a report plots."""
        return self.conclude(Reading(recording, self.extractor), traces)

    def conclude(self, reading: Reading, traces: bool = False) -> Diagnosis:
        recording = reading.recording
        with naming(reading.name):
            found = _joined([_examine(features, recording, traces) for features in reading.whole()])
            opinion = self._judge.opinion(reading, found)
        return conclude(recording, found, opinion, self.name, self.sha256)

    def embed(self, recording: Recording) -> FloatArray:
        """Shape (windows, channels, features). The phases of a current count as one channel."""
        reading = Reading(recording, self.extractor)
        with naming(reading.name):
            parts = [features.blocks for features in reading.whole()]
        embeddings = [np.concatenate([blocks["fault"], blocks["sound"]], -1) for blocks in parts]
        windows = max(map(len, embeddings))
        return np.concatenate([stretched(embedding, windows) for embedding in embeddings], 1)

    def save(self, folder: str | Path, force: bool = False) -> None:
        checkpoints.save(self.checkpoint, folder, force)


def _examine(features: Features, recording: Recording, traces: bool) -> Examination:
    group = features.group
    if group.modality == "vibration":
        found = vibration_evidence.examine(features, recording.machine, traces)
    else:
        found = current_evidence.examine(group, recording.machine)
        found.levels.extend(features.meter.levels(group))
        if any(other.modality == "vibration" for other in recording.groups):
            found.warnings.remove(current_evidence.BEARINGS_UNCHECKED)
    if not traces:
        found.traces.clear()
        return found
    samples = group.read(0, min(group.length, round(PLOTTED_S * group.sample_rate)))
    seconds = np.arange(samples.shape[1]) / group.sample_rate
    found.traces[:0] = [
        Trace("waveform", name, seconds, values - values.mean(), group.unit or "")
        for name, values in zip(group.names, samples, strict=True)
    ]
    return found


def _joined(parts: list[Examination]) -> Examination:
    first, *rest = parts
    for part in rest:
        for name, values in vars(part).items():
            (vars(first)[name].update if name == "measured" else vars(first)[name].extend)(values)
    return first
