"""The features of one candidate, and the application of its transforms."""

from dataclasses import dataclass, replace

import numpy as np

from texent._utils.arrays import Array
from texent.descriptors.base import Axis
from texent.learning.base import (
    ColumnSelector,
    Transform,
    TransformContext,
)
from texent.learning.pipeline import Step
from texent.learning.views import Matrix, MatrixView


def build_index_axis(length: int) -> Axis:
    """Return the axis of features that form no curve."""
    return Axis("feature", np.arange(1, length + 1), "value")


@dataclass(frozen=True)
class FeatureSet:
    """The features of one candidate, with the transforms that were and will be applied.

    Attributes
    ----------
    x : ndarray
        One row per sample.
    names : list of str
        The name of each column.
    axes : list of Axis
        One for each curve among the columns.
    pending : tuple of Transform
        The transforms that are not fitted yet.
    steps : tuple of (Transform, dict)
        The transforms that produced `x`, with their states.
    blocks : tuple of int
        The column counts of descriptor families that are fitted separately and then fused.
    augmented : (ndarray, ndarray), optional
        Row indices, and the features of perturbed copies of those rows. A copy is used by
        `kernel-ridge` wherever its original is a training row, and is never tested.
    """

    x: Array
    names: list[str]
    axes: list[Axis]
    pending: tuple[Transform, ...]
    steps: tuple[Step, ...] = ()
    blocks: tuple[int, ...] = ()
    augmented: tuple[Array, Array] | None = None

    def fit_next_transform(self, x: Matrix, context: TransformContext) -> FeatureSet:
        """Fit the next transform on `x`, and update everything except the feature values."""
        transform = self.pending[0]
        state = transform.fit(
            x, context._replace(axes=self.axes, names=self.names, blocks=self.blocks)
        )
        names, blocks = transform.get_column_names(state, self.names), []
        if isinstance(transform, ColumnSelector):
            stops = np.searchsorted(state["kept"], np.cumsum(self.blocks))
            blocks = [count for count in np.diff(stops, prepend=0).tolist() if count]
        return replace(
            self,
            names=names,
            axes=[build_index_axis(len(names))._replace(quantity=f"{transform.name} value")],
            pending=self.pending[1:],
            steps=(*self.steps, (transform, state)),
            blocks=tuple(blocks),
        )

    def apply_next_transform(self, context: TransformContext) -> FeatureSet:
        """Fit the next transform on all rows, and apply it."""
        fitted = self.fit_next_transform(self.select_rows(np.arange(len(self.x))), context)
        transform, state = fitted.steps[-1]
        augmented = self.augmented and (
            self.augmented[0],
            transform.apply(state, self.augmented[1]),
        )
        return replace(fitted, x=transform.apply(state, self.x), augmented=augmented)

    def apply_fixed_transforms(self) -> FeatureSet:
        """Apply the leading transforms that do not learn, once for all folds."""
        if not self.pending or self.pending[0].learns:
            return self
        return self.apply_next_transform(TransformContext([])).apply_fixed_transforms()

    def select_rows(self, rows: Array) -> MatrixView:
        """Return a view of the given rows, with their perturbed copies."""
        return MatrixView(self.x, rows, augmented=self.augmented)
