"""A data set prepared for learning: its features, task, groups and given split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError, format_count, format_truncated_list
from texent._utils.runtime import Runtime
from texent.datasets.array_dataset import ArrayDataset
from texent.datasets.dataset import Dataset
from texent.datasets.index import DatasetIndex
from texent.datasets.labels import require_labels
from texent.extraction.augmentation import add_augmented_copies
from texent.extraction.pipeline import extract_features
from texent.extraction.plan import ExtractionOptions, ExtractionPlan
from texent.extraction.records import ImageRecord
from texent.extraction.table import WindowTable
from texent.images.image import GREY
from texent.images.metadata import compute_digest
from texent.images.windows import Sampling
from texent.learning.base import Classifier
from texent.learning.candidates import Candidate
from texent.learning.grouping import DUPLICATE_REASON, find_groups
from texent.learning.related import Link
from texent.learning.samples import Samples
from texent.learning.tasks import Classification, Task, create_task
from texent.learning.tile_counts import flag_disjoint_tiles


def get_extraction_options(
    dataset: Dataset | ArrayDataset, sampling: Sampling, for_learning: bool
) -> ExtractionOptions:
    """Return the options of `dataset` and `sampling` that extraction depends on."""
    return ExtractionOptions(
        sampling, dataset.crop, dataset.range, dataset.skip_bad, for_learning, dataset.resize
    )


def _get_test_flags(records: list[ImageRecord]) -> Array | None:
    """Return whether each image is in the test part, if the data set has a given split."""
    if not {"train", "test"} <= {record.source.split for record in records}:
        return None
    if unassigned := [record.name for record in records if not record.source.split]:
        raise TexentError(
            f"these images are in neither train nor test: {format_truncated_list(unassigned)}."
        )
    return np.array([record.source.split == "test" for record in records])


@dataclass
class LabelledData:
    """The features of a data set, with everything that splitting and scoring need."""

    index: DatasetIndex
    table: WindowTable
    task: Task
    samples: Samples
    links: list[Link]  # between related images, as indices into `table.records`

    @classmethod
    def from_table(
        cls, index: DatasetIndex, table: WindowTable, task: Task | None = None
    ) -> LabelledData:
        """Encode the labels or targets and group the images. By default, they define the task."""
        records, rows = table.records, table.image_indices
        labels, targets = [r.label for r in records], [r.target for r in records]
        if task is None:
            task = create_task(labels, targets)
            if isinstance(task, Classification) and len(task.classes) < 2:
                raise TexentError(f"{index.name}: only one class has usable images.")
        groups, links = find_groups(table, by_name=not index.benchmark)
        y, values, classes = task.encode_responses(labels, targets, groups)
        is_test = _get_test_flags(records)
        samples = Samples(
            y=y[rows],
            groups=groups[rows],
            images=rows,
            corners=table.corners,
            shape=table.plan.shape or (1, 1),
            classes=classes,
            given=None if is_test is None else is_test[rows],
            targets=None if values is None else values[rows],
        )
        if table.plan.tiled and values is None and records[0].metadata.region is None:
            samples = replace(samples, disjoint=flag_disjoint_tiles(samples))
        return cls(index, table, task, samples, links)

    def describe_links(self) -> list[str]:
        """Return a note for each reason by which images were linked."""
        records, notes = self.table.records, []
        for reason in dict.fromkeys(link.reason for link in self.links):
            pairs = [(records[a], records[b]) for a, b, cause in self.links if cause == reason]
            image_count = len({record.name for pair in pairs for record in pair})
            examples = format_truncated_list((f"{a.name} and {b.name}" for a, b in pairs), 2)
            notes.append(
                f"Linked {format_count(image_count, 'image')} ({reason}), so that they share a "
                f"fold: {examples}."
            )
            conflicts = [f"{a.name} = {b.name}" for a, b in pairs if a.label != b.label]
            if reason == DUPLICATE_REASON and conflicts:
                notes.append(
                    f"{format_count(len(conflicts), 'duplicate')} with different labels: "
                    f"{format_truncated_list(conflicts, 3)}."
                )
        return notes

    def build_summary(self) -> dict[str, Any]:
        """Return the description of the data that results and models store."""
        records, plan = self.table.records, self.table.plan
        metadata = [record.metadata for record in records]
        label_counts = Counter(record.label for record in records)
        sizes = Counter((image.width, image.height) for image in metadata)
        identity = "\n".join(
            repr((r.name, r.label or r.target, r.source.group, r.source.split, r.metadata.digest))
            for r in records
        )
        targets = self.samples.targets
        classes = self.samples.classes if targets is None else []
        return {
            "name": self.index.name,
            "task": self.task.name,
            "images": len(records),
            "regions": sum(image.region is not None for image in metadata),
            "classes": {label: label_counts[label] for label in classes},
            "targets": None if targets is None else [float(targets.min()), float(targets.max())],
            "sizes": {f"{width}×{height}": n for (width, height), n in sizes.most_common(20)},
            "colour": plan.channels != GREY,
            "channels": list(plan.channels),
            "depth": sorted({image.depth for image in metadata}),
            "range": plan.range,
            "masks": sum(image.area is not None for image in metadata),
            "duplicates": len(records) - len({image.digest for image in metadata}),
            "groups": len(np.unique(self.samples.groups)),
            "window": plan.shape and f"{plan.shape[1]}×{plan.shape[0]}",
            "tiled": plan.tiled,
            "samples": len(self.samples.y),
            "skipped": self.table.skipped,
            "notes": self.table.notes + self.describe_links(),
            "fingerprint": compute_digest(identity.encode(errors="backslashreplace")).hex(),
        }


def load_labelled_data(
    dataset: Dataset | ArrayDataset,
    sampling: Sampling,
    methods: Sequence[tuple[Candidate, Classifier]],
    runtime: Runtime,
) -> LabelledData:
    """Extract the features that the candidates need, once their classifiers accept the size."""
    index = dataset.build_index(runtime.from_pixels)
    require_labels(index)
    if any(
        item.target is not None for source in index.sources for item in source.regions or [source]
    ):
        for _, classifier in methods:
            classifier.check_regression_support()
    class_count = len({source.label for source in index.sources})

    def check_size(plan: ExtractionPlan, window_count: int) -> None:
        for candidate, classifier in methods:
            if not candidate.transforms:
                parts = candidate.descriptor.expand_parts(plan.channels)
                feature_count = sum(len(part.get_feature_names()) for part in parts)
                classifier.check_size(window_count, max(feature_count, 1), class_count)

    descriptors = list(dict.fromkeys(candidate.descriptor for candidate, _ in methods))
    options = get_extraction_options(dataset, sampling, for_learning=True)
    table = extract_features(index, descriptors, options, runtime, check_size=check_size)
    add_augmented_copies(table, index, descriptors, runtime)
    return LabelledData.from_table(index, table)
