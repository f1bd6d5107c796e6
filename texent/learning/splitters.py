"""Cross-validation splits that keep groups and overlapping windows out of the training fold."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any, Literal

import numpy as np
from pydantic import Field

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, format_count, format_truncated_list
from texent._utils.settings import Seed, Settings
from texent.learning.samples import Samples

type Fold = tuple[Array, Array]  # training indices and test indices
INNER_FOLDS = 5
_NEIGHBOUR_OFFSETS = tuple(product((0, -1, 1), repeat=2))


def assign_group_folds(
    y: Array, groups: Array, fold_count: int, random: np.random.RandomState
) -> Array:
    """Return each sample's fold index, stratified by `y` and constant within each group.

    Groups are shuffled, sorted by class, and assigned in turn to the fold with the fewest samples
    of their classes. Ties go to the smallest fold, then to the lowest index.
    """
    _, first_indices, group_indices, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    group_labels = y[first_indices]
    order = random.permutation(len(first_indices))
    order = order[np.argsort(group_labels[order], kind="stable")]
    group_folds = np.empty(len(order), int)
    if np.ptp(group_sizes) == 0 and np.array_equal(group_labels[group_indices], y):
        # For single-class groups of equal size, the greedy assignment is a round robin.
        group_folds[order] = np.arange(len(order)) % fold_count
        return group_folds[group_indices]

    class_count = int(y.max()) + 1
    pairs, pair_counts = np.unique(group_indices * class_count + y, return_counts=True)
    class_counts_by_group: list[dict[int, int]] = [{} for _ in range(len(order))]
    for pair, count in zip(pairs.tolist(), pair_counts.tolist(), strict=True):
        class_counts_by_group[pair // class_count][pair % class_count] = count
    fold_counts_by_class = [[0] * fold_count for _ in range(class_count)]
    fold_sizes = [0] * fold_count
    for group in order.tolist():
        rows = [fold_counts_by_class[label] for label in class_counts_by_group[group]]
        loads = rows[0] if len(rows) == 1 else list(map(sum, zip(*rows, strict=True)))
        group_folds[group] = fold = min(zip(loads, fold_sizes, range(fold_count), strict=True))[2]
        for label, count in class_counts_by_group[group].items():
            fold_counts_by_class[label][fold] += count
            fold_sizes[fold] += count
    return group_folds[group_indices]


def select_disjoint_windows(samples: Samples) -> tuple[Array, Array]:
    """Select windows that share no pixel, greedily by group, row and column.

    The images of a group may be copies or slices, so they share one coordinate system. Returns
    the selected indices, and a (window, selected window) row for each overlap.
    """
    height, width = samples.shape
    groups = samples.groups.tolist()
    rows, columns = samples.corners.T.tolist()
    # A grid cell of the window's size contains at most one selected corner.
    selected_by_cell: dict[tuple[int, int, int], int] = {}

    def find_overlaps(index: int) -> list[int]:
        group, row, column = groups[index], rows[index], columns[index]
        cell_row, cell_column = row // height, column // width
        return [
            other
            for down, right in _NEIGHBOUR_OFFSETS
            if (other := selected_by_cell.get((group, cell_row + down, cell_column + right)))
            is not None
            and abs(rows[other] - row) < height
            and abs(columns[other] - column) < width
        ]

    for index in np.lexsort((columns, rows, groups)).tolist():
        cell = groups[index], rows[index] // height, columns[index] // width
        if cell not in selected_by_cell and not find_overlaps(index):
            selected_by_cell[cell] = index
    overlaps = [(index, other) for index in range(len(groups)) for other in find_overlaps(index)]
    return np.array(list(selected_by_cell.values())), np.array(overlaps)


def generate_spatial_folds(samples: Samples, fold_count: int) -> list[Fold]:
    """Split each group's disjoint windows into at most `fold_count` consecutive test blocks.

    A fold trains on the windows that overlap none of its test windows. If classes are regions of
    the same file, each class is split instead of each group, so that every fold has every class.
    """
    selected, overlaps = select_disjoint_windows(samples)
    if not samples.has_multiclass_groups():
        return _split_strata(samples, samples.groups, selected, overlaps, fold_count)
    if not np.array_equal(*samples.y[overlaps.T]):
        # Overlapping classes may be stacked images, whose common positions are split once.
        folds = _split_strata(samples, samples.groups, selected, overlaps, fold_count)
        if samples.targets is not None or all(
            np.isin(samples.y[test], samples.y[train]).all() for train, test in folds
        ):
            return folds
    return _split_strata(samples, samples.y, selected, overlaps, fold_count)


def _split_strata(
    samples: Samples, strata: Array, selected: Array, overlaps: Array, fold_count: int
) -> list[Fold]:
    """Build spatial folds from consecutive blocks of each stratum's `selected` windows."""
    selected = selected[np.argsort(strata[selected], kind="stable")]
    _, starts, counts = np.unique(strata[selected], return_index=True, return_counts=True)
    if samples.targets is not None:
        # A regression stratum need not occur in every fold, so only the total count limits.
        fold_count = min(fold_count, len(selected))
        if fold_count < 2:
            raise TexentError(
                "a spatial split needs two disjoint windows, but the images contain one. "
                "Choose a smaller `window`."
            )
    else:
        undersized = ~np.isin(strata, strata[selected[starts[counts > 1]]])
        if undersized.any():
            names = [samples.classes[label] for label in np.unique(samples.y[undersized])]
            raise TexentError(
                "a spatial split needs two disjoint windows in each image, but images of "
                f"{format_truncated_list(names)} contain one. Choose a smaller `window`."
            )
        fold_count = min(fold_count, int(counts.min()))
    positions, sizes = np.arange(len(selected)), np.repeat(counts, counts)
    blocks = (positions - np.repeat(starts, counts)) * fold_count // sizes
    fold_indices = np.full(len(samples.y), -1)
    # Strata with fewer windows than folds are assigned round robin, so that no fold is empty.
    is_small = sizes < fold_count
    blocks[is_small] = np.arange(is_small.sum()) % fold_count
    fold_indices[selected] = blocks
    same_corner = (samples.corners[overlaps[:, 0]] == samples.corners[overlaps[:, 1]]).all(axis=1)
    copies, originals = overlaps[same_corner].T
    fold_indices[copies] = fold_indices[originals]
    overlap_folds = fold_indices[overlaps[:, 1]]
    folds = []
    for fold in range(fold_count):
        is_training = np.ones(len(samples.y), bool)
        is_training[overlaps[overlap_folds == fold, 0]] = False
        folds.append((np.flatnonzero(is_training), np.flatnonzero(fold_indices == fold)))
    return folds


