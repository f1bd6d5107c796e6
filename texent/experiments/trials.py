"""Cross-validates trials, extracting each data set once for all of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent._utils.processes import map_in_processes
from texent._utils.runtime import Runtime
from texent.experiments.config import EvaluationProtocol, Trial
from texent.learning.candidates import Candidate
from texent.learning.cross_validation import CrossValidationResult, FoldInspector, cross_validate
from texent.learning.data import LabelledData, load_labelled_data
from texent.learning.feature_set import FeatureSet
from texent.learning.learner import Learner
from texent.learning.metrics import compute_confusion_matrix
from texent.learning.splitters import Fold
from texent.learning.tasks import FoldOutputs, Scores, average_by_unit


@dataclass
class PreparedTrial:
    """A trial with its data and folds."""

    trial: Trial
    data: LabelledData
    folds: Sequence[Fold]
    on_training: bool = False
    inspectors: dict[str, FoldInspector] = field(default_factory=dict)

    @property
    def learner(self) -> Learner:
        """The learner that fits this trial's pipelines."""
        validation = self.trial.protocol.validation.resolve_split_strategy(self.data.samples)
        return Learner(self.trial.classifier, validation, self.data.samples)

    def build_feature_sets(self) -> list[FeatureSet]:
        """Return each candidate's features, with the transforms that do not learn applied."""
        candidates, table = self.trial.method.candidates, self.data.table
        return [c.build_feature_set(table).apply_fixed_transforms() for c in candidates]

    def cross_validate(
        self, track: Callable[[Iterator[Any]], Iterator[Any]] = iter, is_repeated: bool = False
    ) -> CrossValidationResult:
        """Fit and test every fold. The arguments are those of `cross_validate`."""
        with prefix_errors(self.trial.method.label):
            features = self.build_feature_sets()
            return cross_validate(
                self.learner,
                features,
                self.folds,
                track,
                self.on_training,
                self.inspectors,
                is_repeated,
            )


@dataclass
class TrialResult:
    """A trial's held-out predictions, and the scores derived from them."""

    prepared: PreparedTrial
    outcome: CrossValidationResult

    @property
    def trial(self) -> Trial:
        """The configuration."""
        return self.prepared.trial

    @property
    def data(self) -> LabelledData:
        """The data set."""
        return self.prepared.data

    @property
    def candidate(self) -> Candidate:
        """The candidate that all folds share, or the first one if each fold chooses its own."""
        return self.trial.method.candidates[self.outcome.chosen or 0]

    @cached_property
    def splits_images(self) -> bool:
        """Whether an image's windows can be on both sides of a fold."""
        return self.prepared.learner.validation.split in ("spatial", "windows")

    @property
    def is_scored_per_image(self) -> bool:
        """Whether windows only equalize sizes, so that the main scores count images."""
        return self.data.table.plan.tiled and not self.splits_images

    def select_predictions(self, test: Array, outputs: Array) -> FoldOutputs:
        """Convert a fold's outputs per window to those that the main scores count.

        Scored per image, an image is represented by the row of its first window.
        """
        if not self.is_scored_per_image:
            return test, outputs
        images = self.data.samples.images
        tested_images, means = average_by_unit(outputs, images[test])
        return np.searchsorted(images, tested_images), means

    @cached_property
    def predictions(self) -> list[FoldOutputs]:
        """The rows and outputs of each fold that the main scores count."""
        return [self.select_predictions(fold.test, fold.outputs) for fold in self.outcome.folds]

    @cached_property
    def scores(self) -> Scores:
        """The main scores."""
        task, samples = self.data.task, self.data.samples
        return task.compute_scores(self.predictions, samples, "window", self.splits_images)

    def compute_aggregate_scores(self) -> dict[str, Scores]:
        """Return the scores of `images` and of `groups`, where they differ from the main ones."""
        task, samples, scores = self.data.task, self.data.samples, {}
        folds = [(fold.test, fold.outputs) for fold in self.outcome.folds]
        image_count = len(np.unique(samples.images))
        if not self.splits_images:
            if len(samples.y) > image_count and not self.is_scored_per_image:
                scores["images"] = task.compute_scores(folds, samples, "image")
            if len(np.unique(samples.groups)) < image_count:
                scores["groups"] = task.compute_scores(folds, samples, "group")
        return scores

    @cached_property
    def confusion(self) -> Array:
        """The confusion matrix of a classification, summed over folds and repeats."""
        samples = self.data.samples
        rows = np.concatenate([rows for rows, _ in self.predictions])
        predicted = np.concatenate([outputs.argmax(axis=1) for _, outputs in self.predictions])
        return compute_confusion_matrix(samples.y[rows], predicted, len(samples.classes))


def load_trial_data(
    trials: Sequence[Trial], protocol: EvaluationProtocol, runtime: Runtime
) -> LabelledData:
    """Extract the features that all of `trials` need from the data of `protocol`."""
    methods = [(c, trial.classifier) for trial in trials for c in trial.method.candidates]
    return load_labelled_data(protocol.dataset, protocol.sampling, methods, runtime)


def prepare_trials(
    trials: Sequence[Trial], optional: Sequence[Trial], runtime: Runtime
) -> dict[Trial, PreparedTrial]:
    """Extract features and generate folds. `optional` trials that cannot be split are omitted."""
    by_data = defaultdict(list)
    for trial in dict.fromkeys([*trials, *optional]):
        by_data[trial.protocol.dataset, trial.protocol.sampling].append(trial)
    if len(by_data) > 1:  # Report a missing data set before the others are extracted.
        for dataset, _ in by_data:
            dataset.build_index(runtime.from_pixels)
    required = {trial.protocol for trial in trials}
    prepared: dict[Trial, PreparedTrial] = {}
    for sharing in by_data.values():
        data = load_trial_data(sharing, sharing[0].protocol, runtime)
        for protocol in dict.fromkeys(trial.protocol for trial in sharing):
            try:
                folds = protocol.validation.generate_splits(data.samples)
            except TexentError as error:
                if protocol in required:
                    message = [f"{data.index.name}: {error}", *data.describe_links()]
                    raise TexentError("\n".join(message)) from None
                continue
            prepared |= {
                t: PreparedTrial(t, data, folds) for t in sharing if t.protocol == protocol
            }
    return prepared


def run_trials(prepared: Sequence[PreparedTrial], runtime: Runtime) -> dict[Trial, TrialResult]:
    """Cross-validate each trial. One trial is parallelized over folds, and several over trials."""
    task = "Cross-validating"
    if len(prepared) == 1:
        [only] = prepared
        steps = [1] * len(only.folds)
        outcome = only.cross_validate(lambda folds: runtime.track_progress(task, folds, steps))
        return {only.trial: TrialResult(only, outcome)}
    ordered = sorted(prepared, key=lambda item: -len(item.trial.method.candidates))  # longest first
    outcomes = map_in_processes(PreparedTrial.cross_validate, ordered, fallback="threads")
    steps = [len(item.trial.method.candidates) for item in ordered]
    tracked = runtime.track_progress(task, outcomes, steps)
    return {item.trial: TrialResult(item, x) for item, x in zip(ordered, tracked, strict=True)}
