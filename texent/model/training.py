"""Fits a model on a data set."""

from collections.abc import Iterable, Sequence

import numpy as np

from texent._utils.arrays import Array
from texent._utils.blas import limit_blas_threads
from texent._utils.errors import TexentError
from texent._utils.runtime import Runtime
from texent.datasets.array_dataset import ArrayDataset
from texent.datasets.dataset import Dataset
from texent.descriptors.base import Concat, list_members
from texent.descriptors.precomputed import Precomputed
from texent.extraction.records import ImageRecord
from texent.images.windows import Sampling
from texent.learning.base import Classifier
from texent.learning.candidates import Candidate
from texent.learning.data import load_labelled_data
from texent.learning.learner import Learner
from texent.learning.splitters import Validation
from texent.model.model import Model


def compute_short_digests(records: Iterable[ImageRecord]) -> Array:
    """Return 64 bits of each image's pixel digest, which ignores masks and regions."""
    digests = (record.metadata.unmasked_digest or record.metadata.digest for record in records)
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def train_model(
    dataset: Dataset | ArrayDataset,
    sampling: Sampling,
    validation: Validation,
    candidates: Sequence[Candidate],
    classifier: Classifier,
    runtime: Runtime,
) -> Model:
    """Fit the best of `candidates` on all images, or on the training part of a given split."""
    if any(isinstance(d, Precomputed) for c in candidates for d in list_members(c.descriptor)):
        raise TexentError(
            "a model cannot compute precomputed features for new images. Pass the function that "
            "computes them as `descriptor`."
        )
    data = load_labelled_data(dataset, sampling, [(c, classifier) for c in candidates], runtime)
    samples, table, summary = data.samples, data.table, data.build_summary()
    inner_validation = Validation(seed=validation.seed).resolve_split_strategy(samples)
    train = np.arange(len(samples.y))
    if inner_validation.split == "given" and validation.split in ("auto", "given"):
        [(train, _)] = inner_validation.generate_splits(samples)
        summary["notes"].append(f"Only the {len(train):,} samples of the training part are used.")
    with limit_blas_threads():
        features = [c.build_feature_set(table).apply_fixed_transforms() for c in candidates]
        learner = Learner(classifier, inner_validation, samples)
        best, pipeline = learner.fit(features, train, for_model=True)
    summary["notes"] += filter(None, (step.get_remark(state) for step, state in pipeline.steps))
    parts = candidates[best].descriptor.expand_parts(table.plan.channels)
    training_records = (table.records[index] for index in np.unique(samples.images[train]))
    return Model(
        plan=table.plan,
        read_options=data.index.read_options,
        descriptor=Concat(members=tuple(parts)),
        pipeline=pipeline,
        classes=list(summary["classes"]),
        training=summary,
        training_digests=np.unique(compute_short_digests(training_records)),
    )
