"""Intensity statistics of high-bit-depth images that exclude defects and background."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from texent._utils.arrays import Array

_MAX_SAMPLE_COUNT = 2**20
_EDGE_WIDTH = 3  # pixels beside background that mix its values with those of the texture
_MIN_GAP_RATIO = 2  # of the gap beside a cluster to the span of the remaining values
# Values allowed inside the gap, per value of the cluster. Air has a blurred edge. The limit for
# bright clusters is lower, so that spots with a smooth profile stay part of the texture.
_DARK_GAP_FRACTION, _BRIGHT_GAP_FRACTION = 1 / 2, 1 / 8
_CLUSTER_FRACTIONS = np.geomspace(2**-20, 0.5, 200)
_SENTINELS = (-999, -9999, -99999, -999999, -32767, -32768, -(2**31) + 1, -(2**31))
_MIN_SENTINEL_MAGNITUDE = 1e30  # GDAL and netCDF fill floats with ±3.4e38 and 9.97e36


class RobustStatistics(NamedTuple):
    """Statistics of the values that remain after excluding outliers."""

    low: float
    high: float
    percentile_1: float
    percentile_99: float
    step: float  # spacing of the grid that the values lie on; 0 if there is none


def find_sentinels(data: Array) -> Array | None:
    """Return a boolean array of the pixels with a conventional nodata value, or None.

    A value such as -9999 counts only if it is the minimum, and is further from the other values
    than their 1st percentile is from their 99th.
    """
    if data.dtype.kind not in "if":
        return None
    low, high = (float(function.reduce(data, axis=None)) for function in (np.fmin, np.fmax))
    if max(-low, high) >= _MIN_SENTINEL_MAGNITUDE:
        is_sentinel = np.abs(data) >= np.float64(_MIN_SENTINEL_MAGNITUDE)
    elif low in _SENTINELS:
        is_sentinel = data == low
        if (others := data[data > low]).size:
            first, last = np.percentile(others, [1, 99])
            if float(others.min()) - low <= last - first:
                return None
    else:
        return None
    return np.asarray(np.atleast_3d(is_sentinel).any(axis=2))


@lru_cache(maxsize=16)
def _get_gap_indices(count: int, gap_fraction: float) -> tuple[Array, Array]:
    """Return the last index of each candidate cluster, and the first index after its gap."""
    ends = np.unique((_CLUSTER_FRACTIONS * count).astype(np.intp))
    return ends, np.minimum(ends + 1 + (ends * gap_fraction).astype(np.intp), count - 1)


def _find_gap(values: Array, gap_fraction: float) -> float | None:
    """Return the middle of a wide gap in the first half of the monotonic `values`, or None."""
    ends, starts = _get_gap_indices(len(values), gap_fraction)
    before, after = values[ends].astype(float), values[starts].astype(float)
    spans = np.abs(float(values[-1 - len(values) // 100]) - after)
    [gaps] = np.nonzero((np.abs(after - before) > _MIN_GAP_RATIO * spans) & (spans > 0))
    return float(before[gaps[-1]] + after[gaps[-1]]) / 2 if len(gaps) else None


def _exclude_background(plane: Array, mask: Array | None, cluster: Array) -> Array | None:
    """Return `mask` without `cluster`, or None if `cluster` is a phase of the texture."""
    cluster = cluster if mask is None else cluster & mask
    remainder: Array = ~cluster if mask is None else mask & ~cluster
    if not (cluster.any() and remainder.any()):
        return None
    if np.ptp(plane[cluster]) == 0:
        return remainder
    outline_length = np.count_nonzero(np.diff(cluster, axis=0)) + np.count_nonzero(np.diff(cluster))
    if outline_length > 3 * sum(plane.shape):
        return None
    from scipy import ndimage

    interior: Array = remainder & ~ndimage.maximum_filter(cluster, 2 * _EDGE_WIDTH + 1)
    return interior if 2 * interior.sum() > remainder.sum() else remainder


def _compute_block_extreme(plane: Array, mask: Array | None, sign: int) -> float:
    """Return the highest (`sign` 1) or lowest (-1) value that a whole 2×2 block reaches."""
    values = sign * plane.astype(float)
    if mask is not None:
        values[~mask] = -np.inf
    rows = np.minimum(values[1:], values[:-1])
    return sign * float(np.minimum(rows[:, 1:], rows[:, :-1]).max(initial=-np.inf))


def _sort_values(plane: Array, mask: Array | None) -> Array:
    values = plane.ravel() if mask is None else plane[mask]
    # NumPy sorts 32-bit values with SIMD instructions on more processors than 16-bit ones.
    return np.sort(values.astype(np.result_type(values, np.float32))).astype(float)


def _compute_step(values: Array, is_integer: bool) -> float:
    sample = values[:: 1 + len(values) // 256]
    if is_integer:
        return float(np.gcd.reduce(np.minimum(np.diff(sample), 2**31).astype(np.int64)))
    return 1 / 255 if np.abs(sample * 255 - np.rint(sample * 255)).max() < 1e-3 else 0


def _compute_plane_statistics(plane: Array, mask: Array | None) -> RobustStatistics:
    values = _sort_values(plane, mask)
    for direction, gap_fraction in (1, _DARK_GAP_FRACTION), (-1, _BRIGHT_GAP_FRACTION):
        if (threshold := _find_gap(values[::direction], gap_fraction)) is not None:
            cluster = plane < threshold if direction == 1 else plane > threshold
            if (foreground := _exclude_background(plane, mask, cluster)) is not None:
                mask, values = foreground, _sort_values(plane, foreground)

    first, last = values[len(values) // 100], values[-1 - len(values) // 100]
    margin = (last - first) / 2
    low = values[np.searchsorted(values, first - margin)]
    high = values[np.searchsorted(values, last + margin, "right") - 1]
    # Sparse spots lie beyond the margin too, but unlike defective pixels they cover 2×2 blocks.
    if low > values[0]:
        low = min(low, _compute_block_extreme(plane, mask, -1))
    if high < values[-1]:
        high = max(high, _compute_block_extreme(plane, mask, 1))
    if low == high:
        low, high = values[0], values[-1]
    inliers = values[np.searchsorted(values, low) : np.searchsorted(values, high, "right")]
    step = _compute_step(inliers, plane.dtype.kind != "f")
    return RobustStatistics(float(low), float(high), float(first), float(last), step)


def compute_robust_statistics(data: Array, mask: Array | None) -> RobustStatistics:
    """Return the statistics of all channels together, with outliers found in each channel.

    Two kinds of value are excluded. Background, such as air or padding, is a minority of the
    pixels that a wide gap separates from the others, and that is constant or compact. Defective
    pixels lie far beyond the 1st or 99th percentile while their neighbours do not.
    """
    area = data.shape[0] * data.shape[1] if mask is None else np.count_nonzero(mask)
    stride = math.ceil(math.sqrt(area / _MAX_SAMPLE_COUNT))
    if mask is None or mask[::stride, ::stride].any():
        data, mask = data[::stride, ::stride], None if mask is None else mask[::stride, ::stride]
    planes = np.moveaxis(np.atleast_3d(data), 2, 0)
    channels = [_compute_plane_statistics(plane, mask) for plane in planes]
    # A constant channel, such as padding or an unused detector, holds no texture to preserve.
    varying = [channel for channel in channels if channel.high > channel.low] or channels
    lows, highs, firsts, lasts, steps = zip(*varying, strict=True)
    return RobustStatistics(min(lows), max(highs), min(firsts), max(lasts), min(steps))
