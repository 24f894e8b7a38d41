"""The time that embeddings take, through Python and the command line, as the input grows tenfold."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import soundfile

import motorfm
from benchmarks.arguments import print_tables
from benchmarks.commands import RPM, command, write_wav
from benchmarks.scores import Cell, table
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.simulators.vibration import example_machine

RATE = 25_600
SECONDS, COUNTS = (1, 10, 100), (1, 100, 1000)
DISTINCT_FILES = 20


def least_ms(work: Callable[..., object], *arguments: object, repeats: int = 3, **facts: object) -> float:
    times = []
    for _ in range(repeats):
        start = process_time()
        work(*arguments, **facts)
        times.append(1000 * (process_time() - start))
    return min(times)


def tables(args: argparse.Namespace) -> Iterator[str]:
    model, lines = motorfm.load(), list[list[Cell]]()
    model.threads = 1
    for seconds in SECONDS:
        made = replace(example_machine("outer"), sample_rate=RATE).record(
            np.random.default_rng(0), seconds, RPM
        )
        recording = motorfm.Recording.of(made.groups, Machine())
        calls = model.diagnose, model.embed_whole, model.embed
        lines.append([f"{seconds} s", *(least_ms(call, recording) for call in calls)])
    header = ["One recording", "`diagnose`", "One embedding", "One for each second"]
    yield table("Milliseconds of one core, with no facts", header, lines)
    lines = []
    with TemporaryDirectory() as name:
        files = [write_wav(Path(name) / f"{seed}.wav", 1, seed=seed) for seed in range(DISTINCT_FILES)]
        signals = np.array([soundfile.read(file, dtype="float32")[0] for file in files])
        for count in COUNTS:
            chosen, manifest = np.arange(count) % DISTINCT_FILES, Path(name) / f"{count}.csv"
            manifest.write_text("\n".join(["file", *(files[at].name for at in chosen)]))
            arrays = signals[chosen]
            cost = command(
                "embed", "--manifest", manifest, "--out", manifest.with_suffix(".parquet"), "--jobs", 1
            )
            batch_s = least_ms(model.embed_batch, arrays, sample_rate=RATE, repeats=1) / 1000
            lines.append([str(count), f"{batch_s:.3f}", f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}"])
    header = ["Recordings of 1 s", "`embed_batch`, s", "`motorfm embed` from cold, s", "Its peak MB"]
    yield table("Batches on one core", header, lines)


if __name__ == "__main__":
    print_tables(tables, argparse.ArgumentParser(description=__doc__))
