"""Parquet tables with a row for each sample, or with one row that holds lists of samples."""

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.limits import check_bytes, check_channels, check_samples
from motorfm.data_registry.readers.cells import decode
from motorfm.data_registry.readers.contents import Contents, Source
from motorfm.data_registry.readers.formats import opened
from motorfm.data_registry.readers.settings import find_settings
from motorfm.data_registry.readers.table import Column, table_contents
from motorfm.data_registry.readers.timestamps import seconds_of_stamps
from motorfm.data_registry.readers.variables import variable_contents
from motorfm.data_registry.units import split_heading

# A longer list in each row is a waveform, and not the axes of one sample.
MOST_AXES = 16


def read(source: Source, max_samples: int | None) -> Contents:
    with opened(source) as file:
        stored = parquet.ParquetFile(file)
        names = [field.name for field in stored.schema_arrow if _is_wanted(field.type)]
        groups = [stored.metadata.row_group(at) for at in range(stored.num_row_groups)]
        if not names or not sum(group.num_rows for group in groups):
            raise InputError("It holds no columns of numbers. Store the waveform with a row for each sample.")
        check_channels(len(names) - 1)  # one may be time
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        wanted = [chunk for chunk in chunks if chunk.path_in_schema.partition(".list.")[0] in names]
        check_samples(sum(chunk.num_values for chunk in wanted), max_samples)
        check_bytes(sum(group.total_byte_size for group in groups), max_samples)
        table = stored.read(names, use_threads=False)
    notes = {
        decode(key): decode(text)
        for key, text in (stored.schema_arrow.metadata or {}).items()
        if len(text) < 1000
    }
    stored_columns = dict(zip(table.column_names, table.columns, strict=True))
    if len(table) == 1:
        return variable_contents(
            notes | {name: x[0].as_py() for name, x in stored_columns.items()}, max_samples
        )
    columns = [column for name, values in stored_columns.items() for column in _columns(name, values)]
    return table_contents(columns, find_settings(f"{key}: {text}" for key, text in notes.items()))


def _columns(name: str, values: Any) -> list[Column]:
    if _is_time(values.type):
        return [Column("time", "s", seconds_of_stamps(values.to_numpy()))]
    if not hasattr(values.type, "value_type"):
        numbers = values.cast(pa.float64()) if pa.types.is_decimal(values.type) else values
        return [Column(*split_heading(name), numbers.to_numpy())]
    lengths = np.unique(values.combine_chunks().value_lengths().fill_null(0))
    if len(lengths) > 1 or lengths[0] > MOST_AXES:
        raise InputError(
            f"Each of its {len(values)} rows holds a waveform of its own in {name}. Save each row as a file."
        )
    axes = np.asarray(values.combine_chunks().flatten(), float).reshape(len(values), -1).T
    name, unit = split_heading(name)
    return [Column(f"{name}_{number}", unit, axis) for number, axis in enumerate(axes, 1)]


def _is_wanted(kind: Any) -> bool:
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    return (
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind) or _is_time(kind)
    )


def _is_time(kind: Any) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_duration(kind)
