"""The results of an experiment as plain data, and their stored format."""

import json
import platform
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from texent._utils.errors import TexentError
from texent.experiments.config import EvaluationProtocol, Experiment, RowConfig, Trial
from texent.experiments.explanation import summarize_explanation
from texent.experiments.figure_data import compute_figure_panels
from texent.experiments.paper_config import FigureConfig
from texent.experiments.robustness import score_robustness
from texent.experiments.trials import TrialResult
from texent.learning.metrics import compute_pairwise_p_values, get_verdict

RESULTS_FORMAT = 2

type Record = dict[str, Any]

_LIBRARIES = "texent", "numpy", "scipy", "numba", "pillow", "scikit-learn", "scikit-image"


@dataclass(repr=False)
class Results:
    """The outcome of `evaluate`, `run` or `score`.

    Attributes
    ----------
    rows : list of dict
        The scores of each combination of data set, descriptor and classifier.
    document : dict
        The contents of ``results.json``, including `rows`.
    provenance : dict
        The contents of ``provenance.json``.
    directory : pathlib.Path or None
        Where the files were written.
    """

    experiment: Experiment
    document: Record
    provenance: Record
    trial_results: list[TrialResult]  # one per row
    figures: list[tuple[FigureConfig, list[Any]]]  # with the panels of `compute_figure_panels`
    directory: Path | None = None

    @property
    def rows(self) -> list[Record]:
        """The rows of `document`."""
        return list(self.document["rows"])

    def __repr__(self) -> str:
        scores = ", ".join(f"{row['descriptor']} {format_primary_score(row)}" for row in self.rows)
        return f"<Results of {self.document['title']}: {scores}>"


def format_primary_score(row: Record) -> str:
    """Return the accuracy or R² of a row of results as text."""
    return f"{row['accuracy']:.2f}%" if "accuracy" in row else f"R² {row['r2']:.3f}"


def _round_floats(value: Any) -> Any:
    """Round to 10 significant digits, because the last bits differ between machines."""
    if isinstance(value, dict):
        return {key: _round_floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_round_floats(item) for item in value]
    return float(f"{value:.10g}") if isinstance(value, float) else value


def _describe_scores(result: TrialResult) -> Record:
    feature_count = round(np.mean([fold.feature_count for fold in result.outcome.folds]))
    aggregates = result.compute_aggregate_scores()
    image_count = aggregates.get("images", result.scores)["n"]
    if "groups" in aggregates and aggregates["groups"]["n"] == image_count:
        del aggregates["groups"]  # No two tested images share both a group and a true value.
    return {"n_features": feature_count, **result.scores, **aggregates}


def _describe_choices(result: TrialResult) -> Record:
    """Return what was chosen on the test folds, and the decisions made inside the folds."""
    outcome, candidate = result.outcome, result.candidate
    remarks = [remark for step, state in outcome.steps if (remark := step.get_remark(state))]
    for remark, count in Counter(r for fold in outcome.folds for r in fold.remarks).items():
        is_unanimous = count == len(outcome.folds)
        remarks.append(
            remark if is_unanimous else f"In {count} of {len(outcome.folds)} folds: {remark}"
        )
    record: Record = {"remarks": remarks}
    if outcome.candidate_accuracies:
        record["chosen"] = " ".join(f"{k}={v}" if v else k for k, v in candidate.varied)
    if any(step.name == "select" for step, _ in outcome.steps):
        names = candidate.build_feature_set(result.data.table).names
        for step, state in outcome.steps:
            names = step.get_column_names(state, names)
            if step.name == "select":
                record["kept"] = names
    return record


def _compare_with_paper(row: RowConfig, record: Record, result: TrialResult) -> Record:
    published = row.published
    if published is None or "accuracy" not in record:
        return {"published": None}
    accuracy = record.get("window_seeds", {}).get("mean", record["accuracy"])
    is_comparable = not result.data.index.partial
    return {
        "published": published.accuracy,
        "published_std": published.std,
        "published_features": published.features,
        "published_chosen": published.chosen,
        "difference": accuracy - published.accuracy if is_comparable else None,
        "verdict": get_verdict(accuracy, published.accuracy, record["n"])
        if is_comparable
        else None,
    }


def _add_ranks(compared: list[tuple[TrialResult, Record]]) -> None:
    """Give methods on the same folds a rank, and the p-value of their difference from the best."""
    first = compared[0][0]
    task, samples, (train, test) = first.data.task, first.data.samples, first.prepared.folds[0]
    merits = [[task.compute_merits(fold, samples) for fold in r.predictions] for r, _ in compared]
    test_groups = samples.groups[first.predictions[0][0]]
    p_values = compute_pairwise_p_values(merits, test_groups, len(test) / len(train))
    scores = np.round([record[task.primary_metric] for _, record in compared], 9)
    best = scores.argmax()
    for index, (_, record) in enumerate(compared):
        record["rank"] = 1 + int((scores > scores[index]).sum())
        record["p_value"] = None if index == best else p_values[best, index]


