"""The foundation-model paper's protocol: its tasks at 5 to 25 % of the labels, in two styles of split."""

import argparse
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from benchmarks.arguments import chosen_methods, fitting_parser, print_tables, runner_from
from benchmarks.draws import STYLES, Pool
from benchmarks.folds import Fold
from benchmarks.methods import PRODUCT, REFERENCES, Method, Options
from benchmarks.noise import CLEAN
from benchmarks.recipes import RAMPS, SUITES, Recipe, any_speed, one_speed, six_tasks
from benchmarks.runs import Runner
from benchmarks.scores import Cell, macro_recall, mean, table
from benchmarks.simulated_tasks import write_ramps
from benchmarks.splits import SEEN_MACHINES, machine_rows
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.manifest import Row, read_manifest

PERCENTS = (5, 10, 15, 20, 25)
# The paper adds white noise at 10 % of the signal, to the run with the fewest labels.
NOISE = "white20"
UNSUPPORTED = "n/a"
PAPER_CNN = REFERENCES["paper_cnn"]
# An error this small, in %, is a window or two, so a ratio to it means nothing.
SMALL_ERROR = 2
NOTE = (
    "Labelled: the windows that the first column's share comes to, rounded up in each class. "
    "n/a: the data lacks a class, or has too few recordings of one. "
    "† motorfm may have heard this machine or simulator in pretraining, without real labels."
)


@dataclass(frozen=True)
class Protocol:
    runner: Runner
    methods: Sequence[Method]
    percents: Sequence[int]
    most_tests: int

    def rows(self, recipe: Recipe, pool: Pool, style: str) -> Iterator[list[Cell]]:
        folds = {percent: self.folds(recipe, pool, style, percent) for percent in self.percents}
        fewest, title = folds[self.percents[0]], _title(recipe)
        if not any(folds.values()):
            yield [title, "", "", *[UNSUPPORTED] * (len(self.percents) + 1)]
            return
        labelled = f"{len(next(iter(fewest.values())).train)} of {pool.size}" if fewest else ""
        for method in self.methods:
            first, noisy = self.scores(method, fewest, (CLEAN, NOISE))
            rest = [self.scores(method, folds[percent], (CLEAN,))[0] for percent in self.percents[1:]]
            yield [title, labelled, method.title, first, *rest, noisy]
            title = labelled = ""

    def errors(self, recipe: Recipe, pool: Pool, style: str) -> list[Cell]:
        """Of motorfm and the paper's network, with the fewest labels: clean, their ratio, then noisy."""
        if not (folds := self.folds(recipe, pool, style, self.percents[0])):
            return [UNSUPPORTED] * 5
        (own, own_noisy), (paper, paper_noisy) = (
            [100 - s if isinstance(s, float) else s for s in self.scores(method, folds, (CLEAN, NOISE))]
            for method in (PRODUCT, PAPER_CNN)
        )
        ratio = None
        if isinstance(own, float) and isinstance(paper, float):
            ratio = f"{own / paper:.2f}" if paper > SMALL_ERROR else ""
        return [own, paper, ratio, own_noisy, paper_noisy]

    def folds(self, recipe: Recipe, pool: Pool, style: str, percent: int) -> dict[int, Fold]:
        """A fold for each seed, or none if the data cannot support some draw."""
        folds, machine = {}, _machine(recipe)
        task = re.sub(r"\W+", "_", f"protocol {machine} {recipe.name}")
        for seed in self.runner.seeds:
            if not (drawn := pool.draw(style, percent, seed, self.most_tests)):
                return {}
            train, test = drawn
            folds[seed] = Fold(task, f"{style}{percent}", machine, tuple(train), tuple(test), recipe.window_s)
        return folds

    def scores(self, method: Method, folds: dict[int, Fold], noises: Sequence[str]) -> list[Cell]:
        if not folds:
            return [UNSUPPORTED] * len(noises)
        results = [self.runner.result(method, fold, seed, noises) for seed, fold in folds.items()]
        return [mean(macro_recall(result, noise) for result in results) for noise in noises]


@cache
def source_rows(source: str, options: Options) -> list[Row]:
    if source == RAMPS:
        return read_manifest(write_ramps(options.results / "ramps"))
    if source.endswith("/"):
        return list(machine_rows(options.data, source.rstrip("/")).values())
    return read_manifest(source)


def _machine(recipe: Recipe) -> str:
    return recipe.source.rstrip("/")


def _title(recipe: Recipe) -> str:
    mark = " †" * (_machine(recipe) in (*SEEN_MACHINES, RAMPS))
    return f"{recipe.name}: {recipe.title}, `{_machine(recipe)}`{mark}"


def tables(args: argparse.Namespace) -> Iterator[str]:
    runner, percents = runner_from(args), sorted(args.percents)
    methods = [method for method in chosen_methods(args) if "vibration" in method.modalities]
    # Your own files may change under their names, so answers stored for them are not trusted.
    runner = replace(runner, fresh=runner.fresh or bool(args.manifest))
    protocol = Protocol(runner, methods, percents, args.test_windows)
    own = args.manifest and six_tasks(one_speed(str(args.manifest)), any_speed(str(args.manifest)))
    recipes = [recipe for recipe in own or SUITES[args.suite] if not args.tasks or recipe.name in args.tasks]
    if not recipes:
        raise InputError("--tasks names no task of this suite. Use names from the first column, such as 3.")
    pools = [(recipe, Pool.of(recipe, source_rows(recipe.source, runner.options))) for recipe in recipes]
    header = ["Task", "Labelled", "Method", *(f"{p} %" for p in percents), f"{percents[0]} %, noise"]
    for style in args.styles:
        rows = [row for recipe, pool in pools for row in protocol.rows(recipe, pool, style)]
        yield table(f"Protocol with {STYLES[style]}, macro recall in %", header, rows, NOTE)
        if args.paper_cnn:
            errors = [[_title(recipe), *protocol.errors(recipe, pool, style)] for recipe, pool in pools]
            names = [PRODUCT.title, PAPER_CNN.title]
            yield table(
                f"Error in % at {percents[0]} % of the labels, with {STYLES[style]}",
                ["Task", *names, "Ratio", *(f"{name}, noise" for name in names)],
                errors,
                f"The ratio is given where the paper's network errs on more than {SMALL_ERROR} %.",
            )
    if published := [[_title(recipe), *recipe.published] for recipe in recipes if recipe.published]:
        note = "These are quoted, not measured, and not like for like: see docs/benchmarks.md."
        yield table("The paper's accuracy in %", ["Task", "5 %", "25 %", "5 %, noise"], published, note)


def parser() -> argparse.ArgumentParser:
    result = fitting_parser(__doc__, ["motorfm"])
    source = result.add_mutually_exclusive_group().add_argument
    source("--suite", choices=SUITES, default="local", help="all but local need motorfm data pull")
    source(
        "--manifest",
        type=Path,
        help="run tasks 1 to 6 on your own vibration recordings, all taken as they are",
    )
    add = result.add_argument
    add("--tasks", nargs="+", help="names from the first column, such as 3 or 0hp (default: all)")
    add("--styles", nargs="+", choices=STYLES, default=list(STYLES), help="default: both")
    add("--percents", nargs="+", type=int, choices=range(1, 51), metavar="PERCENT", default=PERCENTS)
    add(
        "--paper-cnn",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="compare motorfm with the paper's network at the first share",
    )
    add("--test-windows", type=int, default=50, help="the most that are scored of each class (default: 50)")
    return result


if __name__ == "__main__":
    print_tables(tables, parser())
