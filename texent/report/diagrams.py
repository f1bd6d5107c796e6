"""The diagrams that every run draws for its best row, as SVG."""

from collections.abc import Iterable

import numpy as np

from texent.experiments.results import Record, Results
from texent.experiments.trials import TrialResult
from texent.learning.metrics import compute_reliability
from texent.report import charts
from texent.report.charts import Axis, Bar, Point

DIAGRAM_NAMES = "ranking", "confusion", "reliability", "predicted", "learning-curve", "importance"

_METRIC_LABELS = {"accuracy": "Accuracy (%)", "r2": "R²"}
_MAX_CLASS_COUNT = 70
_MAX_POINT_COUNT = 1000
_MAX_RANKED_COUNT = 20
_MAX_BAR_COUNT_PER_KIND = 16


def get_primary_metric(row: Record) -> str:
    """Return the key of the score that ranks `row`."""
    return "accuracy" if "accuracy" in row else "r2"


def sort_by_score(rows: list[Record], indices: Iterable[int]) -> list[int]:
    """Return `indices` of `rows` from best to worst."""
    return sorted(indices, key=lambda index: -rows[index][get_primary_metric(rows[index])])


def _format_score(value: float, metric: str) -> str:
    return f"{value:z.1f}" if metric == "accuracy" else f"{value:z.3f}"


def _get_label(row: Record) -> str:
    return f"{row['descriptor']}, {row['classifier']}"


def _draw_confusion(row: Record, result: TrialResult) -> str:
    counts, classes, title = result.confusion, result.data.samples.classes, "Confusion matrix"
    totals, shown = counts.sum(axis=1), np.arange(len(classes))
    if len(classes) > _MAX_CLASS_COUNT:
        error_counts = totals + counts.sum(axis=0) - 2 * counts.diagonal()
        shown = np.sort(np.argsort(-error_counts, kind="stable")[:_MAX_CLASS_COUNT])
        title += f": the {len(shown)} of {len(classes):,} classes with most errors"
    names, counts = [classes[index] for index in shown], counts[np.ix_(shown, shown)]
    return charts.draw_matrix_chart(title, _get_label(row), names, counts, totals[shown])


def _draw_reliability(result: TrialResult) -> str:
    data, folds = result.data, result.predictions
    bins = compute_reliability(
        np.concatenate([outputs.max(axis=1) for _, outputs in folds]),
        np.concatenate([data.task.compute_merits(fold, data.samples) for fold in folds]),
    )
    columns = zip(bins["confidence"], bins["accuracy"], bins["count"], strict=True)
    points = [Point(100 * x, 100 * y, f"{count:,}") for x, y, count in columns]
    axes = (
        Axis.from_values("Stated probability (%), with each bin's count", [0, 100]),
        Axis.from_values(_METRIC_LABELS["accuracy"], [0, 100]),
    )
    subtitle = f"Expected calibration error: {100 * bins['expected_calibration_error']:.1f} points"
    title = "Reliability diagram"
    return charts.draw_point_chart(title, subtitle, axes, points, connected=True, diagonal=True)


def _draw_predicted(row: Record, result: TrialResult) -> str:
    targets, folds = result.data.samples.targets, result.predictions
    assert targets is not None
    pairs = np.vstack([np.column_stack([targets[rows], outputs]) for rows, outputs in folds])
    axes = Axis.from_values("True value", pairs), Axis.from_values("Predicted value", pairs)
    subtitle = _get_label(row)
    if len(pairs) > _MAX_POINT_COUNT:
        subtitle += f"; {_MAX_POINT_COUNT:,} random points of {len(pairs):,}"
        pairs = np.random.RandomState(0).permutation(pairs)[:_MAX_POINT_COUNT]
    points = [Point(*pair) for pair in pairs.tolist()]
    return charts.draw_point_chart("Predicted against true", subtitle, axes, points, diagonal=True)


def _draw_ranking(rows: list[Record]) -> str:
    """Draw `rows`, which are sorted and share a protocol."""
    metric, bars = get_primary_metric(rows[0]), []
    for row in rows[:_MAX_RANKED_COUNT]:
        score = row[metric]
        interval = row["interval" if metric == "accuracy" else "r2_interval"] or [score, score]
        bars.append(Bar(_get_label(row), score, _format_score(score, metric), interval))
    values = [value for bar in bars for value in (bar.value, *(bar.interval or ()))]
    axis = Axis.from_values(f"{_METRIC_LABELS[metric]}, with 95% confidence interval", values)
    title = "Ranking" if len(bars) == len(rows) else f"Ranking: best {len(bars)} of {len(rows):,}"
    return charts.draw_bar_chart(title, rows[0]["dataset"], axis, bars)


def _draw_learning_curve(row: Record) -> str:
    metric = get_primary_metric(row)
    points = [
        Point(point["samples"], point[metric], _format_score(point[metric], metric))
        for point in row["learning_curve"]
    ]
    axes = (
        Axis.from_values("Training samples per fold", [0, *(point.x for point in points)]),
        Axis.from_values(_METRIC_LABELS[metric], [point.y for point in points]),
    )
    return charts.draw_point_chart("Learning curve", _get_label(row), axes, points, connected=True)


def _draw_importance(row: Record) -> str:
    metric, bars = get_primary_metric(row), []
    for kind in dict.fromkeys(group["kind"] for group in row["importance"]):
        groups = [group for group in row["importance"] if group["kind"] == kind]
        bars += [
            Bar(f"{kind} {group['name']}", group["drop"], _format_score(group["drop"], metric))
            for group in sorted(groups, key=lambda g: -g["drop"])[:_MAX_BAR_COUNT_PER_KIND]
        ]
    label = f"Loss of {'accuracy (points)' if metric == 'accuracy' else 'R²'} when permuted"
    axis = Axis.from_values(label, [0, *(bar.value for bar in bars)])
    return charts.draw_bar_chart("Held-out importance", _get_label(row), axis, bars)


def draw_diagrams(results: Results) -> dict[str, str]:
    """Return SVG documents by name. Rows that reproduce a paper have its figures instead."""
    rows, diagrams = results.rows, {}
    ranked = sort_by_score(rows, range(len(rows)))
    if unpublished := [index for index in ranked if rows[index]["published"] is None]:
        best, result = rows[unpublished[0]], results.trial_results[unpublished[0]]
        if "rank" in best:
            compared = [rows[i] for i in ranked if rows[i]["protocol"] == best["protocol"]]
            diagrams["ranking"] = _draw_ranking(compared)
        if result.data.samples.targets is None:
            diagrams["confusion"] = _draw_confusion(best, result)
            diagrams["reliability"] = _draw_reliability(result)
        else:
            diagrams["predicted"] = _draw_predicted(best, result)
    if explained := [rows[index] for index in ranked if "learning_curve" in rows[index]]:
        diagrams["learning-curve"] = _draw_learning_curve(explained[0])
        if explained[0]["importance"]:
            diagrams["importance"] = _draw_importance(explained[0])
    return diagrams
