"""No labels and fewer facts: the shipped model beside a classic comb search, on the files of no_facts.csv."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

import motorfm
from benchmarks.arguments import base_parser, print_tables
from benchmarks.heard import HEARD, heard_files, truths
from benchmarks.methods.comb_search import Comb, highest_comb
from benchmarks.scores import Cell, mean, recalls, table
from benchmarks.splits import machine_of, machine_rows
from benchmarks.zero_label import CHANNELS, bearing_fault
from motorfm.data_registry.machine import Machine
from motorfm.data_registry.recording import Recording

FACTS: dict[str, Callable[[Machine], Machine]] = {
    "The manifest's facts": lambda machine: machine,
    "The speed only": lambda machine: Machine(rpm=machine.rpm),
    "No facts": lambda machine: Machine(),
}
BARE = list(FACTS)[-1]
NEVER_TUNED = ("train_axle", "stator_motor")
SAME_SPEED = 0.04
COMB_LIMITS = np.arange(1, 4, 0.05)
NOTE = (
    "† Pretraining heard half of this machine's files. Only the others count for sound bearings and speeds."
)


@dataclass(frozen=True)
class Said:
    machine: str
    truth: str  # empty where only the speed is known
    true_rpm: float | None
    is_heard: bool
    answer: str
    is_ok: bool
    rpm: float | None


Results = dict[str, list[Said]]


def run(
    data: Path,
    machines: Callable[[str], bool],
    judge: Callable[[Recording], tuple],
    given: Iterable[str] = FACTS,
) -> Results:
    results, heard = defaultdict(list), heard_files()
    for line in truths():
        file, truth = line["file"], line["bearing_fault"]
        if not machines(machine := machine_of(file)) or (file in heard and not truth):
            continue
        row = machine_rows(data, machine)[file]
        if machine in CHANNELS:
            row = replace(row, facts=row.facts | {"channel": (CHANNELS[machine],)})
        whole = row.read()
        judged = cache(
            lambda facts, whole=whole: judge(Recording.of(whole.groups, facts, doubts=whole.doubts))
        )
        known = (machine, truth, float(line["true_rpm"] or 0) or None, file in heard)
        for name in given:
            if truth or name == BARE:
                results[name].append(Said(*known, *judged(FACTS[name](whole.machine))))
    return results


def by_model(backbone: Path | None) -> Callable[[Recording], tuple]:
    model = motorfm.load(backbone)

    def judge(recording: Recording) -> tuple:
        diagnosis = model.diagnose(recording)
        return bearing_fault(diagnosis.answer), diagnosis.status == "ok", diagnosis.measured.get("rpm")

    return judge


def by_combs(recording: Recording) -> tuple:
    comb = highest_comb(recording)
    return comb, False, comb.rpm


def above(limit: float, searched: Sequence[Said]) -> list[Said]:
    combs: list[Comb] = [said.answer for said in searched]
    return [
        replace(s, answer=c.place if c.height > limit else "none")
        for s, c in zip(searched, combs, strict=True)
    ]


def best_limit(searched: Sequence[Said]) -> float:
    """For recall and sound bearings together, on the very files that are scored."""
    return max(
        COMB_LIMITS, key=lambda limit: sum(over_machines(m, above(limit, searched)) for m in (recall, passed))
    )


def recall(said: Sequence[Said]) -> float | None:
    scores = recalls((s.truth for s in said if s.truth), (s.answer for s in said if s.truth))
    return mean(scores.values()) if scores.keys() - {"none"} else None


def passed(said: Sequence[Said]) -> float | None:
    return _share(s.answer == "none" for s in said if s.truth == "none" and not s.is_heard)


def right_and_ok(said: Sequence[Said]) -> float | None:
    return _share(s.is_ok and s.answer == s.truth for s in said if s.truth in ("inner", "outer", "none"))


def wrong_and_ok(said: Sequence[Said]) -> float | None:
    return _share(s.is_ok and s.answer != s.truth for s in said if s.truth)


def speeds_found(said: Sequence[Said]) -> float | None:
    return _share(_is_found(s) for s in said if s.true_rpm and not s.is_heard)


def speeds_wrong(said: Sequence[Said]) -> float | None:
    return _share(not _is_found(s) for s in said if s.true_rpm and s.rpm and not s.is_heard)


def over_machines(measure: Callable[[Sequence[Said]], float | None], said: Sequence[Said]) -> float | None:
    return mean(score for each in _by_machine(said).values() if (score := measure(each)) is not None)


def _by_machine(said: Iterable[Said]) -> dict[str, list[Said]]:
    machines = defaultdict(list)
    for each in said:
        machines[each.machine].append(each)
    return machines


def _share(marks: Iterable[bool]) -> float | None:
    return mean(100 * mark for mark in marks)


def _is_found(said: Said) -> bool:
    return bool(said.rpm and said.true_rpm and abs(said.rpm / said.true_rpm - 1) <= SAME_SPEED)


def _summary(title: str, ours: Results, peer: Results) -> Iterator[str]:
    measures = {"Recall": recall, "Sound passed": passed}
    rows = [
        [
            name,
            *(over_machines(measure, each[name]) for measure in measures.values() for each in (ours, peer)),
            *(over_machines(measure, ours[name]) for measure in (right_and_ok, wrong_and_ok)),
        ]
        for name in FACTS
    ]
    header = [f"{measure}: {who}" for measure in measures for who in ("motorfm", "combs")]
    yield table(f"{title}, in %", ["Given", *header, "Races and sound: right, `ok`", "Wrong, `ok`"], rows)
    machines = {name: _by_machine(said) for name, said in ours.items()}
    details: list[list[Cell]] = [
        [
            f"`{machine}`" + " †" * (machine in HEARD),
            *(measure(machines[name][machine]) for measure in measures.values() for name in FACTS),
            *(measure(bare) for measure in (speeds_found, speeds_wrong)),
        ]
        for machine, bare in machines[BARE].items()
    ]
    for name, said in (("**Mean**", ours[BARE]), ("Combs", peer[BARE])):
        details.append([name, *[""] * 6, *(over_machines(m, said) for m in (speeds_found, speeds_wrong))])
    header = [f"{measure}: {given}" for measure in measures for given in ("facts", "speed", "none")]
    yield table(f"{title}, by machine", ["Machine", *header, "Speeds found", "Stated wrongly"], details, NOTE)


def is_tuned(machine: str) -> bool:
    return machine not in NEVER_TUNED


def tables(args: argparse.Namespace) -> Iterator[str]:
    judge, searched = by_model(args.backbone), run(args.data, is_tuned, by_combs)
    limits = {name: best_limit(said) for name, said in searched.items()}
    parts = [("Tuning machines", is_tuned, searched)]
    if args.publish:
        others = NEVER_TUNED.__contains__
        parts.append(("Machines never heard or tuned on", others, run(args.data, others, by_combs)))
    for title, machines, combs in parts:
        peer = {name: above(limits[name], said) for name, said in combs.items()}
        yield from _summary(title, run(args.data, machines, judge), peer)


if __name__ == "__main__":
    parser = base_parser(__doc__)
    parser.add_argument(
        "--publish", action="store_true", help="also score the machines that are never tuned on"
    )
    print_tables(tables, parser)
