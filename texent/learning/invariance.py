"""The decision, from training rows alone, which invariances would merge classes.

A linear probe is fitted to each half of a sample and scored on the other half. An invariance is
dropped only if that lowers the held-out loss both substantially and significantly.
"""

from collections.abc import Sequence
from typing import override

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import (
    ColumnSelector,
    State,
    TransformContext,
    add_key_prefix,
    get_nested_state,
)
from texent.learning.discriminants import KernelRidge
from texent.learning.lighting_fallback import apply_lighting_fallback, fit_lighting_fallback
from texent.learning.probe import ClassStatistics, sample_class_rows
from texent.learning.views import Matrix, select_columns, subsample_rows

# The substring that marks the names of the columns that depend on each property.
_MARKERS = {
    "direction": "_direction_",
    "contrast": "_lighting_contrast_",
    "colour": "_lighting_colour_",
    "brightness": "_lighting_level_",
}
_MAX_PERTURBATION_COUNT = 300
_MAX_CLASS_COUNT = 250

# The absolute and relative loss reduction that each step must reach. Rotation and exposure are the
# most common accidental changes, so those invariances are the hardest to drop.
_MIN_GAINS = {
    "direction": (0.025, 0.25),
    "colour": (0.007, 0.08),
    "brightness": (0.025, 0.3),
    "perturbation": (0.025, 0.25),
}
_MIN_T_STATISTIC = 2.0
# The probe overstates errors: below this loss, the classifier itself makes almost none.
_MIN_LOSS = 0.05
# A smaller overall gain suffices if it resolves a confused class.
_MIN_CLASS_GAIN = 0.3
_MIN_CLASS_RELATIVE_GAIN = 0.6
_MIN_CLASS_T_STATISTIC = 1.3
# A gain this large needs no significance test, which five images of each class would often fail.
_DECISIVE_GAIN = 0.12
_DECISIVE_RELATIVE_GAIN = 0.3
_RAMP_WIDTH = 0.4


def _find_marked_columns(names: Sequence[str]) -> dict[str, Array]:
    """Return a boolean mask of the columns that depend on each property."""
    return {
        key: np.array([marker in f"_{name}" for name in names], bool)
        for key, marker in _MARKERS.items()
    }


class Invariance(ColumnSelector):
    """Drop the columns that depend on direction or lighting, unless they separate the classes."""

    name = "invariance"

    @override
    def fit(self, x: Matrix, context: TransformContext) -> State:
        is_marked = np.any(list(_find_marked_columns(context.names).values()), axis=0)
        if is_marked.all() or not is_marked.any():
            return {"kept": np.arange(x.shape[1])}
        # Separately fused blocks that have no marked column take no part in the decision.
        blocks = context.blocks or (x.shape[1],)
        block_indices = np.repeat(np.arange(len(blocks)), blocks)
        columns = np.flatnonzero(np.isin(block_indices, block_indices[is_marked]))
        view = select_columns(x, columns)
        masks = _find_marked_columns([context.names[index] for index in columns.tolist()])
        perturbations = view.compute_perturbations(_MAX_PERTURBATION_COUNT)
        is_used, is_sensitive = _decide_invariances(view, context, masks, perturbations)
        kept = np.setdiff1d(np.arange(x.shape[1]), columns[~is_used])
        state = {
            "kept": kept,
            "is_sensitive": np.array([is_sensitive]),
            "is_available": np.array([mask.any() for mask in masks.values()]),
            "is_used": np.array([is_used[mask].any() for mask in masks.values()]),
        }
        column_sets = np.column_stack([masks["colour"], masks["brightness"]])[is_used]
        if column_sets.any() and context.targets is None:
            used = select_columns(view, np.flatnonzero(is_used))
            fallback = fit_lighting_fallback(
                used, context.y, perturbations[:, is_used], column_sets
            )
            fallback["inputs"] = np.searchsorted(kept, columns[is_used])
            state |= add_key_prefix("fallback", fallback)
        return state

    @override
    def correct_outliers(self, state: State, x: Array) -> Array:
        if not (fallback := get_nested_state("fallback", state)):
            return x
        corrected = x.copy()
        corrected[:, fallback["inputs"]] = apply_lighting_fallback(
            fallback, x[:, fallback["inputs"]]
        )
        return corrected

    @override
    def get_remark(self, state: State) -> str | None:
        if "is_used" not in state:
            return None
        properties = np.array(list(_MARKERS))
        used = properties[state["is_used"]].tolist()
        ignored = properties[state["is_available"] & ~state["is_used"]].tolist()
        if state["is_sensitive"][0]:
            used.append("fine detail")
        remark = f"The classifier uses {_join_words(['texture', *used])}"
        return f"{remark}; it ignores {_join_words(ignored)}." if ignored else f"{remark}."


