"""Compiled loops of the default descriptor: Gaussian jets, their invariants, and moment sums.

A plane is padded by `PADDING` pixels on each side and then addressed as a flat array. A vertical
filter is then the same loop as a horizontal one, with a stride of one padded row. Outputs keep the
padded row length; their last `2 * PADDING` columns are undefined and never read.
"""

import numpy as np

from texent._kernels.compiled import compile_kernel
from texent._kernels.jet_maps import (
    BAND_MAPS,
    ORIENTATION_FIELDS,
    PADDING,
    TEXTURE_MAPS,
    JetTaps,
    Taps,
)
from texent._utils.arrays import Array

_GREY_MAP_COUNT = len(TEXTURE_MAPS) + 2 * len(ORIENTATION_FIELDS)
_BAND_MAP_COUNT = len(BAND_MAPS)
_CHUNK = 256  # pixels processed together, so that the intermediate rows stay in the L1 cache
# LLVM may reorder sums to vectorize them. The order is fixed at compile time, so it is repeatable.
_REORDERED_SUMS = {"reassoc", "contract"}
_JET_SIZE = 6
_ZERO, _HALF, _ONE, _TWO, _TINY = (np.float32(value) for value in (0, 0.5, 1, 2, 1e-12))


@compile_kernel
def _copy_values(source: Array, target: Array, count: int) -> None:
    """Copy `count` values; slice assignment is slower to compile and to run."""
    for i in range(count):
        target[i] = source[i]


@compile_kernel
def _correlate_taps(source: Array, stride: int, taps: Taps, target: Array, count: int) -> None:
    """Set `target[i]` to the sum of `taps[k] * source[i + k * stride]`, for `i < count`."""
    for i in range(count):
        total = _ZERO
        for k in range(len(taps)):
            total += taps[k] * source[np.uint64(i + k * stride)]  # unsigned: no wraparound check
        target[i] = total


@compile_kernel
def _reflect_index(index: int, size: int) -> int:
    """Map `index` into range(size) by reflection about the edges: -1 becomes 0."""
    index %= 2 * size
    return min(index, 2 * size - 1 - index)


@compile_kernel
def pad_planes(planes: Array) -> Array:
    """Pad (plane, row, column) like NumPy's symmetric mode, with less overhead per call."""
    plane_count, height, width = planes.shape
    padded = np.empty((plane_count, height + 2 * PADDING, width + 2 * PADDING), np.float32)
    for index in range(plane_count):
        for y in range(height + 2 * PADDING):
            source, target = planes[index, _reflect_index(y - PADDING, height)], padded[index, y]
            _copy_values(source, target[PADDING:], width)
            for x in range(PADDING):
                target[PADDING - 1 - x] = source[_reflect_index(x, width)]
                target[PADDING + width + x] = source[_reflect_index(width + x, width)]
    return padded


@compile_kernel
def smooth_plane(padded: Array, taps: Taps) -> Array:
    """Filter a padded plane along both axes. An even tap count shifts it by half a pixel."""
    height, pitch = padded.shape[0] - 2 * PADDING, padded.shape[1]
    offset = PADDING - (len(taps) - 1) // 2
    vertical = np.empty(height * pitch, np.float32)
    smoothed = np.empty((height, pitch), np.float32)
    _correlate_taps(padded.ravel()[offset * pitch :], pitch, taps, vertical, height * pitch)
    _correlate_taps(vertical[offset:], 1, taps, smoothed.ravel(), height * pitch - 2 * PADDING)
    return smoothed


@compile_kernel
def _compute_jet(
    source: Array, pitch: int, taps: JetTaps, vertical: Array, jet: Array, count: int
) -> None:
    """Write L, Lx, Lxx, Ly, Lxy and Lyy of `count` pixels to the first six rows of `jet`."""
    offset = PADDING - len(taps[0]) // 2
    row = 0
    for y_order in range(3):
        _correlate_taps(
            source[offset * pitch :], pitch, taps[y_order], vertical, count + 2 * PADDING
        )
        for x_order in range(3 - y_order):
            _correlate_taps(vertical[offset:], 1, taps[x_order], jet[row], count)
            row += 1


