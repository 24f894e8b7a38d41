"""No labels: the shipped model and the classic rules on the files of zero_label.csv."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import motorfm
from benchmarks.arguments import base_parser, print_tables, runner_from
from benchmarks.folds import Fold, Span, whole
from benchmarks.methods import REFERENCES, Answer, Method, Options, Predictor, answers, rules
from benchmarks.noise import CLEAN
from benchmarks.runs import Result, Runner
from benchmarks.scores import Cell, macro_recall, mean, recalls, table
from benchmarks.splits import SEEN_NOTE, listed, machine_of, machine_rows, marked
from motorfm.data_registry.facts import BEARING_FACTS
from motorfm.data_registry.recording import Recording

# The run to failure recorded four bearings, and the truth is about the first.
CHANNELS = {"ims": "bearing1"}
# It has labels, but no published geometry, so it joins only the test without orders.
WITHOUT_ORDERS = "uestc"
CURRENT = "itsc"


@dataclass(frozen=True, kw_only=True)
class Rule(Method):
    verdict: Callable[[Recording], str]

    def fit(self, fold: Fold, options: Options) -> Predictor:
        return lambda recordings: answers(map(self.verdict, recordings))


@dataclass(frozen=True, kw_only=True)
class Shipped(Method):
    word: Callable[[Mapping[str, str | None]], str]

    def fit(self, fold: Fold, options: Options) -> Predictor:
        model = motorfm.load(options.backbone)
        return lambda recordings: [
            Answer(self.word(diagnosis.answer), diagnosis.status, diagnosis.confidence)
            for diagnosis in map(model.diagnose, recordings)
        ]


def bearing_fault(answer: Mapping[str, str | None]) -> str:
    """A bearing fault with no location matches no truth."""
    return (answer["location"] or "unlocated") if answer["fault"] == "bearing" else "none"


def state(answer: Mapping[str, str | None]) -> str:
    return answer["state"] or "unknown"


def winding(answer: Mapping[str, str | None]) -> str:
    return "sound" if answer["state"] == "healthy" else answer.get("location") or "unlocated"


def shipped(word: Callable[[Mapping[str, str | None]], str]) -> Method:
    return Shipped("product", "motorfm", settings=("backbone",), word=word)


ENVELOPE_RULE = Rule("rules", "Envelope rule", verdict=rules.envelope_rule)
STATE_RULES = [
    Rule("rules", f"{name} > {limit:g}", verdict=partial(rule, limit), variant=f"{rule.__name__}{limit:g}")
    for name, rule, limits in (
        ("Kurtosis", rules.kurtosis_rule, rules.KURTOSIS_LIMITS),
        ("Crest factor", rules.crest_rule, rules.CREST_LIMITS),
    )
    for limit in limits
]


def unlabelled_fold(task: str, spans: Iterable[Span]) -> Fold:
    test = tuple(spans)
    machine = machine_of(test[0].file)
    return Fold(task, machine, machine, (), test)


def folds_with_orders(data: Path) -> list[Fold]:
    spans = defaultdict(list)
    for line in listed("zero_label.csv"):
        machine = machine_of(line["file"])
        row = machine_rows(data, machine)[line["file"]]
        if machine in CHANNELS:
            row = replace(row, facts=row.facts | {"channel": (CHANNELS[machine],)})
        spans[machine].append(whole(row, line["file"], line["bearing_fault"]))
    return [unlabelled_fold("zero_label", spans[machine]) for machine in sorted(spans)]


def folds_without_orders(data: Path, with_orders: Sequence[Fold]) -> list[Fold]:
    """Any fault counts here, so an unbalanced machine is faulty."""

    def stripped(span: Span) -> Span:
        facts = {name: value for name, value in span.row.facts.items() if name not in BEARING_FACTS}
        truth = span.row.labels.get("state") or ("healthy" if span.label == "none" else "faulty")
        return replace(span, label=truth, row=replace(span.row, facts=facts))

    others = [whole(row, file, "") for file, row in machine_rows(data, WITHOUT_ORDERS).items()]
    return [
        unlabelled_fold("no_orders", map(stripped, spans))
        for spans in (*(f.test for f in with_orders), others)
    ]


def sound_passed(result: Result | None) -> str | None:
    if result is None:
        return None
    said = [
        answer.label
        for true, answer in zip(result.truth, result.answers[CLEAN], strict=True)
        if true == "none"
    ]
    return f"{said.count('none')} of {len(said)}"


def with_status_ok(result: Result | None, truths: Sequence[str], is_right: bool) -> float | None:
    """Of the files whose truth is among `truths`, the % that are right, or wrong, with status `ok`."""
    if result is None:
        return None
    pairs = [pair for pair in zip(result.truth, result.answers[CLEAN], strict=True) if pair[0] in truths]
    return mean(100 * (said.status == "ok" and (said.label == true) == is_right) for true, said in pairs)


def recall_of(label: str, result: Result | None) -> float | None:
    return result and recalls(result.truth, (answer.label for answer in result.answers[CLEAN]))[label]


def location_table(runner: Runner, methods: Sequence[Method], folds: Sequence[Fold]) -> str:
    results = [[runner.result(method, fold, seed=0) for method in methods] for fold in folds]
    rows: list[list[Cell]] = [
        [marked(fold.machine, fold.machine), *map(macro_recall, line), *map(sound_passed, line)]
        for fold, line in zip(folds, results, strict=True)
    ]
    means = [mean(map(macro_recall, column)) for column in zip(*results, strict=True)]
    rows.append(["**Mean**", *means, *[""] * len(methods)])
    header = ["Machine", *(m.title for m in methods), *(f"{m.title}: sound bearings passed" for m in methods)]
    return table("No labels: inner, outer, ball or none, macro recall in %", header, rows, SEEN_NOTE)


def status_table(runner: Runner, folds: Sequence[Fold]) -> str:
    kinds = {
        "Inner and outer faults": ["inner", "outer"],
        "Sound bearings": ["none"],
        "Ball faults": ["ball"],
    }
    columns = [(kind, is_right) for kind in kinds for is_right in (True, False)]
    results = [runner.result(shipped(bearing_fault), fold, seed=0) for fold in folds]
    shares = [[with_status_ok(r, kinds[kind], is_right) for kind, is_right in columns] for r in results]
    rows: list[list[Cell]] = [
        [marked(f.machine, f.machine), *line] for f, line in zip(folds, shares, strict=True)
    ]
    rows.append(
        ["**Mean**", *(mean(s for s in column if s is not None) for column in zip(*shares, strict=True))]
    )
    header = ["Machine", *(f"{kind}: {'right' if is_right else 'wrong'}" for kind, is_right in columns)]
    return table("No labels: answers with status `ok`, in % of the files", header, rows, SEEN_NOTE)


def state_table(runner: Runner, methods: Sequence[Method], folds: Sequence[Fold]) -> str:
    rows = []
    for method in methods:
        results = [runner.result(method, fold, seed=0) for fold in folds]
        both = [r and f"{recall_of('healthy', r):.0f} / {recall_of('faulty', r):.0f}" for r in results]
        rows.append([method.title, *both, mean(map(macro_recall, results))])
    header = ["Method", *(marked(fold.machine, fold.machine) for fold in folds), "**Mean**"]
    return table("No labels, speed but no orders: recall of healthy / faulty in %", header, rows, SEEN_NOTE)


def winding_table(runner: Runner, methods: Sequence[Method]) -> str:
    rows = machine_rows(runner.options.data, CURRENT)
    fold = unlabelled_fold("winding", (whole(row, file, winding(row.labels)) for file, row in rows.items()))
    labels = sorted({span.label for span in fold.test})
    results = {method.title: runner.result(method, fold, seed=0) for method in methods}
    lines = [
        [title, macro_recall(r), *(recall_of(label, r) for label in labels)] for title, r in results.items()
    ]
    return table(
        f"No real labels: the shorted phase on `{CURRENT}`, recall in %",
        ["Method", "**Mean**", *labels],
        lines,
    )


def tables(args: argparse.Namespace) -> Iterator[str]:
    runner, folds = runner_from(args), folds_with_orders(args.data)

    def chosen(**groups: list[Method]) -> list[Method]:
        return [method for name, group in groups.items() if name in args.methods for method in group]

    if methods := chosen(motorfm=[shipped(bearing_fault)], rules=[ENVELOPE_RULE]):
        yield location_table(runner, methods, folds)
    if "motorfm" in args.methods:
        yield status_table(runner, folds)
    if methods := chosen(motorfm=[shipped(state)], rules=STATE_RULES):
        yield state_table(runner, methods, folds_without_orders(args.data, folds))
    if methods := chosen(motorfm=[shipped(winding)], vgg16=[REFERENCES["vgg16"]]):
        yield winding_table(runner, methods)


def parser() -> argparse.ArgumentParser:
    result = base_parser(__doc__)
    choices = ["motorfm", "rules", "vgg16"]
    result.add_argument(
        "--methods", nargs="+", choices=choices, default=choices[:2], help="default: motorfm rules"
    )
    return result


if __name__ == "__main__":
    print_tables(tables, parser())
