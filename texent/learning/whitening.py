"""A learned metric that whitens the variation within classes."""

import numpy as np

from texent._utils.arrays import Array
from texent.learning.base import (
    State,
    apply_scaling,
    compute_class_means,
    encode_labels,
    fit_scaling,
    subsample_balanced,
)
from texent.learning.cholesky import CholeskyFactor
from texent.learning.views import Matrix, to_view

_MAX_ROW_COUNT = 6000
_MAX_PERTURBATION_COUNT = 1000
_STRETCH_EXPONENT = 0.175
_VARIANCE_FLOOR = 1e-3
_PRIOR_FEATURE_COUNT = 100  # Evens out the row weights where few features estimate them.
_MIN_SINGLE_SHRINKAGE = 0.01
_MIN_SINGLE_FEATURE_COUNT = 100


class WithinClassCovariance:
    """A robust pooled covariance of the rows of `matrix` around the means of their classes `y`.

    If the rows have perturbed copies, the covariance of the perturbations is added, so that
    the metric discounts them like variation within a class.
    """

    def __init__(self, matrix: Matrix, y: Array) -> None:
        view, rows = to_view(matrix), subsample_balanced(y, _MAX_ROW_COUNT, min_per_class=4)
        x, y = view[rows], y[rows]
        self._scaling = fit_scaling(x)
        residuals = apply_scaling(self._scaling, x)
        self._means = compute_class_means(residuals, y)
        residuals -= self._means[y]
        squares = np.square(residuals)
        # Weight rows by their inverse variance, so that a few irregular textures do not dominate.
        precisions = 1 / (squares.mean(axis=0) + _VARIANCE_FLOOR)
        row_weights = 1 / (squares @ precisions + _PRIOR_FEATURE_COUNT)
        row_weights /= row_weights.sum()
        variances = row_weights @ squares + _VARIANCE_FLOOR
        # Shrinkage towards this diagonal favours the features that separate the classes.
        self._scale = (self._scaling["gain"] > 0) / variances**1.5
        self._scale /= np.sqrt(np.mean(variances * self._scale**2)) or 1
        residuals *= np.sqrt(row_weights)[:, None]
        if len(perturbations := view.compute_perturbations(_MAX_PERTURBATION_COUNT)):
            gain = self._scaling["gain"] / np.sqrt(len(perturbations))
            residuals = np.vstack([residuals, perturbations * gain])
        residuals *= self._scale
        self._is_low_rank = 2 * len(residuals) <= x.shape[1]
        if self._is_low_rank:  # Only the span of the rows needs whitening.
            eigenvalues, eigenvectors = np.linalg.eigh(residuals @ residuals.T)
            self._eigenvalues, self._axes = eigenvalues.clip(0), eigenvectors.T @ residuals
        else:
            self._covariance = residuals.T @ residuals

    def fit_metric(self, shrinkage: float) -> State:
        """Return the state for `whiten_rows`, with `shrinkage` added to the covariance's diagonal.

        The state includes the whitened class means. It is in single precision where that saves
        time and `shrinkage` keeps the whitening well-conditioned.
        """
        if self._is_low_rank:
            totals = self._eigenvalues + shrinkage
            metric = {
                "scale": self._scale / np.sqrt(shrinkage),
                "axes": self._axes,
                "cuts": 1 / (totals + np.sqrt(shrinkage * totals)),
            }
        else:
            inverse = CholeskyFactor(self._covariance, shrinkage).compute_inverse()
            metric = {"whiten": (inverse * self._scale).T}
        if shrinkage >= _MIN_SINGLE_SHRINKAGE and len(self._scale) >= _MIN_SINGLE_FEATURE_COUNT:
            metric = convert_precision(metric, np.float32)
        return self._scaling | metric | {"means": _apply_whitening(metric, self._means)}


def convert_precision(state: State, dtype: type[np.floating]) -> State:
    """Return `state` with its floating-point arrays converted to `dtype`."""
    return {
        key: array.astype(dtype, copy=False) if array.dtype.kind == "f" else array
        for key, array in state.items()
    }


def _apply_whitening(metric: State, z: Array) -> Array:
    if "whiten" in metric:
        return np.asarray(z.astype(metric["whiten"].dtype, copy=False) @ metric["whiten"])
    scaled = z.astype(metric["scale"].dtype, copy=False) * metric["scale"]
    return np.asarray(scaled - (scaled @ metric["axes"].T * metric["cuts"]) @ metric["axes"])


def whiten_rows(metric: State, x: Array) -> Array:
    """Map features to the space in which the metric is the Euclidean distance."""
    return _apply_whitening(metric, apply_scaling(metric, x))


def fit_stretch(metric: State) -> State:
    """Return the state for `stretch_rows`, from the whitened class means of `metric`."""
    means = metric["means"].astype(float)
    if len(means) < means.shape[1]:
        eigenvalues, eigenvectors = np.linalg.eigh(means @ means.T)
        is_significant = eigenvalues > 1e-12 * eigenvalues[-1]
        eigenvalues = eigenvalues[is_significant]
        axes = (eigenvectors[:, is_significant] / np.sqrt(eigenvalues)).T @ means
    else:
        eigenvalues, eigenvectors = np.linalg.eigh(means.T @ means)
        axes = eigenvectors.T
    stretch = (1 + eigenvalues.clip(0) / len(means)) ** _STRETCH_EXPONENT - 1
    return convert_precision({"between": axes, "stretch": stretch}, metric["means"].dtype.type)


def stretch_rows(metric: State, whitened: Array) -> Array:
    """Lengthen each principal axis of the class means by a power of 1 + its variance."""
    offsets = (whitened @ metric["between"].T * metric["stretch"]) @ metric["between"]
    offsets += whitened
    return np.asarray(offsets)


def embed_rows(metric: State, x: Array) -> Array:
    """Apply `whiten_rows`, then `stretch_rows`."""
    return stretch_rows(metric, whiten_rows(metric, x))


def compute_squared_distances(a: Array, b: Array) -> Array:
    """Return the squared Euclidean distance from each row of `a` to each row of `b`."""
    distances: Array = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.asarray(np.maximum(distances, 0, out=distances))


def compute_quantile_strata(targets: Array) -> Array:
    """Return consecutive indices of up to 20 quantile ranges, each of 5 or more expected rows."""
    stratum_count = int(np.clip(len(targets) // 5, 2, 20))
    edges = np.quantile(targets, np.arange(1, stratum_count) / stratum_count)
    return encode_labels(np.searchsorted(edges, targets))[1]
