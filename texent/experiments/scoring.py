"""Scores a saved model on labelled images."""

from dataclasses import replace
from typing import Any

import numpy as np

from texent._utils.blas import limit_blas_threads
from texent._utils.errors import TexentError, format_count, format_truncated_list
from texent._utils.runtime import Runtime
from texent._utils.text import get_natural_sort_key
from texent.datasets.array_dataset import ArrayDataset
from texent.datasets.dataset import Dataset
from texent.datasets.index import DatasetIndex
from texent.experiments.config import EvaluationProtocol, Experiment, RowConfig, Trial
from texent.experiments.methods import Method
from texent.experiments.options import get_dataset_name
from texent.experiments.results import Results, build_results
from texent.experiments.trials import PreparedTrial, TrialResult
from texent.extraction.pipeline import extract_features
from texent.extraction.plan import ExtractionOptions
from texent.extraction.records import ImageRecord
from texent.learning.candidates import Candidate
from texent.learning.cross_validation import CrossValidationResult, FoldResult
from texent.learning.data import LabelledData
from texent.learning.external import get_method_name
from texent.learning.splitters import Validation
from texent.learning.tasks import Classification, Regression, Task
from texent.model.model import Model
from texent.model.prediction import list_mismatch_notes
from texent.model.training import compute_short_digests


def _create_task(model: Model, records: list[ImageRecord], notes: list[str]) -> Task:
    """Return the model's task, extended by any classes that it was not trained on."""
    if model.pipeline.is_regression:
        if missing := [record.name for record in records if record.target is None]:
            raise TexentError(f"these images have no target: {format_truncated_list(missing)}.")
        return Regression()
    if missing := [record.name for record in records if not record.label]:
        raise TexentError(
            f"these images have no label: {format_truncated_list(missing)}. Put each class in a "
            "directory, or set `labels`."
        )
    labels = {record.label for record in records}
    if new := sorted(labels - set(model.classes), key=get_natural_sort_key):
        if len(new) == len(labels):
            raise TexentError(
                f"none of the labels ({format_truncated_list(new)}) is a class of the model "
                f"({format_truncated_list(model.classes)})."
            )
        notes.append(f"The model lacks {format_truncated_list(new)}; those images count as errors.")
    return Classification((*model.classes, *new))


def _build_index(model: Model, dataset: Dataset | ArrayDataset) -> DatasetIndex:
    index = dataset.build_index(from_pixels=True)
    sources = [source._replace(split="") for source in index.sources]
    return replace(index, sources=sources, read_options=model.read_options)


def build_scoring_experiment(
    model: Model, model_name: str, dataset: Dataset | ArrayDataset, dataset_entry: Any
) -> Experiment:
    """Return the experiment of one row that describes scoring `model` on `dataset`."""
    protocol = EvaluationProtocol(dataset, model.plan.sampling, Validation(split="given"))
    transforms = tuple(transform for transform, _ in model.pipeline.steps)
    method = Method(model_name, (Candidate(model.descriptor, transforms),))
    classifier = model.pipeline.classifier
    classifier_label = get_method_name(classifier)
    name = get_dataset_name(dataset)
    return Experiment(
        name=f"{name}-score",
        title=f"{model_name} on {name}",
        rows=[RowConfig(Trial(protocol, method, classifier_label, classifier))],
        config={"model": model_name, "dataset": dataset_entry},
        is_repeatable=False,
    )


def score_model(model: Model, experiment: Experiment, runtime: Runtime) -> Results:
    """Score `model` on the images that are neither training images nor in a group with one."""
    trial = experiment.rows[0].trial
    dataset = trial.protocol.dataset
    index, plan = _build_index(model, dataset), model.get_prediction_plan(dataset.range)
    options = ExtractionOptions(skip_bad=dataset.skip_bad, for_learning=True)
    table = extract_features(index, [model.descriptor], options, runtime, plan)
    if plan.shape and not plan.sampling.window:  # The model's samples are whole images.
        table.plan = replace(plan, tiled=True)
    table.notes += list_mismatch_notes(model, table.records)
    data = LabelledData.from_table(index, table, _create_task(model, table.records, table.notes))

    samples = data.samples
    is_trained = np.isin(compute_short_digests(table.records), model.training_digests)
    is_excluded = np.isin(samples.groups, samples.groups[is_trained[samples.images]])
    if is_excluded.all():
        raise TexentError(
            f"{index.name}: the model was trained on all of these images, so they cannot test it. "
            "Score new images, or cross-validate with evaluate."
        )
    if is_excluded.any():
        names = [table.records[i].name for i in np.unique(samples.images[is_excluded])]
        table.notes.append(
            f"Left out {format_count(len(names), 'image')} that the model was trained on, or that "
            f"share a group with one: {format_truncated_list(names, 3)}."
        )
    if not len(model.training_digests):
        table.notes.append("This model does not record its training images, so none is left out.")

    test = np.flatnonzero(~is_excluded)
    with limit_blas_threads():
        outputs = model.pipeline.predict_outputs(table.get_matrix(model.descriptor)[test])
    if model.classes:
        outputs = np.pad(outputs, ((0, 0), (0, len(samples.classes) - len(model.classes))))
    prepared = PreparedTrial(trial, data, [(np.empty(0, int), test)])
    outcome = CrossValidationResult([FoldResult(test, outputs, model.pipeline.feature_count)])
    results = build_results(experiment, {trial: TrialResult(prepared, outcome)}, {}, {})
    results.document["protocols"][0]["split"] = (
        f"A saved model, tested on {results.rows[0]['n']:,} new samples."
    )
    return results
