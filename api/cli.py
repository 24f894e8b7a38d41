"""The `motorfm` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.facts import worded

COMMANDS = {
    "inspect": "Show what is read from a file.",
    "diagnose": "Diagnose recordings.",
    "finetune": "Fit a model to labelled recordings.",
    "baseline": "Learn what healthy looks like, from healthy recordings alone.",
    "evaluate": "Score a model, or fine-tuning itself, on labelled recordings.",
    "pretrain": "Pretrain a backbone without labels.",
    "data": "List and fetch public datasets.",
    "serve": "Serve diagnoses over REST, with a page for people.",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        "motorfm", description="Find electric-motor faults in vibration and current recordings."
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        if name in argv[:1]:
            module = import_module(f"motorfm.commands.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        return args.run(args)
    except InputError as error:
        print(f"motorfm: {worded(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would fail again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
