"""Draws a map over its image, with Pillow: matplotlib would take longer than the map itself."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from texent._utils.arrays import Array
from texent._utils.text import escape_control_characters
from texent.model.class_map import ClassMap
from texent.report.colours import build_class_palette

_MIN_SIDE, _MAX_SIDE = 640, 1024  # of the longer side of the drawn image
_FONT_SIZE, _LINE_HEIGHT, _MARGIN, _SWATCH_SIDE = 15, 24, 16, 18
_MAX_LEGEND_CLASSES = 24
_MAX_LABEL_LENGTH, _MAX_TITLE_LENGTH = 40, 70
_COLOUR_BAR_TICKS = 5
_COLOUR_BAR_HEIGHT = 256


@cache
def _load_font() -> ImageFont.FreeTypeFont:
    """Load matplotlib's DejaVu Sans, which has more scripts than Pillow's own font."""
    package = Path(getattr(find_spec("matplotlib"), "origin", "")).parent
    return ImageFont.truetype(package / "mpl-data/fonts/ttf/DejaVuSans.ttf", _FONT_SIZE)


def _shorten_text(text: str, max_length: int) -> str:
    text = escape_control_characters(text)
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[-(max_length // 2) + 1 :]}"


def _get_drawn_size(class_map: ClassMap) -> tuple[int, int]:
    height, width = class_map.labels.shape
    scale = np.clip(max(height, width), _MIN_SIDE, _MAX_SIDE) / max(height, width)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _resample_raster(raster: Array, class_map: ClassMap, step: int = 1) -> Array:
    """Return the element of `raster` at the centre of each drawn pixel."""
    rows, columns = (
        ((np.arange(drawn) + 0.5) * length / drawn).astype(int) // step
        for drawn, length in zip(
            _get_drawn_size(class_map)[::-1], class_map.labels.shape, strict=True
        )
    )
    return np.asarray(raster.take(rows, axis=0).take(columns, axis=1))


def _blend_colours(class_map: ClassMap, colours: Array, opacity: float) -> Image.Image:
    grey = Image.fromarray(class_map.image).convert("L")
    grey = grey.resize(_get_drawn_size(class_map), Image.Resampling.BOX)
    return Image.blend(grey.convert("RGB"), Image.fromarray(colours), opacity)


def _draw_hatching(overlay: Image.Image, is_hatched: Array) -> None:
    """Draw diagonal pairs of black and white lines, which show on any colour."""
    height, width = is_hatched.shape
    phases = np.lib.stride_tricks.sliding_window_view(np.arange(height + width - 1) % 10, width)
    for colour, phase in ("black", 0), ("white", 2):
        is_line = (phases >= phase) & (phases < phase + 2)
        overlay.paste(colour, mask=Image.fromarray(is_hatched & is_line))


def _compose_figure(
    name: str, overlay: Image.Image, legend: Image.Image, captions: list[tuple[int, str]]
) -> Image.Image:
    """Draw `name` above `overlay`, and `legend` on its right with `captions` at their rows."""
    font, title = _load_font(), _shorten_text(name, _MAX_TITLE_LENGTH)
    top, legend_left = 2 * _MARGIN + _FONT_SIZE, overlay.width + 2 * _MARGIN
    caption_left = legend_left + legend.width + _MARGIN // 2
    caption_width = max((font.getlength(text) for _, text in captions), default=0)
    width = round(max(caption_left + caption_width, _MARGIN + font.getlength(title))) + _MARGIN
    figure = Image.new("RGB", (width, top + max(overlay.height, legend.height) + _MARGIN), "white")
    figure.paste(overlay, (_MARGIN, top))
    figure.paste(legend, (legend_left, top))
    draw = ImageDraw.Draw(figure)
    draw.text((_MARGIN, top // 2), title, "black", font, "lm")
    for row, text in captions:
        draw.text((caption_left, top + row), text, "black", font, "lm")
    return figure


def draw_class_overlay(class_map: ClassMap, areas: Array) -> Image.Image:
    """Draw the classes, with unknown regions hatched and a legend of the largest `areas`.

    The legend gives each class's index, which identifies a name in a script that the font lacks.
    """
    palette, percentages = build_class_palette(len(areas)), 100 * areas / areas.sum()
    colours = palette.take(_resample_raster(class_map.labels, class_map), axis=0)
    overlay = _blend_colours(class_map, colours, 0.45)
    present = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
    entries = []
    for index in present[:_MAX_LEGEND_CLASSES]:
        label = _shorten_text(class_map.classes[index], _MAX_LABEL_LENGTH)
        entries.append((tuple(palette[index]), f"[{index}] {label}: {percentages[index]:.1f}%"))
    if len(omitted := present[_MAX_LEGEND_CLASSES:]):
        entries.append(((255,) * 3, f"{len(omitted):,} more: {percentages[omitted].sum():.1f}%"))
    swatches = [Image.new("RGB", (_SWATCH_SIDE,) * 2, colour) for colour, _ in entries]
    texts = [text for _, text in entries]
    if class_map.unknown is not None:
        _draw_hatching(overlay, _resample_raster(class_map.unknown, class_map))
        swatches.append(Image.new("RGB", (_SWATCH_SIDE,) * 2, "silver"))
        _draw_hatching(swatches[-1], np.ones((_SWATCH_SIDE,) * 2, bool))
        percentage = 100 * np.count_nonzero(class_map.unknown) / areas.sum()
        texts.append(f"of these, unknown: {percentage:.1f}%")
    legend = Image.new("RGB", (_SWATCH_SIDE, _LINE_HEIGHT * len(swatches)), "white")
    for line, swatch in enumerate(swatches):
        legend.paste(swatch, (0, _LINE_HEIGHT * line))
    captions = [(_LINE_HEIGHT * i + _SWATCH_SIDE // 2, text) for i, text in enumerate(texts)]
    return _compose_figure(class_map.name, overlay, legend, captions)


def draw_value_overlay(class_map: ClassMap, values: Array, low: float, high: float) -> Image.Image:
    """Draw `values`, with a colour bar from `low` to `high`."""
    from matplotlib import colormaps

    colour_map = colormaps["viridis"]  # It draws NaN as black.
    fractions = (_resample_raster(values, class_map, class_map.step) - low) / (high - low or 1)
    overlay = _blend_colours(class_map, colour_map(fractions, bytes=True)[..., :3], 0.75)
    gradient = np.linspace(float(high > low), 0, _COLOUR_BAR_HEIGHT)[:, None]
    legend = Image.fromarray(colour_map(gradient.repeat(_SWATCH_SIDE, 1), bytes=True)[..., :3])
    # Enough significant digits for the ticks to differ, however narrow the range.
    digits = 3 + int(np.log10(max(abs(low), abs(high)) / (high - low) + 1)) if high > low else 4
    rows = np.linspace(0, _COLOUR_BAR_HEIGHT - 1, _COLOUR_BAR_TICKS).round().astype(int)
    ticks = np.linspace(high, low, _COLOUR_BAR_TICKS)
    captions = [(row, f"{tick:.{digits}g}") for row, tick in zip(rows.tolist(), ticks, strict=True)]
    return _compose_figure(class_map.name, overlay, legend, captions)
