"""Fitted transforms and a fitted classifier, ready to predict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import Classifier, State, Transform, compute_softmax, get_nested_state
from texent.learning.calibration import compress_scores, compute_conformal_threshold
from texent.learning.novelty import compute_novelty, flag_unknown_images
from texent.learning.predictors import Predictor
from texent.learning.views import split_batches

type Step = tuple[Transform, State]


@dataclass
class FittedPipeline:
    """Transforms and a classifier or regressor, each with its fitted state.

    Besides the classifier's own keys, `state` has "feature_count" and, unless it is for
    regression, "class_count" and "classes" (the indices of the classes seen in training).
    """

    steps: tuple[Step, ...]
    classifier: Classifier
    state: State

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_scorer"}

    @property
    def feature_count(self) -> int:
        """The number of features that reach the classifier."""
        return int(self.state["feature_count"][0])

    @property
    def is_regression(self) -> bool:
        """Whether the outputs are predicted values rather than probabilities."""
        return "class_count" not in self.state

    @property
    def has_novelty(self) -> bool:
        """Whether `compute_novelty` and `is_unknown` are available."""
        return "novelty.references" in self.state

    @property
    def has_interval(self) -> bool:
        """Whether `get_interval_half_width` is available."""
        return "residuals" in self.state

    @cached_property
    def _scorer(self) -> Callable[[Array], Array]:
        return Predictor(self.classifier, self.is_regression).build_scorer(self.state)

    def apply_transforms(self, x: Array) -> Array:
        """Return `x` after all transforms."""
        for transform, state in self.steps:
            x = transform.apply(state, x)
        return x

    def predict_outputs(self, x: Array, skipped_step_count: int = 0) -> Array:
        """Return the probabilities of all classes, or one column of predicted values.

        `skipped_step_count` is the number of leading steps that were already applied to `x`.
        """
        return np.vstack(
            [self.convert_scores(s) for s in self._score_batches(x, skipped_step_count)]
        )

    def predict_classes(self, x: Array, skipped_step_count: int = 0) -> Array:
        """Return the index of each row's most probable class, without computing probabilities."""
        best = [scores.argmax(axis=1) for scores in self._score_batches(x, skipped_step_count)]
        return np.asarray(self.state["classes"][np.concatenate(best)])

    def _score_batches(self, x: Array, skipped_step_count: int) -> Iterator[Array]:
        for batch in split_batches(x):
            for transform, state in self.steps[skipped_step_count:]:
                batch = transform.correct_outliers(state, transform.apply(state, batch))
            yield self._scorer(batch)

    def convert_scores(self, scores: Array) -> Array:
        """Convert the classifier's scores to the outputs of `predict_outputs`."""
        if self.is_regression:
            return scores
        if "calibration" in self.state:
            inverse_temperature, scale = self.state["calibration"]
            scores = inverse_temperature * compress_scores(scores, scale)
        probabilities = np.zeros((len(scores), self.state["class_count"][0]))
        probabilities[:, self.state["classes"]] = compute_softmax(scores)
        return probabilities

    def compute_novelty(self, x: Array, outputs: Array) -> Array:
        """Return a score per row that is higher the less the row resembles any training class.

        `outputs` is the result of `predict_outputs(x)`.
        """
        state = get_nested_state("novelty", self.state)
        batches = zip(split_batches(x), split_batches(outputs), strict=True)
        return np.concatenate(
            [compute_novelty(state, self.apply_transforms(rows), p) for rows, p in batches]
        )

    def is_unknown(self, novelty: Array, image_indices: Array, false_alarm_rate: float) -> Array:
        """Return whether each image resembles no training class, in order of image index.

        Parameters
        ----------
        novelty : ndarray
            The result of `compute_novelty`.
        image_indices : ndarray of int
            The image of each window. Distinct values give one decision per window.
        false_alarm_rate : float
            The largest expected fraction of flagged images among new images of known classes.
        """
        state = get_nested_state("novelty", self.state)
        return flag_unknown_images(state, novelty, image_indices, false_alarm_rate)

    def get_interval_half_width(self, coverage: float = 0.9) -> float:
        """Return the absolute error that a new prediction stays within with `coverage`."""
        residuals, groups = self.state["residuals"], self.state["residual_groups"]
        return compute_conformal_threshold(residuals, groups, 1 - coverage)
