"""Base classes of classifiers and transforms. Fitted states are arrays, which a model can store."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, override

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.settings import Settings
from texent.descriptors.base import Axis
from texent.learning.splitters import Fold
from texent.learning.views import Matrix

type State = dict[str, Array]
type Scorer = Callable[[Array], Array]  # Features to class log-probabilities, up to a constant.
type InnerFolds = Callable[[], Sequence[Fold]]  # Folds of the training rows, generated on demand.
type FoldFitter = Callable[[Array], State]  # Training row indices to a fitted state.


class Classifier(Settings):
    """The parameters of a classifier. A subclass implements `fit_encoded` and `build_scorer`.

    One that can also predict numbers implements `fit_regressor` and `build_regressor`.
    """

    name: ClassVar[str]
    needs_calibration: ClassVar[bool] = False  # If true, a model calibrates the probabilities.

    @abstractmethod
    def fit_encoded(self, x: Array, y: Array, inner: InnerFolds) -> State:
        """Return the fitted state. `y` contains every integer from 0 to its maximum."""

    @abstractmethod
    def build_scorer(self, state: State) -> Scorer:
        """Return a function that gives one column of scores per class seen by `fit_encoded`."""

    def check_size(self, row_count: int, feature_count: int, class_count: int) -> None:
        """Raise `TexentError` if training data of this size exceeds a limit."""

    def fit(self, x: Matrix, y: Array, inner: InnerFolds = list) -> State:
        """Call `fit_encoded` on the classes that occur in `y`, and store them under "classes"."""
        classes, labels = encode_labels(y)
        self.check_size(len(x), x.shape[1], len(classes))
        return self._learn_from_matrix(x, labels, inner) | {"classes": classes}

    def _learn_from_matrix(self, x: Matrix, y: Array, inner: InnerFolds) -> State:
        """Load all rows and call `fit_encoded`. Override this to read the rows in batches."""
        return self.fit_encoded(x[:], y, inner)

    def refit(self, state: State, x: Matrix, y: Array) -> State:
        """Fit on other rows, with the hyperparameters and the calibration of `state`."""
        return self.fit(x, y)

    def build_fold_fitter(self, x: Array, y: Array) -> FoldFitter | None:
        """Return a faster equivalent of `fit` for subsets of these rows, if there is one."""
        return None

    def predict_prefixes(self, x: Array, y: Array, folds: Sequence[Fold]) -> list[Array]:
        """Return each fold's predictions, with column k from the first k + 1 features."""

        def predict(prefix: Array, train: Array, test: Array) -> Array:
            state = self.fit(prefix[train], y[train])
            return np.asarray(state["classes"][self.build_scorer(state)(prefix[test]).argmax(1)])

        prefixes = [x[:, : index + 1] for index in range(x.shape[1])]
        return [np.column_stack([predict(p, *fold) for p in prefixes]) for fold in folds]

    def check_regression_support(self) -> None:
        """Raise `TexentError` unless this class implements `fit_regressor`."""
        if type(self).fit_regressor is Classifier.fit_regressor:
            raise self._build_regression_error()

    def fit_regressor(self, x: Matrix, targets: Array, inner: InnerFolds = list) -> State:
        """Return the fitted state for numeric `targets`."""
        raise self._build_regression_error()

    def build_regressor(self, state: State) -> Callable[[Array], Array]:
        """Return a function that gives one predicted value for each row."""
        raise self._build_regression_error()

    def refit_regressor(self, state: State, x: Matrix, targets: Array) -> State:
        """Fit on other rows, with the hyperparameters of `state`."""
        return self.fit_regressor(x, targets)

    def _build_regression_error(self) -> TexentError:
        return TexentError(
            f"the classifier '{self.name}' cannot predict a numeric target. Set `classifier` to "
            "kernel-ridge, knn, svm or random-forest."
        )


class TransformContext(NamedTuple):
    """The inputs of a transform other than the feature values."""

    axes: list[Axis]  # One for each curve among the columns.
    y: Array = np.empty(0, int)  # Class indices or, for regression, quantile strata.
    classifier: Classifier | None = None
    inner: InnerFolds = list
    names: Sequence[str] = ()
    blocks: tuple[int, ...] = ()
    groups: Array = np.empty(0, int)
    targets: Array | None = None  # Set for regression only.


