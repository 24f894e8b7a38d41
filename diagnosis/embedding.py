"""The embedding that a fine-tuned head compares, whatever the architecture of its backbone."""

from dataclasses import replace

import numpy as np

from motorfm.backbone.checkpoint import TUNED, Checkpoint
from motorfm.backbone.encoder import Encoder
from motorfm.backbone.views import vibration, waveform
from motorfm.data_registry.recording import FloatArray
from motorfm.diagnosis.evidence.observation import Observation


class Embedding:
    """With the checkpoint's tuned layers. Those serve the head alone, so the detector stays calibrated."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        tuned = {f"backbone.{name}": tensor for name, tensor in checkpoint.under(TUNED).items()}
        self.architecture = checkpoint.backbone.architecture
        self.checkpoint = replace(checkpoint, tensors=checkpoint.tensors | tuned)
        self.encoder = Encoder(self.checkpoint)
        self._is_the_detectors = checkpoint.backbone.detects and not tuned

    def view(self, seen: Observation) -> FloatArray:
        """Shape (channels, planes, bins)."""
        if self.architecture == "waveform":
            return waveform.view(seen.stretch.samples[None], seen.group)[0]
        return vibration.view(seen.spectra, seen.shaft_hz, next(iter(seen.machine.bearings), None))

    def of_stretch(self, seen: Observation) -> FloatArray:
        """Shape (channels, FEATURES)."""
        if self._is_the_detectors:
            return np.array([channel.embedding for channel in seen.detection.channels])
        return self.encoder.embed(self.view(seen), "vibration")
