"""Placement of windows within an image."""

from math import isqrt, prod
from typing import Literal, override

import numpy as np
from pydantic import Field

from texent._kernels.masks import Shape, count_window_pixels, move_windows_inside
from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.settings import Seed, Settings

_EXTRA_RANDOM_DRAWS = 100_000  # with a mask, of which those inside it are kept


class Sampling(Settings):
    """How images are cut into windows."""

    window: int | None = Field(default=None, ge=1, le=2**15)
    placement: Literal["cover", "stride", "lattice", "random", "centre", "row", "diagonal"] = (
        "cover"
    )
    stride: int | None = Field(default=None, ge=1, le=2**15)
    count: int | None = Field(default=None, ge=1, le=limits.MAX_WINDOWS)
    seed: Seed = 0
    whole: bool = False

    @override
    def model_post_init(self, context: object, /) -> None:
        is_grid = self.placement in ("cover", "stride")
        if self.window is None and (self.stride or self.count or not is_grid):
            raise TexentError("`stride`, `count` and `placement` require `window`.")
        if self.window and self.whole:
            raise TexentError("`whole` and `window` are mutually exclusive.")
        if (self.placement in ("lattice", "random", "row", "diagonal")) != (self.count is not None):
            raise TexentError(
                "`count` must be set if and only if `placement` is lattice, random, row or "
                "diagonal."
            )
        if self.stride and not is_grid:
            raise TexentError(f"`stride` cannot be combined with `placement={self.placement}`.")

    def compute_grid(self, size: Shape, shape: Shape) -> list[Array]:
        """Return the candidate rows and columns for windows of `shape` in an image of `size`."""
        axes = []
        for length, side in zip(size, shape, strict=True):
            last = max(length - side, 0)
            if self.placement == "centre":
                axes.append(np.array([last // 2]))
            elif self.placement == "lattice":
                point_count = isqrt((self.count or 1) - 1) + 1
                axes.append(np.unique(np.linspace(0, last, point_count).round().astype(int)))
            else:
                steps = np.arange(0, last + 1, self.stride or side)
                axes.append(np.union1d(steps, last) if self.placement == "cover" else steps)
        return axes

    def count_max_windows(self, size: Shape, shape: Shape) -> int:
        """Return an upper bound on the number of windows in an image of `size`."""
        return self.count or prod(map(len, self.compute_grid(size, shape)))

    def place_windows(
        self, size: Shape, shape: Shape, mask: Array | None = None, salt: int = 0
    ) -> Array:
        """Return the row and column of each window's top left pixel.

        Parameters
        ----------
        size, shape : tuple of int
            The height and width of the image, and of a window.
        mask : ndarray, optional
            Windows lie entirely inside it. `cover` moves the others inside; the other
            placements drop them. If no window fits, `cover` returns those that hold the most
            mask pixels, and the other placements raise an error.
        salt : int
            Combined with `seed`, so that each image has its own random positions.
        """
        window_count = self.count_max_windows(size, shape)
        limits.check_range("its number of windows", window_count, 1, limits.MAX_WINDOWS)
        if self.placement == "random":
            # RandomState's stream is frozen, so the windows do not change with NumPy's version.
            random = np.random.RandomState([self.seed, salt])
            draw_count = window_count + (0 if mask is None else _EXTRA_RANDOM_DRAWS)
            corners = random.randint(0, np.subtract(size, shape) + 1, (draw_count, 2), np.int64)
        elif self.placement in ("row", "diagonal"):
            bottom, right = np.subtract(size, shape)
            last = bottom if self.placement == "diagonal" else 0, right
            corners = np.unique(np.linspace((0, 0), last, window_count).round().astype(int), axis=0)
        else:
            grid = np.meshgrid(*self.compute_grid(size, shape), indexing="ij")
            corners = np.stack(grid, axis=-1).reshape(-1, 2)
        if mask is not None:
            corners = self._restrict_to_mask(corners, shape, mask)
        if self.placement == "lattice" and len(corners) > window_count:
            corners = corners[np.linspace(0, len(corners) - 1, window_count).round().astype(int)]
        return corners[: self.count]

    def _restrict_to_mask(self, corners: Array, shape: Shape, mask: Array) -> Array:
        pixel_counts = count_window_pixels(mask, shape)
        is_inside = pixel_counts == prod(shape)
        counts = pixel_counts[tuple(corners.T)]
        if self.placement != "cover":
            inside: Array = corners[counts == prod(shape)]
            if not len(inside):
                raise TexentError(
                    f"no {shape[1]}×{shape[0]} window lies entirely inside its mask; "
                    "use a smaller `window` or `stride`"
                )
            return inside
        moved = move_windows_inside(is_inside, corners[counts > 0], shape)
        return moved if len(moved) else corners[2 * counts >= counts.max()]
