"""The encoder's time on one core: to load, and for each view."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from timeit import repeat

import numpy as np

from benchmarks.arguments import print_tables
from benchmarks.scores import Cell, table
from motorfm.backbone.checkpoint import Checkpoint
from motorfm.backbone.configs import BackboneConfig
from motorfm.backbone.encoder import VIEWS_PER_RUN, Encoder
from motorfm.backbone.training.networks import ARCHITECTURES, network_tensors

HEADER = ("Architecture", "Load and one view", "One view", f"Each of {VIEWS_PER_RUN} views")


def least_ms(call: Callable[[], object]) -> float:
    return 1000 * min(repeat(call, timer=time.thread_time, number=1, repeat=50))


def row(architecture: str) -> list[Cell]:
    """Time does not depend on the weights' values, so they are random."""
    network = ARCHITECTURES[architecture]()
    saved = Checkpoint(BackboneConfig(architecture=architecture, view_version=1), network_tensors(network))
    views = np.random.default_rng(0).random((VIEWS_PER_RUN, *network.shapes["vibration"]), np.float32)
    embed = partial(Encoder(saved).embed, modality="vibration")
    times = (
        least_ms(lambda: Encoder(saved).embed(views[:1], "vibration")),
        least_ms(lambda: embed(views[:1])),
        least_ms(lambda: embed(views)) / len(views),
    )
    return [architecture, *(f"{ms:.2f}" for ms in times)]


def tables(_: argparse.Namespace) -> Iterator[str]:
    yield table("The encoder on one core, in ms of CPU, least of 50", HEADER, map(row, ARCHITECTURES))


if __name__ == "__main__":
    print_tables(tables, argparse.ArgumentParser(description=__doc__))
