"""`motorfm data`: public datasets, and a simulated example."""

import argparse
import json
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="show the public datasets, with their sizes and licences")
    listing.add_argument("--json", action="store_true", help="print one JSON object per dataset")
    listing.set_defaults(action=_list)
    pull = actions.add_parser("pull", help="download a dataset, so that its name can stand for a manifest")
    pull.add_argument("name", metavar="NAME")
    pull.add_argument("--force", action="store_true", help="build it again, or in spite of an obstacle")
    pull.set_defaults(action=_pull)
    example = actions.add_parser("example", help="write a simulated machine, and a year of a simulated route")
    example.add_argument("folder", metavar="DIR", type=Path)
    example.add_argument("--force", action="store_true", help="replace an earlier example")
    example.set_defaults(action=_example)


def run(args: argparse.Namespace) -> int:
    args.action(args)
    return 0


def _list(args: argparse.Namespace) -> None:
    from motorfm.data_registry.public import catalogue

    for entry in catalogue():
        marks = [entry["licence"], entry["size"], "pulled" * entry["pulled"], entry["obstacle"]]
        details = "; ".join(filter(None, marks))
        print(json.dumps(entry) if args.json else f"{entry['name']:20}{entry['title']}\n{'':20}{details}")


def _pull(args: argparse.Namespace) -> None:
    from motorfm.data_registry.public import pull

    entry = pull(args.name, args.force)
    print(f"{entry['name']}: {entry['recordings']} recordings in {entry['folder']}")
    print(f"Licence: {entry['licence']}\nCite: {entry['citation']}")
    print(f"Give {entry['name']} wherever a manifest is asked for.")


def _example(args: argparse.Namespace) -> None:
    from motorfm.data_registry.simulators.example import write_example

    write_example(args.folder, args.force, has_route=True)
    print(f"Wrote a simulated machine to {args.folder}, and a plant's route to {args.folder / 'route'}")
