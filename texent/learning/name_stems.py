"""Groups of images by the stems of their file names, confirmed by a permutation test."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import cache

import numpy as np

from texent._utils.arrays import Array

_ROBOFLOW_SUFFIX = re.compile(r"\.rf\.[0-9a-z]{6,}.*")
_FILE_SUFFIX = re.compile(r"(\.[a-z][a-z0-9]{1,4}|_jpe?g|_png|_bmp|_tiff?)(?![^\W_])")
_FIELD = re.compile(r"[^\W_]+")
_NUMBERED_WORD = re.compile(r"\D*\d+")
_SPLIT_DIRECTORY = re.compile(r"(train|test|val|valid)(ing|ation)?")

_MAX_FIELD_COUNT = 6
_MAX_CLASS_FRACTION = 0.9  # a stem that covers more of a class is a name of that class
_MIN_WORD_STEM_COUNT = 5  # fewer stems without a digit are subtypes of a class, not specimens
_MAX_COMPONENT_COUNT = 48
_MAX_BASIS_ROW_COUNT = 400
_PERMUTATION_COUNT = 399
_MAX_EXCEEDANCE_COUNT = 1  # with 399 permutations, a significance level of 0.005
_EARLY_PERMUTATION_COUNT = 30
_EARLY_Z_SCORE = 10


def _list_stems(name: str) -> list[str]:
    """Return the stem of `name` under each rule, or an empty string where a rule gives none."""
    *directories, basename = name.lower().split("/")
    fields = _FIELD.findall(_FILE_SUFFIX.sub("", _ROBOFLOW_SUFFIX.sub("", basename)))
    text = " ".join(fields)
    if text.isdigit():  # a running number
        fields, text = [], ""
    numbered_words = _NUMBERED_WORD.findall(text)
    parent = directories[-1] if directories else ""
    counts = range(1, _MAX_FIELD_COUNT + 1)
    return [
        *("".join(numbered_words[:count]) for count in counts),
        *(" ".join(fields[:count]) for count in counts),
        *(" ".join(fields[:-count]) for count in (1, 2, 3)),
        *(" ".join(fields[count:] or fields[-1:]) for count in (1, 2)),
        "" if _SPLIT_DIRECTORY.fullmatch(parent) else parent,
    ]


def _encode_keys(keys: Iterable[Hashable]) -> Array:
    """Replace each key by the index of its first occurrence."""
    first_indices: dict[Hashable, int] = {}
    return np.array([first_indices.setdefault(key, i) for i, key in enumerate(keys)], np.int64)


def _group_within_classes(stems: Iterable[str], labels: Array, min_word_stem_count: int) -> Array:
    """Return for each image the first image of its class with its stem, if that is a specimen's."""
    keys = list(zip(labels.tolist(), stems, strict=True))
    class_sizes, sizes = Counter(label for label, _ in keys), Counter(keys)
    stem_counts = Counter(label for label, stem in sizes if stem)
    specimens = {
        (label, stem)
        for (label, stem), size in sizes.items()
        if stem
        and 1 < size <= _MAX_CLASS_FRACTION * class_sizes[label]
        and (stem_counts[label] >= min_word_stem_count or re.search(r"\d", stem))
    }
    return _encode_keys(key if key in specimens else i for i, key in enumerate(keys))


def _average_rows(rows: Array, groups: Array) -> tuple[Array, Array]:
    """Return the mean row of each group in sorted order, and each row's index in that order."""
    _, inverse, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(rows[np.argsort(inverse, kind="stable")], counts.cumsum() - counts)
    return sums / counts[:, None].astype(rows.dtype), inverse


def _project_features(features: Array, labels: Array) -> Array:
    """Return the leading principal components of the standardized within-class residuals.

    The components are half whitened, so that neither a few strong ones nor many weak ones dominate.
    """
    rows = np.nan_to_num(features.astype(np.float32), copy=False, posinf=0, neginf=0)
    means, inverse = _average_rows(rows, labels)
    rows -= means[inverse]
    rows /= rows.std(axis=0) + 1e-30
    rows.clip(-4, 4, out=rows)
    sample = rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_BASIS_ROW_COUNT]]
    variances, vectors = np.linalg.eigh(sample @ sample.T)
    variances, vectors = variances[-_MAX_COMPONENT_COUNT:], vectors[:, -_MAX_COMPONENT_COUNT:]
    weights = np.maximum(variances, 1e-4 * variances[-1] + 1e-6) ** -0.75
    components: Array = rows @ (sample.T @ vectors * weights)
    return components


