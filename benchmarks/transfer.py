"""What a fine-tuned model gains from recordings with no fault label: a sister's healthy ones, or any."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks.arguments import base_parser, print_tables
from benchmarks.folds import samples_of
from benchmarks.scores import Cell, recalls, table
from benchmarks.splits import machine_rows, marked, scored_folds
from motorfm.data_registry.manifest import Row
from motorfm.data_registry.recording import ChannelGroup, Recording
from motorfm.diagnosis.model import Model
from motorfm.finetune import fit, move

# The first machine's model moves to the second.
PAIRS = (("hit_mfs", "cwru"), ("cwru", "hit_mfs"), ("hit_mfs", "adi"), ("hit_mfs", "uestc"))
RATE, SECONDS, MOST_FILES, HEALTHY_FILES = 12_000, 2, 20, 3


def _by_class(args: argparse.Namespace, machine: str) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {"healthy": [], "inner": [], "outer": []}
    for row in machine_rows(args.data, machine).values():
        found.get(row.labels.get("location") or row.labels["state"], []).append(row)
    return {name: rows[:: -(-len(rows) // MOST_FILES)] for name, rows in found.items()}


def _as_one_sensor(row: Row, last: bool = False) -> Recording:
    """The first channel's first or last seconds, as one recorder would give them on either machine."""
    import soxr

    recording = row.read()
    group, samples = recording.groups[0], samples_of(recording)[0]
    length = round(SECONDS * group.sample_rate)
    resampled = soxr.resample(samples[-length:] if last else samples[:length], group.sample_rate, RATE)
    return Recording.of(
        [ChannelGroup.of(resampled[None], RATE, "acceleration", None, ["ch1"])], recording.machine
    )


def _scores(model: Model, recordings: Sequence[Recording], truth: Sequence[str]) -> list[Cell]:
    found = [model.diagnose(recording) for recording in recordings]
    said = [each.answer["label"] or "" for each in found]
    ok = [true == given for each, true, given in zip(found, truth, said, strict=True) if each.status == "ok"]
    return [fmean(recalls(truth, said).values()), f"{len(ok)} of {len(found)}", str(sum(ok))]


def sisters(args: argparse.Namespace) -> str:
    rows: list[list[Cell]] = []
    for first, second in PAIRS:
        taught, met = _by_class(args, first), _by_class(args, second)
        labels = [name for name, own in taught.items() for _ in own]
        recordings = [_as_one_sensor(row) for own in taught.values() for row in own]
        model = fit(recordings, labels, backbone=args.backbone, unfreeze=0, score=False)
        healthy = met["healthy"][::2][:HEALTHY_FILES]
        moved = move(model, [_as_one_sensor(row) for row in healthy])
        met["healthy"] = [row for row in met["healthy"] if row not in healthy]
        tests = [_as_one_sensor(row, last=True) for own in met.values() for row in own]
        truth = [name for name, own in met.items() for _ in own]
        names = [marked(machine, machine) for machine in (first, second)]
        rows.append([*names, str(len(healthy)), *_scores(model, tests, truth), *_scores(moved, tests, truth)])
    header = ["Taught on", "Asked on", "Healthy files given"]
    header += [
        f"{when}: {what}"
        for when in ("Before", "Moved")
        for what in ("macro recall, %", "ok", "right of those")
    ]
    return table("Healthy, inner or outer, on another machine", header, rows)


def unlabelled(args: argparse.Namespace) -> str:
    """Half of each fold's test files join the manifest with no label, and the other half is scored."""
    listed, rows = machine_rows(args.data, "adi"), list[list[Cell]]()
    for task in ("adi_10pct", "adi_20pct"):
        scores = []
        for fold in scored_folds(args.data, task):
            files = np.random.default_rng(0).permutation(sorted({span.file for span in fold.test})).tolist()
            others = [replace(listed[file], labels={}, columns={"label": ""}) for file in files[::2]]
            train = [replace(span, row=listed[span.file]).as_row() for span in fold.train]
            test = [replace(span, row=listed[span.file]) for span in fold.test if span.file in files[1::2]]
            given = [span.read() for span in test], [span.label for span in test]
            models = (
                fit(train + added, label="label", backbone=args.backbone, unfreeze=0, score=False)
                for added in ([], others)
            )
            scores.append([_scores(model, *given)[0] for model in models])
        rows.append([f"`{task}`", *np.mean(scores, 0).tolist()])
    header = ["Task, with the load stated", "Labelled rows alone", "With unlabelled rows"]
    return table("Unlabelled rows, macro recall in %", header, rows)


PARTS = {part.__name__: part for part in (sisters, unlabelled)}


def tables(args: argparse.Namespace) -> Iterator[str]:
    return (PARTS[name](args) for name in args.parts)


if __name__ == "__main__":
    parser = base_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    print_tables(tables, parser)
