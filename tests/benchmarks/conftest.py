import csv

import numpy as np
import pytest
import soundfile

from benchmarks.folds import Fold, whole
from benchmarks.methods import Options
from benchmarks.splits import machine_rows

PLACES = {"healthy": 0, "inner": 162, "outer": 107}  # impacts per second
WINDINGS = {"healthy": (1, 1, 1), "phase_a": (1.6, 1, 0.8), "phase_b": (0.8, 1.6, 1)}
TAKES = 4


def vibration(rng, place):
    time = np.arange(16_000) / 8000
    since = (time + rng.random()) % (1 / PLACES[place]) if PLACES[place] else 1
    ringing = np.exp(-700 * since) * np.sin(2 * np.pi * 15 * PLACES[place] * since)
    # Noise alone is no running machine, and gets no answer.
    shaft = sum(0.02 / order * np.sin(2 * np.pi * order * 29.95 * time) for order in (1, 2, 3))
    return shaft + 0.02 * rng.standard_normal(len(time)) + 0.5 * ringing


def currents(rng, winding):
    turns = 60 * np.arange(2000)[:, None] / 1000 + rng.random() - np.arange(3) / 3
    return np.sin(2 * np.pi * turns) * WINDINGS[winding] + 0.01 * rng.standard_normal(turns.shape)


def write_machine(folder, signal, labels, fault, rate, facts):
    folder.mkdir()
    rng, lines = np.random.default_rng(0), [["file", "fault", "location", *facts]]
    for label in labels:
        for take in range(TAKES):
            soundfile.write(folder / f"{label}{take}.wav", signal(rng, label), rate, "FLOAT")
            levels = ["healthy", ""] if label == "healthy" else [fault, label]
            lines.append([f"{label}{take}.wav", *levels, *facts.values()])
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(lines)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Made-up machines with plain faults. Two take the names that the paper's network pretrains on."""
    folder = tmp_path_factory.mktemp("data")
    for machine in ("fan", "cwru", "hit_mfs"):
        write_machine(folder / machine, vibration, PLACES, "bearing", 8000, {"rpm": 1797, "bearing": 6205})
    facts = {"quantity": "current", "line_hz": 60}
    write_machine(folder / "motor", currents, WINDINGS, "stator_short", 1000, facts)
    return folder


@pytest.fixture(scope="session")
def folds(data):
    """For each modality, a fold that tests on the first second of each class's last take."""

    def fold(machine):
        spans = [whole(row, file, row.path.stem[:-1]) for file, row in machine_rows(data, machine).items()]
        unseen = spans[TAKES - 1 :: TAKES]
        train = tuple(span for span in spans if span not in unseen)
        return Fold("plain", "0", machine, train, tuple(span.windows(1)[0] for span in unseen))

    return {"vibration": fold("fan"), "current": fold("motor")}


@pytest.fixture
def options(data, tmp_path):
    return Options(data, tmp_path / "results")
