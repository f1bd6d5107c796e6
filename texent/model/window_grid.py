"""The grid of a map's windows: which of them to measure, and which one each pixel takes."""

from itertools import product
from math import ceil

import numpy as np

from texent._kernels.masks import Shape
from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.images.windows import Sampling

_MIN_RELATIVE_COVERAGE = 0.9  # of the mask pixels in the nearby window that has the most
_MAX_TILE_WINDOWS, _MAX_TILE_PIXELS = 32, 2048  # along each axis


class WindowGrid:
    """Windows of one `shape`, `stride` pixels apart, that cover an image of `size`.

    Attributes
    ----------
    axes : list of ndarray
        The top row of each row of windows, and the left column of each column of windows.
    is_measured : ndarray of bool
        For each window, whether it is measured. With a `mask`, those are the windows that hold
        nearly as much of it as any nearby window: the ones inside it and, where it is thinner
        than a window, the ones centred on it.
    """

    def __init__(self, size: Shape, shape: Shape, stride: int, mask: Array | None) -> None:
        self.size, self.shape, self.stride = size, shape, stride
        self.axes = Sampling(window=min(shape), stride=stride).compute_grid(size, shape)
        grid_shape = len(self.axes[0]), len(self.axes[1])
        window_count = grid_shape[0] * grid_shape[1]
        limits.check_range("its number of windows", window_count, 1, limits.MAX_WINDOWS)
        self.is_measured = np.ones(grid_shape, bool) if mask is None else self._select_windows(mask)
        self._sources = self._find_nearest_measured()

    def _select_windows(self, mask: Array) -> Array:
        from scipy.ndimage import maximum_filter

        (tops, lefts), (height, width) = self.axes, self.shape
        rights = np.minimum(lefts + width, self.size[1])
        counts = np.empty((len(tops), len(lefts)))
        for index, top in enumerate(tops):
            cumulative = np.pad(mask[top : top + height].sum(axis=0).cumsum(), (1, 0))
            counts[index] = cumulative[rights] - cumulative[lefts]
        if not counts.any():
            raise TexentError("no window overlaps its mask; use a smaller `stride`.")
        filter_size = [2 * ceil(side / 2 / self.stride) + 1 for side in self.shape]
        is_covered = counts >= _MIN_RELATIVE_COVERAGE * maximum_filter(counts, filter_size)
        return np.asarray(is_covered & (counts > 0))

    def _find_nearest_measured(self) -> Array:
        """Return, for each window, the flat index of the nearest measured window."""
        if self.is_measured.all():
            return np.arange(self.is_measured.size).reshape(self.is_measured.shape)
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(
            ~self.is_measured, return_distances=False, return_indices=True
        )
        return np.asarray(np.ravel_multi_index(tuple(nearest), self.is_measured.shape))

    def split_tiles(self) -> list[Array]:
        """Return the flat indices of the measured windows, in compact groups of bounded size.

        The groups do not depend on the number of cores, so neither does the map.
        """
        max_length = np.clip(_MAX_TILE_PIXELS // self.stride, 1, _MAX_TILE_WINDOWS)
        ranges = [np.array_split(np.arange(len(a)), ceil(len(a) / max_length)) for a in self.axes]
        tiles = (rows[:, None] * len(self.axes[1]) + columns for rows, columns in product(*ranges))
        measured = (tile[self.is_measured.flat[tile]] for tile in tiles)
        return [tile for tile in measured if len(tile)]

    def get_corners(self, indices: Array) -> Array:
        """Return the row and column of the top left pixel of the windows with flat `indices`."""
        rows, columns = np.divmod(indices, len(self.axes[1]))
        return np.column_stack([self.axes[0][rows], self.axes[1][columns]])

    def sample_pixels(self, step: int) -> list[Array]:
        """Return the central row and column of each block of `step` by `step` pixels."""
        return [np.minimum(np.arange(0, n, step) + step // 2, n - 1) for n in self.size]

    def expand_values(self, values: Array, step: int = 1) -> Array:
        """Give each pixel of `sample_pixels` the entry of `values` for its nearest window.

        The last axis of `values` is the flat window index. It becomes two axes of the result.
        """
        nearest = []
        for starts, side, pixels in zip(
            self.axes, self.shape, self.sample_pixels(step), strict=True
        ):
            centres = starts + (side - 1) / 2
            nearest.append(np.searchsorted((centres[1:] + centres[:-1]) / 2, pixels))
        return values.take(self._sources[:, nearest[1]], axis=-1).take(nearest[0], axis=-2)
