"""Extracts the features of perturbed copies of some windows, for training only."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from texent._utils.runtime import Runtime
from texent.datasets.index import DatasetIndex
from texent.descriptors.base import Descriptor, list_members
from texent.descriptors.default import Default
from texent.extraction.pipeline import extract_features
from texent.extraction.plan import ExtractionOptions
from texent.extraction.table import WindowTable
from texent.images.perturbations import AUGMENTATION

_COPY_COUNT = 400  # enough to estimate the directions in which perturbations move the features


def list_augmented_members(descriptor: Descriptor) -> list[Descriptor]:
    """Return the members of `descriptor` that are trained with perturbed copies."""
    return [m for m in list_members(descriptor) if isinstance(m, Default) and m.augment]


def add_augmented_copies(
    table: WindowTable, index: DatasetIndex, descriptors: Sequence[Descriptor], runtime: Runtime
) -> None:
    """Set `table.copy_rows` and `table.copy_features`, if any descriptor needs them.

    Files and their images are chosen by digest, and windows at a fixed step, so the choice depends
    on neither labels nor folds. A fold trains on the copies of its own training rows only.
    """
    if not (members := [m for item in descriptors for m in list_augmented_members(item)]):
        return
    digests = {r.source.name: r.metadata.digest for r in table.records if r.position == 0}
    names = set(sorted(digests, key=digests.__getitem__)[:_COPY_COUNT])
    images = table.image_indices
    is_selected = np.array([record.source.name in names for record in table.records])
    plan = replace(table.plan, image_step=ceil(np.count_nonzero(is_selected) / _COPY_COUNT))
    is_selected &= [plan.includes_image(record.metadata) for record in table.records]
    if not is_selected.any():  # Nearly all images have the same digest.
        return
    is_selected = is_selected[images]
    step = ceil(np.count_nonzero(is_selected) / _COPY_COUNT)
    positions = np.arange(len(images)) - np.searchsorted(images, images)
    table.copy_rows = np.flatnonzero(is_selected & (positions % step == 0))
    table.copy_features = extract_features(
        replace(index, sources=[source for source in index.sources if source.name in names]),
        members,
        ExtractionOptions(),
        replace(runtime, say=lambda message: None),
        replace(plan, perturbation=AUGMENTATION, window_step=step, span=None),
    ).features
