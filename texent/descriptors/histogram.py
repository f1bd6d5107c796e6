"""Descriptors of the grey-level histogram: entropies, moments and quantiles."""

from functools import cached_property, lru_cache
from itertools import pairwise
from typing import ClassVar, override

import numpy as np

from texent._kernels.entropy import (
    RENYI_ORDERS,
    compute_renyi_entropies,
    compute_tsallis_entropies,
    validate_q,
)
from texent._kernels.histograms import LEVEL_COUNT, compute_histogram, compute_window_histograms
from texent._kernels.masks import Shape
from texent._utils.arrays import Array
from texent._utils.grids import parse_grid
from texent.descriptors.base import Axis, BaseDescriptor
from texent.images.image import Image
from texent.images.preprocessing import PreprocessingOptions, Preprocessor

_FIRST_ORDER_PERCENTILES = 1, 10, 25, 50, 75, 90, 99
_LEVELS_PERCENTILES = 1, 5, 15, 30, 50, 70, 85, 95, 99


class HistogramDescriptor(BaseDescriptor):
    """A descriptor whose measurement is the 256-level histogram."""

    measurement_name = "histogram"
    supports_masks = True

    @override
    def measure(self, window: Image) -> Array:
        return compute_histogram(window.data, window.mask)

    @override
    def measure_overlapping(
        self, image: Preprocessor, corners: Array, shape: Shape, approximate: bool
    ) -> Array | None:
        if len(corners) <= 16 or self.scale > 1 or self.normalize:
            return None
        row_count, column_count = (len(np.unique(axis)) for axis in corners.T)
        if row_count * column_count > 4 * len(corners):  # The windows share few edges.
            return None
        return compute_window_histograms(
            image.convert_window(self.preprocessing).data, corners, shape
        )


@lru_cache(maxsize=64)
def _format_q_names(grid: str) -> tuple[str, ...]:
    return tuple(f"q{q:.15g}" for q in parse_grid(grid))


class MultiQ(HistogramDescriptor):
    """The Tsallis entropy S_q of the histogram, for each q."""

    name = "multiq"
    feature_parameters: ClassVar = ("q",)
    q: str = "0.1:0.1:2"

    @override
    def model_post_init(self, context: object, /) -> None:
        super().model_post_init(context)
        self.get_axis()

    @override
    def get_axis(self) -> Axis:
        return Axis("q", validate_q(parse_grid(self.q)), "Tsallis entropy")

    @override
    def compute_features(self, measurements: Array) -> Array:
        return compute_tsallis_entropies(measurements, self.get_axis().values)

    @override
    def get_feature_names(self) -> list[str]:
        return list(_format_q_names(self.q))


class BGS(HistogramDescriptor):
    """The Boltzmann-Gibbs-Shannon entropy of the histogram, in nats."""

    name = "bgs"

    @override
    def compute_features(self, measurements: Array) -> Array:
        return compute_tsallis_entropies(measurements, np.ones(1))

    @override
    def get_feature_names(self) -> list[str]:
        return ["entropy"]


class FirstOrder(HistogramDescriptor):
    """Moments and percentiles of the grey levels."""

    name = "first-order"

    @override
    def compute_features(self, measurements: Array) -> Array:
        totals = measurements.sum(axis=1, keepdims=True)
        probabilities = measurements / totals
        mean = (probabilities * np.arange(LEVEL_COUNT)).sum(axis=1)
        deviations = np.arange(LEVEL_COUNT) - mean[:, None]
        weighted_squares = probabilities * deviations * deviations
        std = np.sqrt(weighted_squares.sum(axis=1))
        nonzero_std = np.where(std > 0, std, 1)
        skewness = (weighted_squares * deviations).sum(axis=1) / nonzero_std**3
        kurtosis = (weighted_squares * deviations * deviations).sum(axis=1) / nonzero_std**4
        cumulative = 100 * measurements.cumsum(axis=1)
        percentiles = [(cumulative >= p * totals).argmax(axis=1) for p in _FIRST_ORDER_PERCENTILES]
        return np.column_stack([mean, std, skewness, kurtosis, *percentiles])

    @override
    def get_feature_names(self) -> list[str]:
        return ["mean", "std", "skewness", "kurtosis", *(f"p{p}" for p in _FIRST_ORDER_PERCENTILES)]


class Levels(HistogramDescriptor):
    """Logarithms of the histogram's quantiles and of their gaps, and Rényi entropies."""

    name = "levels"

    @override
    def compute_features(self, measurements: Array) -> Array:
        cumulative = measurements.cumsum(axis=1)
        ranks = np.outer(measurements.sum(axis=1), _LEVELS_PERCENTILES) / 100
        bins = (cumulative[:, None] < ranks[..., None]).sum(axis=2)
        rows = np.arange(len(measurements))[:, None]
        quantiles = bins + 1 - (cumulative[rows, bins] - ranks) / measurements[rows, bins]
        entropies = compute_renyi_entropies(measurements)
        return np.hstack([np.log(quantiles + 4), np.log(np.diff(quantiles) + 0.25), entropies])

    @override
    def get_feature_names(self) -> list[str]:
        return [
            *(f"p{p}" for p in _LEVELS_PERCENTILES),
            *(f"p{low}-p{high}" for low, high in pairwise(_LEVELS_PERCENTILES)),
            *(f"q{q}" for q in RENYI_ORDERS),
        ]


class Tint(BaseDescriptor):
    """Each channel's `levels` minus those of grey: colour, independent of light intensity."""

    name = "tint"
    supports_masks = supports_channels = True
    channels: str = "rgb"

    @cached_property
    @override
    def preprocessing(self) -> PreprocessingOptions:
        channels = tuple(dict.fromkeys(["grey", *self.channels.split(",")]))
        return PreprocessingOptions(channels, self.scale, self.normalize)

    @override
    def measure(self, window: Image) -> Array:
        planes = np.moveaxis(np.atleast_3d(window.data), 2, 0)
        indices = map(window.channels.index, ["grey", *self.channels.split(",")])
        return np.concatenate([compute_histogram(planes[index], window.mask) for index in indices])

    @override
    def compute_features(self, measurements: Array) -> Array:
        histograms = np.split(measurements, measurements.shape[1] // LEVEL_COUNT, axis=1)
        grey, *others = map(Levels().compute_features, histograms)
        return np.hstack([other - grey for other in others])

    @override
    def get_feature_names(self) -> list[str]:
        names = Levels().get_feature_names()
        return [f"{channel}_{name}" for channel in self.channels.split(",") for name in names]
