"""Repeats trials on other windows, on other sets of classes and under other conventions."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent._utils.processes import map_in_processes
from texent._utils.runtime import Runtime
from texent.datasets.dataset import Dataset
from texent.experiments.config import EvaluationProtocol, RowConfig, Trial
from texent.experiments.paper_config import Sensitivity
from texent.experiments.resampling import reload_trial_data
from texent.experiments.selection_curves import (
    compute_prefix_gains,
    compute_top_accuracies,
    is_selected_on_test_folds,
)
from texent.experiments.trials import PreparedTrial, TrialResult
from texent.learning.data import LabelledData

type Record = dict[str, Any]


def list_conventions(
    protocol: EvaluationProtocol, sensitivity: Sensitivity
) -> dict[tuple[str, str], EvaluationProtocol]:
    """Return the protocol of each convention, by the names of its image area and placement."""
    dataset, sampling = protocol.dataset, protocol.sampling
    if not sensitivity.placements:
        return {}
    if not (sampling.count and isinstance(dataset, Dataset)):
        raise TexentError("`placements` requires windows with a `count`.")
    if sensitivity.resizes and not dataset.name:
        raise TexentError("`resizes` requires a benchmark.")
    whole = dataset.replace(crop=None, resize=None)
    datasets = {"whole": whole}
    datasets |= {f"crop {side}": whole.replace(crop=side) for side in sensitivity.crops}
    datasets |= {f"resize {side}": whole.replace(resize=side) for side in sensitivity.resizes}
    return {
        (area, name): replace(protocol, dataset=variant, sampling=sampling.replace(placement=name))
        for area, variant in datasets.items()
        for name in sensitivity.placements
    }


def _cross_validate_trials(trials: Sequence[Trial], data: LabelledData) -> list[TrialResult]:
    folds = list(trials[0].protocol.validation.generate_splits(data.samples))
    prepared = (PreparedTrial(trial, data, folds) for trial in trials)
    return [TrialResult(item, item.cross_validate(is_repeated=True)) for item in prepared]


def _compute_metrics(results: Sequence[TrialResult]) -> list[float]:
    return [r.data.task.compute_primary_metric(r.predictions, r.data.samples) for r in results]


def _score_at_published_count(row: RowConfig, result: TrialResult) -> float:
    """Return the accuracy of as many features as the paper selects, or NaN if it selects none."""
    if not (row.published and row.published.features and is_selected_on_test_folds(result)):
        return np.nan
    _, gains = compute_prefix_gains(result)
    return float(compute_top_accuracies(result, gains, row.published.features)[-1])


def _fix_choice(result: TrialResult) -> Trial:
    """Return the trial with only the candidate that its test folds chose, if they chose one."""
    if result.outcome.chosen is None:
        return result.trial
    return replace(
        result.trial, method=replace(result.trial.method, candidates=(result.candidate,))
    )


def _summarize_runs(values: Array) -> Record:
    return {"mean": values.mean(), "low": values.min(), "high": values.max(), "runs": len(values)}


@dataclass
class _Repetitions:
    """Repetitions of rows that share a protocol. Each `run_` method returns a record per row."""

    rows: list[RowConfig]
    results: list[TrialResult]
    runtime: Runtime

    def __post_init__(self) -> None:
        self.trials = [row.trial for row in self.rows]
        self.protocol, self.sensitivity = self.trials[0].protocol, self.rows[0].sensitivity

    def _load_data(self, trials: Sequence[Trial], protocol: EvaluationProtocol) -> LabelledData:
        silent = Runtime(cache=self.runtime.cache, from_pixels=self.runtime.from_pixels)
        return reload_trial_data(trials, protocol, self.results[0].data.table.plan, silent)

    def _map_runs[T](self, task: str, run: Callable[[T], Any], items: Sequence[T]) -> Array:
        """Return the results of `run` with one entry per row, and the runs on the last axis."""
        # The first run is in this process, so that all forked workers inherit its kernels.
        values = chain(map(run, items[:1]), map_in_processes(run, items[1:], fallback="threads"))
        return np.stack(list(self.runtime.track_progress(task, values, [1] * len(items))), axis=-1)

    def _score_rows(self, results: Sequence[TrialResult]) -> Array:
        at_count = map(_score_at_published_count, self.rows, results, strict=True)
        return np.column_stack([_compute_metrics(results), list(at_count)])

    def run_window_seeds(self) -> list[Record]:
        def run_seed(offset: int) -> Array:
            sampling = self.protocol.sampling
            sampling = sampling.replace(seed=(sampling.seed + offset) % 2**32)
            data = self._load_data(self.trials, replace(self.protocol, sampling=sampling))
            return self._score_rows(_cross_validate_trials(self.trials, data))

        runs = self._score_rows(self.results)[..., None]  # The first seed is the config's own.
        if self.sensitivity.seeds > 1:
            others = self._map_runs("Other windows", run_seed, range(1, self.sensitivity.seeds))
            runs = np.concatenate([runs, others], axis=-1)
        records: list[Record] = [{} for _ in self.rows]
        for record, (metrics, at_count) in zip(records, runs, strict=True):
            if self.sensitivity.seeds:
                record["window_seeds"] = _summarize_runs(metrics)
            if not np.isnan(at_count).any():
                record["accuracy_at_published_features"] = at_count.mean()
        return records

    def run_class_sets(self) -> list[Record]:
        dataset = self.protocol.dataset
        if not (self.sensitivity.class_sets and isinstance(dataset, Dataset)):
            return [{} for _ in self.rows]
        all_classes = replace(self.protocol, dataset=dataset.replace(classes=None))
        full = self._load_data(self.trials, all_classes)

        def run_class_set(seed: int) -> list[float]:
            classes = np.random.RandomState(seed).permutation(len(full.samples.classes))
            is_kept = np.isin(full.samples.y, classes[: dataset.classes])
            table, samples = full.table.select_rows(is_kept), full.samples.select_rows(is_kept)
            subset = replace(full, table=table, samples=samples)
            return _compute_metrics(_cross_validate_trials(self.trials, subset))

        runs = self._map_runs("Other classes", run_class_set, range(self.sensitivity.class_sets))
        return [{"class_sets": _summarize_runs(values)} for values in runs]

    def run_conventions(self) -> list[Record]:
        if not (conventions := list_conventions(self.protocol, self.sensitivity)):
            return [{} for _ in self.rows]
        trials = [_fix_choice(result) for result in self.results]

        def run_convention(names: tuple[str, str]) -> list[float]:
            if conventions[names] == self.protocol:
                return _compute_metrics(self.results)
            with prefix_errors(f"the convention {', '.join(names)}"):
                data = self._load_data(trials, conventions[names])
                return _compute_metrics(_cross_validate_trials(trials, data))

        records = []
        for values in self._map_runs("Other conventions", run_convention, list(conventions)):
            scores: dict[str, Record] = defaultdict(dict)
            for (area, placement), value in zip(conventions, values, strict=True):
                scores[area][placement] = value
            records.append({"conventions": _summarize_runs(values) | {"scores": dict(scores)}})
        return records


def compute_sensitivity(
    rows: Sequence[RowConfig], trial_results: Mapping[Trial, TrialResult], runtime: Runtime
) -> dict[Trial, Record]:
    """Return the keys that `spread` and a published feature count add to each trial's row."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.trial.protocol, row.sensitivity].append(row)
    records: dict[Trial, Record] = defaultdict(dict)
    for group in groups.values():
        repetitions = _Repetitions(group, [trial_results[row.trial] for row in group], runtime)
        for run in (
            repetitions.run_window_seeds,
            repetitions.run_class_sets,
            repetitions.run_conventions,
        ):
            for row, record in zip(group, run(), strict=True):
                records[row.trial] |= record
    return records
