"""Sets of pixels as run-length encoded rows, independent of any image's size.

A set is a strictly increasing int64 array of the positions at which runs alternately start and
stop. Coordinates are continuous: pixel (row, column) has its centre at (column + 0.5, row + 0.5),
and belongs to a shape if its centre does.
"""

from collections.abc import Iterable
from itertools import batched

import numpy as np
from numpy.typing import ArrayLike

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError

_ROW_STRIDE = 2**32
_COLUMN_OFFSET = 2**31  # Permits negative columns.
_UNION_BATCH_SIZE = 64  # Bounds the memory for many overlapping sets.


def _encode_positions(rows: Array, columns: Array) -> Array:
    return rows.astype(np.int64) * _ROW_STRIDE + columns.astype(np.int64) + _COLUMN_OFFSET


def _decode_positions(runs: Array) -> tuple[Array, Array]:
    rows, columns = np.divmod(runs, _ROW_STRIDE)
    return rows, columns - _COLUMN_OFFSET


def unite_runs(sets: Iterable[Array]) -> Array:
    """Return the pixels that are in any of the `sets`."""
    union: Array = np.empty(0, np.int64)
    for batch in batched(sets, _UNION_BATCH_SIZE, strict=False):
        runs = np.concatenate([union, *batch])
        starts, stops = np.sort(runs[::2]), np.sort(runs[1::2])
        is_first, is_last = np.ones((2, len(starts)), bool)
        is_first[1:] = is_last[:-1] = starts[1:] > stops[:-1]
        union = np.column_stack([starts[is_first], stops[is_last]]).ravel()
    return union


def subtract_runs(runs: Array, removed: Array) -> Array:
    """Return the pixels of `runs` that are not in `removed`."""
    positions = np.union1d(runs, removed)
    is_inside = np.searchsorted(runs, positions, "right") % 2 == 1
    is_removed = np.searchsorted(removed, positions, "right") % 2 == 1
    return np.compress(np.diff(is_inside & ~is_removed, prepend=False), positions)


def count_pixels(runs: Array) -> int:
    """Return the number of pixels in a set."""
    return int((runs[1::2] - runs[::2]).sum())


def compute_bounds(runs: Array) -> tuple[int, int, int, int]:
    """Return the top, left, and exclusive bottom and right of a non-empty set."""
    rows, columns = _decode_positions(runs)
    return int(rows[0]), int(columns.min()), int(rows[-1]) + 1, int(columns.max())


def encode_mask(mask: Array, top: int = 0, left: int = 0) -> Array:
    """Return the True pixels of a boolean `mask` whose first pixel is at (`top`, `left`)."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return _encode_positions(rows + top, columns + left)


def decode_mask(runs: Array, top: int, left: int, height: int, width: int) -> Array:
    """Return the boolean mask of the part of a set that is inside a rectangle."""
    rows, columns = _decode_positions(runs)
    visible = (rows >= top) & (rows < top + height)
    toggles = np.zeros((height, width + 1), bool)
    indices = rows[visible] - top, np.clip(columns[visible] - left, 0, width)
    np.logical_xor.at(toggles, indices, True)
    return np.logical_xor.accumulate(toggles[:, :-1], axis=1)


def rasterize_polygon(vertices: ArrayLike) -> Array:
    """Return the pixels inside a polygon of (x, y) `vertices`, by the even-odd rule."""
    points = np.asarray(vertices, float)
    if points.ndim != 2 or len(points) < 3 or points.shape[1] < 2:
        raise TexentError("a polygon needs at least 3 vertices, each with an x and a y.")
    if not (np.abs(points) <= limits.MAX_COORDINATE).all():
        raise TexentError(f"coordinates must be numbers within ±{limits.MAX_COORDINATE:,}.")
    x, y = points[:, 0], points[:, 1]
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    first_rows = np.ceil(np.minimum(y, next_y) - 0.5).astype(np.int64)
    row_counts = np.ceil(np.maximum(y, next_y) - 0.5).astype(np.int64) - first_rows
    total = int(row_counts.sum())
    limits.check_range("the number of pixel runs", total // 2, 0, limits.MAX_PIXEL_RUNS)
    edges = np.repeat(np.arange(len(points)), row_counts)
    rows = np.arange(total) + (first_rows + row_counts - row_counts.cumsum())[edges]
    offsets = (rows + 0.5 - y[edges]) * (next_x - x)[edges] / (next_y - y)[edges]
    crossings = _encode_positions(rows, np.ceil(x[edges] + offsets - 0.5))
    positions, counts = np.unique(crossings, return_counts=True)
    return np.compress(counts % 2 == 1, positions)


def rasterize_box(left: float, top: float, right: float, bottom: float) -> Array:
    """Return the pixels inside a rectangle."""
    if right < left or bottom < top:
        raise TexentError(
            f"the box from ({left:g}, {top:g}) to ({right:g}, {bottom:g}) has a negative size."
        )
    return rasterize_polygon([(left, top), (right, top), (right, bottom), (left, bottom)])