class Transform(Settings):
    """The parameters of a feature transform."""

    name: ClassVar[str]
    learns: ClassVar[bool] = True  # If false, the state does not depend on the samples.

    @abstractmethod
    def fit(self, x: Matrix, context: TransformContext) -> State:
        """Return the fitted state."""

    @abstractmethod
    def apply(self, state: State, x: Array) -> Array:
        """Return the transformed rows."""

    @abstractmethod
    def get_column_names(self, state: State, input_names: Sequence[str]) -> list[str]:
        """Return the names of the output columns."""

    def correct_outliers(self, state: State, x: Array) -> Array:
        """Adjust the transformed rows `x` for prediction. Training and novelty skip this step."""
        return x

    def get_remark(self, state: State) -> str | None:
        """Return a sentence about the fit that belongs in the results, if any."""
        return None


class ColumnSelector(Transform):
    """A transform that keeps the columns whose ascending indices are in `state["kept"]`."""

    @override
    def apply(self, state: State, x: Array) -> Array:
        return x[:, state["kept"]]

    @override
    def get_column_names(self, state: State, input_names: Sequence[str]) -> list[str]:
        return [input_names[index] for index in state["kept"]]


def add_key_prefix(prefix: str, state: State) -> State:
    """Return `state` with keys of the form "prefix.key", for nesting in another state."""
    return {f"{prefix}.{key}": value for key, value in state.items()}


def get_nested_state(prefix: str, state: State) -> State:
    """Return the state that `add_key_prefix` nested in `state`."""
    start = f"{prefix}."
    return {key.removeprefix(start): value for key, value in state.items() if key.startswith(start)}


def encode_labels(y: Array) -> tuple[Array, Array]:
    """Return the distinct values of the non-negative `y`, and each row's index into them."""
    is_present = np.bincount(y) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[y]


def subsample_balanced(y: Array, row_count: int, min_per_class: int = 2) -> Array:
    """Return up to `row_count` row indices, drawn from each class in turn after a fixed shuffle.

    More are returned if that is necessary to have `min_per_class` rows of each class.
    """
    row_count = max(row_count, min_per_class * (y.max() + 1))
    if len(y) <= row_count:
        return np.arange(len(y))
    order = np.random.RandomState(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    rank = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return np.sort(order[np.argsort(rank, kind="stable")[:row_count]])


def compute_softmax(scores: Array) -> Array:
    """Convert each row of scores to probabilities."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def compute_class_means(x: Array, y: Array) -> Array:
    """Return the mean row of each class. Every class up to `y.max()` must occur."""
    counts = np.bincount(y)
    sorted_x = x if (y[1:] >= y[:-1]).all() else x[np.argsort(y, kind="stable")]
    if counts.min() == counts.max():  # Several times faster than `reduceat`.
        return np.asarray(sorted_x.reshape(len(counts), counts[0], -1).mean(axis=1))
    return np.asarray(np.add.reduceat(sorted_x, np.cumsum(counts) - counts) / counts[:, None])


def compute_log_priors(y: Array) -> Array:
    """Return the logarithm of each class's fraction of the rows."""
    return np.log(np.bincount(y) / len(y))


def fit_scaling(x: Array, standardize: bool = True) -> State:
    """Fit a map to zero mean and, if `standardize`, unit variance.

    Standardization maps a column that is constant up to rounding error to zero.
    """
    mean = x.mean(axis=0)
    if not standardize:
        return {"centre": mean, "gain": np.ones(1)}
    offsets = x - mean
    deviation = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(x))
    is_varying = deviation > 1e-11 * np.abs(mean)
    return {"centre": mean, "gain": is_varying / np.where(is_varying, deviation, 1)}


def apply_scaling(state: State, x: Array) -> Array:
    """Return a copy of `x` that is scaled as `fit_scaling` determined."""
    z: Array = x - state["centre"]
    z *= state["gain"]
    return z


def build_linear_scorer(state: State) -> Scorer:
    """Return the scorer that applies the scaling, the weights and the bias of `state`."""
    return lambda x: apply_scaling(state, x) @ state["weights"] + state["bias"]
