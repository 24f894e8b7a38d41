"""MATLAB files of versions 4 to 7. Version 7.3 is HDF5."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque

from motorfm.data_registry.limits import check_bytes
from motorfm.data_registry.readers.contents import Contents, Source
from motorfm.data_registry.readers.formats import whole_file
from motorfm.data_registry.readers.variables import FEWEST_SAMPLES, variable_contents

HEADER_BYTES = 128
# The format's codes for the types of elements, and for the classes of arrays.
MATRIX, COMPRESSED, PLAIN_TYPES = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
CONTAINERS, SPARSE, OPAQUE, COMPLEX_FLAG = (1, 2, 3, 16), 5, 17, 0x800


def read(source: Source, max_samples: int | None) -> Contents:
    data = memoryview(whole_file(source, max_samples))
    stored = _variables(data, max_samples) if data[:6] == b"MATLAB" else loadmat(io.BytesIO(data))
    unread: list[str] = []
    return variable_contents(dict(_flattened(stored, unread)), max_samples, unread)


def _variables(data: memoryview, max_samples: int | None) -> dict[str, Any]:
    header = bytes(data[:HEADER_BYTES])
    order = "<" if header.endswith(b"IM") else ">"
    variables: dict[str, Any] = {}
    total = 0
    for kind, body in _elements(data[HEADER_BYTES:], order, padded=False):
        if kind == COMPRESSED:
            (size,) = struct.unpack(order + "4xI", zlib.decompressobj().decompress(body[:1024], 8))
            check_bytes(total + size, max_samples)
            body = memoryview(zlib.decompressobj().decompress(body, 8 + size))[8:]
        total += len(body)
        _check_array(body, order)
        variables |= loadmat(
            io.BytesIO(b"".join([header, struct.pack(order + "II", MATRIX, len(body)), body]))
        )
    return variables


def _elements(data: memoryview, order: str, padded: bool = True) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(order + "II", data, at)
        if kind >> 16:  # up to four bytes are packed into the tag
            yield kind & 0xFFFF, data[at + 4 : at + 8]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + padded * (-size % 8)


def _check_array(body: memoryview, order: str) -> None:
    """SciPy trusts an array's type codes and size, and a damaged one would crash the process."""
    if not body:
        return
    parts = list(_elements(body, order))
    inner = [part for kind, part in parts if kind == MATRIX]
    (flags,) = struct.unpack_from(order + "I", parts[0][1])
    family = flags & 0xFF
    is_sound = len(parts[0][1]) == 8 and all(kind in PLAIN_TYPES or kind == MATRIX for kind, _ in parts)
    if family != OPAQUE:
        size = math.prod(np.frombuffer(parts[1][1], order + "u4").tolist())
        if family in CONTAINERS:
            is_sound &= size <= max(len(inner), 1)
        else:
            expected = 4 + 2 * (family == SPARSE) + bool(flags & COMPLEX_FLAG)
            is_sound &= not inner and len(parts) == expected and (family == SPARSE or size <= len(body))
    if not is_sound:
        raise ValueError("a variable is damaged")
    for part in inner:
        _check_array(part, order)


def _flattened(variables: dict[str, Any], unread: list[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if not isinstance(value, np.ndarray) or name.startswith("__"):
            continue
        if isinstance(value, MatlabOpaque):
            kind = (
                value.item()[2].decode(errors="replace") if isinstance(value.item()[2], bytes) else "unknown"
            )
            unread.append(f"a MATLAB object of class {kind}")
        elif value.dtype.names and value.size == 1:
            fields = dict(zip(value.dtype.names, value.item(), strict=True))
            yield from _flattened(fields, unread, f"{prefix}{name}.")
        elif not value.dtype.hasobject:
            yield prefix + name, value
        elif value.dtype.names or any(np.size(cell) >= FEWEST_SAMPLES for cell in value.flat):
            unread.append(f"the cell or struct array {prefix}{name}")
