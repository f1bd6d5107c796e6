"""Candidate alignments between images, found from their signatures."""

from typing import NamedTuple

import numpy as np

from texent._kernels.similarity import KEYPOINT_LEVELS, LEVEL_RATIO
from texent._utils.arrays import Array

_TABLE_COUNT = 16  # sort orders in which codes are compared with their neighbours
_NEIGHBOR_COUNT = 3
_MAX_MATCHES = 4  # a new pair needs one code with fewer matches, which bounds time and memory
_MAX_CODE_DISTANCE = 12  # of 64 bits
_MAX_SINGLE_DISTANCE = 5  # for a keypoint match that no other match supports
_MAX_ANGLE_ERROR = 0.35  # radians
_BLOCK_IMAGE_COUNT = 200  # images whose keypoint matches are fitted at a time


class Alignments(NamedTuple):
    """Affine maps from images `first` to images `second`, in the order of decreasing evidence.

    Each of the 2×3 `matrices` maps (x / width, y / height, 1), measured from the image centre.
    """

    first: Array
    second: Array
    matrices: Array


def find_similar_codes(codes: Array) -> tuple[Array, Array, Array]:
    """Find pairs of similar non-zero codes in different rows of the 2-D uint64 array `codes`.

    Each code is compared with its neighbours in several sort orders, as in Charikar, "Similarity
    estimation techniques from rounding algorithms" (2002). The search is approximate.

    Returns
    -------
    tuple of Array
        The lower and the higher flat index of each pair, sorted, and its Hamming distance.
    """
    flat_codes = codes.ravel()
    indices = np.flatnonzero(flat_codes)
    values = flat_codes[indices]
    index_mask = np.uint64(2 ** len(values).bit_length() - 1)
    positions = np.arange(len(values), dtype=np.uint64)
    random = np.random.default_rng(0)
    pairs = np.empty(0, np.int64)
    match_counts = np.zeros(len(values), np.intp)
    for _ in range(_TABLE_COUNT):
        # Exchanges of bit blocks permute the bits and so preserve Hamming distances.
        for shift in 32, 16, 8, 4, 2, 1:
            lower_bits = (2**64 - 1) // (2**shift + 1)
            selected = lower_bits & int.from_bytes(random.bytes(8))
            changed = (values ^ (values >> shift)) & selected
            values ^= changed | (changed << shift)
        order = (np.sort(values & ~index_mask | positions) & index_mask).view(np.int64)
        ordered = values[order]
        found = [pairs]
        for step in range(1, _NEIGHBOR_COUNT + 1):
            distances = np.bitwise_count(ordered[step:] ^ ordered[:-step])
            close = np.flatnonzero(distances <= _MAX_CODE_DISTANCE)
            first, second = order[close], order[close + step]
            keys = np.minimum(first, second) << 32 | np.maximum(first, second)
            found.append(keys[np.minimum(match_counts[first], match_counts[second]) < _MAX_MATCHES])
        pairs = np.sort(np.concatenate(found))
        pairs = pairs[_mark_run_starts(pairs)]
        match_counts = np.bincount(pairs.view(np.int32), minlength=len(values))
    first, second = indices[pairs >> 32], indices[pairs & 0xFFFFFFFF]
    distinct = first // codes.shape[1] != second // codes.shape[1]
    first, second = first[distinct], second[distinct]
    return first, second, np.bitwise_count(flat_codes[first] ^ flat_codes[second])


