"""A real `motorfm serve` on loopback, and what to send it. The benchmarks and the tests share these."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import psutil
import soundfile
from prometheus_client.parser import text_string_to_metric_families
from urllib3 import encode_multipart_formdata

import motorfm
from motorfm.backbone.checkpoint import Checkpoint
from motorfm.data_registry.simulators.sources import Shaft
from motorfm.data_registry.simulators.vibration import example_machine, example_recording
from motorfm.serve.settings import TOKEN_VARIABLE

EXAMPLE_FACTS = {"rpm": "1780", "bearing": "6205"}
PATIENCE_S = 180


@dataclass(frozen=True)
class Call:
    """A request that is encoded once, so that sending it takes little from the service's cores."""

    path: str
    body: bytes | None = None
    content_type: str = ""

    def send(self, connection: HTTPConnection) -> tuple[int, bytes]:
        method = "GET" if self.body is None else "POST"
        connection.request(method, self.path, self.body, {"Content-Type": self.content_type})
        response = connection.getresponse()
        return response.status, response.read()

    def send_start(self, connection: HTTPConnection, count: int) -> None:
        """The headers of the whole request, and only `count` bytes of its body."""
        assert self.body
        headers = {"Content-Type": self.content_type, "Content-Length": str(len(self.body))}
        connection.request("POST", self.path, self.body[:count], headers)


def upload(file: bytes, path: str = "/v1/diagnose", name: str = "pump.wav", **fields: str) -> Call:
    return Call(path, *encode_multipart_formdata({"file": (name, file), **EXAMPLE_FACTS, **fields}))


def example_wav(bearing: str = "outer", seconds: float = 1.0) -> bytes:
    """A simulated motor, as 16-bit samples at 25.6 kHz."""
    group = example_recording(bearing, seconds=seconds).groups[0]
    return _wav(group.read(0, group.length), group.sample_rate)


def ramp_wav(seconds: int, tachometer: bool = False) -> bytes:
    """The same motor, speeding up by a fifth. The tachometer's channel has a pulse a turn."""
    machine, rng = example_machine("outer"), np.random.default_rng(0)
    rate = machine.sample_rate
    shaft = Shaft.turning(rng, float(EXAMPLE_FACTS["rpm"]) / 60, 0.2, seconds * rate, rate)
    vibration = machine.background(rng, shaft) + machine.faults(rng, shaft)
    return _wav(np.array([vibration, shaft.turns % 1 < 0.1] if tachometer else [vibration]), rate)


def _wav(channels: np.ndarray, rate: float) -> bytes:
    soundfile.write(wav := io.BytesIO(), 0.9 * channels.T / abs(channels).max(1), round(rate), format="WAV")
    return wav.getvalue()


def variant(seed: int) -> Checkpoint:
    """The shipped checkpoint with its kernels disturbed, so that each seed gives answers of its own."""
    shipped, rng = motorfm.load().checkpoint, np.random.default_rng(seed)
    kernels = {
        name: (tensor * rng.normal(1, 0.05, tensor.shape)).astype(tensor.dtype)
        for name, tensor in sorted(shipped.tensors.items())
        if tensor.ndim >= 3
    }
    return replace(shipped, tensors=shipped.tensors | kernels)


def counts(exposition: str, name: str, label: str) -> dict[str, int]:
    """One of the service's counters, summed for each value of `label`."""
    totals: dict[str, int] = {}
    for family in text_string_to_metric_families(exposition):
        for sample in family.samples:
            if sample.name == name:
                totals[sample.labels[label]] = totals.get(sample.labels[label], 0) + int(sample.value)
    return totals


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    log: Path

    def events(self, event: str | None = None) -> list[dict[str, Any]]:
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if event in (None, line["event"])]

    def wait_for(self, event: str, times: int) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self.log.read_text().count(f'"{event}"') < times:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The service did not log {event!r}:\n{self.log.read_text()}")
            time.sleep(0.05)

    @property
    def url(self) -> str:
        with self.log.open() as log:
            return json.loads(log.readline())["url"]

    def workers(self) -> list[psutil.Process]:
        return [psutil.Process(line["pid"]) for line in self.events("ready")]

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_S))

    def ask(self, call: Call) -> tuple[int, bytes]:
        with self.connect() as connection:
            return call.send(connection)


@contextmanager
def running(*options: object, workers: int = 1, env: Mapping[str, str] = {}) -> Iterator[Service]:
    """The service on a free port, from when every worker is ready."""
    command = [sys.executable, "-m", "motorfm", "serve", "--port", 0, "--workers", workers, *options]
    env = {**os.environ, TOKEN_VARIABLE: "", **env}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(list(map(str, command)), stderr=log, env=env) as process,
    ):
        try:
            service = Service(process, Path(log.name))
            service.wait_for("ready", workers)
            yield service
        finally:
            process.terminate()
