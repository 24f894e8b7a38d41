"""The time that embeddings take, through Python and the command line, as the input grows tenfold."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

import motorfm
from benchmarks.arguments import print_tables
from benchmarks.commands import command, signal, write_fleet
from benchmarks.scores import Cell, table

RATE = 25_600
SECONDS, COUNTS = (1, 60, 600), (1, 100, 1000)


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
        recording = motorfm.Recording(np.resize(signal(RATE * min(seconds, 60)), RATE * seconds), RATE)
        calls = model.diagnose, model.embed_whole, model.embed
        lines.append([f"{seconds} s", *(least_ms(call, recording) for call in calls)])
    header = ["One recording", "`diagnose`", "One embedding", "One for each second"]
    yield table("Milliseconds of one core, with no facts", header, lines)
    lines = []
    with TemporaryDirectory() as name:
        for count, manifest in write_fleet(Path(name), COUNTS).items():
            arrays = np.array([signal(RATE, seed=number % 10).ravel() for number in range(count)])
            cost = command(
                "embed", "--manifest", manifest, "--out", manifest.with_suffix(".parquet"), "--jobs", 1
            )
            batch_s = least_ms(model.embed_batch, arrays, sample_rate=RATE, repeats=1) / 1000
            lines.append([str(count), f"{batch_s:.3f}", f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}"])
    header = ["Recordings of 1 s", "`embed_batch`, s", "`motorfm embed` from cold, s", "Its peak MB"]
    yield table("Batches on one core", header, lines)


if __name__ == "__main__":
    print_tables(tables, argparse.ArgumentParser(description=__doc__))