def _describe_protocol(result: TrialResult) -> Record:
    validation = result.trial.protocol.validation
    split = validation.describe_splits(result.data.samples, result.prepared.folds)
    return result.data.build_summary() | {"split": split, "leak_free": not validation.leaks}


def _build_provenance(
    experiment: Experiment, results: list[TrialResult], protocols: list[Record]
) -> Record:
    from importlib import metadata

    versions = {name: metadata.version(name) for name in _LIBRARIES}
    indexes = [result.data.index for result in results]
    return {
        "format": RESULTS_FORMAT,
        "config": experiment.config,
        "versions": {"python": platform.python_version(), **versions},
        "fingerprints": {protocol["name"]: protocol["fingerprint"] for protocol in protocols},
        "measured_from": {
            i.name: "bundled measurements" if i.bundled else "pixels" for i in indexes
        },
    }


def build_results(
    experiment: Experiment,
    trial_results: Mapping[Trial, TrialResult],
    leak_free: Mapping[Trial, TrialResult],
    extras: Mapping[Trial, Record],
) -> Results:
    """Assemble the results document.

    Parameters
    ----------
    experiment : Experiment
        What was run.
    trial_results : mapping
        The result of every trial of a row or figure.
    leak_free : mapping
        For trials whose protocol leaks, the result without the leak.
    extras : mapping
        Further keys of each trial's row.
    """
    protocols: dict[EvaluationProtocol, Record] = {}

    def register_protocol(result: TrialResult) -> int:
        if result.trial.protocol not in protocols:
            protocols[result.trial.protocol] = _describe_protocol(result)
        return list(protocols).index(result.trial.protocol)

    records, compared = [], defaultdict(list)
    for row in experiment.rows:
        trial, result = row.trial, trial_results[row.trial]
        record = {
            "dataset": result.data.index.name,
            "descriptor": trial.method.label,
            "classifier": trial.classifier_label,
            "protocol": register_protocol(result),
            **_describe_scores(result),
            **_describe_choices(result),
            **extras.get(trial, {}),
        }
        record |= _compare_with_paper(row, record, result)
        if row.training_accuracy:
            record["training_accuracy"] = result.outcome.training_accuracy
        if row.robustness:
            record["robustness"] = score_robustness(result)
        if row.explain:
            record |= summarize_explanation(result)
        if leak_free_result := leak_free.get(trial):
            record["leak_free"] = {"protocol": register_protocol(leak_free_result)}
            record["leak_free"] |= _describe_scores(leak_free_result)
        elif trial.protocol.validation.leaks:
            record["remarks"].append("This score leaks, and the data allow no leak-free split.")
        else:
            compared[trial.protocol].append((result, record))
        records.append(record)
    for group in compared.values():
        if len(group) > 1:
            _add_ranks(group)

    records_by_trial = {row.trial: r for row, r in zip(experiment.rows, records, strict=True)}
    figures = []
    for figure, trials in experiment.figures:
        figure_rows = [(trial_results[t], records_by_trial.get(t, {})) for t in trials]
        figures.append((figure, compute_figure_panels(figure, figure_rows)))

    document = {
        "format": RESULTS_FORMAT,
        "title": experiment.title,
        "notes": experiment.notes,
        "rows": _round_floats(records),
        "protocols": list(protocols.values()),
        "figures": [
            {"name": figure.name, "title": figure.title, "headline": figure.headline}
            for figure, _ in experiment.figures
        ],
    }
    return Results(
        experiment,
        document,
        _build_provenance(experiment, list(trial_results.values()), list(protocols.values())),
        [trial_results[row.trial] for row in experiment.rows],
        figures,
    )


def read_results_document(path: Path) -> Record:
    """Read a `results.json` of this or an earlier format, in the current format."""
    try:
        document: Record = json.loads(path.read_bytes())
        stored_format, protocols = document["format"], document["protocols"]
        if stored_format == 1:
            for protocol in protocols:
                channels = ["red", "green", "blue"] if protocol["colour"] else ["grey"]
                protocol |= {"task": "classification", "targets": None, "channels": channels}
                protocol |= {"regions": 0, "groups": None, "tiled": False}
    except ValueError, LookupError, TypeError:
        raise TexentError(f"{path}: is not a texent results file.") from None
    if stored_format not in (1, RESULTS_FORMAT):
        raise TexentError(f"{path}: has format {stored_format}, from a newer texent.")
    return document | {"format": RESULTS_FORMAT}
