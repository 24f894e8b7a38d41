"""The backbone on ONNX Runtime: a committed graph without weights, filled from a checkpoint."""

import threading
from pathlib import Path

import numpy as np
import onnxruntime

from motorfm.backbone.checkpoint import Checkpoint
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.recording import FloatArray

# The embedding's halves: one learns the simulators' faults, the other what a machine sounds like.
FAULT, SOUND = slice(0, 128), slice(128, 256)
FEATURES = SOUND.stop

GRAPHS = Path(__file__).with_name("graphs")
# A graph has one first layer, under this name. Each modality fills it with its own weights.
GRAPH_STEM = "stems.vibration."
# Views per run: few enough that a layer's maps stay in the processor's cache.
VIEWS_PER_RUN = 8


class Encoder:
    """Safe to share between threads. Each call runs on the caller's core."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        architecture = checkpoint.backbone.architecture
        self._graph = GRAPHS / f"{architecture}.onnx"
        if self._graph not in GRAPHS.iterdir():
            raise InputError(
                f"This motorfm does not know the architecture {architecture!r}. Upgrade motorfm."
            )
        self._tensors = checkpoint.under("backbone.")
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()

    def embed(self, view: FloatArray, modality: str) -> FloatArray:
        """(n, planes, bins) to (n, FEATURES)."""
        with self._lock:
            if modality not in self._sessions:
                self._sessions[modality] = self._open(modality)
        session = self._sessions[modality]
        view = np.ascontiguousarray(view, np.float32)
        embedding = np.empty((len(view), FEATURES), np.float32)
        for first in range(0, len(view), VIEWS_PER_RUN):
            part = slice(first, first + VIEWS_PER_RUN)
            embedding[part] = session.run(None, {"view": view[part]})[0]
        return embedding

    def _open(self, modality: str) -> onnxruntime.InferenceSession:
        """ONNX Runtime copies the weights, and folds each batch norm into its convolution."""
        stem = f"stems.{modality}."
        weights = {
            name.replace(stem, GRAPH_STEM): np.ascontiguousarray(tensor, np.float32)
            for name, tensor in self._tensors.items()
            if name.startswith(stem) or not name.startswith("stems.")
        }
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(weight) for weight in weights.values()]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # failures are raised, and need not be printed as well
        options.add_external_initializers(list(weights), values)
        try:
            return onnxruntime.InferenceSession(self._graph.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(
                f"The checkpoint's weights do not fit the {self._graph.stem} architecture. "
                "Copy it again or make it anew."
            ) from error
