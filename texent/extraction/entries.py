"""The byte format of measurements in the cache and in the bundled measurements."""

import struct

import numpy as np

from texent._utils.arrays import Array
from texent.extraction.measurement import Measurements

_HEADER = struct.Struct("<f3sxI")  # seconds that the measurement took, element type, row count


def pack_entry(rows: Array, seconds: float = 0) -> bytes:
    """Serialize a matrix. Non-negative integers are stored in the narrowest type that fits."""
    if rows.dtype.kind != "f" and (bits := np.bitwise_or.reduce(rows, None)) >= 0:
        rows = rows.astype(np.min_scalar_type(bits))  # One pass finds both the sign and the width.
    return _HEADER.pack(seconds, rows.dtype.str.encode(), len(rows)) + rows.tobytes()


def unpack_entry(entry: bytes) -> Measurements:
    """Invert `pack_entry`."""
    seconds, dtype, row_count = _HEADER.unpack_from(entry)
    values = np.frombuffer(entry, dtype.decode(), offset=_HEADER.size)
    return Measurements(values.reshape(row_count, -1), seconds)
