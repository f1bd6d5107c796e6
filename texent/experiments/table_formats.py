"""The file formats of feature tables."""

import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.files import check_replaceable, open_atomic
from texent._utils.text import escape_control_characters, format_csv

type IndexColumns = dict[str, Any]  # lists of text, and arrays of numbers

_CELLS_PER_BLOCK = 2**18
_INDEX_NAMES = ["path", "label", "row", "column"]
_CSV_HEADER = rb"path,label,row,column,(group,)?(target,)?(range,)?[^,\n]*_"
_MATLAB_HEADER = b"MATLAB 5.0 MAT-file, written by texent"


def write_csv(stream: BinaryIO, index: IndexColumns, names: list[str], values: Array) -> None:
    """Write the table as CSV, in blocks of rows."""
    stream.write(format_csv([[*index, *names]]).encode())
    columns = [x.tolist() if isinstance(x, np.ndarray) else x for x in index.values()]
    step = _CELLS_PER_BLOCK // len(names) + 1
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        prefixes = format_csv(zip(*(column[rows] for column in columns), strict=True))
        # orjson prints the shortest exact decimals, ten times as fast as repr.
        matrix = orjson.dumps(np.ascontiguousarray(values[rows]), option=orjson.OPT_SERIALIZE_NUMPY)
        lines = zip(prefixes.encode().splitlines(), matrix[2:-2].split(b"],["), strict=True)
        stream.write(b"\n".join(map(b",".join, lines)) + b"\n")


def _escape_text_columns(index: IndexColumns) -> IndexColumns:
    return {
        name: list(map(escape_control_characters, column)) if isinstance(column, list) else column
        for name, column in index.items()
    }


def _write_parquet(stream: BinaryIO, index: IndexColumns, names: list[str], values: Array) -> None:
    import pyarrow.parquet

    columns = _escape_text_columns(index) | dict(zip(names, values.T, strict=True))
    pyarrow.parquet.write_table(pyarrow.table(columns), stream, use_dictionary=list(index))


def _write_npz(stream: BinaryIO, index: IndexColumns, names: list[str], values: Array) -> None:
    np.savez(stream, **_escape_text_columns(index), names=names, features=values)


def _write_matlab(stream: BinaryIO, index: IndexColumns, names: list[str], values: Array) -> None:
    from scipy.io import savemat

    if values.nbytes >= 2**31:
        raise TexentError("a MATLAB file holds at most 2 GB; write .parquet, which MATLAB reads.")
    columns = _escape_text_columns(index) | {"names": names}
    cells = {key: np.array(x, object) if isinstance(x, list) else x for key, x in columns.items()}
    savemat(stream, cells | {"features": values}, oned_as="column")
    stream.seek(0)
    stream.write(_MATLAB_HEADER.ljust(116))  # Replaces the timestamp, for reproducible bytes.


_WRITERS: dict[str, Callable[[BinaryIO, IndexColumns, list[str], Array], None]] = {
    ".csv": write_csv,
    ".parquet": _write_parquet,
    ".npz": _write_npz,
    ".mat": _write_matlab,
}


def _is_feature_table(path: Path) -> bool:
    with suppress(ValueError, zipfile.BadZipFile), path.open("rb") as stream:
        if path.suffix.lower() == ".csv":
            return re.match(_CSV_HEADER, stream.read(1000)) is not None
        if path.suffix.lower() == ".mat":
            return stream.read(len(_MATLAB_HEADER)) == _MATLAB_HEADER
        if path.suffix.lower() == ".npz":
            return zipfile.ZipFile(stream).namelist()[:4] == [f"{x}.npy" for x in _INDEX_NAMES]
        import pyarrow.parquet

        return bool(pyarrow.parquet.read_schema(stream).names[:4] == _INDEX_NAMES)
    return False


def check_table_path(path: Path) -> None:
    """Raise an error unless `path` names a known format, and is new or an earlier feature table."""
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise TexentError(f"{path}: the suffix must be one of {', '.join(_WRITERS)}.")
    check_replaceable(path, _is_feature_table, "exists, and texent did not write it")


def write_table(path: Path, index: IndexColumns, names: list[str], values: Array) -> None:
    """Write a feature table in the format that the suffix of `path` names."""
    check_table_path(path)
    with open_atomic(path) as stream:
        _WRITERS[path.suffix.lower()](stream, index, names, values)
