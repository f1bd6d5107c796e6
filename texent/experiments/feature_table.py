"""The feature table of a data set."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from texent._utils.arrays import Array
from texent._utils.blas import limit_blas_threads
from texent._utils.errors import TexentError, format_truncated_list
from texent._utils.files import StrPath, expand_path
from texent._utils.runtime import Runtime
from texent.experiments.config import Experiment
from texent.experiments.table_formats import write_csv, write_table
from texent.extraction.pipeline import extract_features
from texent.extraction.table import WindowTable
from texent.learning.data import get_extraction_options
from texent.learning.external import get_method_name
from texent.learning.grouping import find_groups
from texent.learning.tasks import average_by_unit


@dataclass(repr=False)
class FeatureTable:
    """Features with one row per image, region or window.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features)
        The features.
    names : list of str
        The name of each feature.
    paths, labels : list of str
        The image of each row, and its class.
    corners : ndarray of shape (n_rows, 2)
        The row and column of each window's top left pixel.
    groups : list of str, or None
        The group of each row, if groups were given or some images are known to be related.
    targets : list of float, or None
        The numeric target of each row, if the data set has one.
    range : str or None
        The intensity range of high-bit-depth images.
    notes : list of str
        The choices that texent made, and the files that it skipped.
    """

    values: Array
    names: list[str]
    paths: list[str]
    labels: list[str]
    corners: Array
    groups: list[str] | None
    targets: list[float | None] | None
    range: str | None
    notes: list[str]

    def _get_index_columns(self) -> dict[str, Any]:
        columns = {
            "path": self.paths,
            "label": self.labels,
            "row": self.corners[:, 0],
            "column": self.corners[:, 1],
            "group": self.groups,
            "target": self.targets and np.array(self.targets, float),
            "range": self.range and [self.range] * len(self.paths),
        }
        return {name: column for name, column in columns.items() if column is not None}

    def write_csv(self, stream: BinaryIO) -> None:
        """Write the table as UTF-8 CSV.

        Parameters
        ----------
        stream : binary file object
            The destination.
        """
        write_csv(stream, self._get_index_columns(), self.names, self.values)

    def save(self, path: StrPath) -> None:
        """Write the table.

        Parameters
        ----------
        path : str or path-like
            A ``.csv``, ``.parquet``, ``.npz`` or ``.mat`` file. An earlier feature table at this
            path is replaced; any other file is not.
        """
        write_table(expand_path(path), self._get_index_columns(), self.names, self.values)

    def __repr__(self) -> str:
        return f"<FeatureTable of {len(self.paths)} rows and {len(self.names)} features>"


def _name_groups(table: WindowTable, by_name: bool) -> list[str] | None:
    """Name each image's group after its first member. Return None if there are no groups."""
    records, groups = table.records, find_groups(table, by_name)[0].tolist()
    if len(set(groups)) == len(records) and not any(record.source.group for record in records):
        return None
    names: dict[int, str] = {}
    return [
        names.setdefault(group, record.source.group or record.source.name)
        for group, record in zip(groups, records, strict=True)
    ]


def extract_feature_table(experiment: Experiment, runtime: Runtime) -> FeatureTable:
    """Return the features of all of the experiment's descriptors, side by side."""
    protocol = experiment.rows[0].trial.protocol
    candidates = [c for row in experiment.rows for c in row.trial.method.candidates]
    if any(row.trial.protocol != protocol for row in experiment.rows):
        raise TexentError("a feature table takes one data set and one sampling, not a sweep.")
    if learned := [get_method_name(t) for c in candidates for t in c.transforms if t.learns]:
        raise TexentError(f"{learned[0]} learns from the data, so it belongs in cross-validation.")
    options = get_extraction_options(protocol.dataset, protocol.sampling, for_learning=False)
    descriptors = [candidate.descriptor for candidate in candidates]
    index = protocol.dataset.build_index()
    table = extract_features(index, descriptors, options, runtime)
    with limit_blas_threads():
        sets = [c.build_feature_set(table, False).apply_fixed_transforms() for c in candidates]
    names = [name for features in sets for name in features.names]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise TexentError(
            f"the descriptors give the same columns twice: {format_truncated_list(repeated, 3)}."
        )
    values = sets[0].x if len(sets) == 1 else np.hstack([features.x for features in sets])
    images, corners, plan = table.image_indices, table.corners, table.plan
    if plan.tiled:
        images, values = average_by_unit(values, images)
        corners = np.array(
            [(record.metadata.top, record.metadata.left) for record in table.records]
        )

    records = [table.records[i] for i in images.tolist()]
    groups = _name_groups(table, by_name=not index.benchmark)
    targets = [record.target for record in records]
    if plan.range:
        table.notes.append(f"High-bit-depth pixels were mapped from the range {plan.range}.")
    return FeatureTable(
        values=values,
        names=names,
        paths=[record.name for record in records],
        labels=[record.label for record in records],
        corners=corners,
        groups=groups and [groups[i] for i in images.tolist()],
        targets=targets if any(target is not None for target in targets) else None,
        range=plan.range,
        notes=table.notes,
    )
