"""Colours of series and classes. Importing them does not load matplotlib."""

import colorsys

import numpy as np

from texent._utils.arrays import Array

# Okabe and Ito's palette, which colour-blind readers can distinguish.
COLOURS = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999"
_GOLDEN_RATIO = 0.618034  # Successive multiples give well-separated hues.


def build_class_palette(class_count: int) -> Array:
    """Return RGB bytes for each class, followed by black for the pixels outside a mask."""
    colours = [list(bytes.fromhex(code[1:])) for code in COLOURS[:6]]  # Grey would not tint.
    for index in range(class_count - len(colours)):
        saturation, value = (0.9, 0.5, 0.9)[index % 3], (1, 1, 0.55)[index % 3]
        rgb = colorsys.hsv_to_rgb((0.16 + index * _GOLDEN_RATIO) % 1, saturation, value)
        colours.append([round(255 * component) for component in rgb])
    return np.array([*colours[:class_count], [0, 0, 0]], np.uint8)
