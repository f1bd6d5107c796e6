"""Figures of scores: sweeps, selection, confusion matrices and rankings."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from texent.experiments.figure_data import ConfusionPanel, RankingPanel, SelectionPanel, SweepPanel
from texent.report.colours import COLOURS
from texent.report.drawing import add_panels, get_series_style

ACCURACY_LABEL = "accuracy (%)"

_MATRIX_POINTS = 200  # the approximate side of a drawn confusion matrix
_MIN_COUNT_FONT_SIZE = 5


def draw_sweeps(figure: Figure, panels: list[SweepPanel]) -> None:
    """Draw the score against the swept parameter."""
    for axes, panel in zip(add_panels(figure, len(panels), (3.5, 2.1)), panels, strict=True):
        for index, (label, (positions, scores)) in enumerate(panel.lines.items()):
            axes.plot(positions, scores, label=label, **get_series_style(index))
        axes.set(xlabel=panel.parameter, ylabel=panel.metric, title=panel.title)
    has_same_lines = len({tuple(panel.lines) for panel in panels}) == 1
    if has_same_lines and len(panels[0].lines) > 1:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
        return
    for axes, panel in zip(figure.axes, panels, strict=True):
        if len(panel.lines) > 1:
            axes.legend()


def draw_selections(figure: Figure, panels: list[SelectionPanel]) -> None:
    """Draw the accuracy of each prefix, and beside it the gains with the threshold."""
    all_axes = add_panels(figure, 2 * len(panels))
    for left, right, panel in zip(all_axes[::2], all_axes[1::2], panels, strict=True):
        x, gains, x_label = panel.positions, panel.gains, f"last {panel.parameter} of the prefix"
        left.plot(x, panel.accuracies, **get_series_style(0))
        left.set(xlabel=x_label, ylabel=ACCURACY_LABEL, title=panel.title)
        right.axhline(panel.threshold, color=COLOURS[7], linewidth=0.8)
        right.plot(x, gains, color=COLOURS[7], linewidth=0.8)
        is_kept = gains > panel.threshold
        right.plot(x[is_kept], gains[is_kept], linestyle="", label="kept", **get_series_style(0))
        right.plot(
            x[~is_kept], gains[~is_kept], linestyle="", label="dropped", **get_series_style(1)
        )
        right.set(xlabel=x_label, ylabel="gain (points)", title="First difference")
        right.legend()


def _draw_counts(axes: Any, counts: Any, percentages: Any) -> None:
    """Write the non-zero counts in their cells, if they are legible there."""
    cell_points = _MATRIX_POINTS / len(counts)
    font_size = min(8, cell_points / max(1.2, 0.7 * len(str(counts.max()))))
    if font_size < _MIN_COUNT_FONT_SIZE:
        return
    for row, column in np.argwhere(counts):
        colour = "white" if percentages[row, column] > 55 else "black"
        style = {"ha": "center", "va": "center", "fontsize": font_size, "in_layout": False}
        axes.text(column, row, str(counts[row, column]), color=colour, **style)


def draw_confusions(figure: Figure, panels: list[ConfusionPanel]) -> None:
    """Draw confusion matrices, coloured by the percentage of the true class."""
    all_axes = add_panels(figure, len(panels), (3.8, 3.6))
    for axes, (title, classes, counts) in zip(all_axes, panels, strict=True):
        percentages = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
        image = axes.imshow(percentages, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        _draw_counts(axes, counts, percentages)
        ticks = range(0, len(classes), len(classes) // 21 + 1)
        axes.set_xticks(ticks, [classes[index] for index in ticks], rotation=90, fontsize=6)
        axes.set_yticks(ticks, [classes[index] for index in ticks], fontsize=6)
        correct = f"{np.trace(counts):,} of {counts.sum():,} correct"
        axes.set(xlabel="predicted", ylabel="true", title=f"{title}\n{correct}")
    figure.colorbar(image, ax=all_axes, shrink=0.5, label="fraction of the true class (%)")


def draw_rankings(figure: Figure, panels: list[RankingPanel]) -> None:
    """Draw each method's score with its interval, the best at the top."""
    height = 0.8 + 0.16 * max(len(panel.labels) for panel in panels)
    for axes, panel in zip(add_panels(figure, len(panels), (4, height)), panels, strict=True):
        positions = np.arange(len(panel.labels))
        axes.hlines(positions, *panel.intervals.T, color=COLOURS[5])
        axes.plot(panel.scores, positions, linestyle="", **get_series_style(0))
        axes.set_yticks(positions, panel.labels)
        axes.grid(axis="x", linewidth=0.3)
        axes.set(xlabel=f"{panel.metric}, with its 95% interval", title=panel.title)
