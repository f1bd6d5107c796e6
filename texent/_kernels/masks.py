"""Geometry of boolean masks. Pixels beyond the array are outside the mask."""

from math import isqrt

import numpy as np

from texent._utils.arrays import Array

type Shape = tuple[int, int]

# With this multiple of the mean depth as their side, squares inside a disc cover about 90% of it.
_SIDE_PER_MEAN_DEPTH = 3.3
_MIN_FULL_FRACTION = 0.98  # A mask with this fraction of the pixels counts as a full rectangle.


def erode_mask(mask: Array, radius: int) -> Array:
    """Return the pixels whose whole disc of the given `radius` is inside `mask`."""
    height, width = mask.shape
    padded = np.pad(mask, radius)
    runs = padded[:, radius : radius + width].copy()  # inside for `reach` pixels to either side
    eroded, reach = mask.copy(), 0
    for dy in range(radius, -1, -1):
        while reach < isqrt(radius * radius - dy * dy):
            reach += 1
            runs &= padded[:, radius - reach :][:, :width] & padded[:, radius + reach :][:, :width]
        eroded &= runs[radius - dy :][:height] & runs[radius + dy :][:height]
    return eroded


def get_bounding_box(mask: Array) -> tuple[slice, slice]:
    """Return the rows and columns of the smallest rectangle that contains the mask."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def estimate_thickness(mask: Array) -> float:
    """Return the side of squares that fit inside the mask and can cover most of it."""
    if np.count_nonzero(mask) >= _MIN_FULL_FRACTION * mask.size:
        return float(min(mask.shape))
    from scipy.ndimage import distance_transform_cdt

    depths = distance_transform_cdt(np.pad(mask[get_bounding_box(mask)], 1))
    mean_depth = depths.sum() / np.count_nonzero(depths)
    return float(min(_SIDE_PER_MEAN_DEPTH * mean_depth, 2 * depths.max() - 1))


def count_window_pixels(mask: Array, shape: Shape) -> Array:
    """Return the number of mask pixels in the window whose top left is at each position."""
    height, width = shape
    sums = np.pad(mask, ((1, 0), (1, 0))).cumsum(0, np.int32).cumsum(1, np.int32)
    rows = sums[height:] - sums[:-height]
    return np.asarray(rows[:, width:] - rows[:, :-width])


def move_windows_inside(is_inside: Array, corners: Array, shape: Shape) -> Array:
    """Move each window to the nearest overlapping position at which `is_inside` is true.

    Windows without such a position are dropped, and so are duplicates.
    """
    moved = set()
    for y, x in corners.tolist():
        top, left = max(y - shape[0] + 1, 0), max(x - shape[1] + 1, 0)
        if is_inside[y, x]:
            moved.add((y, x))
        elif (nearby := is_inside[top : y + shape[0], left : x + shape[1]]).any():
            rows, columns = np.nonzero(nearby)
            nearest = np.argmin((rows + top - y) ** 2 + (columns + left - x) ** 2)
            moved.add((int(rows[nearest]) + top, int(columns[nearest]) + left))
    return np.array(sorted(moved), np.int64).reshape(-1, 2)


def fill_outside_mask(data: Array, mask: Array) -> Array:
    """Replace each pixel outside the mask with its mirror image in the mask's outline.

    Unlike a constant fill, this continues the texture. Where the mirror image is outside the mask
    too, the nearest pixel inside it is used.
    """
    if mask.all():
        return data
    from scipy.ndimage import distance_transform_edt

    height, width = mask.shape
    nearest = distance_transform_edt(~mask, return_distances=False, return_indices=True)
    step = nearest - np.indices(mask.shape, np.int32)
    row, column = nearest + step - np.sign(step)
    mirrored = row.clip(0, height - 1) * width + column.clip(0, width - 1)
    sources = np.where(mask.take(mirrored), mirrored, nearest[0] * width + nearest[1])
    return np.asarray(data.reshape(height * width, *data.shape[2:]).take(sources, axis=0))
