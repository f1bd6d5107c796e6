"""Statistics of 3×3 neighbourhoods. Integer sums are exact in any order."""

from collections.abc import Callable, Hashable, Iterable
from itertools import product

import numpy as np

from texent._utils.arrays import Array
from texent._utils.parallel import map_in_threads

RING = (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)
PATCH = *RING, (0, 0)
_TILE_PIXELS = 2**16


def _gather_tile_patches(tile: Array) -> Array:
    """Gather patches without the GIL. NumPy slicing is as fast on one core, but scales worse."""
    from texent._kernels.patch_kernels import gather_patches  # loads Numba

    return gather_patches(np.moveaxis(tile, 2, 0).astype(np.int16, order="C"), PATCH)


def sum_over_patches(
    statistic: Callable[[Array], Array], window: Array, mask: Array | None
) -> Array:
    """Sum `statistic` over the neighbourhoods that lie entirely inside `window` and `mask`.

    `statistic` is called once per tile, with one column per neighbourhood and one row per channel
    and offset in `PATCH`.
    """
    pixels = np.atleast_3d(window)
    tile_width = min(pixels.shape[1], 1024)
    tile_height = _TILE_PIXELS // tile_width

    def process_tile(corner: tuple[int, int]) -> Array:
        box = np.s_[corner[0] : corner[0] + tile_height + 2, corner[1] : corner[1] + tile_width + 2]
        patches = _gather_tile_patches(pixels[box])
        if mask is not None:
            patches = patches.compress(
                _gather_tile_patches(mask[box][..., None]).all(axis=0), axis=1
            )
        return statistic(patches)

    tiles = list(
        product(range(0, len(pixels) - 2, tile_height), range(0, pixels.shape[1] - 2, tile_width))
    )
    return np.asarray(sum(map_in_threads(process_tile, tiles), np.zeros(1, np.int64)))


def compute_mean_and_log_covariance(moments: Array, skip: int = 0) -> tuple[Array, Array]:
    """Return the mean and the matrix logarithm of the covariance for each row of `moments`.

    Each row is a result of `sum_moments`, whose first `skip` maps are omitted. The logarithm makes
    Euclidean distance a suitable metric for covariances.
    """
    size = int((2 * moments.shape[1]) ** 0.5)
    i, j = np.nonzero(np.tri(size))
    raw_moments = np.empty((len(moments), size, size))
    raw_moments[:, i, j] = raw_moments[:, j, i] = moments / moments[:, :1]
    mean, products = raw_moments[:, 0, 1 + skip :], raw_moments[:, 1 + skip :, 1 + skip :]
    eigenvalues, eigenvectors = np.linalg.eigh(products - mean[:, :, None] * mean[:, None])
    logs = np.log(eigenvalues.clip(0) + 0.1)  # about the variance of quantization noise
    return mean, (eigenvectors * logs[:, None]) @ eigenvectors.transpose(0, 2, 1)


class ColumnPooling:
    """Pools the columns of a matrix that have equal `keys`."""

    def __init__(self, keys: Iterable[Hashable]) -> None:
        pool_indices: dict[Hashable, int] = {}
        column_pools = [pool_indices.setdefault(key, len(pool_indices)) for key in keys]
        self.keys = list(pool_indices)
        self._order, self._sizes = (
            np.argsort(column_pools, kind="stable"),
            np.bincount(column_pools),
        )

    def sum_columns(self, x: Array) -> Array:
        """Return the sum of the columns of `x` for each distinct key."""
        starts = np.cumsum(self._sizes) - self._sizes
        return np.add.reduceat(x.take(self._order, axis=1), starts, axis=1)

    def average_columns(self, x: Array) -> Array:
        """Return the mean of the columns of `x` for each distinct key."""
        return np.asarray(self.sum_columns(x) / self._sizes)
