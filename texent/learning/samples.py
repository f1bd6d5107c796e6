"""The labels, groups and positions of a data set's windows."""

from dataclasses import dataclass

import numpy as np

from texent._utils.arrays import Array


@dataclass(frozen=True)
class Samples:
    """The labels, groups and positions of the windows to split.

    Attributes
    ----------
    y
        Index into `classes` of each window: its class or, for regression, its quantile stratum.
    groups
        Group ID of each window. A group may contain several classes.
    images
        Index of each window's image or region.
    corners
        Row and column of each window's top left pixel in its file.
    shape
        Height and width of a window.
    classes
        Names of the classes or strata.
    given
        True for the test windows of a predefined split; None without such a split.
    targets
        Regression target of each window; None for classification.
    disjoint
        If the windows are tiles of images that differ in size or mask, flags of some that do not
        overlap; None otherwise.
    """

    y: Array
    groups: Array
    images: Array
    corners: Array
    shape: tuple[int, int]
    classes: list[str]
    given: Array | None = None
    targets: Array | None = None
    disjoint: Array | None = None

    def select_rows(self, indices: Array) -> Samples:
        """Return the samples at `indices`, without the predefined split."""
        return Samples(
            self.y[indices],
            self.groups[indices],
            self.images[indices],
            self.corners[indices],
            self.shape,
            self.classes,
            targets=None if self.targets is None else self.targets[indices],
        )

    def count_units_per_class(self, units: Array) -> Array:
        """Count the distinct values of `units`, such as group IDs, in each class."""
        pairs = np.unique(units.astype(np.int64) * len(self.classes) + self.y)
        return np.bincount(pairs % len(self.classes), minlength=len(self.classes))

    def has_multiclass_groups(self) -> bool:
        """Return whether any group contains more than one class."""
        return bool(self.count_units_per_class(self.groups).sum() > len(np.unique(self.groups)))
