"""Links between related images, which must share a fold: by content and by file name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from texent._kernels.alignment import find_copy_alignments, find_keypoint_alignments
from texent._kernels.similarity import SIGNATURE_DTYPE
from texent._kernels.verification import Verdict, verify_alignment
from texent._utils.arrays import Array
from texent.learning.name_stems import find_stem_groups

_MAX_FAILURE_COUNT = 2  # verifications without a certain result, per image and kind of candidate
_MAX_PROBABLE_GROWTH = 15  # images that probable links can add to a small group


class Link(NamedTuple):
    """The indices of two related images, and the evidence that relates them."""

    first: int
    second: int
    reason: str


class _DisjointSets:
    """Union-find over the integers below `count`."""

    def __init__(self, count: int) -> None:
        self._parents = list(range(count))

    def find_root(self, index: int) -> int:
        """Return the representative of the set that contains `index`."""
        parents = self._parents
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    def merge_sets(self, first: int, second: int) -> None:
        """Join the set of `second` to that of `first`, which keeps its representative."""
        self._parents[self.find_root(second)] = self.find_root(first)

    def get_roots(self) -> list[int]:
        """Return the representative of each integer."""
        return [self.find_root(index) for index in range(len(self._parents))]


def merge_groups(count: int, links: Iterable[Link]) -> Array:
    """Return the group index of each of `count` images, which `links` join even indirectly.

    The links are applied in order, and each gives the group of `second` the index of the group of
    `first`. Fold assignment depends on these indices.
    """
    groups = _DisjointSets(count)
    for link in links:
        groups.merge_sets(link.first, link.second)
    return np.array(groups.get_roots(), np.int64)


def _describe_alignment(matrix: Array) -> str:
    """Return the reason for a link between two images that `matrix` aligns."""
    (xx, xy, x_offset), (yx, yy, y_offset) = matrix.tolist()
    if max(abs(x_offset), abs(y_offset), abs(abs(xx * yy - xy * yx) - 1) / 2) > 0.02:
        return "overlap"
    if min(xx, yy) > 0 and abs(xy) < 0.01:
        return "copy"
    return "mirrored or rotated copy"


def _select_probable_links(groups: _DisjointSets, links: list[Link]) -> list[Link]:
    """Merge `groups` by `links`, unless that would chain many samples of one regular pattern.

    These links can double the size of a group, or add up to `_MAX_PROBABLE_GROWTH` images to it.
    """
    sizes = Counter(groups.get_roots())
    core_sizes = sizes.copy()
    max_growth = min(_MAX_PROBABLE_GROWTH, sizes.total() // 4)
    selected = []
    for link in links:
        first, second = groups.find_root(link.first), groups.find_root(link.second)
        size, core_size = sizes[first] + sizes[second], max(core_sizes[first], core_sizes[second])
        if first != second and size - core_size <= max(max_growth, core_size):
            groups.merge_sets(first, second)
            sizes[first], core_sizes[first] = size, core_size
            selected.append(link)
    return selected


def _drop_collapsing_links(
    labels: Sequence[object], fixed_links: Iterable[Link], links: list[Link]
) -> list[Link]:
    """Return `links` without those that, with `fixed_links`, would make a class a single group."""
    groups = _DisjointSets(len(labels))
    for link in fixed_links:
        groups.merge_sets(link.first, link.second)
    classes_by_root = defaultdict(set)
    for root, label in zip(groups.get_roots(), labels, strict=True):
        classes_by_root[root].add(label)
    group_counts = Counter(label for classes in classes_by_root.values() for label in classes)
    kept = []
    for link in links:
        first, second = groups.find_root(link.first), groups.find_root(link.second)
        shared = classes_by_root[first] & classes_by_root[second]
        if first != second and all(group_counts[label] > 2 for label in shared):
            groups.merge_sets(first, second)
            classes_by_root[first] |= classes_by_root.pop(second)
            group_counts.subtract(shared)
            kept.append(link)
    return kept


def find_content_links(
    signatures: Array, labels: Sequence[object] = (), other_links: Iterable[Link] = ()
) -> list[Link]:
    """Link copies, mirrored or rotated copies, and overlapping crops.

    Parameters
    ----------
    signatures
        One row from `compute_signature` for each image.
    labels, other_links
        The class of each image, and the links that are known otherwise. With them, only certain
        evidence can make a class a single group.

    Returns
    -------
    list of Link
        A spanning tree of each group, sorted and with `first < second`.
    """
    if len(signatures) < 2:
        return []
    records = np.ascontiguousarray(signatures).view(SIGNATURE_DTYPE)[:, 0]
    groups = _DisjointSets(len(records))
    certain, probable = [], []
    for find_alignments in find_copy_alignments, find_keypoint_alignments:
        firsts, seconds, matrices = find_alignments(records)
        failure_counts = [0] * len(records)
        for index, (first, second) in enumerate(
            zip(firsts.tolist(), seconds.tolist(), strict=True)
        ):
            if min(failure_counts[first], failure_counts[second]) >= _MAX_FAILURE_COUNT:
                continue
            if groups.find_root(first) == groups.find_root(second):
                continue
            verdict = verify_alignment(records[first], records[second], matrices[index])
            if verdict is Verdict.CERTAIN:
                groups.merge_sets(first, second)
                certain.append(Link(first, second, _describe_alignment(matrices[index])))
                continue
            failure_counts[first] += 1
            failure_counts[second] += 1
            if verdict is Verdict.PROBABLE:
                probable.append(Link(first, second, _describe_alignment(matrices[index])))
    probable = _select_probable_links(groups, probable)
    if labels and probable:
        probable = _drop_collapsing_links(labels, [*other_links, *certain], probable)
    return sorted(certain + probable)


def find_name_links(names: list[str], labels: Array, features: Array) -> list[Link]:
    """Link images whose names share a stem, where `features` confirm that they are related.

    Parameters
    ----------
    names
        The path of each image, with forward slashes.
    labels
        The class index of each image.
    features
        One row for each image.

    Returns
    -------
    list of Link
        A spanning tree of each group, sorted and with `first < second`.
    """
    groups = _DisjointSets(len(names))
    links = []
    for reason, group_indices in find_stem_groups(names, np.asarray(labels), features):
        first_members: dict[int, int] = {}
        for index, group in enumerate(group_indices.tolist()):
            first = first_members.setdefault(group, index)
            if groups.find_root(first) != groups.find_root(index):
                groups.merge_sets(first, index)
                links.append(Link(first, index, reason))
    return sorted(links)
