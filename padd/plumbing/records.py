"""The arrays that kernels take. Records have named fields, which they and plain Python read alike: as `node.kind`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = Any  # Both can change one in place, so it also serves as a kernel's counters.
Records = NDArray[Any]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float64]


def record_type(**fields: str) -> np.dtype[Any]:
    return np.dtype((np.record, list(fields.items())))


def new_record(dtype: np.dtype[Any], **values: object) -> Record:
    """Return a record whose other fields are zero."""
    record = np.zeros(1, dtype)[0]
    for name, value in values.items():
        record[name] = value
    return record
