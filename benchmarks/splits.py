"""The scored tasks: `splits.csv` and `more_splits.csv` as folds."""

import csv
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.folds import Fold, Span, joined_levels
from benchmarks.heard import HEARD
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.facts import BEARING_FACTS
from motorfm.data_registry.manifest import Row, read_manifest

# Pretraining may hear these machines, without their labels.
SEEN_MACHINES = (*HEARD, "mcsa")
SEEN_NOTE = "† motorfm may have heard this machine in pretraining, without its labels."
UNSEEN_BEARING_TASKS = ("cwru_new_bearing", "hit_mfs_new_bearing")
TABLES = ("splits.csv", "more_splits.csv")
# Nothing is chosen by its score.
UNTUNED_TASKS = ("taxila_5pct",)
HIERARCHY_TASKS = ("adi_20pct", "cwru_new_load")
UNLABELLED_WINDOWS = 16


@cache
def listed(table: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(table).open(newline="") as file:
        return list(csv.DictReader(file))


def machine_of(file: str) -> str:
    return file.partition("/")[0]


def marked(name: str, machine: str) -> str:
    return f"`{name}`" + " †" * (machine in SEEN_MACHINES)


@cache
def machine_rows(data: Path, machine: str) -> dict[str, Row]:
    """The rows of one machine's manifest, by the names that the tables use."""
    manifest = data / machine / "manifest.csv"
    if not manifest.is_file():
        raise InputError(f"There is no {manifest}. Pass --data with the folder that holds {machine}/.")
    return {f"{machine}/{Path(row.path).name}": row for row in read_manifest(manifest)}


def task_names(*tables: str) -> list[str]:
    return list(dict.fromkeys(line["task"] for table in tables or TABLES for line in listed(table)))


def scored_folds(data: Path, task: str) -> list[Fold]:
    table = [line for name in TABLES for line in listed(name)]
    machine = next(machine_of(line["file"]) for line in table if line["task"] == task)
    # The tasks allow the speed and the bearing as inputs, and not the load.
    rows = {file: hiding(row, "load") for file, row in machine_rows(data, machine).items()}
    roles: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for line in table:
        if line["task"] == task:
            span = Span(
                line["file"], int(line["start_s"]), int(line["end_s"]), line["label"], rows[line["file"]]
            )
            roles[line["fold"]][line["role"]] += span.windows(1) if line["role"] == "test" else [span]
    files = sorted({line["file"] for line in table} & rows.keys())
    spread = files[:: -(-len(files) // UNLABELLED_WINDOWS)]
    unlabelled = tuple(Span(file, 0, 1, "", rows[file]) for file in spread)
    return [
        Fold(task, name, machine, tuple(spans["train"]), tuple(spans["test"]), unlabelled=unlabelled)
        for name, spans in roles.items()
    ]


def hiding(row: Row, *facts: str) -> Row:
    return replace(row, facts={name: value for name, value in row.facts.items() if name not in facts})


def without_facts(fold: Fold) -> Fold:
    """The same spans with no speed and no bearing, in training and testing alike."""
    train, test = (
        tuple(replace(span, row=hiding(span.row, "rpm", *BEARING_FACTS)) for span in spans)
        for spans in (fold.train, fold.test)
    )
    return replace(fold, name=f"{fold.name}_no_facts", train=train, test=test)


def with_hierarchy(fold: Fold) -> Fold:
    """The same spans, labelled by the manifest's state, fault, location and severity."""
    train, test = (
        tuple(replace(span, label=joined_levels(span.row.labels)) for span in spans)
        for spans in (fold.train, fold.test)
    )
    return replace(fold, task=f"{fold.task}_hierarchy", train=train, test=test, hierarchy=True)
