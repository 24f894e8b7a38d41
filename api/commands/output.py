"""What commands write: checkpoints, reports and warnings."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.facts import worded
from motorfm.data_registry.writing import written_whole

REPORT_MARK = b'<meta name="generator" content="motorfm">'


def add_checkpoint_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="the folder to save the model in"
    )
    parser.add_argument("--force", action="store_true", help="replace an existing checkpoint there")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"Warning: {worded(warning)}", file=sys.stderr)


def check_report_path(path: Path | None, mark: bytes = REPORT_MARK, kind: str = "report") -> None:
    """Call before the work. A slip such as `--report *.wav` must not cost a recording."""
    if path is None:
        return
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"Cannot write the {kind} to {path}. Name a file in a folder that exists.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if mark not in file.read(256):
                raise InputError(f"{path} exists and is not a {kind}, so it is kept. Choose another name.")


def write_report(path: Path, html: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(html, "utf-8")
    print(f"Wrote {path}", file=sys.stderr)