@compile_kernel
def compute_grey_maps(padded: Array, fine_taps: JetTaps, coarse_taps: JetTaps) -> Array:
    """Return `TEXTURE_MAPS` and then `ORIENTATION_FIELDS`, with shape (map, row, padded column).

    Every map except the level is proportional to the square root of the image's contrast.
    """
    height, pitch = padded.shape[0] - 2 * PADDING, padded.shape[1]
    source, pixel_count = padded.ravel(), height * pitch - 2 * PADDING
    maps = np.empty((_GREY_MAP_COUNT, height * pitch), np.float32)
    vertical = np.empty(_CHUNK + 2 * PADDING, np.float32)
    # With inputs and outputs in one array of constant shape, LLVM can rule out aliasing and
    # vectorise the pixel loop.
    rows = np.empty((2 * _JET_SIZE + _GREY_MAP_COUNT, _CHUNK), np.float32)
    for start in range(0, pixel_count, _CHUNK):
        count = min(_CHUNK, pixel_count - start)
        _compute_jet(source[start:], pitch, fine_taps, vertical, rows, count)
        _compute_jet(source[start:], pitch, coarse_taps, vertical, rows[_JET_SIZE:], count)
        for i in range(count):
            # The shear is the traceless Hessian. It rotates by twice the image's angle.
            dx, dy = rows[1, i], rows[3, i]
            shear_cos, shear_sin = _HALF * (rows[2, i] - rows[5, i]), rows[4, i]
            mean_curvature = _HALF * (rows[2, i] + rows[5, i])
            gradient = np.sqrt(dx * dx + dy * dy)
            anisotropy = np.sqrt(shear_cos * shear_cos + shear_sin * shear_sin)
            inverse = _ONE / (gradient + _TINY)
            cos, sin = dx * inverse, dy * inverse
            cos2, sin2 = cos * cos - sin * sin, _TWO * cos * sin
            aligned = shear_cos * cos2 + shear_sin * sin2
            max_curvature, min_curvature = mean_curvature + anisotropy, mean_curvature - anisotropy

            coarse_dx, coarse_dy = rows[7, i], rows[9, i]
            coarse_shear_cos, coarse_shear_sin = _HALF * (rows[8, i] - rows[11, i]), rows[10, i]
            coarse_curvature = _HALF * (rows[8, i] + rows[11, i])
            coarse_gradient = np.sqrt(coarse_dx * coarse_dx + coarse_dy * coarse_dy)
            coarse_anisotropy = np.sqrt(
                coarse_shear_cos * coarse_shear_cos + coarse_shear_sin * coarse_shear_sin
            )
            inverse = _ONE / (coarse_gradient + _TINY)
            coarse_cos, coarse_sin = coarse_dx * inverse, coarse_dy * inverse

            root, coarse_root = np.sqrt(gradient), np.sqrt(coarse_gradient)
            turn = root * coarse_root * (sin * coarse_cos - cos * coarse_sin)
            agreement = root * coarse_root * (cos * coarse_cos + sin * coarse_sin)
            rows[12, i] = root
            rows[13, i] = np.sqrt(anisotropy)
            rows[14, i] = np.sqrt(abs(shear_sin * cos2 - shear_cos * sin2))
            rows[15, i], rows[16, i] = _split_root(aligned)
            rows[17, i], rows[18, i] = _split_root(max_curvature)
            rows[19, i], rows[20, i] = _split_root(min_curvature)
            rows[21, i] = coarse_root
            rows[22, i], rows[23, i] = _split_root(coarse_curvature)
            rows[24, i] = np.sqrt(coarse_anisotropy)
            rows[25, i] = np.sqrt(abs(turn))
            rows[26, i] = _split_root(agreement)[1]
            rows[27, i] = rows[0, i]

            rows[28, i], rows[29, i] = root * cos2, root * sin2
            inverse = _ONE / (rows[13, i] + _TINY)
            rows[30, i], rows[31, i] = shear_cos * inverse, shear_sin * inverse
            rows[32, i] = coarse_root * (coarse_cos * coarse_cos - coarse_sin * coarse_sin)
            rows[33, i] = coarse_root * _TWO * coarse_cos * coarse_sin
            inverse = _ONE / (rows[24, i] + _TINY)
            rows[34, i], rows[35, i] = coarse_shear_cos * inverse, coarse_shear_sin * inverse
            rows[36, i], rows[37, i] = root * cos, root * sin
        for index in range(_GREY_MAP_COUNT):
            _copy_values(rows[2 * _JET_SIZE + index], maps[index, start:], count)
    return maps.reshape(_GREY_MAP_COUNT, height, pitch)


@compile_kernel
def _split_root(value: np.float32) -> tuple[np.float32, np.float32]:
    """Return the square roots of the positive and the negative part of `value`."""
    root = np.sqrt(abs(value))
    return (root if value > 0 else _ZERO), (root if value < 0 else _ZERO)


