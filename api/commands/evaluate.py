"""`motorfm evaluate`: scores on a manifest's labels."""

import argparse
import json
import sys
from pathlib import Path

from motorfm.commands.finetune import add_training_options
from motorfm.commands.options import add_fact_options, facts_from
from motorfm.commands.output import check_report_path, warn, write_report


def configure(parser: argparse.ArgumentParser) -> None:
    add_training_options(parser)
    add = parser.add_argument
    add("--model", metavar="DIR", help="score this model, or 'shipped' (default: cross-validate fine-tuning)")
    add("--group", metavar="COLUMN", help="leave out one value of this column at a time, and score each")
    add(
        "--fractions", metavar="F", type=float, nargs="+", default=[], help="sweep these shares of the labels"
    )
    add(
        "--noise",
        metavar="DB",
        type=float,
        nargs="+",
        default=[],
        help="sweep white noise this far under the signal",
    )
    add("--seeds", metavar="N", type=int, default=3, help="repeats of each sweep (default: %(default)s)")
    add(
        "--report",
        metavar="OUT.html",
        type=Path,
        default=Path("evaluation.html"),
        help="default: %(default)s",
    )
    add("--json", action="store_true", help="print the scores as one JSON object")
    add_fact_options(parser)


def run(args: argparse.Namespace) -> int:
    from motorfm.finetune.evaluation import evaluate

    check_report_path(args.report)
    print(f"Evaluating on {args.manifest} ...", file=sys.stderr)
    found = evaluate(
        args.manifest,
        model=args.model,
        group=args.group,
        label=args.label,
        healthy=args.healthy,
        fractions=args.fractions,
        noise_db=args.noise,
        seeds=args.seeds,
        backbone=args.backbone,
        unfreeze=args.unfreeze,
        **facts_from(args),
    )
    warn(found.warnings)
    print(json.dumps(found.to_dict()) if args.json else "\n".join(found.lines()))
    write_report(args.report, found.report())
    return 0