class _LazyFolds(Sequence[Fold]):
    """Folds built on access from each repeat's fold indices: leave-one-out has one per group."""

    def __init__(self, assignments: list[Array]) -> None:
        self._folds = [(indices, fold) for indices in assignments for fold in np.unique(indices)]

    def __len__(self) -> int:
        return len(self._folds)

    def __getitem__(self, index: Any) -> Any:
        fold_indices, fold = self._folds[index]
        is_test = fold_indices == fold
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)


class Validation(Settings):
    """The split strategy and its parameters."""

    split: Literal[
        "auto",
        "stratified",
        "grouped",
        "leave-one-out",
        "leave-one-group-out",
        "spatial",
        "given",
        "windows",
    ] = "auto"
    folds: int = Field(default=10, ge=2, le=limits.MAX_FOLDS)
    repeats: int = Field(default=1, ge=1, le=limits.MAX_REPEATS)
    seed: Seed = 0
    tuning: Literal["nested", "test-folds"] = "nested"

    @property
    def leaks(self) -> bool:
        """Whether test data can influence training."""
        return self.split == "windows" or self.tuning == "test-folds"

    def resolve_split_strategy(self, samples: Samples) -> Validation:
        """Replace the split "auto" with "given", "spatial" or "grouped".

        The split is spatial if each class has one image, or if groups hold several classes,
        are too few for a grouped split, and have enough disjoint windows for a spatial one.
        """
        if self.split != "auto":
            return self
        if samples.given is not None:
            return self.replace(split="given")
        if _has_one_image_per_class(samples):
            return self.replace(split="spatial")
        if _count_available_units(samples, samples.groups) < 2 and samples.has_multiclass_groups():
            with suppress(TexentError):
                generate_spatial_folds(samples, self.folds)
                return self.replace(split="spatial")
        return self.replace(split="grouped")

    def generate_splits(self, samples: Samples) -> Sequence[Fold]:
        """Return the training and test indices of each fold of each repeat."""
        split = self.resolve_split_strategy(samples).split
        if split == "given":
            return [_build_given_fold(samples)]
        if split == "spatial":
            return generate_spatial_folds(samples, self.folds)
        units = np.arange(len(samples.y)) if split == "windows" else samples.groups
        unit_count = _count_available_units(samples, units)
        if unit_count < 2:
            raise _build_single_group_error(samples, units)
        if split.startswith("leave-one"):
            limits.check_range(
                "the number of groups to leave out",
                len(np.unique(units)),
                2,
                limits.MAX_LEAVE_OUT_GROUPS,
            )
            return _LazyFolds([units])
        fold_count = min(self.folds, unit_count)
        random = np.random.RandomState(self.seed)
        return _LazyFolds(
            [assign_group_folds(samples.y, units, fold_count, random) for _ in range(self.repeats)]
        )

    def generate_inner_splits(self, training: Samples) -> Sequence[Fold]:
        """Return folds within `training` for tuning, or no folds if it is too small to split."""
        if self.split in ("spatial", "windows"):
            inner = Validation(split=self.split)
        elif _has_one_image_per_class(training) or training.has_multiclass_groups():
            inner = Validation(split="auto")
        else:
            # Spatial folds would tune for recognizing images, but the outer folds test new ones.
            inner = Validation(split="grouped")
        try:
            return inner.replace(folds=INNER_FOLDS, seed=self.seed).generate_splits(training)
        except TexentError:
            return []

    def describe_splits(self, samples: Samples, folds: Sequence[Fold]) -> str:
        """Describe `folds`, the result of `generate_splits`, for a report."""
        split = self.resolve_split_strategy(samples).split
        if split == "given":
            return self._describe_given_split(samples, folds[0])
        if split == "spatial":
            return _describe_spatial_split(samples, len(folds))
        grouping = _describe_grouping(samples, split)
        if split.startswith("leave-one"):
            return f"Leave one out, {format_count(len(folds), 'time')}{grouping}."
        fold_count = len(folds) // self.repeats
        text = f"{fold_count} stratified folds"
        if fold_count < self.folds:
            subject = "the smallest class" if samples.targets is None else "the data set"
            text += f" ({subject} has only {fold_count} images or groups)"
        if self.repeats > 1:
            text += f", repeated {self.repeats} times"
        if self.seed > 0:
            text += f", seed {self.seed}"
        return f"{text}{grouping}."

    def _describe_given_split(self, samples: Samples, fold: Fold) -> str:
        train, test = fold
        text = f"The given split: {len(train):,} to train, {len(test):,} to test."
        if excluded_count := len(samples.y) - len(train) - len(test):
            text += (
                f" {excluded_count:,} more share a group or their pixels with a test image: "
                "not used."
            )
        if self.repeats > 1:
            text += " Folds and repeats apply only to a grouped split."
        return text


