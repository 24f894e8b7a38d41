"""Delimited text, LabVIEW's LVM included."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.limits import MOST_CHANNELS, check_channels, check_samples
from motorfm.data_registry.readers.block import read_block
from motorfm.data_registry.readers.cells import decode
from motorfm.data_registry.readers.contents import Contents, Source
from motorfm.data_registry.readers.formats import FORMATS, whole_file
from motorfm.data_registry.readers.header import headings, setting_lines
from motorfm.data_registry.readers.layout import Layout, find_layout, find_start, lines_from
from motorfm.data_registry.readers.serial import column_after, without_labels
from motorfm.data_registry.readers.settings import find_settings
from motorfm.data_registry.readers.table import Column, Starts, rises, table_contents
from motorfm.data_registry.spelling import MOMENT
from motorfm.data_registry.units import DAY_S, split_heading

# Settings that stand beside the block do so within this many rows.
SETTINGS_ROWS = 40
# A few very long rows are channels. Many could as well be separate windows, and are not guessed at.
MOST_CHANNEL_ROWS = 8
# Padding leaves a few control characters in a header. More mark a binary file.
CONTROL, MOST_CONTROLS = re.compile(rb"[\0-\x08\x0e-\x1a]"), 64
# A cell with a number and other text, such as 35g, but no date.
MIXED = re.compile(r"[^\d]*\d+([.,]\d+)?[^\d]*")
SCAN_BYTES = 1 << 16


def read(source: Source, max_samples: int | None) -> Contents:
    data = _as_utf8(whole_file(source, max_samples))
    if not data or len(CONTROL.findall(data, 0, 2048)) > MOST_CONTROLS:
        raise InputError(f"It is in none of the formats that can be read: {FORMATS}.")
    if b"\n" not in data[: 1 << 16]:
        data = data.replace(b"\r", b"\n")
    return text_contents(data, max_samples)


def _as_utf8(data: bytearray) -> bytearray:
    """The plain ASCII that most files end in is UTF-8 already, and decoding it would double the time."""
    end = len(data)
    while end and (tail := data[max(end - SCAN_BYTES, 0) : end]).isascii() and b"\0" not in tail:
        end -= len(tail)
    if end:
        data[:end] = decode(bytes(data[:end])).encode()
    return data


def text_contents(data: bytearray, max_samples: int | None, notes: Sequence[str] = ()) -> Contents:
    """`data` is UTF-8. `notes` are lines from elsewhere in the file that may hold settings."""
    _refuse_a_list(data)
    data, labels = without_labels(data)
    layout = find_layout(data)
    if len(layout.numbers) > MOST_CHANNELS and data.strip().count(b"\n") < MOST_CHANNEL_ROWS:
        data = _transposed(data, layout, max_samples)
        layout = find_layout(data)
    check_channels(len(layout.numbers) - 1)  # one may be time
    start, header = find_start(data, layout)
    first_rows = [line for _, line in islice(lines_from(data, start), SETTINGS_ROWS)]
    block, footer = read_block(data, start, layout, header, max_samples)
    has_axis = 0 in layout.moments or (layout.numbers[0] == 0 and rises(block.numbers[0][:256]) > 0.9)
    names, units = headings(header, layout, has_axis)
    for label, before in labels:
        if (at := column_after(before, layout.delimiter)) < len(names):
            names[at], units[at] = split_heading(label)
    columns = {
        at: Column(names[at], units[at], x) for at, x in zip(layout.numbers, block.numbers, strict=True)
    }
    warnings = []
    for at in layout.numbers if "∞".encode()[:1] in data else ():
        columns[at], count = _within_range(columns[at])
        warnings += [f"Column {names[at] or at + 1} is clipped: {count} samples are over the range."] * bool(
            count
        )
    for at, stamps in zip(layout.moments, block.moments, strict=True):
        from motorfm.data_registry.readers.timestamps import seconds_of_text

        columns[at] = Column("time", "s", seconds_of_text(stamps))
    settings = find_settings([*setting_lines(header, first_rows, layout), *footer, *notes])
    starts = _segment_starts(header, block.headers, layout)
    contents = table_contents([columns[at] for at in sorted(columns)], settings, starts)
    rows = [layout.cells(line) for line in first_rows]
    warnings += [
        f"Column {names[at] or at + 1} is not plain numbers throughout, and was left out."
        for at in range(layout.width)
        if at not in columns and _holds_numbers([cells[at] for cells in rows], layout)
    ]
    return replace(contents, warnings=[*contents.warnings, *warnings])


def _refuse_a_list(data: bytearray) -> None:
    """A recording may have a column for its file or its machine too, but has one name in all of its rows."""
    rows = [re.split(r"[,;\t]", line.lower()) for _, line in islice(lines_from(data, 0), SETTINGS_ROWS)]
    for first, row in enumerate(rows[:5], 1):
        for at in (at for at, cell in enumerate(row) if cell.strip('" \ufeff') in ("file", "asset")):
            names = [cells[at] for cells in rows[first:] if len(cells) >= len(row)]
            is_text = names and all(re.search(r"[^\W\de]", name) for name in names)
            if is_text and (len(set(names)) > 1 or len(rows) < SETTINGS_ROWS):
                raise InputError(
                    "It is a list of recordings or machines, not a recording. "
                    "Give it as a manifest or a register."
                )


def _within_range(column: Column) -> tuple[Column, int]:
    """An oscilloscope writes ∞ for a sample beyond its range."""
    values: NDArray[np.float64] = column.values
    finite, count = values[np.isfinite(values)], int(np.isinf(values).sum())
    if not count or not len(finite):
        return column, 0
    return replace(column, values=values.clip(finite.min(), finite.max())), count


def _holds_numbers(cells: list[str], layout: Layout) -> bool:
    numbers = [cell for cell in cells if any(map(str.isdigit, cell)) and layout.number(cell) is not None]
    return max(len(numbers), 4 * len(set(filter(MIXED.fullmatch, cells)))) > SETTINGS_ROWS / 2


def _segment_starts(header: list[str], repeats: list[tuple[int, str]], layout: Layout) -> list[Starts]:
    """The times in a header that is repeated before each segment, such as LabVIEW's Time and X0."""
    starts: dict[str, dict[int, float]] = {}
    for row, line in [(0, line) for line in header if repeats] + repeats:
        name, value, *_ = [*layout.cells(line), "", ""]
        if (moment := MOMENT.fullmatch(value)) and moment["hour"]:
            seconds = 3600 * int(moment["hour"]) + 60 * int(moment["minute"])
            starts.setdefault(name, {})[row] = seconds + float(
                f"{moment['second']}.{moment['fraction'] or 0}"
            )
        elif name == "X0":
            starts.setdefault(name, {})[row] = layout.number(value) or 0
    return [list(zip(x, np.unwrap([*x.values()], period=DAY_S), strict=True)) for x in starts.values()]


def _transposed(data: bytearray, layout: Layout, max_samples: int | None) -> bytearray:
    check_samples(data.count(layout.delimiter.encode()), max_samples)
    rows = [layout.cells(line) for line in data.decode().splitlines()]
    longest = max(map(len, rows))
    notes = ["\t".join(row).strip() for row in rows if not any(row[MOST_CHANNELS:])]
    channels = [row + [""] * (longest - len(row)) for row in rows if any(row[MOST_CHANNELS:])]
    return bytearray("\n".join([*notes, *map("\t".join, zip(*channels, strict=True))]), "utf-8")