def _confirm_groups(rows: Array, labels: Array, groups: Array) -> bool:
    """Test whether rows of one group are more alike than after permutation within the classes."""
    means, inverse = _average_rows(rows, labels)
    rows = rows - means[inverse]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30
    sizes = np.bincount(groups)
    # One index matrix for each group size, so that a sum over its first axis gives the group sums.
    order = np.argsort(groups, kind="stable")
    members = [
        order[sizes[groups[order]] == size].reshape(-1, size).T
        for size in np.unique(sizes[sizes > 1])
    ]

    def compute_statistic(permutation: Array) -> float:
        sums = (rows[permutation[indices]].sum(axis=0) for indices in members)
        return sum(
            float(np.vdot(total, total)) / len(indices)
            for total, indices in zip(sums, members, strict=True)
        )

    permutation = np.arange(len(rows))
    observed = compute_statistic(permutation)
    class_order = np.argsort(inverse, kind="stable")
    random = np.random.default_rng(0)
    statistics, exceedance_count = [], 0
    for count in range(1, _PERMUTATION_COUNT + 1):
        permutation[class_order] = np.argsort(inverse + random.random(len(rows)))
        statistics.append(compute_statistic(permutation))
        if statistics[-1] >= observed * (1 - 1e-5):
            exceedance_count += 1
        if exceedance_count > _MAX_EXCEEDANCE_COUNT:
            return False
        if count == _EARLY_PERMUTATION_COUNT and (
            observed > np.mean(statistics) + _EARLY_Z_SCORE * np.std(statistics) + 1e-5 * observed
        ):
            break
    return True


def find_stem_groups(
    names: list[str], labels: Array, features: Array
) -> Iterator[tuple[str, Array]]:
    """Yield ever coarser groupings of the images, each with the name of its rule.

    Rules are tested from fine to coarse on the mean features of the groups accepted so far, so
    that the tiles of one photograph are no evidence for a coarser stem, such as a date.
    """
    if not names:
        return
    roboflow_stems = [
        name[: match.start()].rpartition("/")[2] if (match := _ROBOFLOW_SUFFIX.search(name)) else ""
        for name in map(str.lower, names)
    ]
    groups = _group_within_classes(roboflow_stems, labels, 1)
    yield "Roboflow source name", groups

    get_components = cache(lambda: _project_features(features, labels))

    def confirm_merge(groups: Array, merged: Array) -> bool:
        representatives = np.unique(groups)
        if len(np.unique(merged[representatives])) == len(representatives):
            return False
        means = _average_rows(get_components(), groups)[0]
        return _confirm_groups(means, labels[representatives], merged[representatives])

    candidates: dict[bytes, tuple[Array, tuple[str, ...]]] = {}
    for stems in dict.fromkeys(zip(*map(_list_stems, names), strict=True)):
        candidate = _group_within_classes(stems, labels, _MIN_WORD_STEM_COUNT)
        candidates.setdefault(candidate.tobytes(), (candidate, stems))
    accepted_stems = None
    for candidate, stems in sorted(candidates.values(), key=lambda item: -len(np.unique(item[0]))):
        # Whole groups move with their first image, and a class never becomes a single group.
        merged = _encode_keys(candidate[groups].tolist())
        group_counts = np.bincount(labels[np.unique(merged)], minlength=labels.max() + 1)
        merged = np.where(group_counts[labels] > 1, merged, groups)
        if confirm_merge(groups, merged):
            groups, accepted_stems = merged, stems
            yield "shared name stem", groups

    if accepted_stems:
        # A stem in two classes can be one specimen, or a number that restarts in each class.
        sizes = np.bincount(groups)
        merged = _encode_keys(
            accepted_stems[i] if accepted_stems[i] and sizes[i] > 1 else i for i in groups.tolist()
        )
        group_count = len(np.unique(groups))
        keeps_classes = len(set(zip(labels.tolist(), merged.tolist(), strict=True))) == group_count
        if keeps_classes and confirm_merge(groups, merged):
            yield "name stem shared between classes", merged
