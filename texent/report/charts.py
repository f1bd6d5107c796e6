"""Simple SVG charts. They take milliseconds, whereas importing matplotlib takes about 0.4 s."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from texent._utils.arrays import Array
from texent.report.templating import load_template

_BLUE, _ORANGE, _GREY, _GRID = "#0072b2", "#d55e00", "#56606a", "#e1e5e9"
_CHARACTER_WIDTH = 7  # in pixels, at the default font size
_TITLE_CHARACTER_WIDTH = 8.5
_TOP = 48  # below the title and the subtitle
_PLOT_SIDE = 280
_ROW_HEIGHT = 22
_MAX_TICK_INTERVAL_COUNT = 5
_MAX_ANNOTATED_CLASS_COUNT = 24


@dataclass
class _Canvas:
    """The elements of one chart, in pixels from the top left."""

    shapes: list[tuple[str, dict[str, object], str]] = field(default_factory=list)

    def add_shape(self, tag: str, text: str = "", **attributes: object) -> None:
        formatted: dict[str, object] = {
            name.replace("_", "-"): f"{value:.5g}" if isinstance(value, float) else value
            for name, value in attributes.items()
        }
        self.shapes.append((tag, formatted, text))

    def add_text(
        self, text: str, x: float, y: float, anchor: str = "middle", **style: object
    ) -> None:
        self.add_shape("text", text, x=x, y=y, text_anchor=anchor, **style)

    def add_vertical_text(self, text: str, x: float, y: float, anchor: str, size: int = 12) -> None:
        self.add_text(text, x, y, anchor, transform=f"rotate(-90 {x:g} {y:g})", font_size=size)

    def add_line(self, *points: tuple[float, float], colour: str, **style: object) -> None:
        coordinates = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add_shape("polyline", "", points=coordinates, fill="none", stroke=colour, **style)

    def to_svg(self, title: str, subtitle: str, width: float, height: float) -> str:
        subtitle = _truncate_text(subtitle, 90)
        self.add_text(subtitle, 4, 34, "start", fill=_GREY)
        width = max(width, len(title) * _TITLE_CHARACTER_WIDTH, len(subtitle) * _CHARACTER_WIDTH)
        template = load_template("chart.svg")
        return template.render(
            title=title, width=ceil(width), height=ceil(height), shapes=self.shapes
        )


class Axis(NamedTuple):
    """A linear axis from the first to the last of its `ticks`."""

    label: str
    ticks: list[float]

    @classmethod
    def from_values(cls, label: str, values: Sequence[float] | Array) -> Axis:
        """Return an axis that covers `values` with multiples of 1, 2 or 5 times a power of ten."""
        low, high = float(np.min(values)), float(np.max(values))
        if high - low <= 1e-9 * abs(high):
            low -= abs(low) / 10
            high = high or 1
        min_step = (high - low) / _MAX_TICK_INTERVAL_COUNT
        steps = (factor * 10.0 ** floor(log10(min_step)) for factor in (1, 2, 5, 10, 20))
        step = next(step for step in steps if step >= min_step)
        first, last = floor(round(low / step, 6)), ceil(round(high / step, 6))
        return cls(label, [index * step for index in range(first, last + 1)])

    def get_offset(self, value: float) -> float:
        """Return the distance of `value` from the start of the axis, in pixels."""
        return _PLOT_SIDE * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class Point(NamedTuple):
    """A marker of a scatter or line chart."""

    x: float
    y: float
    label: str = ""


class Bar(NamedTuple):
    """A row of a bar chart. With an `interval`, it is drawn as a marker on a line."""

    label: str
    value: float
    text: str
    interval: Sequence[float] | None = None


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def _draw_x_axis(canvas: _Canvas, axis: Axis, left: float, bottom: float) -> None:
    for tick in axis.ticks:
        x = left + axis.get_offset(tick)
        canvas.add_line((x, _TOP), (x, bottom), colour=_GRID)
        canvas.add_text(f"{tick:g}", x, bottom + 16)
    canvas.add_text(axis.label, left + _PLOT_SIDE / 2, bottom + 34)


def draw_point_chart(
    title: str,
    subtitle: str,
    axes: tuple[Axis, Axis],
    points: Sequence[Point],
    *,
    connected: bool = False,
    diagonal: bool = False,
) -> str:
    """Return a scatter chart or, if `connected`, a line chart. A `diagonal` needs equal axes."""
    canvas, (x_axis, y_axis) = _Canvas(), axes
    left = 32 + _CHARACTER_WIDTH * max(len(f"{tick:g}") for tick in y_axis.ticks)
    right, bottom = left + _PLOT_SIDE, _TOP + _PLOT_SIDE
    _draw_x_axis(canvas, x_axis, left, bottom)
    for tick in y_axis.ticks:
        y = bottom - y_axis.get_offset(tick)
        canvas.add_line((left, y), (right, y), colour=_GRID)
        canvas.add_text(f"{tick:g}", left - 6, y + 4, "end")
    canvas.add_vertical_text(y_axis.label, 16, bottom - _PLOT_SIDE / 2, "middle")
    if diagonal:
        canvas.add_line((left, bottom), (right, _TOP), colour=_GREY, stroke_dasharray="4")
    centres = [(left + x_axis.get_offset(p.x), bottom - y_axis.get_offset(p.y)) for p in points]
    if connected:
        canvas.add_line(*centres, colour=_BLUE, stroke_width=2)
    for (x, y), point in zip(centres, points, strict=True):
        radius, opacity = (4, 1) if connected else (3, 0.5)
        canvas.add_shape("circle", cx=x, cy=y, r=radius, fill=_BLUE, opacity=opacity)
        if point.label:
            label_y = y - 6 if y > bottom - 20 else y + 14
            canvas.add_text(point.label, x + 6, label_y, "start", fill=_GREY, font_size=10)
    return canvas.to_svg(title, subtitle, right + 40, bottom + 42)


def draw_bar_chart(title: str, subtitle: str, axis: Axis, bars: Sequence[Bar]) -> str:
    """Return a chart with one labelled row for each of `bars`."""
    canvas, labels = _Canvas(), [_truncate_text(bar.label, 44) for bar in bars]
    left, bottom = 16 + _CHARACTER_WIDTH * max(map(len, labels)), _TOP + _ROW_HEIGHT * len(bars)
    _draw_x_axis(canvas, axis, left, bottom)
    for index, (label, bar) in enumerate(zip(labels, bars, strict=True)):
        x, y = left + axis.get_offset(bar.value), _TOP + _ROW_HEIGHT * (index + 0.5)
        canvas.add_text(label, left - 8, y + 4, "end")
        canvas.add_text(bar.text, left + _PLOT_SIDE + 54, y + 4, "end")
        if bar.interval:
            endpoints = [(left + axis.get_offset(bound), y) for bound in bar.interval]
            canvas.add_line(*endpoints, colour=_BLUE, stroke_width=2)
            canvas.add_shape("circle", cx=x, cy=y, r=4, fill=_BLUE)
        else:
            canvas.add_line((left + axis.get_offset(0), y), (x, y), colour=_BLUE, stroke_width=14)
    return canvas.to_svg(title, subtitle, left + _PLOT_SIDE + 60, bottom + 42)


def draw_matrix_chart(
    title: str, subtitle: str, classes: Sequence[str], counts: Array, totals: Array
) -> str:
    """Return a confusion matrix, whose cells are shaded by their fraction of the row's total."""
    canvas, labels = _Canvas(), [_truncate_text(name, 20) for name in classes]
    is_annotated = len(classes) <= _MAX_ANNOTATED_CLASS_COUNT
    cell = max(min(200 // len(classes), 80), 30) if is_annotated else 11
    font_size = 12 if is_annotated else 9
    margin = 28 + round(_CHARACTER_WIDTH * font_size / 12 * max(map(len, labels)))
    left, top, side = margin, _TOP + margin, cell * len(classes)
    canvas.add_shape("rect", x=left, y=top, width=side, height=side, fill="#f4f6f8")
    canvas.add_text("Predicted class", left + side / 2, _TOP + 12)
    canvas.add_vertical_text("True class", 16, top + side / 2, "middle")
    for index, label in enumerate(labels):
        offset = cell * (index + 0.5) + font_size / 3
        canvas.add_text(label, left - 5, top + offset, "end", font_size=font_size)
        canvas.add_vertical_text(label, left + offset, top - 5, "start", font_size)
    for row, column in np.argwhere(counts).tolist():
        x, y, count = left + cell * column, top + cell * row, counts[row, column]
        opacity = round(0.15 + 0.85 * count / totals[row], 2)
        fill = _BLUE if row == column else _ORANGE
        canvas.add_shape("rect", x=x, y=y, width=cell, height=cell, fill=fill, opacity=opacity)
        if is_annotated:
            colour = "#fff" if opacity > 0.6 else "#000"
            canvas.add_text(str(count), x + cell / 2, y + cell / 2 + 4, fill=colour)
    return canvas.to_svg(title, subtitle, left + side + 8, top + side + 8)
