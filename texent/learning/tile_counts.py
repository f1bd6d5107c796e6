"""Selection of training tiles, so that the size of a class's images or masks is no cue.

A class with more or less correlated tiles per image wins more of the undecided ones, and an image
with few tiles escapes that bias more often than one with many. Correcting the class priors instead
of the counts overcorrects kernel classifiers.
"""

from dataclasses import replace

import numpy as np

from texent._utils.arrays import Array
from texent.learning.samples import Samples
from texent.learning.splitters import select_disjoint_windows

_MAX_COUNT_RATIO = 1.5


def flag_disjoint_tiles(samples: Samples) -> Array:
    """Flag tiles that share no pixel, starting from a random corner of each image."""
    signs = np.random.RandomState(0).choice([-1, 1], (samples.images.max() + 1, 2))
    mirrored = replace(
        samples, groups=samples.images, corners=samples.corners * signs[samples.images]
    )
    return np.isin(np.arange(len(samples.y)), select_disjoint_windows(mirrored)[0])


def equalize_tile_counts(y: Array, images: Array, is_disjoint: Array) -> Array:
    """Return the ascending indices of the tiles to train on.

    These are all tiles, unless a class has over 1.5 times as many tiles, or disjoint tiles, per
    image as another. Then every class gets the smallest mean number of disjoint tiles per image,
    drawn evenly from its images.

    Parameters
    ----------
    y, images : ndarray of int
        The class and the image of each tile.
    is_disjoint : ndarray of bool
        The result of `flag_disjoint_tiles` for these tiles.
    """
    _, y = np.unique(y, return_inverse=True)
    image_counts = np.bincount(y[np.unique(images, return_index=True)[1]])
    means = np.array([np.bincount(y), np.bincount(y, is_disjoint)]) / image_counts
    if (means.max(axis=1) <= _MAX_COUNT_RATIO * means.min(axis=1)).all():
        return np.arange(len(y))
    rows = np.random.RandomState(0).permutation(np.flatnonzero(is_disjoint))
    by_image = np.argsort(images[rows], kind="stable")
    sorted_images, ranks = images[rows[by_image]], np.empty(len(rows), int)
    ranks[by_image] = np.arange(len(rows)) - np.searchsorted(sorted_images, sorted_images)
    rows = rows[np.argsort(ranks, kind="stable")]
    quotas = np.rint(image_counts * means[1].min()).astype(int)
    return np.sort(np.concatenate([rows[y[rows] == c][:quota] for c, quota in enumerate(quotas)]))
