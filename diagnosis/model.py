"""A loaded checkpoint of any kind, and the one path from a recording to its diagnosis."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from motorfm.backbone import checkpoint as checkpoints
from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.encoder import Encoder
from motorfm.backbone.view1.views import VIEW_VERSION
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.reading import naming
from motorfm.data_registry.recording import FloatArray, Recording
from motorfm.diagnosis.features import Extractor, Reading, stretched
from motorfm.diagnosis.heads.baseline import BaselineJudge
from motorfm.diagnosis.heads.finetuned import FinetunedJudge
from motorfm.diagnosis.heads.pretrained import PretrainedJudge
from motorfm.diagnosis.measuring import Measurements, Measuring, measure
from motorfm.diagnosis.opinion import as_examination, as_prediction, with_bearing_rules
from motorfm.diagnosis.result import Diagnosis
from motorfm.diagnosis.verdict import conclude

HEADS: dict[str, Callable[[Checkpoint], Any]] = {
    "backbone": PretrainedJudge,
    "finetuned": FinetunedJudge,
    "baseline": BaselineJudge,
}


class Model:
    """Safe to share between threads."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        if checkpoint.backbone.view_version > VIEW_VERSION:
            raise InputError(f"{name} was saved by a newer motorfm. Upgrade motorfm to open it.")
        self.checkpoint, self.name = checkpoint, name
        self.kind: str = checkpoint.config.kind
        self.sha256 = checkpoint.sha256()
        self.extractor = Extractor(Encoder(checkpoint), checkpoint.backbone.architecture)
        self.threads: int | None = None  # at most, for a long recording; by default the usable cores
        self._head = HEADS[self.kind](checkpoint)

    def __repr__(self) -> str:
        return f"<motorfm {self.kind} model {self.name!r}>"

    def diagnose(self, recording: Recording, traces: bool = False) -> Diagnosis:
        """With `traces`, the diagnosis keeps the curves that a report plots."""
        return self.conclude(self.measure(recording, traces))

    def measure(self, recording: Recording, traces: bool = False) -> Measurements:
        keep = getattr(self._head, "keep", None)
        with naming(_name(recording)):
            return measure(recording, Measuring(None, keep, traces, self.threads))

    def conclude(self, measured: Measurements | Reading) -> Diagnosis:
        if isinstance(measured, Reading):
            reading, measured = measured, self.measure(measured.recording)
        else:
            reading = Reading(measured.recording, self.extractor)
        with naming(_name(measured.recording)):
            measured = with_bearing_rules(measured, reading)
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


def _name(recording: Recording) -> str:
    if not isinstance(recording, Recording):
        raise InputError(
            f"Give a Recording, not a {type(recording).__name__}: motorfm.read(path) makes one of a "
            "file, and motorfm.Recording(array, sample_rate) of samples."
        )
    return recording.source or "The recording"
