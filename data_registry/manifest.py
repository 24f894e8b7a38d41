"""Lists of recordings with their facts and labels: a table, a folder, or a public dataset."""

import os
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from motorfm.data_registry import public
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.facts import layered, parse_facts
from motorfm.data_registry.folders import folder_rows
from motorfm.data_registry.labels import LEVELS, labels_from
from motorfm.data_registry.reading import naming
from motorfm.data_registry.rows import KNOWN_COLUMNS, Row, cases, read_case
from motorfm.data_registry.sheets import Entry, read_sheet

__all__ = ["Manifest", "Row", "cases", "likely_typos", "read_case", "read_manifest", "rows_of"]

Manifest = str | os.PathLike[str] | Iterable[Row]


def read_manifest(source: str | os.PathLike[str], **default_facts: Any) -> list[Row]:
    """The rows of a CSV or xlsx manifest, of a folder, or of a public dataset that has been pulled.

    `default_facts` fill what a row leaves unstated. A folder stands for its manifest.csv if it has one.
    """
    path, defaults = Path(source), parse_facts(default_facts)
    with naming(os.fspath(source)):
        if path.is_dir():
            tables = [table for name in ("manifest.csv", "manifest.xlsx") if (table := path / name).is_file()]
            return _table_rows(tables[0], defaults) if tables else folder_rows(path, defaults)
        if path.exists():
            return _table_rows(path, defaults)
        if public.is_dataset(os.fspath(source)):
            return public.rows(os.fspath(source), defaults)
        raise InputError("There is no such file, folder or public dataset. Check the path.")


def rows_of(manifest: Manifest) -> list[Row]:
    """Of a manifest's name, or of rows that were read from one."""
    if isinstance(manifest, str | os.PathLike):
        return read_manifest(manifest)
    rows = list(manifest) if isinstance(manifest, Iterable) else []
    if not rows or not all(isinstance(row, Row) for row in rows):
        raise InputError("Give the path of a manifest or a folder, or rows from motorfm.read_manifest.")
    return rows


def likely_typos(rows: Sequence[Row]) -> list[str]:
    """A warning for each column that is ignored, but nearly has the name of one that is missing."""
    names = {name for row in rows for name in row.columns}
    return [
        f"The column {name} is ignored. Did you mean {known}?"
        for name in sorted(names - KNOWN_COLUMNS)
        for known in sorted(KNOWN_COLUMNS - names)
        if sorted(name) == sorted(known) or (len(name) > 4 and get_close_matches(name, [known], cutoff=0.85))
    ]


def _table_rows(path: Path, defaults: dict[str, Any]) -> list[Row]:
    if (entries := read_sheet(path, "file")) is None:
        raise InputError(
            "It has no column named file, so it is not a manifest. "
            "Its header names the columns, such as file,sample_rate,rpm,state,fault."
        )
    if not entries:
        raise InputError("It has a header but no rows. Add a row for each recording.")
    return [_row(path, entry, defaults) for entry in entries]


def _row(manifest: Path, entry: Entry, defaults: Mapping[str, Any]) -> Row:
    source, where, problem = entry.columns["file"], entry.where, entry.problem
    path = Path(os.path.normpath(manifest.parent.absolute() / source.replace("\\", "/")))
    try:
        labels = labels_from(entry.columns)
    except InputError as error:
        raise InputError(f"row {entry.number}, {error}") from None
    columns = entry.columns | {level: labels.get(level, "") for level in LEVELS if level in entry.columns}
    if not source:
        problem = f"{where}, column file: the cell is empty. Name a recording, or remove the row."
    elif not os.path.isfile(path):  # noqa: PTH113, since pathlib raises on a name that is too long
        problem = (
            problem or f"{where}, column file: there is no file {path}. Paths start at the manifest's folder."
        )
    return Row(path, source or where, entry.number, layered(defaults, entry.facts), columns, labels, problem)
