"""The result of a format's decoder, before masks and orientation are applied."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from texent._utils import limits
from texent._utils.arrays import Array
from texent.images.channels import RESERVED_NAMES
from texent.images.image import GREY, generate_band_names, split_alpha

ORIENTATION_TAG = 274
_FLIPPED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}


class Page(NamedTuple):
    """One two-dimensional image of a file, in its stored orientation."""

    data: Array  # (height, width), or (height, width, channel count)
    channels: tuple[str, ...] = GREY
    alpha: Array | None = None
    is_alpha_ambiguous: bool = False  # the alpha channel may be a measured band
    valid: Array | None = None  # False where the file marks a pixel as missing
    stored: Array | None = None  # the values before a palette or inversion, if one was applied
    is_lossy: bool = False  # the format may add compression noise
    orientation: int = 1  # EXIF code
    data_bar_height: int = 0  # number of annotation rows at the bottom
    geometry: Array | None = None  # origin, column step and row step, in LPS millimetres
    subject: str = ""


def build_page(samples: Array, orientation: int = 1) -> Page:
    """Return the page of an array whose layout follows from its shape."""
    return Page(*split_alpha(samples), orientation=orientation)


def check_size(pixel_count: int, page_count: int = 1, channel_count: int = 1) -> None:
    """Raise an error if a file's totals exceed the limits. Four channels count as one pixel."""
    total = pixel_count * math.ceil(channel_count / 4)
    limits.check_range("its number of pixels", total, 1, limits.MAX_PIXELS)
    limits.check_range("its number of pages", page_count, 1, limits.MAX_PAGES)


def apply_orientation(array: Array, orientation: int) -> Array:
    """Return a view of `array` as it is displayed under the EXIF code `orientation`."""
    rotated = array.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else array
    return np.flip(rotated, _FLIPPED_AXES[orientation]) if orientation in _FLIPPED_AXES else rotated


def normalize_band_names(labels: Sequence[str], count: int) -> tuple[str, ...]:
    """Return `labels` as channel names, or numbered bands unless there are `count` unique ones."""
    names = [re.sub(r"[\W_]+", "-", label.lower()).strip("-") for label in labels]
    names = [
        f"band-{name}" if name.isdecimal() or name in RESERVED_NAMES else name for name in names
    ]
    if all(names) and len(set(names)) == len(names) == count > 1:
        return tuple(names)
    return generate_band_names(count)
