"""The columns of the result tables: their headings, cells and legends."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

type Record = dict[str, Any]


class Column(NamedTuple):
    """A column that has a cell for each row whose `key` is not None."""

    heading: str
    key: str
    format_cell: Callable[[Record], str]
    legend: str = ""

    def format_cells(self, rows: Sequence[Record]) -> list[str]:
        """Return the cell of each row, which is empty if the row lacks the value."""
        return ["" if row.get(self.key) is None else self.format_cell(row) for row in rows]


def _format_with_std(mean: float, std: float | None) -> str:
    return f"{mean:.2f}" if std is None else f"{mean:.2f} ± {std:.2f}"


def _format_range(low: float, high: float, spec: str = ".1f") -> str:
    return f"{low:{spec}}{' to ' if low < 0 else '–'}{high:{spec}}"


def _format_with_published(value: object, published: object) -> str:
    return str(value) if published in (None, value) else f"{value} ({published})"


def _format_compared_accuracy(row: Record) -> str:
    return f"{row.get('window_seeds', {}).get('mean', row['accuracy']):.2f}"


def _format_difference(row: Record) -> str:
    """Subtract the two numbers as they are displayed, so that rounding leaves no discrepancy."""
    difference = Decimal(_format_compared_accuracy(row)) - Decimal(f"{row['published']:.2f}")
    return f"{difference:+}" if difference else "0.00"


def _format_p_value(row: Record) -> str:
    if (p_value := row["p_value"]) is None:
        return "best"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _format_is_in_range(row: Record) -> str:
    if row.get("verdict") is None:
        return ""
    low, high = row["conventions"]["low"], row["conventions"]["high"]
    return "yes" if low <= row["published"] <= high else "no"


def _build_number_column(heading: str, key: str, spec: str, legend: str = "") -> Column:
    return Column(heading, key, lambda row: f"{row[key]:{spec}}", legend)


def _build_interval_column(name: str, key: str, interval_key: str, spec: str = ".1f") -> Column:
    def format_cell(row: Record) -> str:
        value, interval = f"{row[key]:{spec}}", row[interval_key]
        return f"{value} ({_format_range(interval[0], interval[1], spec)})" if interval else value

    return Column(f"{name} (95% CI)", key, format_cell)


def _build_range_column(heading: str, key: str, legend: str) -> Column:
    def format_cell(row: Record) -> str:
        spec = ".1f" if "accuracy" in row else ".3f"
        return _format_range(row[key]["low"], row[key]["high"], spec)

    return Column(heading, key, format_cell, legend)


_LEAK_FREE = Column(
    "Leak-free",
    "leak_free",
    lambda row: (
        f"{row['leak_free']['accuracy']:.2f}"
        if "accuracy" in row
        else f"{row['leak_free']['r2']:.3f}"
    ),
    "on disjoint windows, with every choice made without the test fold.",
)
_PRIMARY_SCORES = [
    _build_interval_column("Accuracy", "accuracy", "interval"),
    _build_interval_column("R²", "r2", "r2_interval", ".3f"),
]
_RANKS = [
    _build_number_column("Rank", "rank", "d"),
    Column(
        "p",
        "rank",
        _format_p_value,
        "of the difference from the best method on the same folds, Holm-corrected for all pairs.",
    ),
]
SECONDARY_SCORES = [
    _build_interval_column("Balanced", "balanced_accuracy", "balanced_interval"),
    _build_number_column("Sensitivity", "sensitivity", ".1f"),
    _build_number_column("Specificity", "specificity", ".1f"),
    _build_number_column("F1", "f1", ".1f"),
    _build_number_column("Kappa", "kappa", ".3f"),
    _build_number_column("ROC AUC", "roc_auc", ".3f"),
    _build_interval_column("MAE", "mae", "mae_interval", "#.4g"),
    _build_interval_column("RMSE", "rmse", "rmse_interval", "#.4g"),
]
FOLD_STD = _build_number_column("Fold SD", "std", ".1f")
AGGREGATE_SCORES = [_build_number_column("Tested", "n", ","), *_PRIMARY_SCORES, *SECONDARY_SCORES]
COMPARISON = [*_PRIMARY_SCORES, _LEAK_FREE, *_RANKS]
REPRODUCTION = [
    _build_number_column("Published", "published", ".2f"),
    Column(
        "Ours",
        "accuracy",
        _format_compared_accuracy,
        "the mean over folds, and over window seeds where their range is given.",
    ),
    _PRIMARY_SCORES[1],
    Column("Difference", "difference", _format_difference),
    Column(
        "Verdict",
        "published",
        lambda row: row["verdict"] or "other data",
        "agrees if the difference is within 1.96 binomial standard errors.",
    ),
    _LEAK_FREE,
    *_RANKS,
]
DETAILS = [
    Column(
        "Chosen",
        "chosen",
        lambda row: _format_with_published(row["chosen"], row.get("published_chosen")),
    ),
    Column(
        "Features",
        "n_features",
        lambda row: _format_with_published(row["n_features"], row.get("published_features")),
    ),
    _build_number_column(
        "Same count",
        "accuracy_at_published_features",
        ".2f",
        "ours with as many features as the paper keeps, those of the largest gains.",
    ),
    _build_number_column(
        "On training set",
        "training_accuracy",
        ".2f",
        "scored on the training samples, so not an estimate of accuracy.",
    ),
    _build_range_column("Seeds", "window_seeds", "the range over seeds of the random windows."),
    _build_range_column("Class sets", "class_sets", "the range over random sets of classes."),
    _build_range_column(
        "Conventions", "conventions", "the range over window placements, cropping and resampling."
    ),
    Column(
        "In range",
        "conventions",
        _format_is_in_range,
        "whether the published value lies within the range of the conventions.",
    ),
]
FOLD_STATISTICS = [
    Column(
        "Published ± SD",
        "published",
        lambda row: _format_with_std(row["published"], row["published_std"]),
    ),
    Column("Accuracy ± SD", "accuracy", lambda row: _format_with_std(row["accuracy"], row["std"])),
    Column(
        "Leak-free ± SD",
        "leak_free",
        lambda row: (
            _format_with_std(row["leak_free"]["accuracy"], row["leak_free"]["std"])
            if "accuracy" in row
            else ""
        ),
    ),
]


def list_robustness_columns(rows: Sequence[Record]) -> list[Column]:
    """Return the columns of the primary metric without a perturbation, and with each one."""

    def build_column(name: str) -> Column:
        def format_cell(row: Record) -> str:
            key, spec = ("accuracy", ".1f") if "accuracy" in row else ("r2", ".3f")
            return f"{row['robustness'].get(name, row[key]):{spec}}"

        return Column(name, "robustness", format_cell)

    names = dict.fromkeys(name for row in rows for name in row.get("robustness", {}))
    return [build_column(name) for name in ("clean", *names)]
