"""Assigns images to groups, so that related images share a fold."""

from collections.abc import Sequence

import numpy as np

from texent._utils.arrays import Array
from texent.extraction.records import ImageRecord, list_identity_keys
from texent.extraction.table import WindowTable
from texent.learning.related import Link, find_content_links, find_name_links, merge_groups
from texent.learning.tasks import average_by_unit

DUPLICATE_REASON = "identical pixels"


def _find_identity_links(records: Sequence[ImageRecord]) -> list[Link]:
    """Link images of one file, named group or patient, and those with identical pixels.

    Only the last kind has a reason: the user already knows of the others.
    """
    first_indices: dict[tuple[str, str], int] = {}
    links = []
    for index, record in enumerate(records):
        for key in list_identity_keys(record):
            if (first := first_indices.setdefault(key, index)) != index:
                is_duplicate = key[0] == "pixels" and records[first].source is not record.source
                links.append(Link(first, index, DUPLICATE_REASON if is_duplicate else ""))
    return list(dict.fromkeys(links))


def find_groups(table: WindowTable, by_name: bool) -> tuple[Array, list[Link]]:
    """Return each image's group, and the links that were detected rather than given.

    Images are linked by content if `table` has signatures, and by name stem if `by_name` is true
    and not all of them have a given group.
    """
    records, links = table.records, _find_identity_links(table.records)
    labels, detected = [record.label for record in records], []
    if by_name and not all(record.source.group or record.source.regions for record in records):
        names = [record.source.name for record in records]
        class_indices = np.unique(labels, return_inverse=True)[1]
        detected = find_name_links(names, class_indices, _average_features(table))
    if table.signatures:
        signatures = np.array([table.signatures[record.metadata.digest] for record in records])
        detected = find_content_links(signatures, labels, links + detected) + detected
    groups = merge_groups(len(records), links)
    links += [link for link in detected if groups[link.first] != groups[link.second]]
    return merge_groups(len(records), links), [link for link in links if link.reason]


def _average_features(table: WindowTable) -> Array:
    """Return the mean of each image's numeric features."""
    numeric = (values for values in table.features.values() if values.dtype != object)
    means = [average_by_unit(values, table.image_indices)[1] for values in numeric]
    return np.hstack([np.empty((len(table.records), 0)), *means])
