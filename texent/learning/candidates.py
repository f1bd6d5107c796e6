"""A descriptor with its transforms, and the feature set that it takes from a table."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from texent._utils.arrays import Array
from texent.descriptors.base import Descriptor
from texent.extraction.augmentation import list_augmented_members
from texent.extraction.table import FeatureBlock, WindowTable, join_blocks
from texent.learning.base import Transform
from texent.learning.feature_set import FeatureSet, build_index_axis
from texent.learning.invariance import Invariance


@dataclass(frozen=True)
class Candidate:
    """A descriptor and the transforms of its features."""

    descriptor: Descriptor
    transforms: tuple[Transform, ...] = ()
    varied: tuple[tuple[str, str], ...] = ()  # the parameters that differ within its sweep

    def build_feature_set(self, table: WindowTable, for_learning: bool = True) -> FeatureSet:
        """Return the descriptor's features, with all transforms still to be applied.

        `for_learning` adds what happens only in training: the default's choice of invariances and
        its perturbed copies, and the fusion of pretrained features with others.
        """
        blocks = table.get_blocks(self.descriptor)
        names = [name for block in blocks for name in block.names]
        axes = [block.axis or build_index_axis(len(block.names)) for block in blocks]
        features = FeatureSet(join_blocks(blocks), names, axes, self.transforms)
        if not for_learning:
            return features
        # Going by the names makes a precomputed table behave as its descriptor does.
        families = groupby(names, lambda name: name.startswith("pretrained_"))
        has_default = any(name.startswith("default_jets_") for name in names)
        return replace(
            features,
            pending=(Invariance(), *self.transforms) if has_default else self.transforms,
            blocks=tuple(len(list(columns)) for _, columns in families),
            augmented=self._build_copies(table, blocks),
        )

    def _build_copies(
        self, table: WindowTable, blocks: list[FeatureBlock]
    ) -> tuple[Array, Array] | None:
        """Return the rows with a perturbed copy, and the copies. Other parts are unperturbed."""
        members = list_augmented_members(self.descriptor)
        parts = [part for member in members for part in member.expand_parts(table.plan.channels)]
        if not (parts and table.copy_features):
            return None
        copies = [
            table.copy_features[block.part]
            if block.part in parts
            else block.values[table.copy_rows]
            for block in blocks
        ]
        return table.copy_rows, np.hstack(copies)
