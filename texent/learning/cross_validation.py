"""Cross-validation that includes every choice."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent._utils.parallel import map_in_threads
from texent.learning.feature_set import FeatureSet
from texent.learning.learner import Learner
from texent.learning.pipeline import FittedPipeline, Step
from texent.learning.splitters import Fold

_MIN_SHARED_VALUE_COUNT = 2**21  # A smaller table is refitted faster than Numba is imported.
_MAX_SHARED_FOLD_COUNT = 100  # Bounds the memory of the inner folds of all outer folds.


# Takes the pipeline, the index and features of its candidate, and the fold.
type FoldInspector = Callable[[FittedPipeline, int, FeatureSet, Fold], Any]


@dataclass
class FoldResult:
    """The predictions of one fold."""

    test: Array  # The indices of the tested rows.
    outputs: Array  # As `FittedPipeline.predict_outputs` returns them.
    feature_count: int
    remarks: tuple[str, ...] = ()  # The decisions of the transforms that were fitted in the fold.
    inspections: dict[str, Any] = field(default_factory=dict)


@dataclass
class CrossValidationResult:
    """The predictions of all folds, and the choices that they share."""

    folds: list[FoldResult]
    chosen: int | None = None  # The index of the candidate, unless each fold selects its own.
    candidate_accuracies: list[float] | None = None  # `compute_score`, with `tuning: test-folds`.
    steps: tuple[Step, ...] = ()  # The steps that all folds share.
    training_accuracy: float | None = None


def cross_validate(
    learner: Learner,
    candidates: Sequence[FeatureSet],
    folds: Sequence[Fold],
    track: Callable[[Iterator[FoldResult]], Iterator[FoldResult]] = iter,
    on_training: bool = False,
    inspectors: Mapping[str, FoldInspector] | None = None,
    is_repeated: bool = False,
) -> CrossValidationResult:
    """Fit a pipeline on each fold's training rows and predict its test rows.

    Parameters
    ----------
    learner : Learner
        The classifier, the validation settings and the samples.
    candidates : sequence of FeatureSet
        The alternatives among which each fold selects.
    folds : sequence of (ndarray, ndarray)
        The training and test rows of each fold.
    track : callable
        Wraps the iterator of results, to report progress.
    on_training : bool
        Also compute the accuracy of a classifier that is trained and tested on all rows.
    inspectors : mapping of str to callable, optional
        Called with each fold's fitted pipeline. `FoldResult.inspections` holds their results.
    is_repeated : bool
        Whether many such calls follow, so that loading compiled code pays even for a small table.
    """
    samples, result = learner.samples, CrossValidationResult([])
    candidates = list(candidates)
    for candidate in candidates:
        learner.check_size(candidate)
    if learner.validation.tuning == "test-folds":  # The papers' protocol, which leaks test rows.
        context = learner.build_context(samples, lambda: folds)
        for index in range(len(candidates)):
            while candidates[index].pending:
                candidates[index] = candidates[index].apply_next_transform(context)
        if len(candidates) > 1:
            result.candidate_accuracies = list(
                map_in_threads(lambda features: learner.compute_score(features, folds), candidates)
            )
            result.chosen = int(np.argmax(result.candidate_accuracies))
            candidates = [candidates[result.chosen]]
    fit_fold = None
    choices: Sequence[int | None] = [None] * len(folds)
    if len(candidates) == 1:
        result.chosen, result.steps = result.chosen or 0, candidates[0].steps
        if is_repeated or candidates[0].x.size >= _MIN_SHARED_VALUE_COUNT:
            fit_fold = learner.build_fold_fitter(candidates[0])
    elif all(map(learner.shares_fold_work, candidates)) and len(folds) <= _MAX_SHARED_FOLD_COUNT:
        choices = learner.select_candidates(candidates, [train for train, _ in folds])

    def evaluate_fold(fold: Fold, best: int | None) -> FoldResult:
        train, test = fold
        if fit_fold:
            best, fitted = 0, fit_fold(train)
        elif best is None:
            best, fitted = learner.fit(candidates, train)
        else:
            fitted = learner.fit_candidate(candidates[best], train)
        step_count = len(candidates[best].steps)
        outputs = fitted.predict_outputs(candidates[best].x[test], step_count)
        inspections = {
            name: inspect(fitted, best, candidates[best], fold)
            for name, inspect in (inspectors or {}).items()
        }
        remarks = (transform.get_remark(state) for transform, state in fitted.steps[step_count:])
        return FoldResult(
            test, outputs, fitted.feature_count, tuple(filter(None, remarks)), inspections
        )

    indices = range(len(folds))
    result.folds = list(
        track(map_in_threads(lambda i: evaluate_fold(folds[i], choices[i]), indices))
    )
    if on_training and samples.targets is None:
        rows = np.arange(len(samples.y))
        predicted = evaluate_fold((rows, rows), None).outputs.argmax(axis=1)
        result.training_accuracy = 100 * float(np.mean(predicted == samples.y))
    return result
