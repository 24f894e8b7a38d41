"""A loaded checkpoint of any kind, and the one path from a recording to its diagnosis."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from motorfm.backbone import checkpoint as checkpoints
from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.encoder import Encoder
from motorfm.backbone.measurements.current import measure_current
from motorfm.backbone.view1.views import VIEW_VERSION
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.reading import naming
from motorfm.data_registry.recording import FloatArray, Recording
from motorfm.diagnosis.evidence import vibration as vibration_evidence
from motorfm.diagnosis.evidence.current import examine_current
from motorfm.diagnosis.features import Extractor, Features, Reading, stretched
from motorfm.diagnosis.heads.baseline import BaselineJudge
from motorfm.diagnosis.heads.finetuned import FinetunedJudge
from motorfm.diagnosis.heads.pretrained import PretrainedJudge
from motorfm.diagnosis.measuring import GroupResult, Measurements
from motorfm.diagnosis.opinion import as_evidence, as_examination, as_prediction
from motorfm.diagnosis.result import Diagnosis, Evidence, Trace, combined
from motorfm.diagnosis.verdict import conclude

HEADS: dict[str, Callable[[Checkpoint], Any]] = {
    "backbone": PretrainedJudge,
    "finetuned": FinetunedJudge,
    "baseline": BaselineJudge,
}
PLOTTED_S = 2


class Model:
    """Safe to share between threads."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        if checkpoint.backbone.view_version > VIEW_VERSION:
            raise InputError(f"{name} was saved by a newer motorfm. Upgrade motorfm to open it.")
        self.checkpoint, self.name = checkpoint, name
        self.kind: str = checkpoint.config.kind
        self.sha256 = checkpoint.sha256()
        self.extractor = Extractor(Encoder(checkpoint), checkpoint.backbone.architecture)
        self._head = HEADS[self.kind](checkpoint)

    def __repr__(self) -> str:
        return f"<motorfm {self.kind} model {self.name!r}>"

    def diagnose(self, recording: Recording, traces: bool = False) -> Diagnosis:
        """With `traces`, the diagnosis keeps the curves that a report plots."""
        return self.conclude(Reading(recording, self.extractor), traces)

    def conclude(self, reading: Reading, traces: bool = False) -> Diagnosis:
        recording = reading.recording
        with naming(reading.name):
            groups = [GroupResult(each.group, _examine(each, recording, traces)) for each in reading.whole()]
            measured = Measurements(recording, groups)
            if hasattr(self._head, "predict"):
                prediction = self._head.predict(measured)
            else:
                opinion = self._head.opinion(reading, as_examination(measured.evidence))
                prediction = as_prediction(opinion, self.kind != "backbone")
        return conclude(measured, prediction, self.name, self.sha256)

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


def _examine(features: Features, recording: Recording, traces: bool) -> Evidence:
    group = features.group
    if group.modality == "vibration":
        found = as_evidence(vibration_evidence.examine(features, recording.machine, traces))
    else:
        found = examine_current(measure_current(group), recording)
        found = combined(found, Evidence(levels=features.meter.levels(group)))
    if not traces:
        return replace(found, traces=())
    samples = group.read(0, min(group.length, round(PLOTTED_S * group.sample_rate)))
    seconds = np.arange(samples.shape[1]) / group.sample_rate
    waveforms = [
        Trace("waveform", name, seconds, values - values.mean(), group.unit or "")
        for name, values in zip(group.names, samples, strict=True)
    ]
    return combined(Evidence(traces=waveforms), found)
