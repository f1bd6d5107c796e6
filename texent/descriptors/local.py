"""Descriptors of 3×3 neighbourhoods. With `rotation`, each is pooled over directions."""

from abc import abstractmethod
from functools import cache
from math import gcd
from typing import ClassVar, override

import numpy as np

from texent._kernels.entropy import RENYI_ORDERS, compute_renyi_entropies
from texent._kernels.histograms import LEVEL_COUNT
from texent._kernels.neighbourhoods import (
    PATCH,
    ColumnPooling,
    compute_mean_and_log_covariance,
    sum_over_patches,
)
from texent._utils.arrays import Array
from texent.descriptors.base import BaseDescriptor
from texent.images.image import Image


class NeighbourhoodDescriptor(BaseDescriptor):
    """A descriptor whose measurement is a sum over all 3×3 neighbourhoods."""

    feature_parameters: ClassVar = ("rotation",)
    supports_masks = True
    rotation: bool = False

    @abstractmethod
    def sum_patches(self, patches: Array) -> Array:
        """Return the sum over `patches`, which has one column per neighbourhood."""

    @override
    def measure(self, window: Image) -> Array:
        total = sum_over_patches(self.sum_patches, window.data, window.mask)
        if not total.any():
            raise self.build_size_error()
        return total


class Differences(NeighbourhoodDescriptor):
    """Multi-q, in Rényi's logarithmic form, of the absolute differences in four directions."""

    name = "differences"

    @override
    def sum_patches(self, patches: Array) -> Array:
        return np.concatenate(
            [np.bincount(d, minlength=LEVEL_COUNT) for d in abs(patches[:4] - patches[8])]
        )

    @override
    def compute_features(self, measurements: Array) -> Array:
        counts: Array = measurements.reshape(-1, 4, LEVEL_COUNT)
        counts = counts.sum(axis=1) if self.rotation else counts.reshape(-1, LEVEL_COUNT)
        return compute_renyi_entropies(counts).reshape(len(measurements), -1)

    @override
    def get_feature_names(self) -> list[str]:
        angles = [""] if self.rotation else [f"_{angle}deg" for angle in (0, 45, 90, 135)]
        return [f"q{q}{angle}" for angle in angles for q in RENYI_ORDERS]


@cache
def _list_derivative_maps(signed: bool) -> list[tuple[str, int, int]]:
    """Return each map's kind, its direction in steps of 45°, and the period in such steps."""
    directed = {"slope": 8, "valley": 4, "ridge": 4} if signed else {"slope": 4, "bend": 4}
    undirected = dict.fromkeys(("saddle", "checker", "level", "rise", "fall", "laplacian"), 1)
    return [
        (kind, direction, n)
        for kind, n in (undirected | directed).items()
        for direction in range(n)
    ]


@cache
def _build_angle_pooling(signed: bool) -> ColumnPooling:
    """Pool the means of each kind of map, and the pairs of maps with the same relative angle."""
    maps = _list_derivative_maps(signed)[2:]  # Saddle and checker are tied to the pixel grid.
    pairs = (
        f"{min(a, b)}*{max(a, b)}_{45 * min((i - j) % gcd(m, n), (j - i) % gcd(m, n))}deg-apart"
        for a, i, m in maps
        for b, j, n in maps
    )
    return ColumnPooling([*(f"{kind}_pooled" for kind, _, _ in maps), *pairs])