@compile_kernel
def compute_band_maps(padded: Array, taps: JetTaps) -> Array:
    """Return `BAND_MAPS` of each padded plane, with shape (band, map, row, padded column)."""
    band_count, height, pitch = len(padded), padded.shape[1] - 2 * PADDING, padded.shape[2]
    pixel_count = height * pitch - 2 * PADDING
    maps = np.empty((band_count, _BAND_MAP_COUNT, height * pitch), np.float32)
    vertical = np.empty(_CHUNK + 2 * PADDING, np.float32)
    rows = np.empty((_JET_SIZE + _BAND_MAP_COUNT, _CHUNK), np.float32)
    for band in range(band_count):
        source = padded[band].ravel()
        for start in range(0, pixel_count, _CHUNK):
            count = min(_CHUNK, pixel_count - start)
            _compute_jet(source[start:], pitch, taps, vertical, rows, count)
            for i in range(count):
                dx, dy, laplacian = rows[1, i], rows[3, i], rows[2, i] + rows[5, i]
                rows[6, i] = rows[0, i]
                rows[7, i] = np.sqrt(np.sqrt(dx * dx + dy * dy))
                rows[8, i], rows[9, i] = _split_root(laplacian)
                rows[10, i], rows[11, i], rows[12, i] = dx, dy, laplacian
            for index in range(_BAND_MAP_COUNT):
                _copy_values(rows[_JET_SIZE + index], maps[band, index, start:], count)
    return maps.reshape(band_count, _BAND_MAP_COUNT, height, pitch)


@compile_kernel(fastmath=_REORDERED_SUMS)
def _add_products(rows: Array, row_count: int, count: int, totals: Array) -> None:
    """Add the upper triangle of `rows @ rows.T`, over `count` columns, to `totals`.

    Products are formed in 2 × 4 blocks, so both arrays need three spare rows.
    """
    for a in range(0, row_count, 2):
        for b in range(a, row_count, 4):
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = _ZERO
            for i in range(count):
                first, second = rows[np.uint64(a), i], rows[np.uint64(a + 1), i]
                x0, x1 = rows[np.uint64(b), i], rows[np.uint64(b + 1), i]
                x2, x3 = rows[np.uint64(b + 2), i], rows[np.uint64(b + 3), i]
                s00, s01 = s00 + first * x0, s01 + first * x1
                s02, s03 = s02 + first * x2, s03 + first * x3
                s10, s11 = s10 + second * x0, s11 + second * x1
                s12, s13 = s12 + second * x2, s13 + second * x3
            for k, total in enumerate((s00, s01, s02, s03)):
                totals[a, b + k] += total
            for k, total in enumerate((s10, s11, s12, s13)):
                totals[a + 1, b + k] += total


@compile_kernel
def sum_moments(
    maps: Array, selection: Array, root_weights: Array, row_edges: Array, column_edges: Array
) -> Array:
    """Sum weighted products of maps over each cell of a grid.

    With v = (1, *maps[selection]) at each pixel, a cell's result is the upper triangle of the sum
    of `root_weights**2 * outer(v, v)`: the total weight, the sums, and the sums of products.

    Returns
    -------
    Array
        float64, with shape (cell row, cell column, upper triangle in row-major order).
    """
    size = len(selection) + 1
    sums = np.empty((len(row_edges) - 1, len(column_edges) - 1, size * (size + 1) // 2))
    rows = np.zeros((size + 3, _CHUNK), np.float32)
    totals = np.zeros((size + 3, size + 3))
    # Subtracting each map's first value in the cell prevents cancellation in float32.
    origins = np.zeros(size, np.float32)
    for cell_row in range(len(row_edges) - 1):
        top, bottom = row_edges[cell_row], row_edges[cell_row + 1]
        for cell_column in range(len(column_edges) - 1):
            left, right = column_edges[cell_column], column_edges[cell_column + 1]
            for a in range(1, size):
                origins[a] = maps[selection[a - 1], top, left]
            totals.fill(0)
            filled = 0
            for y in range(top, bottom):
                for x in range(left, right, _CHUNK):
                    count = min(_CHUNK, right - x)
                    if filled + count > _CHUNK:
                        _add_products(rows, size, filled, totals)
                        filled = 0
                    for i in range(count):
                        rows[0, np.uint64(filled + i)] = root_weights[y, np.uint64(x + i)]
                    for a in range(1, size):
                        index, origin = selection[a - 1], origins[a]
                        for i in range(count):
                            source, target = np.uint64(x + i), np.uint64(filled + i)
                            value = maps[index, y, source] - origin
                            rows[a, target] = value * root_weights[y, source]
                    filled += count
            _add_products(rows, size, filled, totals)
            position = 0
            for a in range(size):
                for b in range(a, size):
                    sums[cell_row, cell_column, position] = (
                        totals[a, b]
                        + origins[a] * totals[0, b]
                        + origins[b] * (totals[0, a] + origins[a] * totals[0, 0])
                    )
                    position += 1
    return sums
