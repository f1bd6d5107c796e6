"""Draws the figures of a config from their computed panels."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.figure import Figure

from texent._utils.processes import map_in_processes
from texent._utils.text import escape_control_characters
from texent.experiments.paper_config import FigureConfig
from texent.report import feature_plots, paper_plots, score_plots
from texent.report.drawing import PRINT_DPI, open_figure, render_pdf, render_png

type FigureData = tuple[FigureConfig, list[Any]]  # with the panels of `compute_figure_panels`

_DRAW_FUNCTIONS: dict[str, Callable[[Figure, list[Any]], None]] = {
    "sweep": score_plots.draw_sweeps,
    "selection": score_plots.draw_selections,
    "confusion": score_plots.draw_confusions,
    "ranking": score_plots.draw_rankings,
    "feature-count": paper_plots.draw_feature_counts,
    "conventions": paper_plots.draw_conventions,
    "threshold": paper_plots.draw_thresholds,
    "curves": feature_plots.draw_curves,
    "pca": feature_plots.draw_components,
    "basis": feature_plots.draw_bases,
    "dilation": feature_plots.draw_dilations,
}


def _escape_texts(value: Any) -> Any:
    """Escape the control characters of every string in panels, and in their lists and keys."""
    if isinstance(value, str):
        return escape_control_characters(value)
    if isinstance(value, list):
        return [_escape_texts(item) for item in value]
    if isinstance(value, dict):
        return {_escape_texts(key): _escape_texts(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_escape_texts, value))
    return value


def draw_figure(figure: Figure, config: FigureConfig, panels: list[Any]) -> None:
    """Draw `panels` and the title of `config` on an empty figure."""
    _DRAW_FUNCTIONS[config.kind](figure, _escape_texts(panels))
    figure.suptitle(escape_control_characters(config.title), fontweight="bold")


def _render_files(data: FigureData) -> dict[str, bytes]:
    config, panels = data
    with open_figure() as figure:
        draw_figure(figure, config, panels)
        # Compute the layout once. With an engine, each `savefig` would draw the figure twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        return {
            f"figures/{config.name}.png": render_png(figure, dpi=PRINT_DPI),
            f"figures/{config.name}.pdf": render_pdf(figure),
        }


def draw_figures(figures: Sequence[FigureData]) -> dict[str, bytes]:
    """Return the PNG and PDF of each of `Results.figures`, by its path in a run's directory."""
    # Matplotlib's settings are process-wide, so threads cannot draw concurrently.
    rendered = map_in_processes(_render_files, figures, fallback="serial")
    return {name: content for files in rendered for name, content in files.items()}
