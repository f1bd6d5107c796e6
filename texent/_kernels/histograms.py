"""Grey-level histograms of one window, and of many windows that overlap."""

from itertools import pairwise

import numpy as np

from texent._utils.arrays import Array

LEVEL_COUNT = 256
_PIXELS_PER_CHUNK = 2**17  # bincount converts each pixel to an eight-byte index


def compute_histogram(window: Array, mask: Array | None = None) -> Array:
    """Return the 256-bin histogram of the uint8 pixels of `window` that are inside `mask`."""
    pixels = np.ascontiguousarray(window) if mask is None else window[mask][None]
    if pixels.size < 10_000:
        return np.bincount(pixels.ravel(), minlength=LEVEL_COUNT)
    from PIL import Image  # higher call overhead, but several times faster per pixel

    image = Image.frombuffer("L", pixels.shape[::-1], pixels, "raw", "L", 0, 1)
    return np.fromiter(image.histogram(), np.int64, LEVEL_COUNT)


def compute_window_histograms(plane: Array, corners: Array, shape: tuple[int, int]) -> Array:
    """Return the histogram of each window, reading each pixel once even if windows overlap.

    This is an integral histogram on the grid of the windows' edges: ``integral[k]`` counts the
    pixels above the current horizontal edge and left of the k-th vertical edge, and a window's
    histogram is the signed sum of the integrals at its four corners.

    Parameters
    ----------
    plane : ndarray of uint8, shape (height, width)
        One channel of an image.
    corners : ndarray of int, shape (window_count, 2)
        The row and column of each window's top-left pixel.
    shape : tuple of int
        The height and width of every window.
    """
    tops, lefts = corners.T
    height, width = shape
    row_edges, column_edges = np.union1d(tops, tops + height), np.union1d(lefts, lefts + width)
    left, right = np.searchsorted(column_edges, lefts), np.searchsorted(column_edges, lefts + width)
    first_bin = np.repeat(np.arange(1, len(column_edges)) * LEVEL_COUNT, np.diff(column_edges))
    chunk_height = max(1, _PIXELS_PER_CHUNK // len(first_bin))
    cell_counts = np.zeros(len(column_edges) * LEVEL_COUNT, np.int64)
    counts = np.zeros((len(corners), LEVEL_COUNT), np.int64)
    for previous, y in pairwise(row_edges.tolist()):
        for start in range(previous, y, chunk_height):
            bins = (
                plane[start : min(start + chunk_height, y), column_edges[0] : column_edges[-1]]
                + first_bin
            )
            cell_counts += np.bincount(bins.ravel(), minlength=len(cell_counts))
        integral = cell_counts.reshape(-1, LEVEL_COUNT).cumsum(axis=0)
        at_top, at_bottom = np.flatnonzero(tops == y), np.flatnonzero(tops + height == y)
        counts[at_top] = integral[left[at_top]] - integral[right[at_top]]
        counts[at_bottom] += integral[right[at_bottom]] - integral[left[at_bottom]]
    return counts
