"""Named arrays, as MATLAB, HDF5 and NumPy store them. The longest are signals, lone values settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.limits import check_channels, check_samples
from motorfm.data_registry.readers.contents import Contents, held
from motorfm.data_registry.readers.settings import find_settings
from motorfm.data_registry.readers.table import Column, table_contents
from motorfm.data_registry.units import quantity_in_name, split_heading

# A shorter array is a list of settings. A longer one is named, so that it can be picked.
FEWEST_SAMPLES = 256


def variable_contents(variables: Mapping[str, Any], max_samples: int | None) -> Contents:
    """A variable inside a struct or group is named by its path, joined by dots."""
    arrays = {name: np.asarray(value).squeeze() for name, value in variables.items()}
    lines = [f"{name.rpartition('.')[2]}: {value}" for name, value in arrays.items() if not value.ndim]
    series = {
        name: x for name, x in arrays.items() if x.ndim in (1, 2) and x.size and x.dtype.kind in "fiuMm"
    }
    if not series:
        raise InputError(
            "It holds no waveform: no vector or matrix of real numbers. "
            "Cell arrays and struct arrays are not "
            "read. Save the waveform as a variable of its own."
        )
    check_samples(sum(x.size for x in series.values()), max_samples)
    by_length: dict[int, list[Column]] = {}
    for name, values in series.items():
        by_length.setdefault(max(values.shape), []).extend(_columns(name, values))
    contents = table_contents(by_length.pop(max(by_length)), find_settings(lines))
    shorter = [
        held(
            [column.values for column in columns],
            [column.name for column in columns],
            [""] * len(columns),
            quantities=[
                "tachometer" if quantity_in_name(c.name) == "tachometer" else "ignore" for c in columns
            ],
        )
        for length, columns in by_length.items()
        if length >= FEWEST_SAMPLES or quantity_in_name(columns[0].name) == "tachometer"
    ]
    return replace(contents, signals=[*contents.signals, *shorter])


def _columns(name: str, values: NDArray[Any]) -> list[Column]:
    """The longer axis is time."""
    if values.dtype.kind in "Mm":
        from motorfm.data_registry.readers.timestamps import seconds_of_stamps

        return [Column("time", "s", seconds_of_stamps(values.ravel()))]
    name, unit = split_heading(name)
    if values.ndim == 1:
        return [Column(name, unit, values)]
    check_channels(min(values.shape) - 1)  # one may be time
    rows = values.T if values.shape[0] > values.shape[1] else values
    return [Column(name and f"{name}_{number}", unit, row) for number, row in enumerate(rows, 1)]
