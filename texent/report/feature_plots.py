"""Figures of features: curves, principal components, the spline basis and the dilated surface."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from texent.experiments.figure_data import BasisPanel, CurvesPanel, DilationPanel, ScatterPanel
from texent.report.colours import COLOURS
from texent.report.drawing import add_panels, get_series_style


def _add_class_legend(figure: Figure, lines: list[Any], classes: list[str]) -> None:
    figure.legend(
        lines, classes, loc="outside right center", ncols=1 + len(lines) // 21, fontsize=7
    )


def draw_curves(figure: Figure, panels: list[CurvesPanel]) -> None:
    """Draw faint lines for the samples of each class, and a solid line for its mean."""
    for axes, panel in zip(add_panels(figure, len(panels), (2.9, 2.6)), panels, strict=True):
        lines = []
        for index, (samples, mean) in enumerate(zip(panel.samples, panel.means, strict=True)):
            style = get_series_style(index)
            axes.plot(panel.positions, samples.T, color=style["color"], alpha=0.2, linewidth=0.5)
            lines += axes.plot(panel.positions, mean, markevery=0.12, **style)
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label, title=panel.title)
    _add_class_legend(figure, lines, panel.classes)


def draw_components(figure: Figure, panels: list[ScatterPanel]) -> None:
    """Draw the samples of each class in the plane of the first two principal components."""
    for axes, panel in zip(add_panels(figure, len(panels), (6, 4)), panels, strict=True):
        lines = [
            axes.plot(*points.T, linestyle="", **get_series_style(index))[0]
            for index, points in enumerate(panel.points)
        ]
        x_label, y_label = (
            f"component {number} ({fraction:.2%} of the variance)"
            for number, fraction in enumerate(panel.variance_fractions, 1)
        )
        axes.set(xlabel=x_label, ylabel=y_label, title=panel.title)
    _add_class_legend(figure, lines, panel.classes)


def draw_bases(figure: Figure, panels: list[BasisPanel]) -> None:
    """Draw a curve with its fit, the basis functions, and their coefficients."""
    all_axes = add_panels(figure, 3 * len(panels), (2.5, 2.1), column_count=3)
    for index, panel in enumerate(panels):
        fit, functions, bars = all_axes[3 * index : 3 * index + 3]
        fit.plot(panel.fine_positions, panel.fitted, color=COLOURS[1], label="fitted")
        fit.plot(
            panel.positions, panel.curve, ".", color=COLOURS[0], markersize=2, label="measured"
        )
        fit.set(xlabel=panel.x_label, ylabel=panel.y_label, title="Curve")
        fit.legend()
        size = len(panel.coefficients)
        functions.set_prop_cycle(color=COLOURS)
        functions.plot(panel.fine_positions, panel.functions, linewidth=0.9)
        title = f"{size} B-splines of order {panel.order}"
        functions.set(xlabel=panel.x_label, ylabel="value", title=title)
        bars.bar(np.arange(1, size + 1), panel.coefficients, color=COLOURS[0])
        bars.set(xlabel="function", ylabel="α", title="Coefficients")


def draw_dilations(figure: Figure, panels: list[DilationPanel]) -> None:
    """Draw the first panel as an image, and every panel as a surface."""
    figure.set_size_inches(9.5, 2.2)
    figure.set_layout_engine(None)  # The engine ignores the labels of 3D axes.
    margins: Any = {"left": 0.05, "right": 0.95, "bottom": 0.18, "top": 0.78, "wspace": 0.35}
    grid = figure.add_gridspec(1, len(panels) + 1, **margins)
    image_axes = figure.add_subplot(grid[0], title="Synthetic patch", xlabel="column", ylabel="row")
    image_axes.imshow(panels[0].heights, cmap="gray", interpolation="none")
    for index, (radius, heights) in enumerate(panels, 1):
        axes: Any = figure.add_subplot(grid[index], projection="3d", facecolor="none")
        style = {"cmap": "viridis", "vmin": 0, "vmax": 50, "antialiased": False, "linewidth": 0}
        axes.plot_surface(*np.indices(heights.shape), heights, rasterized=True, **style)
        axes.set(zlim=(0, 50), title=f"Dilated, r = {radius}" if radius else "Surface")
        axes.set(xticks=[0, 20, 40], yticks=[0, 20, 40], zticks=[0, 25, 50])
        axes.tick_params(pad=-3, labelsize=6)
        for axis, label in (axes.xaxis, "row"), (axes.yaxis, "column"), (axes.zaxis, "grey level"):
            axis.set_label_text(label, fontsize=7)
            axis.labelpad = -7
