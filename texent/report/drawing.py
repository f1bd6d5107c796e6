"""The style of all figures, and their rendering as reproducible PNG and PDF files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from PIL import Image

from texent.report.colours import COLOURS

PRINT_DPI = 300
_MARKERS = "os^DvP*X"
_STYLE: Any = {
    "text.parse_math": False,  # A label such as $x$ is plain text.
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # An automatic position costs a layout of the axis at every draw.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
}


def get_series_style(index: int) -> dict[str, str]:
    """Return a colour and a marker. The first 64 indices have distinct pairs."""
    cycle, colour_index = divmod(index, len(COLOURS))
    marker = _MARKERS[(colour_index + cycle) % len(_MARKERS)]
    return {"color": COLOURS[colour_index], "marker": marker}


@contextmanager
def open_figure() -> Iterator[Figure]:
    """Yield an empty figure, which has to be drawn and rendered inside the block."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # for labels in other scripts
        yield Figure(layout="constrained")


def add_panels(
    figure: Figure, count: int, size: tuple[float, float] = (3.5, 2.5), column_count: int = 2
) -> list[Any]:
    """Add `count` axes of `size` inches each. Up to three share one row."""
    if count <= 3:
        column_count = count
    row_count = ceil(count / column_count)
    figure.set_size_inches(max(size[0] * column_count, 5), size[1] * row_count + 0.3)
    return [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]


def render_png(figure: Figure, palette: bool = True, dpi: int = 120) -> bytes:
    """Return the figure as a PNG. With `palette`, line art takes about a third of the size."""
    pixels, file = io.BytesIO(), io.BytesIO()
    figure.savefig(pixels, format="rgba", dpi=dpi)
    width = int(figure.get_figwidth() * dpi + 1e-8)
    size = width, len(pixels.getbuffer()) // (4 * width)
    image = Image.frombytes("RGB", size, pixels.getvalue(), "raw", "RGBX")
    if palette:
        image = image.quantize(method=Image.Quantize.MAXCOVERAGE)
    image.save(file, "PNG", dpi=(dpi, dpi))
    return file.getvalue()


def render_pdf(figure: Figure) -> bytes:
    """Return the figure as a PDF without a date, so that equal figures give equal bytes."""
    file = io.BytesIO()
    figure.savefig(file, format="pdf", dpi=PRINT_DPI, metadata={"CreationDate": None})
    return file.getvalue()
