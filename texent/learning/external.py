"""Adapters that fit users' scikit-learn estimators inside texent's folds."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self, override

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.settings import convert_plain_data
from texent.descriptors.external import get_object_name
from texent.learning.base import Classifier, InnerFolds, Scorer, State, Transform, TransformContext
from texent.learning.views import Matrix

_MIN_PROBABILITY = 1e-300  # keeps the logarithm finite
_PROMOTION_MARGIN = 1e-4


def _copy_input(x: Array) -> Any:
    """Copy features. A column of images becomes a stack or, if their sizes differ, a list."""
    if x.dtype != object:
        return x.copy()
    images = list(x[:, 0])
    if len({image.shape for image in images}) == 1:
        return np.stack(images)
    return [image.copy() for image in images]


def _call_method(estimator: Any, method: str, x: Array, *arguments: Any) -> Any:
    """Call a method on a copy of `x`, because estimators may modify their input in place."""
    try:
        return getattr(estimator, method)(_copy_input(x), *arguments)
    except ValueError as error:
        raise TexentError(f"{get_object_name(estimator)}.{method} failed: {error}") from error


def _fit_copy(estimator: Any, x: Array, y: Array | None) -> Any:
    """Fit an unfitted copy. Unset seeds become 0, so that results are reproducible."""
    if hasattr(estimator, "get_params"):
        from sklearn.base import clone

        estimator = clone(estimator)
        for key, value in estimator.get_params().items():
            if key.endswith("random_state") and value is None:
                estimator.set_params(**{key: 0})
    else:
        estimator = copy.deepcopy(estimator)
    _call_method(estimator, "fit", x, None if y is None else y.copy())
    return estimator


def _promote_predicted_class(scores: Array, is_predicted: Array) -> Array:
    """Raise the score of each row's predicted class just above the highest, where it is lower.

    `predict` may apply its own threshold. The margin grows with the class's original score, which
    preserves the order of the rows for the ROC curve.
    """
    highest = scores.max(axis=1, keepdims=True)
    is_promoted = is_predicted & (scores.argmax(axis=1) != is_predicted.argmax(axis=1))[:, None]
    margins = _PROMOTION_MARGIN * (1 + 1 / (1 + highest - scores))
    return np.where(is_promoted, highest + margins, scores)


def _is_one_versus_one(estimator: Any) -> bool:
    """Return whether `decision_function` has a column per pair of classes, as an SVC's can."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return any(
        key.endswith("decision_function_shape") and value == "ovo"
        for key, value in parameters.items()
    )


def _wrap_object(value: object) -> Array:
    wrapper = np.empty(1, object)
    wrapper[0] = value
    return wrapper


class EstimatorClassifier(Classifier):
    """Any object with `fit` and `predict`. Its state holds the fitted object."""

    name = "estimator"
    estimator: Any

    def _create_state(self, x: Array, y: Array) -> State:
        return {"estimator": _wrap_object(_fit_copy(self.estimator, x, y))}

    def _get_fitted(self, state: State) -> Any:
        return state["estimator"][0]

    @override
    def fit_encoded(self, x: Array, y: Array, inner: InnerFolds) -> State:
        return self._create_state(x, y) | {"label_count": np.array([y.max() + 1])}

    @override
    def build_scorer(self, state: State) -> Scorer:
        fitted, labels = self._get_fitted(state), np.arange(state["label_count"][0])
        has_class_margins = hasattr(fitted, "decision_function") and (
            len(labels) == 2 or not _is_one_versus_one(fitted)
        )

        def compute_scores(x: Array) -> Array:
            is_predicted = np.reshape(_call_method(fitted, "predict", x), (-1, 1)) == labels
            if not is_predicted.any(axis=1).all():
                name = get_object_name(fitted)
                raise TexentError(f"{name} predicts values that are not classes.")
            scores = np.log(is_predicted + _MIN_PROBABILITY)
            if hasattr(fitted, "predict_proba"):
                probabilities = np.asarray(_call_method(fitted, "predict_proba", x), float)
                scores = np.log(probabilities + _MIN_PROBABILITY)
            elif has_class_margins:
                margins = np.asarray(_call_method(fitted, "decision_function", x), float)
                scores = margins if margins.ndim == 2 else np.outer(margins, [0, 1])
            return _promote_predicted_class(scores, is_predicted)

        return compute_scores

    @override
    def fit_regressor(self, x: Matrix, targets: Array, inner: InnerFolds = list) -> State:
        return self._create_state(x[:], targets)

    @override
    def build_regressor(self, state: State) -> Callable[[Array], Array]:
        fitted = self._get_fitted(state)
        return lambda x: np.ravel(_call_method(fitted, "predict", x))


class PluginClassifier(EstimatorClassifier):
    """An estimator from an entry point. It is stored as its training data, and refitted."""

    factory: Callable[..., Any]
    arguments: dict[str, Any]

    @classmethod
    def from_factory(cls, factory: Callable[..., Any], parameters: Any) -> Self:
        """Call the class or function `factory` with a config's parameters."""
        arguments = convert_plain_data(dict(parameters or {}))
        try:
            return cls(estimator=factory(**arguments), factory=factory, arguments=arguments)
        except TypeError as error:
            raise TexentError(f"{error}.") from None

    @override
    def get_config_parameters(self) -> dict[str, Any]:
        return self.arguments

    @override
    def _create_state(self, x: Array, y: Array) -> State:
        return {"x": x, "y": y}

    @override
    def _get_fitted(self, state: State) -> Any:
        return _fit_copy(self.estimator, state["x"], state["y"])


class EstimatorTransform(Transform):
    """Any object with `fit` and `transform`, applied to images or to features."""

    name = "transformer"
    estimator: Any

    @override
    def fit(self, x: Matrix, context: TransformContext) -> State:
        responses = context.y if context.targets is None else context.targets
        fitted = _fit_copy(self.estimator, x[:], responses if self.learns else None)
        state = {"estimator": _wrap_object(fitted)}
        return state | {"column_count": np.array([self.apply(state, x[:1]).shape[1]])}

    @override
    def apply(self, state: State, x: Array) -> Array:
        values = _call_method(state["estimator"][0], "transform", x)
        values = values.toarray() if hasattr(values, "toarray") else values
        return np.asarray(values, float).reshape(len(x), -1)

    @override
    def get_column_names(self, state: State, input_names: Sequence[str]) -> list[str]:
        prefix = get_object_name(self.estimator).lower()
        return [f"{prefix}_{index + 1}" for index in range(state["column_count"][0])]


class StatelessTransform(EstimatorTransform):
    """A transformer whose tags declare that it needs no fitting. It runs once for all folds."""

    learns = False


def wrap_transformer(estimator: Any) -> EstimatorTransform:
    """Return the transform that applies a scikit-learn transformer."""
    tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
    is_stateless = tags is not None and not tags.requires_fit and not hasattr(estimator, "steps")
    return (StatelessTransform if is_stateless else EstimatorTransform)(estimator=estimator)


def get_method_name(method: Classifier | Transform) -> str:
    """Return the name of a built-in method, or the class name of the estimator that it wraps."""
    if isinstance(method, EstimatorClassifier | EstimatorTransform):
        return get_object_name(method.estimator)
    return method.name
