"""`motorfm export`: a copy of a model for sharing, without the signals that it learned from."""

import argparse

from motorfm.commands.output import add_checkpoint_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="DIR", help="the model to share")
    add_checkpoint_options(parser)


def run(args: argparse.Namespace) -> int:
    from motorfm.backbone.checkpoint import EXPORT_NOTE, destination, save
    from motorfm.diagnosis.loading import load

    with destination(args.out, args.force, [args.model]):
        model = load(args.model)
        save(model.checkpoint.exported(), args.out, args.force)
    print(f"Saved {args.out}" + f"\n{EXPORT_NOTE}" * (model.kind != "backbone"))
    return 0
