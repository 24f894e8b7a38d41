"""The values in a block of text. Arrow parses what is regular, and Python only the stretches that are not."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.limits import check_samples
from motorfm.data_registry.readers.layout import Layout
from motorfm.data_registry.spelling import MOMENT, quoted

CHUNK_BYTES, PIECE_BYTES = 1 << 20, 1 << 13
# Some tools put settings beside the first rows. Further down, a row with extra cells is broken.
SETTINGS_BESIDE_BYTES = 4096
# Notes and totals under the block. Text that goes on for longer is not a footer.
MOST_FOOTER_LINES = 1000


@dataclass
class Part:
    """Consecutive rows: floats for the layout's numbers, and text for its moments."""

    numbers: list[NDArray[np.float64]]
    moments: list[Any]
    flaws: list[tuple[int, int, str]] = field(default_factory=list)  # row, offset in the text, what is wrong
    headers: list[tuple[int, str]] = field(default_factory=list)  # lines of a repeated header, by next row

    def __len__(self) -> int:
        return len(self.numbers[0])


def read_block(
    data: bytearray, start: int, layout: Layout, header: list[str], max_samples: int | None
) -> tuple[Part, list[str]]:
    """The block and the lines of text under it. Empty rows, comments and a repeated header are skipped."""
    repeated = {_lead(layout.cells(line)) for line in header}
    parse = partial(_parse, data, layout, repeated, start + SETTINGS_BESIDE_BYTES)
    parts: list[Part] = []
    flaws: list[tuple[int, int, str]] = []
    headers: list[tuple[int, str]] = []
    rows = 0
    pool = ThreadPoolExecutor(pa.cpu_count())
    try:
        for chunk in pool.map(parse, _spans(data, start, len(data), CHUNK_BYTES)):
            for part in chunk:
                flaws += [(rows + row, offset, what) for row, offset, what in part.flaws]
                headers += [(rows + row, line) for row, line in part.headers]
                rows += len(part)
                parts.append(part)
            check_samples(rows * len(layout.numbers), max_samples)
            if len(flaws) > MOST_FOOTER_LINES:
                raise _flaw_error(data, flaws[0])
        numbers = list(pool.map(np.concatenate, zip(*(part.numbers for part in parts), strict=True)))
    finally:
        pool.shutdown(cancel_futures=True)
    end = _end_of_whole_rows(numbers)
    if flaws and flaws[0][0] < max(end, 1):
        raise _flaw_error(data, flaws[0])
    if not end:
        raise InputError("It holds no whole row of numbers. Export the file again.")
    moments = [pa.chunked_array(pieces)[:end] for pieces in zip(*(p.moments for p in parts), strict=True)]
    footer = data[flaws[0][1] :].decode(errors="replace").splitlines()[:MOST_FOOTER_LINES] if flaws else []
    return Part([column[:end] for column in numbers], moments, headers=headers), footer


def _flaw_error(data: bytearray, flaw: tuple[int, int, str]) -> InputError:
    line = data.count(b"\n", 0, flaw[1]) + 1
    return InputError(f"line {line}{flaw[2]}. Correct it, or export the file again.")


def _end_of_whole_rows(numbers: list[NDArray[np.float64]]) -> int:
    """Leaves off a footer, or a last row that was cut short."""
    tail = np.isnan([column[-MOST_FOOTER_LINES - 1 :] for column in numbers])
    live = ~tail.all(axis=1)
    whole = np.flatnonzero(~tail[live].any(axis=0) & live.any())
    return len(numbers[0]) - (tail.shape[1] - 1 - whole[-1] if len(whole) else 0)


