"""A lazy selection of rows and columns, so that a fold needs no copy of a large table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from texent._utils.arrays import Array

type Matrix = Array | MatrixView

_BATCH_ROW_COUNT = 2048


@dataclass(frozen=True)
class MatrixView:
    """The given `rows` and `columns` of `table`. Indexing by row returns an array.

    Attributes
    ----------
    augmented : (ndarray, ndarray), optional
        Row indices into `table`, and the features of perturbed copies of those rows.
    is_sensitive : bool
        Whether the features that perturbations change also help to separate the classes.
    """

    table: Array
    rows: Array
    columns: Array | None = None
    augmented: tuple[Array, Array] | None = None
    is_sensitive: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and columns."""
        return len(self.rows), self.table.shape[1] if self.columns is None else len(self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Array | slice) -> Array:
        return self._select_columns(self.table[self.rows[indices]])

    def _select_columns(self, x: Array) -> Array:
        return x if self.columns is None else x.take(self.columns, axis=1)

    def _find_copies(self) -> tuple[Array, Array, Array]:
        """Return the originals and indices of the copies of this view's rows, and all copies."""
        rows, copies = self.augmented or (self.rows[:0], self.table[:0])
        indices = np.flatnonzero(np.isin(rows, self.rows))
        return rows[indices], indices, copies

    def compute_perturbations(self, max_count: int) -> Array:
        """Return the non-zero differences between up to `max_count` copies and their originals."""
        rows, indices, copies = self._find_copies()
        subset = subsample_rows(np.arange(len(rows)), max_count)
        differences = self._select_columns(copies[indices[subset]] - self.table[rows[subset]])
        return differences[differences.any(axis=1)]

    def get_copies(self) -> tuple[Array, Array]:
        """Return the index in this view of each copy's original, and the features of the copies."""
        rows, indices, copies = self._find_copies()
        order = np.argsort(self.rows)
        return order[np.searchsorted(self.rows, rows, sorter=order)], self._select_columns(
            copies[indices]
        )

    def apply(self, function: Callable[[Array], Array]) -> MatrixView:
        """Return a view of the result of `function` on these rows and on their copies."""
        positions, copies = self.get_copies()
        result = replace(to_view(function(self[:])), is_sensitive=self.is_sensitive)
        return replace(result, augmented=(positions, function(copies))) if len(copies) else result


def split_batches(x: Array) -> list[Array]:
    """Split `x` into consecutive batches with a bounded number of rows."""
    return [
        x[start : start + _BATCH_ROW_COUNT] for start in range(0, len(x) or 1, _BATCH_ROW_COUNT)
    ]


def subsample_rows(rows: Array, row_count: int) -> Array:
    """Return up to `row_count` of `rows`, drawn uniformly with a fixed seed."""
    if len(rows) <= row_count:
        return rows
    return np.sort(np.random.RandomState(0).permutation(rows)[:row_count])


def to_view(x: Matrix) -> MatrixView:
    """Return `x` as a view."""
    return x if isinstance(x, MatrixView) else MatrixView(x, np.arange(len(x)))


def select_metric_input(x: Matrix) -> MatrixView:
    """Return `x`, without its perturbed copies if the metric must be sensitive to perturbations."""
    view = to_view(x)
    return replace(view, augmented=None) if view.is_sensitive else view


def select_rows(x: Matrix, rows: Array) -> MatrixView:
    """Return a view of the given rows of `x`."""
    view = to_view(x)
    return replace(view, rows=view.rows[rows])


def select_columns(x: Matrix, columns: Array) -> MatrixView:
    """Return a view of the given columns of `x`."""
    view = to_view(x)
    return replace(view, columns=columns if view.columns is None else view.columns[columns])
