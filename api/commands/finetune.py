"""`motorfm finetune`: a model fitted to a manifest's labels."""

import argparse
import sys
from pathlib import Path

from motorfm.commands.options import add_fact_options, facts_from
from motorfm.commands.output import add_checkpoint_options, warn


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "manifest",
        metavar="MANIFEST",
        help="a manifest, a folder with a subfolder per class, or a pulled dataset",
    )
    add("--backbone", metavar="DIR", help="start from this checkpoint (default: the shipped one)")
    add("--label", metavar="COLUMN", help="learn this column, and not state, fault, location and severity")
    add(
        "--unfreeze",
        metavar="N",
        type=int,
        default=3,
        help="tune the first N layers (default: 3); 0 needs no torch",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add_training_options(parser)
    add_checkpoint_options(parser)
    add = parser.add_argument
    add(
        "--label-fraction",
        metavar="F",
        type=float,
        default=1,
        help="keep this share of each class's recordings",
    )
    add(
        "--tune", metavar="SECONDS", type=float, default=0, help="search for better settings; a rerun resumes"
    )
    add("--seed", metavar="N", type=int, default=0)
    add_fact_options(parser)


def run(args: argparse.Namespace) -> int:
    from motorfm.backbone.checkpoint import SHIPPED, destination
    from motorfm.data_registry.manifest import read_manifest
    from motorfm.finetune.fitting import REPORT, fit

    with destination(args.out, args.force, [args.manifest, args.backbone or SHIPPED]):
        rows = read_manifest(args.manifest, **facts_from(args))
        print(f"Fine-tuning on {args.manifest} ...", file=sys.stderr)
        model = fit(
            rows,
            backbone=args.backbone,
            label=args.label,
            label_fraction=args.label_fraction,
            unfreeze=args.unfreeze,
            seed=args.seed,
            tune=args.tune,
            tune_state=Path(f"{args.out.resolve()}.trials.jsonl"),
        )
        model.save(args.out, args.force)
    warn(model.checkpoint.config["warnings"])
    print(f"{model.checkpoint.config['summary']}\nSaved {args.out}, with a report in {args.out / REPORT}")
    return 0
