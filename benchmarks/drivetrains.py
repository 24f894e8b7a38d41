"""Gear faults on a real gearbox, severity over a run to failure, and snapshots of a tenth of a second."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

import motorfm
from benchmarks.arguments import base_parser, print_tables
from benchmarks.ramps import TACHOMETER
from benchmarks.scores import table
from benchmarks.splits import machine_rows
from motorfm.data_registry.manifest import Row
from motorfm.diagnosis.model import Model
from motorfm.diagnosis.result import ACTIONS, SEVERITIES, Action, Diagnosis

TEETH = {"teeth": ((32, 96), (48, 80))}
# By the publishers' account of the eight gearboxes.
GEARS = {
    "A chipped or broken tooth": ("spur2", "spur4", "spur5", "spur6"),
    "… of those, with no eccentric gear": ("spur6",),
    "An eccentric gear alone": ("spur3",),
    "Sound gears": ("spur1", "spur7", "spur8"),
}
SOUND_BEARINGS = ("spur1", "spur2", "spur3")
FIRST_DEFECT, LEARNED = 620, 5


def gears(args: argparse.Namespace, model: Model) -> str:
    rows, ways = machine_rows(args.data, "phm09_spur").values(), (TEETH, TEETH | TACHOMETER, {})
    found = [
        (
            row.columns["specimen"],
            [model.diagnose(replace(row, facts=row.facts | way).read()) for way in ways],
        )
        for row in rows
    ]

    def line(name: str, specimens: Sequence[str], fault: str) -> list[str]:
        own = [diagnoses for specimen, diagnoses in found if specimen in specimens]
        counts = [
            sum(any(f.fault == fault for f in each.findings) for each in way)
            for way in zip(*own, strict=True)
        ]
        return [name, f"`{fault}`", str(len(own)), *map(str, counts)]

    lines = [line(name, specimens, "gear") for name, specimens in GEARS.items()]
    lines.append(line("Sound bearings", SOUND_BEARINGS, "bearing"))
    header = ["Records with", "Finding", "Records", "Teeth", "Teeth and tachometer", "No teeth"]
    return table("`phm09_spur`: records with each finding", header, lines)


def severity(args: argparse.Namespace, model: Model) -> str:
    rows = {int(row.path.stem): row for row in machine_rows(args.data, "ims").values()}
    graded = {
        number: model.diagnose(replace(row, facts=row.facts | {"channel": ("bearing1",)}).read()).answer[
            "severity"
        ]
        for number, row in rows.items()
        if number >= 500
    }
    steps = [SEVERITIES.index(each) if each else -1 for each in graded.values()]
    fall = max(highest - step for highest, step in zip(accumulate(steps, max), steps, strict=True))
    runs = [(grade, list(numbers)) for grade, numbers in groupby(graded, graded.get)]
    lines = [[f"{numbers[0]} to {numbers[-1]}", grade or "no defect named"] for grade, numbers in runs]
    together = [model.diagnose(row.read()).findings for number, row in rows.items() if number >= FIRST_DEFECT]
    outer = [f.channel for findings in together for f in findings if f.location == "outer"]
    note = (
        f"It is never more than {fall} below its highest step so far. With all four sensors from snapshot "
        f"{FIRST_DEFECT} on, {outer.count('bearing1')} of {len(outer)} outer-race findings are on bearing 1."
    )
    return table("`ims` bearing 1: severity", ["Snapshots", "Severity"], lines, note)


def snapshots(args: argparse.Namespace, model: Model) -> str:
    runs: dict[str, list[Row]] = defaultdict(list)
    for row in machine_rows(args.data, "femto").values():
        runs[row.columns["specimen"]].append(row)
    outcomes = {True: [], False: []}
    for name, rows in runs.items():
        is_tuned_on = name.endswith(("_1", "_2"))
        if is_tuned_on or not args.tuning_only:
            baseline = motorfm.learn_baseline(rows[:LEARNED], backbone=args.backbone)
            outcomes[is_tuned_on].append(
                [
                    _calls(model.diagnose(rows[0].read()), "watch"),
                    _calls(model.diagnose(rows[-1].read()), "watch"),
                    any(_calls(baseline.diagnose(row.read()), "plan_repair") for row in rows[LEARNED:][:3]),
                    _calls(baseline.diagnose(rows[-1].read()), "plan_repair"),
                ]
            )
    groups = {
        "Numbered 1 and 2": outcomes[True],
        "The others": outcomes[False],
        "**All**": [*outcomes[True], *outcomes[False]],
    }
    lines = [
        [name, str(len(own)), *(str(sum(each)) for each in zip(*own, strict=True))]
        for name, own in groups.items()
        if own
    ]
    header = [
        "Runs",
        "Count",
        "First: `watch` or worse",
        "Last: `watch` or worse",
        "Baseline, next three: repair",
        "Baseline, last: repair",
    ]
    return table("`femto`: runs to failure in snapshots of 0.1 s", header, lines)


def tables(args: argparse.Namespace) -> Iterator[str]:
    model = motorfm.load(args.backbone)
    return (part(args, model) for part in (gears, severity, snapshots))


def _calls(diagnosis: Diagnosis, action: Action) -> bool:
    return ACTIONS.index(diagnosis.action) >= ACTIONS.index(action)


if __name__ == "__main__":
    parser = base_parser(__doc__)
    parser.add_argument("--tuning-only", action="store_true", help="only the `femto` runs numbered 1 and 2")
    print_tables(tables, parser)