class Derivatives(NeighbourhoodDescriptor):
    """The means and log-covariance of rectified derivatives; `signed` keeps their signs apart."""

    name = "derivatives"
    signed: bool = False

    @override
    def sum_patches(self, patches: Array) -> Array:
        from texent._kernels.patch_kernels import (  # Imports Numba.
            compute_derivative_maps,
            sum_moments,
        )

        return sum_moments(compute_derivative_maps(patches, self.signed))

    @override
    def compute_features(self, measurements: Array) -> Array:
        mean, logs = compute_mean_and_log_covariance(measurements, skip=2)
        flat = np.hstack([np.log(mean + 0.1), logs.reshape(len(logs), -1)])
        pooled = _build_angle_pooling(self.signed).average_columns(flat)
        if self.rotation:
            return pooled
        mean, logs = compute_mean_and_log_covariance(measurements)
        return np.hstack([pooled, np.log(mean + 0.1), logs[:, np.tri(mean.shape[1], dtype=bool)]])

    @override
    def get_feature_names(self) -> list[str]:
        maps = [
            f"{kind}{45 * direction}" if n > 1 else kind
            for kind, direction, n in _list_derivative_maps(self.signed)
        ]
        pairs = [f"{a}*{b}" for i, a in enumerate(maps) for b in maps[: i + 1]]
        return [
            *map(str, _build_angle_pooling(self.signed).keys),
            *([] if self.rotation else maps + pairs),
        ]


_MARGIN = 3  # Grey levels by which a neighbour must differ to count as above or below.


@cache
def _build_arc_pooling(by_length: bool) -> ColumnPooling:
    """Keep the ring patterns whose set bits form one arc, and pool all other patterns."""
    return ColumnPooling(
        "other"
        if (code ^ (code >> 1 | (code & 1) << 7)).bit_count() > 2
        else f"arc{code.bit_count()}"
        if by_length
        else f"{code:08b}"
        for code in range(256)
    )


class Patterns(NeighbourhoodDescriptor):
    """Frequencies of the patterns of neighbours that are not darker, brighter and darker."""

    name = "patterns"

    def _get_poolings(self) -> dict[str, ColumnPooling]:
        return {
            "sign": _build_arc_pooling(self.rotation),
            "above": _build_arc_pooling(True),
            "below": _build_arc_pooling(True),
        }

    @override
    def sum_patches(self, patches: Array) -> Array:
        from texent._kernels.patch_kernels import count_patterns

        return count_patterns(patches, _MARGIN)

    @override
    def compute_features(self, measurements: Array) -> Array:
        blocks = zip(self._get_poolings().values(), np.split(measurements, 3, axis=1), strict=True)
        counts = np.hstack([pooling.sum_columns(block) for pooling, block in blocks])
        return np.asarray(np.sqrt(3 * counts / measurements.sum(axis=1, keepdims=True)))

    @override
    def get_feature_names(self) -> list[str]:
        return [
            f"{test}_{key}"
            for test, pooling in self._get_poolings().items()
            for key in pooling.keys
        ]


@cache
def _build_offset_pooling(channels: str, rotation: bool) -> ColumnPooling:
    """Pool the entries of one pair of channels at one offset, or at one distance."""
    cells = [(name, y, x) for name in channels.split(",") for y, x in PATCH]
    lags = [
        min((a, b, y - v, x - u), (b, a, v - y, u - x)) for a, y, x in cells for b, v, u in cells
    ]
    return ColumnPooling(
        f"{a}*{b}_" + (f"d{(y * y + x * x) ** 0.5:.2g}" if rotation else f"y{y}x{x}")
        for a, b, y, x in lags
    )


class Covariance(NeighbourhoodDescriptor):
    """The log-covariance of the neighbourhoods of all its channels together."""

    name = "covariance"
    supports_channels = True
    channels: str = "rgb"

    @override
    def sum_patches(self, patches: Array) -> Array:
        from texent._kernels.patch_kernels import sum_moments

        return sum_moments(patches)

    @override
    def compute_features(self, measurements: Array) -> Array:
        logs = compute_mean_and_log_covariance(measurements)[1]
        return _build_offset_pooling(self.channels, self.rotation).average_columns(
            logs.reshape(len(logs), -1)
        )

    @override
    def get_feature_names(self) -> list[str]:
        return list(map(str, _build_offset_pooling(self.channels, self.rotation).keys))