def _describe_spatial_split(samples: Samples, fold_count: int) -> str:
    text = (
        f"{fold_count} spatial folds: no test pixel appears in training. This tests new "
        "regions of the same photographs, not new photographs."
    )
    if _count_available_units(samples, samples.groups) > 1:
        text += " A grouped split would test those."
    return text


def _describe_grouping(samples: Samples, split: str) -> str:
    group_count, image_count = len(np.unique(samples.groups)), len(np.unique(samples.images))
    has_windows = image_count < len(samples.y)
    if split == "windows":
        return " over windows, which may overlap across folds" if has_windows else ""
    if group_count < image_count:
        return (
            f"; each of the {group_count:,} groups (related or duplicate images) stays in one fold"
        )
    return "; the windows of an image stay in one fold" if has_windows else ""


def _has_one_image_per_class(samples: Samples) -> bool:
    return samples.targets is None and samples.count_units_per_class(samples.images).max() == 1


def _count_available_units(samples: Samples, units: Array) -> int:
    """Count the `units` of the smallest class or, for regression, of the whole data set."""
    if samples.targets is not None:
        return len(np.unique(units))
    counts = samples.count_units_per_class(units)
    return int(counts[counts > 0].min())


def _build_single_group_error(samples: Samples, units: Array) -> TexentError:
    if samples.targets is not None:
        return TexentError(
            "the data set has only one image or group, which cannot be in both the training and "
            "the test fold. Add images, or change `groups`."
        )
    labels = np.flatnonzero(samples.count_units_per_class(units) == 1)
    names = format_truncated_list((samples.classes[label] for label in labels), 50)
    return TexentError(
        "these classes have only one image or group, which cannot be in both the training and "
        f"the test fold: {names}. Files that share an image or page are one group. "
        "Add images, exclude those classes, or change `groups`."
    )


def _build_given_fold(samples: Samples) -> Fold:
    """Return the predefined split, without the training samples that are in a test group."""
    if samples.given is None:
        raise TexentError("`split` 'given' needs train/ and test/ directories, or a split column.")
    test = np.flatnonzero(samples.given)
    train = np.flatnonzero(~np.isin(samples.groups, samples.groups[test]))
    if samples.targets is not None:
        if len(train) == 0:
            raise TexentError("every training image shares a group or pixels with a test image.")
    elif missing := [samples.classes[c] for c in np.setdiff1d(samples.y[test], samples.y[train])]:
        raise TexentError(
            "these classes have no training image outside the test images' groups and "
            f"duplicates: {format_truncated_list(missing)}."
        )
    return train, test
