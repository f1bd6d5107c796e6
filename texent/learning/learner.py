"""Selection, fitting and calibration of a pipeline on a set of training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.parallel import map_in_threads
from texent.learning.base import (
    Classifier,
    ColumnSelector,
    InnerFolds,
    State,
    TransformContext,
    add_key_prefix,
    encode_labels,
    subsample_balanced,
)
from texent.learning.calibration import fit_calibration
from texent.learning.classifiers import KNN, LDA, NaiveBayes
from texent.learning.feature_set import FeatureSet
from texent.learning.invariance import Invariance
from texent.learning.novelty import fit_novelty
from texent.learning.pipeline import FittedPipeline, Step
from texent.learning.predictors import Predictor
from texent.learning.samples import Samples
from texent.learning.splitters import Fold, Validation
from texent.learning.tile_counts import equalize_tile_counts
from texent.learning.views import Matrix, select_columns, select_rows, subsample_rows

_MIN_CALIBRATION_GROUP_COUNT = 500
_MAX_CALIBRATION_TRAIN_COUNT = 6000
_MAX_CALIBRATION_TEST_COUNT = 2000


@dataclass(frozen=True)
class Learner:
    """Fits pipelines on subsets of `samples`, with inner folds of the kind of `validation`."""

    classifier: Classifier
    validation: Validation
    samples: Samples

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self.classifier, self.samples.targets is not None)

    def build_context(self, samples: Samples, inner: InnerFolds) -> TransformContext:
        """Return the context of transforms that are fitted on `samples`."""
        return TransformContext(
            [], samples.y, self.classifier, inner, groups=samples.groups, targets=samples.targets
        )

    def _select_training_rows(self, train: Array) -> Array:
        samples = self.samples
        if samples.disjoint is None or self.validation.split in ("spatial", "windows"):
            return train
        tiles = samples.y[train], samples.images[train], samples.disjoint[train]
        return np.asarray(train[equalize_tile_counts(*tiles)])

    def check_size(self, features: FeatureSet) -> None:
        """Raise `TexentError` if `features` is known to exceed the classifier's limits."""
        if all(isinstance(transform, Invariance) for transform in features.pending):
            feature_count = max(features.blocks, default=features.x.shape[1])
            self.classifier.check_size(len(features.x), feature_count, len(self.samples.classes))

    def _build_pipeline(
        self, steps: tuple[Step, ...], state: State, feature_count: int
    ) -> FittedPipeline:
        sizes = {"feature_count": np.array([feature_count])}
        if self.samples.targets is None:
            sizes["class_count"] = np.array([len(self.samples.classes)])
        return FittedPipeline(steps, self.classifier, state | sizes)

    def fit_candidate(
        self, features: FeatureSet, train: Array, for_model: bool = False
    ) -> FittedPipeline:
        """Fit the pending transforms and the classifier on the rows `train`."""
        train = self._select_training_rows(train)
        x, samples = features.select_rows(train), self.samples.select_rows(train)
        inner = cache(lambda: self.validation.generate_inner_splits(samples))
        context = self.build_context(samples, inner)
        while features.pending:
            features = features.fit_next_transform(x, context)
            transform, state = features.steps[-1]
            if isinstance(transform, ColumnSelector):
                x = select_columns(x, state["kept"])
            else:
                x = x.apply(partial(transform.apply, state))
        for _, state in features.steps:
            if "is_sensitive" in state:
                x = replace(x, is_sensitive=bool(state["is_sensitive"][0]))
        responses = samples.y if samples.targets is None else samples.targets
        state = self._predictor.fit(x, responses, inner, features.blocks)
        fitted = self._build_pipeline(features.steps, state, x.shape[1])
        if for_model:
            self._calibrate_pipeline(fitted, x, samples, inner())
        return fitted

    def _calibrate_pipeline(
        self, fitted: FittedPipeline, x: Matrix, samples: Samples, inner_folds: Sequence[Fold]
    ) -> None:
        """Add to the state what is estimated from held-out predictions of the training rows."""
        y, groups, images = samples.y, samples.groups, samples.images
        if self.validation.resolve_split_strategy(samples).split in ("spatial", "windows"):
            groups = images = np.arange(len(y))  # These splits hold out windows, not images.
        responses = y if samples.targets is None else samples.targets
        folds, fold_scores, held_out = [], [], np.empty(0, int)
        for train, test in inner_folds:
            if fitted.is_regression:
                train = subsample_rows(train, _MAX_CALIBRATION_TRAIN_COUNT)
            elif np.isin(y, y[train]).all():
                train = train[subsample_balanced(y[train], _MAX_CALIBRATION_TRAIN_COUNT)]
            else:
                continue
            test = subsample_rows(test, _MAX_CALIBRATION_TEST_COUNT)
            state = self._predictor.refit(fitted.state, select_rows(x, train), responses[train])
            fold_scores.append(self._predictor.build_scorer(state)(x[test]))
            folds.append((train, test))
            held_out = np.append(held_out, test)
            if len(np.unique(groups[held_out])) >= _MIN_CALIBRATION_GROUP_COUNT:
                break
        if not folds:
            return
        scores, groups, images = np.vstack(fold_scores), groups[held_out], images[held_out]
        if fitted.is_regression:
            residuals = np.abs(scores[:, 0] - responses[held_out])
            fitted.state |= {"residuals": residuals, "residual_groups": groups}
            return
        if self.classifier.needs_calibration and "block_weights" not in fitted.state:
            labels = encode_labels(y)[1][held_out]
            fitted.state["calibration"] = fit_calibration(scores, labels)
        novelty = fit_novelty(x, y, folds, fitted.convert_scores(scores), groups, images)
        fitted.state |= add_key_prefix("novelty", novelty)

    def _is_plain(self, features: FeatureSet) -> bool:
        """Return whether a fold fits only one classifier, directly on `features.x`."""
        return not features.pending and len(features.blocks) < 2 and self.samples.targets is None

    def shares_fold_work(self, features: FeatureSet) -> bool:
        """Return whether the folds of `features` can reuse sums or distances over all rows."""
        return self._is_plain(features) and isinstance(self.classifier, NaiveBayes | KNN | LDA)

    def build_fold_fitter(self, features: FeatureSet) -> Callable[[Array], FittedPipeline]:
        """Return `fit_candidate` as a function of `train`, sharing work between its calls."""
        if self._is_plain(features) and (
            fit_fold := self.classifier.build_fold_fitter(features.x, self.samples.y)
        ):
            feature_count = features.x.shape[1]
            return lambda train: self._build_pipeline(
                features.steps, fit_fold(self._select_training_rows(train)), feature_count
            )
        return lambda train: self.fit_candidate(features, train)

    def _predict_folds(self, features: FeatureSet, folds: Sequence[Fold]) -> list[Array]:
        """Return the predicted class or value of each fold's test rows."""
        if self._is_plain(features) and isinstance(self.classifier, KNN):
            selected = [(self._select_training_rows(train), test) for train, test in folds]
            if predictions := self.classifier.predict_folds(features.x, self.samples.y, selected):
                return predictions
        fit_fold, step_count = self.build_fold_fitter(features), len(features.steps)
        tasks = ((fit_fold(train), features.x[test]) for train, test in folds)
        if self.samples.targets is None:
            return [fitted.predict_classes(x, step_count) for fitted, x in tasks]
        return [fitted.predict_outputs(x, step_count)[:, 0] for fitted, x in tasks]

    def _score_rows(self, predicted: Array, rows: Array) -> float:
        if self.samples.targets is None:
            return 100 * int(np.count_nonzero(predicted == self.samples.y[rows])) / len(rows)
        return -float(np.mean((predicted - self.samples.targets[rows]) ** 2))

    def _compute_scores(
        self, features: FeatureSet, splits: Sequence[Sequence[Fold]]
    ) -> list[float]:
        """Return `compute_score` of each list of folds in `splits`, sharing work between them."""
        predictions = iter(self._predict_folds(features, list(chain.from_iterable(splits))))
        scores = [
            float(np.mean([self._score_rows(next(predictions), test) for _, test in folds]))
            for folds in splits
        ]
        return [round(score, 9) for score in scores] if self.samples.targets is None else scores

    def compute_score(self, features: FeatureSet, folds: Sequence[Fold]) -> float:
        """Return the mean over `folds` of the accuracy in percent, or of minus the squared error.

        Accuracies are rounded so that equal ones tie.
        """
        return self._compute_scores(features, [folds])[0]

    def select_candidates(
        self, candidates: Sequence[FeatureSet], training_sets: Sequence[Array]
    ) -> list[int]:
        """Return the index of the best candidate on the inner folds of each of `training_sets`."""
        splits = []
        for train in training_sets:
            inner_folds = self.validation.generate_inner_splits(self.samples.select_rows(train))
            if not inner_folds:
                raise TexentError(
                    "choose needs two images or groups of each class in every training fold."
                )
            splits.append([(train[a], train[b]) for a, b in inner_folds])
        map_candidates = map_in_threads if len(splits) > 1 else map
        scores = map_candidates(lambda features: self._compute_scores(features, splits), candidates)
        return [int(index) for index in np.argmax(list(scores), axis=0)]

    def fit(
        self, candidates: Sequence[FeatureSet], train: Array, for_model: bool = False
    ) -> tuple[int, FittedPipeline]:
        """Select a candidate on inner folds of the rows `train`, and fit it on those rows.

        Parameters
        ----------
        candidates : sequence of FeatureSet
            The alternatives. A tie goes to the first.
        train : ndarray of int
            The indices of the training rows.
        for_model : bool
            Also fit the novelty score and calibrate the probabilities or, for regression, the
            prediction interval. This changes no row's predicted class or value.

        Returns
        -------
        best : int
            The index of the selected candidate.
        fitted : FittedPipeline
            The pipeline of that candidate.
        """
        for candidate in candidates:
            self.check_size(candidate)
        best = self.select_candidates(candidates, [train])[0] if len(candidates) > 1 else 0
        return best, self.fit_candidate(candidates[best], train, for_model)
