"""Features that are read from a table instead of being measured."""

import csv
import zipfile
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, override

import numpy as np

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, format_truncated_list, prefix_errors
from texent._utils.files import expand_path
from texent._utils.text import escape_control_characters
from texent.datasets.manifest import is_annotation_heading
from texent.datasets.tabular import read_table
from texent.descriptors.base import BaseDescriptor, Descriptor

RESERVED_COLUMNS = "path", "label", "row", "column", "group", "target", "range"
_MISSING_CELLS = "", "nan", "na", "n/a", "none", "null", "inf", "-inf"


class PrecomputedTable(NamedTuple):
    """The contents of a feature table."""

    paths: list[str]
    corners: list[tuple[int, int]] | None
    names: list[str]
    values: Array


def _check_unique_names(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise TexentError(f"has several columns named {format_truncated_list(repeated)}.")


def _read_npz_columns(path: Path) -> dict[str, Array]:
    """Return each 1-D array, and each column of the matrix `features`."""
    with np.load(path, allow_pickle=False) as archive:
        columns = {key: archive[key] for key in archive.files}
    row_count = next((array.size for key, array in columns.items() if key.lower() == "path"), 0)
    if not row_count:
        return {}
    names = columns.pop("names", None) if "features" in columns else None
    for key, array in columns.items():
        dimension_count = 2 if key == "features" else 1
        if array.ndim != dimension_count or len(array) != row_count:
            raise TexentError(
                f"the array {key} has shape {array.shape}, but must be {dimension_count}-D with "
                f"{row_count:,} rows. Only the array named features is a matrix."
            )
    if (features := columns.pop("features", None)) is None:
        return columns
    if names is None:
        names = [f"feature_{index + 1}" for index in range(features.shape[1])]
    names = list(map(str, np.ravel(names)))
    _check_unique_names(names)
    return columns | dict(zip(names, features.T, strict=True))


def _read_columns(path: Path) -> dict[str, Array]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(path)
        return dict(zip(table.column_names, map(np.asarray, table.columns), strict=True))
    if suffix == ".npz":
        return _read_npz_columns(path)
    if suffix == ".mat":
        raise TexentError("MATLAB files cannot be read. Use a .csv, .parquet or .npz table.")
    header, rows, _ = read_table(path.read_bytes(), lambda row: "path" in map(str.lower, row))
    _check_unique_names(header)
    cells = np.array([cells for _, cells in rows], object)
    # A column without a heading is an index, such as pandas writes.
    return {name: column for name, column in zip(header, cells.T, strict=False) if name}


def _parse_number(cell: object) -> float:
    try:
        return float(str(cell).replace(",", "."))
    except ValueError:
        return np.nan


def _parse_column(column: Array) -> Array:
    """Return the column as floats, with NaN in each cell that is not a number."""
    try:
        return column.astype(float)
    except TypeError, ValueError:
        return np.array([_parse_number(cell) for cell in column])


def _is_numeric(column: Array, is_finite: Array) -> bool:
    """Return whether a column has numbers in at least half of the cells that are not missing."""
    text_count = sum(str(cell).strip().lower() not in _MISSING_CELLS for cell in column[~is_finite])
    return bool(is_finite.sum() >= max(text_count, 1))


def _read_feature_table(path: Path) -> PrecomputedTable:
    try:
        columns = _read_columns(path)
    except TexentError:
        raise
    except (OSError, ValueError, csv.Error, zipfile.BadZipFile) as error:
        raise TexentError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    index = {
        name.lower(): columns.pop(name)
        for name in list(columns)
        if name.lower() in RESERVED_COLUMNS
    }
    if "path" not in index:
        raise TexentError("has no rows, or no column named path.")
    paths = [str(name).replace("\\", "/") for name in index["path"]]
    features = {}
    for name, column in columns.items():
        # A numeric class or a row number would reveal the label. Beside x, y is a coordinate.
        if is_annotation_heading(name) or (name == "y" and "x" not in columns):
            continue
        is_finite = np.isfinite(values := _parse_column(column))
        if is_finite.all():
            features[name] = values
        elif _is_numeric(column, is_finite):
            row = int(is_finite.argmin())
            raise TexentError(f"column {name} of {paths[row]} is '{column[row]}', not a number.")
    if not features:
        raise TexentError(f"has no numeric column besides {', '.join(RESERVED_COLUMNS)}.")
    cell_count = len(paths) * len(features)
    limits.check_range("its number of values", cell_count, 1, limits.MAX_FEATURE_CELLS)
    corners = None
    if "row" in index and "column" in index:
        positions = np.column_stack([_parse_column(index[key]) for key in ("row", "column")])
        if np.isfinite(positions).all():  # Otherwise they are text, such as the wells of a plate.
            corners = [(top, left) for top, left in positions.astype(int).tolist()]
    return PrecomputedTable(paths, corners, list(features), np.column_stack([*features.values()]))


class Precomputed(Descriptor):
    """Features from a CSV, Parquet or NPZ table, joined to the images on its `path` column."""

    name = "precomputed"
    path: str

    @override
    def expand_parts(self, channels: tuple[str, ...]) -> list[BaseDescriptor]:
        return []

    @cached_property
    def table(self) -> PrecomputedTable:
        """The contents of the file, read once."""
        with prefix_errors(self.path):
            return _read_feature_table(expand_path(self.path))

    def join_rows(self, names: Sequence[str], files: Sequence[str], corners: Array) -> Array:
        """Return the features of each window, given its image's name and file and its corner.

        The table names an image as texent's outputs do, or by its path, which may be relative to
        the table or to the working directory. It has one row per image or one per window.
        """
        table, rows_by_path = self.table, dict[str, dict[object, int]]()
        for row, path in enumerate(table.paths):
            corner = table.corners[row] if table.corners else None
            if rows_by_path.setdefault(path, {}).setdefault(corner, row) != row:
                raise TexentError(f"{self.path}: has several rows for {path}.")
        rows_by_file: dict[Path, dict[object, int]] = {}
        if not rows_by_path.keys() >= set(names):
            for base in Path.cwd(), expand_path(self.path).parent:
                rows_by_file |= {
                    (base / path).resolve(): rows for path, rows in rows_by_path.items()
                }
        selected, used = [], set[int]()
        for name, file, (y, x) in zip(names, files, corners.tolist(), strict=True):
            rows = rows_by_path.get(escape_control_characters(name))
            if not (rows := rows or rows_by_file.get(Path(file).resolve())):
                raise TexentError(f"{self.path}: has no row for {name}.")
            selected.append(next(iter(rows.values())) if len(rows) == 1 else rows.get((y, x), -1))
            used.update(rows.values())
        if set(selected) != used:
            raise TexentError(
                f"{self.path}: its rows are other windows than those of this run. "
                "Set the `window`, `stride` and `placement` with which it was extracted. With "
                "`stride`, extract defaults to `placement='stride'`."
            )
        return table.values[selected]