def _join_words(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def _decide_invariances(
    x: Matrix, context: TransformContext, masks: dict[str, Array], perturbations: Array
) -> tuple[Array, bool]:
    """Return a mask of the columns to use, and whether to be sensitive to the perturbations."""
    is_used = ~(masks["direction"] | masks["colour"] | masks["brightness"])
    class_rows = [rows for rows in sample_class_rows(context.y) if len(rows) > 1]
    if len(class_rows) < 2:
        return is_used, False
    class_rows = [
        class_rows[i] for i in subsample_rows(np.arange(len(class_rows)), _MAX_CLASS_COUNT)
    ]
    test = _SplitHalfTest(x, class_rows, context.groups, perturbations, is_used)
    losses = test.compute_losses(is_used)
    # Colour is tried before brightness, because it survives a change of exposure.
    for option in "direction", "colour", "brightness":
        if masks[option].any():
            new_losses = test.compute_losses(is_used | masks[option])
            if test.is_improvement(losses, new_losses, *_MIN_GAINS[option]):
                is_used, losses = is_used | masks[option], new_losses
    if not len(perturbations):
        return is_used, False
    if is_used[masks["brightness"]].any():  # The perturbations include a change of exposure.
        return is_used, True
    robust_losses = test.compute_losses(is_used, is_robust=True)
    is_sensitive = test.is_improvement(robust_losses, losses, *_MIN_GAINS["perturbation"])
    # This classifier falls back to its robust metric for each image that looks perturbed, so
    # sensitivity costs little, and needs no proof of a gain.
    has_fallback = isinstance(context.classifier, KernelRidge) and context.targets is None
    if has_fallback and (is_sensitive or robust_losses.mean() >= _MIN_LOSS):
        return is_used | masks["brightness"], True
    return is_used, is_sensitive


class _SplitHalfTest:
    """Compares sets of columns by probes that are fitted on one half and scored on the other.

    A unit is the rows of one class and group, and lies in one half. In a class with a single group,
    each row is its own unit.
    """

    def __init__(
        self,
        x: Matrix,
        class_rows: list[Array],
        groups: Array,
        perturbations: Array,
        base_columns: Array,
    ) -> None:
        class_units, unit_count = [], 0
        for rows in class_rows:  # Consecutive indices let their parity split every class in two.
            units = np.unique(groups[rows], return_inverse=True)[1]
            if not units.any():
                units = np.arange(len(rows))
            class_units.append(unit_count + units)
            unit_count += int(units.max()) + 1
        self._units = np.concatenate(class_units)
        self._y = np.repeat(np.arange(len(class_rows)), [len(rows) for rows in class_rows])
        sample = x[np.concatenate(class_rows)]
        self._halves = []
        for is_test in self._units % 2 == 0, self._units % 2 == 1:
            class_sizes = np.bincount(self._y[~is_test])
            statistics = ClassStatistics(sample[~is_test], class_sizes, perturbations, base_columns)
            self._halves.append((statistics, is_test, sample[is_test]))

    def compute_losses(self, columns: Array, is_robust: bool = False) -> Array:
        """Return each row's held-out ramp loss, a continuous error from 0 to 1.

        A row is projected on the line from its class's mean (0) to that of the best other class
        (1). The loss rises linearly over `_RAMP_WIDTH` around the decision boundary at 0.5.
        """
        losses = np.empty(len(self._y))
        for statistics, is_test, test_rows in self._halves:
            probe = statistics.fit_probe(columns, is_robust)
            scores = probe.compute_scores(test_rows)
            rows, own = np.arange(len(scores)), self._y[is_test]
            own_scores = scores[rows, own]
            scores[rows, own] = -np.inf
            other = scores.argmax(axis=1)
            margins = (own_scores - scores[rows, other]) / probe.compute_separations(own, other)
            losses[is_test] = np.clip(0.5 - margins / _RAMP_WIDTH, 0, 1)
        return losses

    def is_improvement(
        self, before: Array, after: Array, min_gain: float, min_relative_gain: float
    ) -> bool:
        """Return whether the loss falls overall, or by most of its value for one confused class."""
        gain, relative, t = self._summarize_gains(before, after, np.zeros_like(self._y))
        is_significant = (gain >= min_gain) & (relative >= min_relative_gain)
        is_significant &= (t >= _MIN_T_STATISTIC) & (before.mean() >= _MIN_LOSS)
        is_decisive = (gain >= _DECISIVE_GAIN) & (relative >= _DECISIVE_RELATIVE_GAIN)
        gain, relative, t = self._summarize_gains(before, after, self._y)
        is_resolved = (gain >= _MIN_CLASS_GAIN) & (relative >= _MIN_CLASS_RELATIVE_GAIN)
        is_resolved &= t >= _MIN_CLASS_T_STATISTIC
        return bool(is_significant.any() or is_decisive.any() or is_resolved.any())

    def _summarize_gains(
        self, before: Array, after: Array, strata: Array
    ) -> tuple[Array, Array, Array]:
        """Return each stratum's mean loss reduction, its relative size, and its t statistic.

        The standard error treats the rows of a unit as correlated. It is at least one over the
        number of units, so that a few identical losses cannot give an infinite statistic.
        """
        row_counts = np.bincount(strata)
        gain = np.bincount(strata, before - after) / row_counts
        relative = gain / (np.bincount(strata, before) / row_counts + 1e-9)
        unit_deviations = np.bincount(self._units, before - after - gain[strata])
        unit_strata = strata[np.unique(self._units, return_index=True)[1]]
        variance = np.bincount(unit_strata, unit_deviations**2) / row_counts**2
        return gain, relative, gain / np.sqrt(variance + np.bincount(unit_strata) ** -2.0)
