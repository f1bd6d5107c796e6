"""Passes over 3×3 neighbourhoods, compiled so that they release the GIL.

`patches` has a column per neighbourhood: eight rows around the ring, then the centre.
"""

import numpy as np

from texent._kernels.compiled import compile_kernel
from texent._utils.arrays import Array

_BLOCK_WIDTH = 512  # this many products of values up to 2047 fit 32 bits, which vectorises best


@compile_kernel
def gather_patches(planes: Array, offsets: tuple[tuple[int, int], ...]) -> Array:
    """Return one row per plane and offset, and one column per interior pixel."""
    height, width = planes.shape[1] - 2, planes.shape[2] - 2
    patches = np.empty((len(planes) * len(offsets), height * width), np.int16)
    for row in range(len(patches)):
        plane, (dy, dx) = planes[row // len(offsets)], offsets[row % len(offsets)]
        for y in range(height):
            source, target = plane[y + 1 + dy, 1 + dx :], patches[row, y * width :]
            for x in range(width):
                target[x] = source[x]
    return patches


@compile_kernel
def sum_moments(maps: Array) -> Array:
    """Return the lower triangle of the Gram matrix of a row of ones followed by `maps`."""
    size = len(maps) + 1
    totals = np.zeros(size * (size + 1) // 2, np.int64)
    block = np.ones((size, _BLOCK_WIDTH), np.int16)
    for start in range(0, maps.shape[1], _BLOCK_WIDTH):
        width = min(_BLOCK_WIDTH, maps.shape[1] - start)
        block[:, width:] = 0
        for i in range(len(maps)):
            for column in range(np.uint64(width)):
                block[i + 1, column] = maps[i, np.uint64(start) + column]
        for i in range(size):
            for j in range(i + 1):
                total = np.int32(0)
                for column in range(_BLOCK_WIDTH):
                    total = np.int32(total + np.int32(block[i, column] * block[j, column]))
                totals[i * (i + 1) // 2 + j] += total
    return totals


@compile_kernel
def compute_derivative_maps(patches: Array, signed: bool) -> Array:
    """Return six non-directional maps, then first and second differences in four directions.

    With `signed`, each difference gives its positive and negative parts instead of its magnitude.
    """
    maps: Array = np.zeros((22 if signed else 14, patches.shape[1]), np.int16)
    centre, max_increase, max_decrease = patches[8], maps[3], maps[4]
    for direction in range(4):
        forward, backward = patches[direction], patches[direction + 4]
        for x in range(len(centre)):
            max_increase[x] = max(
                max_increase[x], np.int16(max(forward[x], backward[x]) - centre[x])
            )
            max_decrease[x] = max(
                max_decrease[x], np.int16(centre[x] - min(forward[x], backward[x]))
            )
        for x in range(len(centre)):
            gradient = np.int16(forward[x] - backward[x])
            curvature = np.int16(forward[x] + backward[x] - 2 * centre[x])
            if signed:
                maps[6 + direction, x], maps[10 + direction, x] = (
                    max(gradient, 0),
                    max(-gradient, 0),
                )
                maps[14 + direction, x], maps[18 + direction, x] = (
                    max(curvature, 0),
                    max(-curvature, 0),
                )
            else:
                maps[6 + direction, x], maps[10 + direction, x] = abs(gradient), abs(curvature)
    for x in range(len(centre)):
        axial_sum = patches[0, x] + patches[2, x] + patches[4, x] + patches[6, x]
        diagonal, antidiagonal = patches[1, x] + patches[5, x], patches[3, x] + patches[7, x]
        maps[0, x] = abs(np.int16(diagonal - antidiagonal))
        maps[1, x] = abs(np.int16(diagonal + antidiagonal - 2 * axial_sum + 4 * centre[x]))
        maps[2, x] = centre[x]
        maps[5, x] = abs(np.int16(axial_sum - 4 * centre[x]))
    return maps


@compile_kernel
def count_patterns(patches: Array, margin: int) -> Array:
    """Return three concatenated histograms of 8-bit codes, with one bit per neighbour.

    The bits test ``neighbour - centre`` for ``>= 0``, ``> margin`` and ``< -margin``.
    """
    centre, threshold = patches[8], np.int16(margin)
    codes = np.zeros((3, len(centre)), np.uint8)
    for neighbour in range(7, -1, -1):
        for x in range(len(centre)):
            difference = np.int16(patches[neighbour, x] - centre[x])
            codes[0, x] = 2 * codes[0, x] + (difference >= 0)
            codes[1, x] = 2 * codes[1, x] + (difference > threshold)
            codes[2, x] = 2 * codes[2, x] + (difference < -threshold)
    counts = np.zeros((3, 256), np.int64)
    for x in range(len(centre)):
        for comparison in range(3):
            counts[comparison, codes[comparison, x]] += 1
    return counts.ravel()
