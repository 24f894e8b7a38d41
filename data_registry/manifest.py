"""Lists of recordings with their facts and labels: a table, a folder, or a public dataset."""

import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from motorfm.data_registry import public
from motorfm.data_registry.errors import InputError
from motorfm.data_registry.facts import BEARING_FACTS, FACTS, parse_fact, parse_facts
from motorfm.data_registry.folders import folder_rows
from motorfm.data_registry.labels import BLANKS, LEVELS, labels_from
from motorfm.data_registry.limits import check_bytes
from motorfm.data_registry.readers.cells import decode, sheets, split_lines
from motorfm.data_registry.readers.formats import reading_as
from motorfm.data_registry.reading import naming
from motorfm.data_registry.rows import KNOWN_COLUMNS, Row, cases, read_case
from motorfm.data_registry.spelling import day_comes_first, key, parse_time, tidy
from motorfm.data_registry.units import is_unit

__all__ = ["Manifest", "Row", "cases", "likely_typos", "read_case", "read_manifest", "rows_of"]

# Title lines and notes above the header are not expected to run longer than this.
HEADER_WITHIN = 100
DATES = ("time", "repaired")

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
    table, header_at, decimal_comma = _find_table(path)
    header = [_column_name(cell) for cell in table[header_at]]
    if twice := sorted({name for name in header if name in KNOWN_COLUMNS and header.count(name) > 1}):
        raise InputError(f"row {header_at + 1} has two columns named {twice[0]}. Rename or remove one.")
    lines = [
        (number, cells)
        for number, cells in enumerate(table[header_at + 1 :], header_at + 2)
        if not _is_decoration(cells, header)
    ]
    if not lines:
        raise InputError("It has a header but no rows. Add a row for each recording.")
    dated = [at for at, name in enumerate(header) if name in DATES]
    day_first = day_comes_first(tidy(cells[at]) for _, cells in lines for at in dated if len(cells) > at)
    return [_row(path, number, header, cells, defaults, decimal_comma, day_first) for number, cells in lines]


def _is_decoration(cells: list[str], header: list[str]) -> bool:
    """An empty row, a comment, the header again, a row of units, or totals."""
    filled = [text for cell in cells if (text := tidy(cell).lower()) not in BLANKS]
    file = "".join(cells[header.index("file") :][:1]).strip().lower()
    return (
        not filled
        or (len(filled) == 1 < len(header) and cells[0].startswith(("#", "```")))
        or list(map(_column_name, cells[:2])) == header[:2]
        or (file in BLANKS and all(is_unit(text) or text[0] in "([" for text in filled))
        or file.removesuffix(":") in ("total", "totals", "sum", "average")
    )


def _find_table(path: Path) -> tuple[list[list[str]], int, bool]:
    """The cells, the index of the header row, and whether a comma in a number marks decimals."""
    try:
        check_bytes(path.stat().st_size, None)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"It cannot be opened: {error.strerror}.") from None
    if data.startswith(b"PK\x03\x04"):
        with reading_as("an xlsx workbook"):
            for _, table in sheets(io.BytesIO(data)):
                if (found := _header(table)) is not None:
                    return table, found[1], False
    else:
        lines = io.StringIO(decode(data), newline=None).readlines()
        headers = {d: _header(list(split_lines(lines[:HEADER_WITHIN], d))) for d in ",;\t|"}
        if choices := [(found, delimiter) for delimiter, found in headers.items() if found]:
            (_, at), delimiter = max(choices, key=lambda choice: choice[0][0])
            table = list(split_lines(lines, delimiter))
            return table, at, delimiter == ";" or _has_decimal_commas(table[at + 1 :])
    raise InputError(
        "It has no column named file, so it is not a manifest. "
        "Its header names the columns, such as file,sample_rate,rpm,state,fault."
    )


def _header(rows: list[list[str]]) -> tuple[int, int] | None:
    """How many known columns the likeliest header has, and its index."""
    names = [set(map(_column_name, row)) for row in rows[:HEADER_WITHIN]]
    found = [(len(row & KNOWN_COLUMNS), index) for index, row in enumerate(names) if "file" in row]
    return max(found, key=lambda header: header[0], default=None)


def _has_decimal_commas(rows: list[list[str]]) -> bool:
    return any(re.fullmatch(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))", cell.strip()) for row in rows for cell in row)


def _column_name(cell: str) -> str:
    """'Sample rate (Hz)' is sample_rate. A column that means nothing here keeps its own name."""
    name = key(cell)
    plain = name.replace("-", "_").strip("#_")
    if unit := re.fullmatch(r"(\w+?)_?[(\[](\w+)[)\]]", plain):
        fact = FACTS.get(unit[1])
        plain = unit[1] if fact and fact.unit.lower() == unit[2] else f"{unit[1]}_{unit[2]}"
    plain = {"filename": "file", "file_name": "file", "samplerate": "sample_rate"}.get(plain, plain)
    return plain if plain in KNOWN_COLUMNS else name


def _row(
    manifest: Path,
    number: int,
    header: list[str],
    cells: list[str],
    defaults: Mapping[str, Any],
    decimal_comma: bool,
    day_first: bool | None,
) -> Row:
    padded = cells + [""] * (len(header) - len(cells))
    columns = {name: tidy(cell) for name, cell in zip(header, padded, strict=False) if name}
    source = columns["file"] = padded[header.index("file")].strip()
    path = Path(os.path.normpath(manifest.parent.absolute() / source.replace("\\", "/")))
    where = f"{manifest.name}, row {number}"
    if any(cell.strip() for cell in cells[len(header) :]):
        problem = (
            f"{where} has more cells than the header. Put quotes around a cell that holds the separator."
        )
        return Row(path, source or where, number, dict(defaults), columns, {}, problem)
    try:
        labels = labels_from(columns)
    except InputError as error:
        raise InputError(f"row {number}, {error}") from None
    columns.update({level: labels.get(level, "") for level in LEVELS if level in columns})
    facts, problem = {}, ""
    for name, cell in columns.items():
        if name not in FACTS or cell.lower() in BLANKS:
            continue
        try:
            facts[name] = (
                parse_time(cell, day_first) if name in DATES else parse_fact(FACTS[name], cell, decimal_comma)
            )
        except InputError as error:
            problem = problem or f"{where}, column {name}: {error}"
    if not source:
        problem = f"{where}, column file: the cell is empty. Name a recording, or remove the row."
    elif not os.path.isfile(path):  # noqa: PTH113, since pathlib raises on a name that is too long
        problem = (
            problem or f"{where}, column file: there is no file {path}. Paths start at the manifest's folder."
        )
    own_bearing = any(name in facts for name in BEARING_FACTS)
    kept = {name: value for name, value in defaults.items() if not (own_bearing and name in BEARING_FACTS)}
    return Row(path, source or where, number, kept | facts, columns, labels, problem)
