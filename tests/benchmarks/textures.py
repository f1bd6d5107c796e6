"""The images of the robustness and ablation benchmarks, as arrays with labels."""

import re

import numpy as np
from PIL import Image

from texent.datasets.benchmarks import BENCHMARKS, index_benchmark


def load_images(name, mode, development):
    """Return a benchmark's Pillow images and labels.

    `development` keeps only Outex13's training half, or another set's odd-numbered classes.
    """
    sources = index_benchmark(BENCHMARKS[name], from_pixels=True).sources
    if development and name == "outex13":
        sources = [source for source in sources if source.split == "train"]
    elif development:
        sources = [source for source in sources if int(re.search(r"\d+", source.name)[0]) % 2]
    images = [Image.open(source.path).convert(mode) for source in sources]
    return images, np.array([source.label for source in sources])


def cut_tiles(images, labels, size, side_count):
    """Return the tiles of a square grid in each image, row by row, and their labels."""
    tiles = [
        image.crop((size * column, size * row, size * (column + 1), size * (row + 1)))
        for image in images
        for row, column in np.ndindex(side_count, side_count)
    ]
    return tiles, np.repeat(labels, side_count**2)


def crop_centre(image, size):
    left, top = (image.width - size) // 2, (image.height - size) // 2
    return np.asarray(image.crop((left, top, left + size, top + size)))


def quantize_levels(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def print_table(header, rows):
    """Print a Markdown table. A row is a name followed by percentages."""
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for name, *values in rows:
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} |", flush=True)
    print()
