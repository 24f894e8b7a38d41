"""Text as a microcontroller prints it, with a label before each value, or a monitor's clock and arrow."""

import re
from collections import Counter

from motorfm.data_registry.readers.cells import split_line
from motorfm.data_registry.readers.layout import DELIMITERS, probe_lines

ARROW = " -> "
LABEL = r"(?<![\w.])({}) ?[:=] *(?=[-+]?\.?\d)"
ANY_LABEL = re.compile(LABEL.format(r"[A-Za-z]\w{0,30}(?: [A-Za-z(\[][\w()\[\]/^]{0,30}){0,2}"))


def without_labels(data: bytearray) -> tuple[bytearray, list[tuple[str, str]]]:
    """Plain columns, and each label with the part of a row that comes before its value."""
    probe = probe_lines(data, 20)
    if 2 * sum(ARROW in line for line in probe) > len(probe):
        values = probe[len(probe) // 2].partition(ARROW)[2].strip()
        delimiter = next((mark for mark in DELIMITERS if mark in values), "\t")
        data = data.replace(ARROW.encode(), delimiter.encode())
        probe = [line.replace(ARROW, delimiter) for line in probe]
    found = {line: tuple(ANY_LABEL.findall(line)) for line in probe if ":" in line or "=" in line}
    labels, count = next(iter(Counter(found.get(line, ()) for line in probe).most_common(1)), ((), 0))
    if not labels or 2 * count <= len(probe):
        return data, []
    row = next(line for line in found if found[line] == labels)
    places = [(match[1], ANY_LABEL.sub("", row[: match.start()])) for match in ANY_LABEL.finditer(row)]
    return bytearray(re.sub(LABEL.format("|".join(map(re.escape, labels))).encode(), b"", data)), places


def column_after(before: str, delimiter: str) -> int:
    return len(split_line(before + "0", delimiter)) - 1
