"""HDF5, which MATLAB 7.3 files are. Links and datasets that point to other files are not followed."""

from typing import Any

import h5py
import numpy as np

from motorfm.data_registry.limits import check_bytes
from motorfm.data_registry.readers.cells import decode
from motorfm.data_registry.readers.contents import Contents, Source
from motorfm.data_registry.readers.formats import opened
from motorfm.data_registry.readers.variables import variable_contents


def read(source: Source, max_samples: int | None) -> Contents:
    with opened(source) as file, h5py.File(file, "r") as store:
        items = {"": store}
        store.visititems(items.__setitem__)
        # MATLAB keeps the parts of cell arrays under names such as #refs#.
        items = {path.replace("/", "."): item for path, item in items.items() if not path.startswith("#")}
        arrays = {name: item for name, item in items.items() if _is_plain(item)}
        check_bytes(sum(item.nbytes for item in arrays.values()), max_samples)
        variables = {name: _value(item) for name, item in arrays.items()}
        unread = [
            f"a MATLAB object of class {_text(item.attrs.get('MATLAB_class'))}"
            for item in items.values()
            if "MATLAB_object_decode" in item.attrs
        ]
        for name, item in items.items():
            variables |= {f"{name}.{key}": _text(x) for key, x in item.attrs.items() if np.size(x) == 1}
    return variable_contents(variables, max_samples, unread)


def _is_plain(item: Any) -> bool:
    is_local = isinstance(item, h5py.Dataset) and not item.is_virtual and not item.external
    if not is_local or not item.size or item.attrs.keys() & {"MATLAB_empty", "MATLAB_object_decode"}:
        return False
    is_record = item.dtype.names and not item.dtype.hasobject
    return bool(
        item.dtype.kind in "fiuS" or is_record or (h5py.check_string_dtype(item.dtype) and not item.shape)
    )


def _value(item: Any) -> Any:
    if item.attrs.get("MATLAB_class") == b"char":
        return item[()].tobytes().decode("utf-16-le", "replace")
    if "scale_factor" in item.attrs:  # whole numbers are packed as netCDF packs them
        factor, offset = (float(_text(item.attrs.get(key, 0))) for key in ("scale_factor", "add_offset"))
        return item[()] * factor + offset
    return _text(item[()])


def _text(value: Any) -> Any:
    value = (
        value.item() if isinstance(value, np.ndarray) and value.size == 1 and not value.dtype.names else value
    )
    return decode(bytes(value)) if isinstance(value, bytes) else value
