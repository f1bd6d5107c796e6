"""Scores each fold's model on perturbed copies of its test windows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.runtime import Runtime
from texent.descriptors.base import list_members
from texent.descriptors.precomputed import Precomputed
from texent.experiments.trials import PreparedTrial, TrialResult
from texent.extraction.pipeline import extract_features
from texent.extraction.plan import ExtractionOptions
from texent.images.perturbations import PERTURBATIONS
from texent.learning.feature_set import FeatureSet
from texent.learning.pipeline import FittedPipeline
from texent.learning.splitters import Fold


def _predict_perturbed(
    matrices: list[dict[str, Array]],
    pipeline: FittedPipeline,
    candidate_index: int,
    features: FeatureSet,
    fold: Fold,
) -> dict[str, Array]:
    return {
        name: pipeline.predict_outputs(x[fold[1]]) for name, x in matrices[candidate_index].items()
    }


def add_robustness_inspectors(trials: Sequence[PreparedTrial], runtime: Runtime) -> None:
    """Extract each data set under every perturbation, for the trials' folds to predict."""
    by_data = defaultdict(list)
    for prepared in trials:
        by_data[id(prepared.data)].append(prepared)
    for data_trials in by_data.values():
        data = data_trials[0].data
        descriptors = [c.descriptor for item in data_trials for c in item.trial.method.candidates]
        if any(isinstance(member, Precomputed) for d in descriptors for member in list_members(d)):
            raise TexentError("`robustness` cannot perturb precomputed features.")
        sources = [source for source in data.index.sources if source.name not in data.table.skipped]
        tables = {
            name: extract_features(
                replace(data.index, sources=sources, name=f"{data.index.name} ({name})"),
                descriptors,
                ExtractionOptions(),
                runtime,
                replace(data.table.plan, perturbation=name, span=None),
            )
            for name in PERTURBATIONS
        }
        for prepared in data_trials:
            matrices = [
                {name: table.get_matrix(candidate.descriptor) for name, table in tables.items()}
                for candidate in prepared.trial.method.candidates
            ]
            prepared.inspectors["robustness"] = partial(_predict_perturbed, matrices)


def score_robustness(result: TrialResult) -> dict[str, float]:
    """Return the task's primary metric under each perturbation."""
    scores = {}
    for name in PERTURBATIONS:
        predictions = [
            result.select_predictions(fold.test, fold.inspections["robustness"][name])
            for fold in result.outcome.folds
        ]
        scores[name] = result.data.task.compute_primary_metric(predictions, result.data.samples)
    return scores
