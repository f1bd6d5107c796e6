"""Computes the arrays that each kind of figure shows, as one item per panel."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from texent._kernels.splines import SplineBasis
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent.descriptors.base import Axis
from texent.experiments.paper_config import FigureConfig
from texent.experiments.selection_curves import compute_prefix_gains, compute_top_accuracies
from texent.experiments.trials import TrialResult
from texent.learning.base import TransformContext
from texent.learning.feature_set import FeatureSet, build_index_axis
from texent.learning.transforms import FDA, PCA, Select

type Record = dict[str, Any]
type ScoredRow = tuple[TrialResult, Record]  # The record is empty for a figure's own trial.

_MAX_CURVES_PER_CLASS = 10
_DILATION_RADII = 0, 2, 5, 10


class SweepPanel(NamedTuple):
    """The scores along the first parameter that varies, with a line per value of the others."""

    title: str
    parameter: str
    metric: str
    lines: dict[str, tuple[list[float] | list[str], list[float]]]


class SelectionPanel(NamedTuple):
    """The accuracy of each prefix of the features, and the gain of its last feature."""

    title: str
    parameter: str
    positions: Array
    accuracies: Array
    gains: Array
    threshold: float


class ThresholdPanel(NamedTuple):
    """The accuracy of the 1, 2, ... features with the largest gains."""

    title: str
    accuracies: Array
    threshold_counts: Array  # the feature counts that some threshold of at least 0 gives
    published: tuple[int, float] | None  # the feature count and the accuracy


class ConfusionPanel(NamedTuple):
    """A confusion matrix, with the true classes in rows."""

    title: str
    classes: list[str]
    counts: Array


class RankingPanel(NamedTuple):
    """The methods on one protocol, from the lowest score to the highest."""

    title: str
    metric: str
    labels: list[str]
    scores: Array
    intervals: Array


class FeatureCountPanel(NamedTuple):
    """The rows of one protocol and classifier by feature count. A missing value is NaN."""

    title: str
    feature_counts: Array
    accuracies: Array  # the mean over window seeds, if there are any
    seed_ranges: Array
    published: Array
    leak_free: Array


class ConventionsPanel(NamedTuple):
    """The accuracies of one protocol's rows under each convention."""

    title: str
    labels: list[str]
    areas: list[str]
    placements: list[str]
    accuracies: Array  # by row, image area and placement
    own: Array  # under the config's own convention
    published: Array  # NaN where there is none


class CurvesPanel(NamedTuple):
    """The feature curves of the first classes."""

    title: str
    x_label: str
    y_label: str
    positions: Array
    classes: list[str]
    samples: list[Array]  # the first curves of each class
    means: Array


class ScatterPanel(NamedTuple):
    """The first two principal components of each class's samples."""

    title: str
    classes: list[str]
    points: list[Array]
    variance_fractions: Array


class BasisPanel(NamedTuple):
    """The first sample's curve, and its least-squares fit in a B-spline basis."""

    x_label: str
    y_label: str
    order: int
    positions: Array
    curve: Array
    fine_positions: Array
    functions: Array  # one column per basis function, at `fine_positions`
    coefficients: Array
    fitted: Array


class DilationPanel(NamedTuple):
    """The top of a synthetic surface after its dilation by a sphere."""

    radius: int
    heights: Array


def _format_title(result: TrialResult) -> str:
    trial = result.trial
    return f"{result.data.index.name}: {trial.method.label}, {trial.classifier_label}"


def _get_axis(features: FeatureSet) -> Axis:
    """Return the axis of a single curve, or the column indices if there are several curves."""
    return features.axes[0] if len(features.axes) == 1 else build_index_axis(len(features.names))


