"""Whether a recording's nearest neighbour on another rig has the same bearing fault."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

import motorfm
from benchmarks.arguments import print_tables
from benchmarks.heard import truths
from benchmarks.methods import Options
from benchmarks.scores import Cell, recalls, table
from benchmarks.splits import machine_rows
from motorfm.backbone.encoder import FAULT
from motorfm.data_registry.facts import BEARING_FACTS
from motorfm.data_registry.manifest import Row

SCORED = ("adi", "cwru", "hit_mfs", "ims")
NEVER_TUNED_ON = ("train_axle", "stator_motor")
CLASSES = ("none", "outer", "inner", "ball")
HIDDEN = {"The manifest's": (), "None": ("rpm", *BEARING_FACTS)}
PARTS = {"fault": FAULT, "both": slice(None)}


def labelled(data: Path) -> tuple[list[Row], np.ndarray, np.ndarray]:
    """The rows whose bearings' state is known, with their rigs and those states."""
    known = [truth for truth in truths() if truth["bearing_fault"]]
    rigs = np.array([truth["file"].split("/")[0] for truth in known])
    listed = {name: row for rig in set(rigs) for name, row in machine_rows(data, rig).items()}
    rows = [listed[truth["file"]] for truth in known]
    for at in np.flatnonzero(rigs == "ims"):
        rows[at] = replace(rows[at], facts=rows[at].facts | {"channel": ("bearing1",)})
    return rows, rigs, np.array([truth["bearing_fault"] for truth in known])


def scores(embeddings: np.ndarray, rigs: np.ndarray, faults: np.ndarray, unseen: bool) -> list[Cell]:
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    is_searched = (rigs[:, None] != rigs) & ~np.isin(rigs, NEVER_TUNED_ON)
    said = faults[np.where(is_searched, unit @ unit.T, -np.inf).argmax(1)]
    by_rig = [fmean(recalls(faults[rigs == rig], said[rigs == rig]).values()) for rig in SCORED]
    is_scored = np.isin(rigs, SCORED)
    by_class = recalls(faults[is_scored], said[is_scored])
    is_axle = rigs == "train_axle"
    axle = fmean(recalls(faults[is_axle], said[is_axle]).values()) if unseen else None
    return [fmean(by_rig), *by_rig, *(by_class[name] for name in CLASSES), fmean(by_class.values()), axle]


def tables(args: argparse.Namespace) -> Iterator[str]:
    model, lines = motorfm.load(args.backbone), []
    rows, rigs, faults = labelled(args.data)
    for facts, hidden in HIDDEN.items():
        told = [replace(row, facts={k: v for k, v in row.facts.items() if k not in hidden}) for row in rows]
        embeddings = model.embed_batch(told)
        lines += [
            [facts, name, *scores(embeddings[:, part], rigs, faults, args.unseen)]
            for name, part in PARTS.items()
        ]
    rig_names = [f"`{rig}`" for rig in SCORED]
    yield table(
        "The nearest neighbour on another rig has the same bearing fault, recall in %",
        ["Facts", "Part", "**Mean of rigs**", *rig_names, *CLASSES, "Mean of classes", "`train_axle`"],
        lines,
        "Each rig's figure is a macro recall, and each class's is over the files of the four rigs. "
        f"Neighbours are by cosine, among the files of {len(set(rigs) - {*NEVER_TUNED_ON})} rigs.",
    )


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=__doc__)
    add = result.add_argument
    add("--data", type=Path, default=Options.data, help="a folder per machine (default: ../shared/data)")
    add("--backbone", type=Path, help="a checkpoint folder (default: the shipped one)")
    add("--unseen", action="store_true", help="also score train_axle, which is never tuned on")
    return result


if __name__ == "__main__":
    print_tables(tables, parser())