def _mark_run_starts(keys: Array) -> Array:
    """Return True for each element of `keys` that differs from its predecessor."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def find_copy_alignments(signatures: Array) -> Alignments:
    """Propose flips and quarter turns that map a whole image onto another."""
    first, second, distances = find_similar_codes(signatures["image_codes"])
    flips = np.array([np.diag([x, y]) for y in (1, -1) for x in (1, -1)], np.int8)
    orientations = np.concatenate([flips, flips[:, ::-1]])
    linear = orientations[second % 8].transpose(0, 2, 1) @ orientations[first % 8]
    first, second = (x // signatures["image_codes"].shape[1] for x in (first, second))
    keys = (first * len(signatures) + second) * 81 + (linear.reshape(-1, 4) + 1) @ [27, 9, 3, 1]
    order = np.argsort(distances, kind="stable")
    order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    return Alignments(first[order], second[order], np.pad(linear[order], ((0, 0), (0, 0), (0, 1))))


def _get_keypoints(signatures: Array, indices: Array) -> tuple[Array, Array]:
    """Return positions and frames of keypoints as complex numbers, in image pixels.

    A frame has the direction of its keypoint and the length of one pixel of its pyramid level.
    """
    images, entries = np.divmod(indices, len(KEYPOINT_LEVELS))
    x, y = (signatures["positions"][images, axis, entries] for axis in (0, 1))
    positions = (
        x * signatures["width"][images] + 1j * y.astype(np.float32) * signatures["height"][images]
    )
    spacings = signatures["level_spacing"][images] * LEVEL_RATIO ** KEYPOINT_LEVELS[entries]
    frames = spacings * np.exp(1j * signatures["angles"][images, entries].astype(np.float32))
    return positions, frames.astype(np.complex64)


def _fit_transforms(
    signatures: Array, first: Array, second: Array, distances: Array, weights: Array
) -> tuple[Array, Array, Array, Array]:
    """Fit a similarity transform to the matches of keypoints `first` and `second` of each pair.

    Returns
    -------
    tuple of Array
        The fields of `Alignments`, and the total of `weights` over each transform's inliers.
    """
    keypoint_count = len(KEYPOINT_LEVELS)
    keys = (first // keypoint_count * len(signatures) + second // keypoint_count) * 2
    keys += np.not_equal(
        *(signatures["mirrored"][np.divmod(x, keypoint_count)] for x in (first, second))
    )
    order = np.argsort(keys * 64 + distances, kind="stable")
    starts = _mark_run_starts(keys[order])
    singletons = starts & np.roll(starts, -1)
    order = order[~singletons | (distances[order] <= _MAX_SINGLE_DISTANCE)]
    keys, distances, weights = keys[order], distances[order], weights[order]

    source, source_frames = _get_keypoints(signatures, first[order])
    target, target_frames = _get_keypoints(signatures, second[order])
    for values in source, source_frames:
        np.conjugate(values, out=values, where=keys % 2 == 1)
    factors = target_frames / source_frames  # rotation and scale, according to each match alone
    tolerances = np.abs(target_frames)

    def check_agreement(one: Array, other: Array) -> Array:
        expected = factors[one] * (source[other] - source[one])
        error = np.abs(target[other] - target[one] - expected)
        agreement: Array = (error < _MAX_ANGLE_ERROR * np.abs(expected) + tolerances[one]) & (
            np.abs(factors[other] - factors[one]) < 1.5 * _MAX_ANGLE_ERROR * np.abs(factors[one])
        )
        return agreement

    # The anchor of an image pair is the match that agrees with most of the adjacent matches.
    support = np.zeros(len(keys), np.int64)
    for step in 1, 2, 3:
        one = np.flatnonzero(keys[step:] == keys[:-step])
        one = one[check_agreement(one, one + step)]
        support[one] += 1
        support[one + step] += 1
    starts = _mark_run_starts(keys)
    pairs = np.cumsum(starts) - 1
    anchors = np.argsort(pairs * 8 - support, kind="stable")[starts]
    inliers = check_agreement(anchors[pairs], np.arange(len(keys)))

    def sum_inliers(values: Array) -> Array:
        return np.add.reduceat(values * inliers, np.flatnonzero(starts))

    # Fit target = factor * source + offset by least squares, then again without the outliers.
    for is_refit in False, True:
        counts = np.maximum(sum_inliers(np.ones(len(keys), np.float32)), 1)
        source_mean, target_mean = sum_inliers(source) / counts, sum_inliers(target) / counts
        centred = source - source_mean[pairs]
        scatter = sum_inliers(np.abs(centred) ** 2) + 1e-6
        factor = sum_inliers(centred.conj() * (target - target_mean[pairs])) / scatter
        # Prefer an exact quarter turn at the levels' scale unless the positions contradict it.
        estimate = factors[anchors]
        exact = np.abs(estimate) * 1j ** np.rint(np.angle(estimate) / (np.pi / 2))
        is_exact = np.abs(factor - exact) * np.sqrt(scatter) < 0.7 * tolerances[anchors]
        factor = np.where(is_exact, exact, factor)
        offset = target_mean - factor * source_mean
        errors = np.abs(factor[pairs] * source + offset[pairs] - target)
        inliers &= errors < (1 if is_refit else 2) * tolerances

    is_rigid = np.abs(factor - estimate) < _MAX_ANGLE_ERROR * np.abs(estimate)
    is_supported = sum_inliers(np.where(distances <= _MAX_SINGLE_DISTANCE, 2, 1)) >= 2
    selected = np.flatnonzero(is_rigid & is_supported)
    evidence = sum_inliers(weights)[selected]
    keys, factor, offset = keys[anchors[selected]], factor[selected], offset[selected]
    first, second = np.divmod(keys // 2, len(signatures))
    widths, heights = signatures["width"], signatures["height"]
    y_factor = np.where(keys % 2 == 1, -1j, 1j) * factor
    columns = np.stack([factor * widths[first], y_factor * heights[first], offset], axis=1)
    rows = columns.real / widths[second, None], columns.imag / heights[second, None]
    return first, second, np.stack(rows, axis=1), evidence


def find_keypoint_alignments(signatures: Array) -> Alignments:
    """Propose similarity transforms on which the keypoint matches of two images agree."""
    first, second, distances = find_similar_codes(signatures["keypoint_codes"])
    # A keypoint with many matches, as in a shared caption or a regular pattern, is weak evidence.
    match_counts = np.bincount(np.concatenate([first, second])).astype(np.float32)
    weights = 1 / np.maximum(match_counts[first], match_counts[second])
    block_starts = np.arange(0, len(signatures), _BLOCK_IMAGE_COUNT) * len(KEYPOINT_LEVELS)
    bounds = first.searchsorted(block_starts[1:])
    blocks = zip(*(np.split(x, bounds) for x in (first, second, distances, weights)), strict=True)
    fits = [_fit_transforms(signatures, *block) for block in blocks]
    first, second, matrices, evidence = map(np.concatenate, zip(*fits, strict=True))
    order = np.argsort(-evidence, kind="stable")
    return Alignments(first[order], second[order], matrices[order])