def _group_rows(
    rows: Sequence[ScoredRow], get_key: Callable[[TrialResult, Record], object]
) -> list[list[ScoredRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[get_key(*row)].append(row)
    return list(groups.values())


def _collect_values(rows: Sequence[ScoredRow], *keys: str) -> Array:
    """Return the value at the path `keys` of each row's record, or NaN where there is none."""
    values: list[Any] = [record for _, record in rows]
    for key in keys:
        values = [(value or {}).get(key) for value in values]
    return np.array(values, float)


def _parse_positions(texts: list[str]) -> list[float] | list[str]:
    try:
        return [float(text) for text in texts]
    except ValueError:
        return texts


def _compute_sweeps(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[SweepPanel]:
    panels = []
    for result, _ in rows:
        prepared = result.prepared
        scores = result.outcome.candidate_accuracies or [
            prepared.learner.compute_score(features, prepared.folds)
            for features in prepared.build_feature_sets()
        ]
        varied = [c.varied or (("", ""),) for c in result.trial.method.candidates]
        positions: list[Any] = _parse_positions([value or key for (key, value), *_ in varied])
        lines: dict[str, tuple[list[Any], list[float]]] = defaultdict(lambda: ([], []))
        for (_, *others), position, score in zip(varied, positions, scores, strict=True):
            line_positions, line_scores = lines[" ".join(f"{k} {v}" for k, v in others)]
            line_positions.append(position)
            line_scores.append(score)
        is_regression = result.data.samples.targets is not None
        metric = "negative mean squared error" if is_regression else "accuracy (%)"
        panels.append(SweepPanel(_format_title(result), varied[-1][0][0], metric, dict(lines)))
    return panels


def _compute_selections(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[SelectionPanel]:
    panels = []
    for result, _ in rows:
        features = result.candidate.build_feature_set(result.data.table)
        axis = _get_axis(features)
        transform = features.pending[0]
        threshold = transform.threshold if isinstance(transform, Select) else 0
        accuracies, gains = compute_prefix_gains(result)
        title = _format_title(result)
        panels.append(SelectionPanel(title, axis.name, axis.values, accuracies, gains, threshold))
    return panels


def _compute_thresholds(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[ThresholdPanel]:
    panels = []
    for result, record in rows:
        _, gains = compute_prefix_gains(result)
        threshold_counts = np.cumsum(np.unique(-gains[gains > 0], return_counts=True)[1])
        published_count = record.get("published_features")
        max_count = max(int(threshold_counts.max(initial=1)), published_count or 1)
        accuracies = compute_top_accuracies(result, gains, max_count)
        published = (published_count, record["published"]) if published_count else None
        label = result.trial.method.label
        panels.append(ThresholdPanel(label, accuracies, threshold_counts, published))
    return panels


def _compute_confusions(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[ConfusionPanel]:
    return [ConfusionPanel(_format_title(r), r.data.samples.classes, r.confusion) for r, _ in rows]


def _compute_rankings(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[RankingPanel]:
    panels = []
    for group in _group_rows(rows, lambda result, _: result.trial.protocol):
        data = group[0][0].data
        metric = data.task.primary_metric
        ranked = sorted((result for result, _ in group), key=lambda r: r.scores[metric])
        interval_key = "interval" if metric == "accuracy" else f"{metric}_interval"
        panels.append(
            RankingPanel(
                data.index.name,
                "accuracy (%)" if metric == "accuracy" else "R²",
                [f"{r.trial.method.label}, {r.trial.classifier_label}" for r in ranked],
                np.array([r.scores[metric] for r in ranked]),
                np.array([r.scores[interval_key] or [np.nan, np.nan] for r in ranked]),
            )
        )
    return panels


def _compute_feature_counts(
    config: FigureConfig, rows: Sequence[ScoredRow]
) -> list[FeatureCountPanel]:
    panels = []
    for group in _group_rows(rows, lambda r, _: (r.trial.protocol, r.trial.classifier)):
        group.sort(key=lambda row: row[1]["n_features"])
        means, first = _collect_values(group, "window_seeds", "mean"), group[0][0]
        bounds = [_collect_values(group, "window_seeds", key) for key in ("low", "high")]
        panels.append(
            FeatureCountPanel(
                f"{first.data.index.name}, {first.trial.classifier_label}",
                _collect_values(group, "n_features"),
                np.where(np.isnan(means), _collect_values(group, "accuracy"), means),
                np.column_stack(bounds),
                _collect_values(group, "published"),
                _collect_values(group, "leak_free", "accuracy"),
            )
        )
    return panels


def _compute_conventions(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[ConventionsPanel]:
    def get_key(result: TrialResult, record: Record) -> object:
        scores = record["conventions"]["scores"]
        return result.trial.protocol, tuple(scores), tuple(scores["whole"])

    panels = []
    for group in _group_rows(rows, get_key):
        scores_by_row = [record["conventions"]["scores"] for _, record in group]
        has_one_classifier = len({record["classifier"] for _, record in group}) == 1
        panels.append(
            ConventionsPanel(
                group[0][0].data.index.name,
                [
                    r["descriptor"]
                    if has_one_classifier
                    else f"{r['descriptor']}, {r['classifier']}"
                    for _, r in group
                ],
                list(scores_by_row[0]),
                list(scores_by_row[0]["whole"]),
                np.array([[list(area.values()) for area in row.values()] for row in scores_by_row]),
                _collect_values(group, "accuracy"),
                _collect_values(group, "published"),
            )
        )
    return panels


def _compute_curves(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[CurvesPanel]:
    panels = []
    for result, _ in rows:
        features = result.candidate.build_feature_set(result.data.table).apply_fixed_transforms()
        axis = _get_axis(features)
        values, y_label, samples = features.x, axis.quantity, result.data.samples
        if config.subtract_mean:
            values, y_label = values - values.mean(axis=0), f"{y_label} minus its mean"
        classes = samples.classes[: config.classes or 3]
        by_class = [values[samples.y == index] for index in range(len(classes))]
        panels.append(
            CurvesPanel(
                result.trial.method.label,
                axis.name,
                y_label,
                axis.values,
                classes,
                [curves[:_MAX_CURVES_PER_CLASS] for curves in by_class],
                np.array([curves.mean(axis=0) for curves in by_class]),
            )
        )
    return panels


def _compute_components(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[ScatterPanel]:
    panels, transform = [], PCA(components=2)
    for result, _ in rows:
        x = result.candidate.build_feature_set(result.data.table).apply_fixed_transforms().x
        state, samples = transform.fit(x, TransformContext([])), result.data.samples
        # With one feature, the second component is zero.
        points = np.pad(transform.apply(state, x), ((0, 0), (0, 1)))[:, :2]
        fractions = np.append(state["variance_fractions"], 0)[:2]
        classes = samples.classes[: config.classes or 40]
        by_class = [points[samples.y == index] for index in range(len(classes))]
        panels.append(ScatterPanel(result.trial.method.label, classes, by_class, fractions))
    return panels


def _compute_bases(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[BasisPanel]:
    panels = []
    for result, _ in rows:
        features = result.candidate.build_feature_set(result.data.table)
        transform, axis = features.pending[0], features.axes[0]
        if not isinstance(transform, FDA):
            raise TexentError("requires the transform fda.")
        positions = transform.get_points(axis)
        curve = features.x[0, : len(axis.values)][-len(positions) :]
        basis = SplineBasis.from_points(positions, transform.size, transform.order)
        fine_positions = np.linspace(positions[0], positions[-1], 400)
        functions = basis.evaluate(fine_positions)
        coefficients = np.linalg.pinv(basis.evaluate(positions)) @ curve
        x_labels = {"index": "index", "value": axis.name, "log": f"ln {axis.name}"}
        panels.append(
            BasisPanel(
                x_labels[transform.abscissa],
                axis.quantity,
                transform.order,
                positions,
                curve,
                fine_positions,
                functions,
                coefficients,
                functions @ coefficients,
            )
        )
    return panels


def _compute_dilations(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[DilationPanel]:
    from scipy.ndimage import gaussian_filter, grey_dilation

    field = gaussian_filter(np.random.RandomState(0).normal(size=(40, 40)), 1.3)
    patch, panels = np.rint(40 * (field - field.min()) / np.ptp(field)), []
    for radius in _DILATION_RADII:
        dy, dx = np.ogrid[-radius : radius + 1, -radius : radius + 1]
        squared_heights = radius**2 - dy**2 - dx**2
        sphere = np.sqrt(squared_heights.clip(0))
        top = grey_dilation(patch, footprint=squared_heights >= 0, structure=sphere, mode="nearest")
        panels.append(DilationPanel(radius, top))
    return panels


_PANEL_FUNCTIONS: dict[str, Callable[[FigureConfig, Sequence[ScoredRow]], list[Any]]] = {
    "sweep": _compute_sweeps,
    "selection": _compute_selections,
    "threshold": _compute_thresholds,
    "confusion": _compute_confusions,
    "ranking": _compute_rankings,
    "feature-count": _compute_feature_counts,
    "conventions": _compute_conventions,
    "curves": _compute_curves,
    "pca": _compute_components,
    "basis": _compute_bases,
    "dilation": _compute_dilations,
}
_CLASSIFICATION_KINDS = "selection", "threshold", "confusion", "feature-count", "conventions"


def compute_figure_panels(config: FigureConfig, rows: Sequence[ScoredRow]) -> list[Any]:
    """Return the panels of the figure `config`, of the type that its kind draws."""
    with prefix_errors(f"the {config.kind} figure"):
        is_regression = any(result.data.samples.targets is not None for result, _ in rows)
        if is_regression and config.kind in _CLASSIFICATION_KINDS:
            raise TexentError("requires classes, but the data set has targets.")
        return _PANEL_FUNCTIONS[config.kind](config, rows)
