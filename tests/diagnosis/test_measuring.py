import threading
import tracemalloc

import numpy as np
import pytest

import motorfm
from motorfm.data_registry.recording import ChannelGroup, Recording
from motorfm.diagnosis import measuring
from motorfm.diagnosis.measuring import usable_cores
from tests.signals import RATE, recording, samples

PIECE = samples("inner", seconds=16)


def streamed(seconds, reads):
    """Made as it is read, like a long file. `reads` gets the thread and the length of each read."""

    def read(start, stop):
        reads.append((threading.get_ident(), stop - start))
        return np.resize(PIECE, (1, stop - start))

    group = ChannelGroup(("x",), RATE, "acceleration", "m/s²", seconds * RATE, read)
    return Recording.of([group], recording(PIECE).machine)


def peak_bytes(model, given):
    tracemalloc.start()
    try:
        model.diagnose(given)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_every_sample_is_read_once_though_a_report_is_asked_for(shipped):
    reads = []
    assert shipped.diagnose(streamed(48, reads), traces=True).traces
    assert sum(length for _, length in reads) == 48 * RATE


def test_threads_share_a_long_recording_and_change_no_answer(monkeypatch):
    monkeypatch.setattr(measuring, "SAMPLES_PER_THREAD", 100_000)
    model, found, threads = motorfm.load(), [], []
    for model.threads in (1, 2):
        reads = []
        found.append(model.diagnose(streamed(96, reads)))
        threads.append(len({thread for thread, _ in reads}))
    assert found[0] == found[1]
    assert threads == [1, 2]


def test_one_core_is_used_when_the_environment_says_so(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert usable_cores() == 1


def test_memory_does_not_grow_with_the_length():
    model = motorfm.load()
    model.threads = 1
    short, long = (peak_bytes(model, streamed(seconds, [])) for seconds in (80, 400))
    assert long < short + 2e6


@pytest.mark.parametrize("rpm", [30_000, 100_000])
def test_memory_does_not_grow_with_the_speed(shipped, rpm):
    values = PIECE[: 2 * RATE]
    assert peak_bytes(shipped, recording(values, rpm=rpm)) < 100e6
