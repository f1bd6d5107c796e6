"""Figures that compare measured accuracies with published ones."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from texent.experiments.figure_data import ConventionsPanel, FeatureCountPanel, ThresholdPanel
from texent.report.colours import COLOURS
from texent.report.drawing import add_panels, get_series_style
from texent.report.score_plots import ACCURACY_LABEL

_PLACEMENT_MARKERS = "os^D"


def draw_feature_counts(figure: Figure, panels: list[FeatureCountPanel]) -> None:
    """Draw the published, measured and leak-free accuracies against the number of features."""
    for axes, panel in zip(add_panels(figure, len(panels), (5, 3)), panels, strict=True):
        x = panel.feature_counts
        if np.isfinite(panel.published).any():
            axes.plot(
                x, panel.published, label="published", color="black", marker="*", markersize=6
            )
        axes.plot(x, panel.accuracies, label="ours", **get_series_style(0))
        if np.isfinite(panel.seed_ranges).any():
            style = {"color": COLOURS[0], "alpha": 0.2, "linewidth": 0}
            axes.fill_between(x, *panel.seed_ranges.T, label="range over window seeds", **style)
        if np.isfinite(panel.leak_free).any():
            axes.plot(x, panel.leak_free, label="ours, leak-free", **get_series_style(1))
        axes.set(
            xscale="log", xlabel="number of features", ylabel=ACCURACY_LABEL, title=panel.title
        )
        axes.set_xticks(x, [f"{count:.0f}" for count in x])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend(loc="lower right")


def draw_conventions(figure: Figure, panels: list[ConventionsPanel]) -> None:
    """Draw each row's accuracy under every convention, with their range and the published value."""
    height = 1.2 + 0.36 * max(len(panel.labels) for panel in panels)
    for axes, panel in zip(add_panels(figure, len(panels), (7, height)), panels, strict=True):
        rows = np.arange(len(panel.labels))
        low, high = panel.accuracies.min(axis=(1, 2)), panel.accuracies.max(axis=(1, 2))
        axes.barh(rows, high - low, 0.8, low, color="0.92")
        offsets = 0.6 * ((np.arange(len(panel.areas)) + 0.5) / len(panel.areas) - 0.5)
        for (i, area), (j, placement) in product(
            enumerate(panel.areas), enumerate(panel.placements)
        ):
            style = {"color": COLOURS[i], "marker": _PLACEMENT_MARKERS[j], "linestyle": ""}
            label = f"{area}, {placement}"
            axes.plot(panel.accuracies[:, i, j], rows + offsets[i], label=label, **style)
        axes.vlines(panel.own, rows - 0.4, rows + 0.4, "0.4", ":", label="the config's convention")
        if np.isfinite(panel.published).any():
            axes.vlines(panel.published, rows - 0.4, rows + 0.4, "black", label="published")
        axes.use_sticky_edges = False
        axes.set_yticks(rows, panel.labels)
        axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=ACCURACY_LABEL, title=panel.title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")


def draw_thresholds(figure: Figure, panels: list[ThresholdPanel]) -> None:
    """Draw the accuracy against the number of features kept, with the published point."""
    all_axes = add_panels(figure, len(panels), (2.4, 1.9), column_count=3)
    for axes, panel in zip(all_axes, panels, strict=True):
        counts, accuracies = panel.threshold_counts, panel.accuracies
        axes.plot(np.arange(1, len(accuracies) + 1), accuracies, label="by decreasing gain")
        style = get_series_style(0)
        axes.plot(counts, accuracies[counts - 1], linestyle="", label="at a threshold", **style)
        axes.lines[0].set_color(style["color"])
        if panel.published:
            axes.plot(*panel.published, "k*", markersize=7, label="published")
        axes.set(xlabel="features kept", ylabel=ACCURACY_LABEL, title=panel.title)
        axes.margins(y=0.1)
        axes.set_xscale("log", base=2 if len(accuracies) < 40 else 4)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
