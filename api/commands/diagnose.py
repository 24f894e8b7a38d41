"""`motorfm diagnose`: a diagnosis for each recording."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from motorfm.commands.options import add_fact_options, facts_from
from motorfm.commands.output import check_report_path, warn, write_report
from motorfm.data_registry.errors import InputError

if TYPE_CHECKING:
    from motorfm.data_registry.rows import Row
    from motorfm.diagnosis.batch import Failure
    from motorfm.diagnosis.model import Model
    from motorfm.diagnosis.result import Diagnosis
    from motorfm.diagnosis.trend import Trend


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE")
    add("--manifest", metavar="CSV", help="diagnose every row of a manifest, or every recording in a folder")
    add("--model", metavar="DIR", help="a fine-tuned model or a baseline (default: the shipped model)")
    add("--json", action="store_true", help="print one JSON object per recording")
    add("--report", metavar="OUT.html", type=Path, help="also write a report with plots")
    add(
        "--fail-on",
        metavar="ACTION",
        choices=("measure_again", "watch", "plan_repair", "act_now"),
        help="exit 1 if any action is this or worse: %(choices)s",
    )
    add(
        "--health-limit",
        metavar="X",
        type=float,
        help="with a baseline and times, estimate the time left to this health",
    )
    add("--jobs", metavar="N", type=int, help="cores to use (default: all)")
    add_fact_options(parser)


def run(args: argparse.Namespace) -> int:
    # The matrices are small, and the cores are better spent on recordings. numpy reads this on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from motorfm.diagnosis.batch import Failure, diagnose_cases
    from motorfm.diagnosis.heads.baseline import place_name
    from motorfm.diagnosis.loading import load
    from motorfm.diagnosis.result import ACTIONS
    from motorfm.diagnosis.trend import follow

    cases = _cases(args)
    model = load(args.model)
    if args.health_limit is not None and (model.kind != "baseline" or not 0 < args.health_limit < 1e9):
        raise InputError("--health-limit needs a baseline as --model, and a number above 0, such as 10.")
    if args.health_limit is not None and not any("time" in row.facts for rows in cases for row in rows):
        raise InputError("--health-limit needs a manifest with a time column.")
    results: Iterable[Diagnosis | Failure] = diagnose_cases(model, cases, args.jobs)
    trends: list[Trend] = []
    if model.kind == "baseline":
        results, trends = follow(list(results), args.health_limit)
    status, reported, errors = 0, [], []
    for rows, result in zip(cases, results, strict=True):
        _print(result, args.json)
        if isinstance(result, Failure):
            status = 2
            errors.append(result.error)
            continue
        if args.fail_on and ACTIONS.index(result.action) >= ACTIONS.index(args.fail_on):
            status = status or 1
        if args.report:
            reported.append((rows, result))
    for trend in trends:
        place = place_name(trend.asset, trend.point)
        print(
            f"Trend{place and ' at '}{place}: {trend.summary}", file=sys.stderr if args.json else sys.stdout
        )
    if reported:
        write_report(args.report, _report(model, reported, trends, errors))
    return status


def _cases(args: argparse.Namespace) -> list[list[Row]]:
    from motorfm.data_registry.rows import Row, cases

    if bool(args.files) == bool(args.manifest):
        raise InputError("Give either files or --manifest, as in: motorfm diagnose pump.wav --rpm 1780")
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {args.jobs}.")
    check_report_path(args.report)
    facts = facts_from(args)
    if args.files:
        if folder := next(filter(os.path.isdir, args.files), None):
            raise InputError(f"{folder} is a folder. To diagnose all that is in it, pass it as --manifest.")
        return [[Row(Path(file), file, number, facts)] for number, file in enumerate(args.files, 1)]
    from motorfm.data_registry.manifest import likely_typos, read_manifest

    rows = read_manifest(args.manifest, **facts)
    warn(likely_typos(rows))
    return cases(rows)


def _print(result: Diagnosis | Failure, as_json: bool) -> None:
    from motorfm.diagnosis.batch import Failure
    from motorfm.diagnosis.report.text import as_text, printable

    if not isinstance(result, Failure):
        print(json.dumps(result.to_dict()) if as_json else as_text(result))
        return
    print(f"motorfm: {printable(result.error)}", file=sys.stderr)
    if as_json:
        print(json.dumps(vars(result)))


def _report(
    model: Model,
    reported: Sequence[tuple[list[Row], Diagnosis]],
    trends: Sequence[Trend],
    errors: Sequence[str],
) -> str:
    from motorfm.data_registry.rows import read_case
    from motorfm.diagnosis.report.html import detailed, render_report

    diagnoses = [diagnosis for _, diagnosis in reported]
    for index in detailed(diagnoses):
        traces = model.diagnose(read_case(reported[index][0]), traces=True).traces
        diagnoses[index] = replace(diagnoses[index], traces=traces)
    return render_report(diagnoses, trends, errors)
