"""NumPy's .npy and .npz. Pickled objects are refused."""

import numpy as np

from motorfm.data_registry.errors import InputError
from motorfm.data_registry.limits import check_bytes
from motorfm.data_registry.readers.cells import unpacked_size
from motorfm.data_registry.readers.contents import Contents, Source
from motorfm.data_registry.readers.formats import opened
from motorfm.data_registry.readers.variables import variable_contents


def read(source: Source, max_samples: int | None) -> Contents:
    with opened(source) as file:
        is_archive = file.read(2) == b"PK"
        check_bytes(unpacked_size(file) if is_archive else file.seek(0, 2), max_samples)
        file.seek(0)
        try:
            stored = np.load(file, allow_pickle=False)
            named = dict(stored) if is_archive else {"": stored}
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise InputError(
                "It holds pickled Python objects, which are never loaded. Save plain arrays of numbers."
            ) from None
    return variable_contents(named, max_samples)
