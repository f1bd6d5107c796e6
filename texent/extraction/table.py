"""The features of every window of a data set."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from texent._utils.arrays import Array
from texent.descriptors.base import Axis, BaseDescriptor, Descriptor, list_members
from texent.descriptors.precomputed import Precomputed
from texent.extraction.plan import ExtractionPlan
from texent.extraction.records import ImageRecord


class FeatureBlock(NamedTuple):
    """The columns that one part of a descriptor contributes."""

    values: Array
    names: list[str]
    axis: Axis | None
    part: BaseDescriptor | None = None


@dataclass
class WindowTable:
    """The output of the extraction pipeline, with one row per window."""

    plan: ExtractionPlan
    records: list[ImageRecord]
    image_indices: Array  # for each window, an index into `records`; ascending
    corners: Array  # for each window, the row and column of its top left pixel
    features: dict[BaseDescriptor, Array]
    seconds: dict[tuple[BaseDescriptor, ...], float]  # per window, by measurement group
    notes: list[str]
    skipped: dict[str, str]  # the cause, by file name
    signatures: dict[str, Array] = field(default_factory=dict)  # by pixel digest
    copy_rows: Array = field(default_factory=lambda: np.empty(0, int))  # with a perturbed copy
    copy_features: dict[BaseDescriptor, Array] = field(default_factory=dict)

    def get_blocks(self, descriptor: Descriptor) -> list[FeatureBlock]:
        """Return the features of each part of `descriptor`, in column order."""
        blocks = []
        for member in list_members(descriptor):
            if isinstance(member, Precomputed):
                records = [self.records[index] for index in self.image_indices]
                names, files = [r.name for r in records], [r.source.path for r in records]
                values = member.join_rows(names, files, self.corners)
                blocks.append(FeatureBlock(values, member.table.names, None))
            for part in member.expand_parts(self.plan.channels):
                values = self.features[part]
                names = member.get_column_names(part, values.shape[1])
                blocks.append(FeatureBlock(values, names, part.get_axis(), part))
        return blocks

    def get_matrix(self, descriptor: Descriptor) -> Array:
        """Return the features of `descriptor`, with one row per window."""
        return join_blocks(self.get_blocks(descriptor))

    def get_seconds_per_image(self, descriptor: Descriptor) -> float:
        """Return the time to measure and describe one image, without decoding it."""
        parts = set(descriptor.expand_parts(self.plan.channels))
        seconds = sum(time for group, time in self.seconds.items() if parts.intersection(group))
        return seconds * len(self.corners) / len(self.records)

    def select_rows(self, rows: Array) -> WindowTable:
        """Return a table of the windows at which the boolean array `rows` is true."""
        has_copy = rows[self.copy_rows]
        return replace(
            self,
            image_indices=self.image_indices[rows],
            corners=self.corners[rows],
            features={part: values[rows] for part, values in self.features.items()},
            copy_rows=(np.cumsum(rows) - 1)[self.copy_rows[has_copy]],
            copy_features={part: x[has_copy] for part, x in self.copy_features.items()},
        )


def join_blocks(blocks: list[FeatureBlock]) -> Array:
    """Concatenate the columns of `blocks`. A single block is returned without a copy."""
    return blocks[0].values if len(blocks) == 1 else np.hstack([block.values for block in blocks])