def _spans(data: bytearray, start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    while start < stop:
        end = data.find(b"\n", start + size, stop) + 1 or stop
        yield start, end
        start = end


def _parse(
    data: bytearray, layout: Layout, repeated: set[str], beside: int, span: tuple[int, int]
) -> list[Part]:
    if (whole := _parse_regular(data, layout, *span)) is not None:
        return [whole]
    parts = []
    for piece in _spans(data, *span, PIECE_BYTES):
        part = _parse_regular(data, layout, *piece)
        parts.append(_parse_lines(data, layout, repeated, beside, *piece) if part is None else part)
    return parts


def _parse_regular(data: bytearray, layout: Layout, start: int, stop: int) -> Part | None:
    text = np.frombuffer(data, np.uint8, stop - start, start)
    if layout.delimiter == " ":
        text = _single_spaced(text)
    elif b' "' in data[start : start + 200]:  # Arrow sees a quote only at the very start of a cell
        text = np.frombuffer(data[start:stop].replace(b' "', b'"'), np.uint8)
    types = {"0": pa.null()} if layout.blank_margin else {}
    types |= {str(at): pa.float64() for at in layout.numbers}
    types |= {str(at): pa.string() for at in layout.moments}
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(text) + 1,
                column_names=[str(at) for at in range(layout.width)],
            ),
            csv.ParseOptions(delimiter=layout.delimiter),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                decimal_point=layout.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Any text passes for a timestamp here, and a footer must not.
    if not all(
        MOMENT.fullmatch(last.strip()) for at in layout.moments for last in table[str(at)][-1:].to_pylist()
    ):
        return None
    columns = [table[str(at)] for at in layout.numbers]
    if all(column.null_count for column in columns):
        table = table.filter(np.any([column.is_valid().to_numpy() for column in columns], axis=0))
    return Part(
        [_floats(table[str(at)]) for at in layout.numbers],
        [table[str(at)].combine_chunks() for at in layout.moments],
    )


def _floats(column: Any) -> NDArray[Any]:
    # `to_numpy` imports pandas where it is installed, which takes longer than reading most files.
    is_whole = column.num_chunks == 1 and len(column) and not column.null_count
    return np.from_dlpack(column.chunk(0)) if is_whole else column.to_numpy()


def _single_spaced(text: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Without the blanks that align columns."""
    text = np.where(text == ord("\t"), np.uint8(ord(" ")), text)
    text = text[(text != ord(" ")) | np.r_[False, text[:-1] > ord(" ")]]
    return text[(text != ord(" ")) | np.r_[text[1:] > ord(" "), False]]


def _lead(cells: list[str]) -> str:
    return next(filter(None, cells), "")


def _parse_lines(
    data: bytearray, layout: Layout, repeated: set[str], beside: int, start: int, stop: int
) -> Part:
    rows: list[list[float]] = []
    moments: list[list[str]] = []
    flaws, headers = [], []
    for line in data[start:stop].splitlines(keepends=True):
        offset, start = start, start + len(line)
        cells = layout.cells(line.decode(errors="replace").rstrip())
        lead = _lead(cells)
        is_note = lead in repeated or (lead.startswith(("#", "%", "//")) and not lead[1:2].isupper())
        if not lead or (is_note and layout.number(lead) is None and not MOMENT.fullmatch(lead)):
            headers += [(len(rows), line.decode(errors="replace"))] * bool(lead)
            continue
        values = [layout.number(cells[at]) for at in layout.numbers]
        if flaw := _flaw(layout, cells, values, offset < beside):
            flaws.append((len(rows), offset, flaw))
        rows.append([math.nan if flaw or value is None else value for value in values])
        moments.append([cells[at] for at in layout.moments])
    return Part(
        list(np.array(rows, float).reshape(-1, len(layout.numbers)).T),
        [pa.array([row[at] for row in moments], pa.string()) for at in range(len(layout.moments))],
        flaws,
        headers,
    )


def _flaw(layout: Layout, cells: list[str], values: list[float | None], near_start: bool) -> str:
    if None in values:
        at = layout.numbers[values.index(None)]
        return f", column {at + 1}: {quoted(cells[at])} is not a number"
    if odd := [at for at in layout.moments if not MOMENT.fullmatch(cells[at])]:
        return f", column {odd[0] + 1}: {quoted(cells[odd[0]])} is not a time"
    if not any(cells[at] for at in layout.numbers) and not layout.moments:
        return f": {quoted(_lead(cells))} interrupts the numbers"
    if near_start:
        return ""
    if any(cell and layout.number(cell) is not None for cell in cells[layout.width :]):
        return " has more cells than the rows around it"
    return f": {quoted(cells[0])} interrupts the numbers" if layout.blank_margin and cells[0] else ""
