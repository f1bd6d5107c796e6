"""The typed description of an experiment, which YAML and Python arguments both construct."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from texent.datasets.array_dataset import ArrayDataset
from texent.datasets.dataset import Dataset
from texent.experiments.methods import LabelledClassifier, Method
from texent.experiments.paper_config import FigureConfig, PublishedResult, Sensitivity
from texent.experiments.sweeps import list_combinations
from texent.images.windows import Sampling
from texent.learning.base import Classifier
from texent.learning.splitters import Validation


@dataclass(frozen=True)
class EvaluationProtocol:
    """The data, windows and splits on which methods are compared."""

    dataset: Dataset | ArrayDataset
    sampling: Sampling
    validation: Validation

    def remove_leaks(self) -> EvaluationProtocol:
        """Return the protocol with disjoint windows, and with tuning inside each fold."""
        nested = self.validation.replace(tuning="nested")
        if nested.split != "windows":
            return replace(self, validation=nested)
        if not self.sampling.window:
            return replace(self, validation=nested.replace(split="grouped"))
        dataset = self.dataset
        if isinstance(dataset, Dataset):
            dataset = dataset.replace(crop=None)
        disjoint = Sampling(window=self.sampling.window, placement="stride")
        return EvaluationProtocol(dataset, disjoint, nested.replace(split="auto"))


@dataclass(frozen=True)
class Trial:
    """One method and classifier under one protocol."""

    protocol: EvaluationProtocol
    method: Method
    classifier_label: str
    classifier: Classifier


@dataclass(frozen=True)
class RowConfig:
    """A row of the results table: a trial, and the extra analyses that it gets."""

    trial: Trial
    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    training_accuracy: bool = False
    robustness: bool = False
    explain: bool = False
    published: PublishedResult | None = None


@dataclass
class Experiment:
    """Everything that one run computes."""

    name: str
    title: str
    rows: list[RowConfig]
    config: dict[str, Any]  # plain data with absolute paths
    notes: list[str] = field(default_factory=list)
    figures: list[tuple[FigureConfig, list[Trial]]] = field(default_factory=list)
    file: Path | None = None
    is_repeatable: bool = True  # False if `config` only names some Python objects.


def build_trials(
    protocols: Sequence[EvaluationProtocol],
    classifiers: Sequence[LabelledClassifier],
    methods: Sequence[Method],
) -> list[Trial]:
    """Return a trial for each combination, with the method varying fastest."""
    choices: list[list[Any]] = [list(protocols), list(classifiers), list(methods)]
    return [
        Trial(protocol, method, *classifier)
        for protocol, classifier, method in list_combinations(choices)
    ]
