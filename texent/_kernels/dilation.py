"""Volumes of a grey-level surface dilated by spheres: the Bouligand-Minkowski measurement."""

from functools import cache
from itertools import product

import numpy as np

from texent._kernels.masks import erode_mask
from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.parallel import map_in_threads

_TILE_SHAPE = 512, 256  # bounds the memory, and is the unit of work of a thread


@cache
def get_squared_radii(radius: int) -> Array:
    """Return the squared distances up to `radius`² between voxels: the sums of three squares."""
    limits.check_range("radius", radius, 1, limits.MAX_RADIUS)
    squares = np.arange(radius + 1) ** 2
    sums = np.unique(squares[:, None, None] + squares[:, None] + squares)
    return sums[sums <= radius * radius]


@cache
def _build_tables(radius: int) -> tuple[Array, Array, Array, Array]:
    """Return the arguments of `count_distances` that depend only on `radius`."""
    from texent._kernels.dilation_kernel import LAYER_DEPTH, STRIP_WIDTH

    dx = np.arange(-radius, STRIP_WIDTH + radius)[:, None] - np.arange(STRIP_WIDTH)
    half_chords = np.sqrt(radius**2 - (dx**2).min(axis=1)).astype(np.int64)
    dz = np.arange(1 - LAYER_DEPTH, 2 * (radius + LAYER_DEPTH)) - half_chords[:, None]
    squared = dx[:, None] ** 2 + dz[..., None] ** 2
    dtype = np.min_scalar_type(radius**2 + 1)
    discs = np.where(squared <= radius**2, squared, np.iinfo(dtype).max).astype(dtype)
    is_possible = np.isin(np.arange(radius**2 + 1), get_squared_radii(radius))
    return np.arange(radius + 1, dtype=dtype) ** 2, discs, half_chords, is_possible


def _round_up(value: int, step: int) -> int:
    return value + -value % step


def compute_shell_volumes(image: Array, radius: int, mask: Array | None = None) -> Array:
    """Count the voxels at each squared distance from the surface of an image.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width)
        The grey levels, which are the heights of the surface.
    radius : int
        The largest distance.
    mask : ndarray of bool, shape (height, width), optional
        If given, only voxels over pixels more than `radius` inside it are counted, so that no
        outside pixel affects the result. Otherwise the volume is padded on all six sides.

    Returns
    -------
    ndarray of int64
        One count per value of ``get_squared_radii(radius)``.
    """
    from texent._kernels import dilation_kernel as kernel  # loads Numba

    squared_radii = get_squared_radii(radius)
    tables = _build_tables(radius)
    dtype = tables[0].dtype
    margin = radius if mask is None else -radius  # of the counted columns, beyond the image
    bottom, right = image.shape[0] + margin, image.shape[1] + margin

    def count_tile(corner: tuple[int, int]) -> Array:
        y, x = corner
        height, width = min(_TILE_SHAPE[0], bottom - y), min(_TILE_SHAPE[1], right - x)
        shape = _round_up(height, kernel.BAND_HEIGHT), _round_up(width, kernel.STRIP_WIDTH)
        top, left = max(y - radius, 0), max(x - radius, 0)
        box = np.s_[top : y + height + radius, left : x + width + radius]
        excluded = np.full(shape, np.iinfo(dtype).max, dtype)
        if mask is None or mask[box].all():
            excluded[:height, :width] = 0
        else:
            interior = erode_mask(mask[box], radius)[radius:-radius, radius:-radius]
            excluded[:height, :width] *= ~interior
        extra_row_count = _round_up(2 * radius, kernel.BAND_HEIGHT)
        grey = np.full(
            (shape[0] + extra_row_count, shape[1] + 2 * radius), kernel.NO_PIXEL, np.int16
        )
        pixels = image[box]
        grey[top - y + radius :, left - x + radius :][: len(pixels), : pixels.shape[1]] = pixels
        return kernel.count_distances(grey, excluded, int(pixels.min()), int(pixels.max()), *tables)

    rows, columns = range(-margin, bottom, _TILE_SHAPE[0]), range(-margin, right, _TILE_SHAPE[1])
    tile_counts = map_in_threads(count_tile, list(product(rows, columns)))
    return np.asarray(sum(tile_counts, np.zeros(radius**2 + 1, np.int64))[squared_radii])
