"""Accuracy on classes that are really identical, with controls: python -m tests.benchmarks.leaks.

Specimens are FMD photographs for related images, and one stationary texture for sizes and
outlines, where any artefact would stand out. Arguments select cases by a part of their name.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import texent
from tests.integration.identical_classes import RELATED_IMAGE_WRITERS, SIZE_WRITERS
from tests.support import create_texture
from texent._utils.files import get_data_directory

METHODS = [("default", "kernel-ridge"), ("multiq+vbfd", "lda")]
SEED_COUNT = 5
SPECIMEN_COUNT = 60


def crop_photograph(seed, index, shape):
    paths = sorted(get_data_directory().glob("fmd/*/*.jpg"))
    with Image.open(paths[np.random.default_rng(seed).permutation(len(paths))[index]]) as image:
        return np.asarray(image.convert("L"))[: shape[0], : shape[1]]


def create_noise(seed, difference, index, shape):
    return create_texture([seed, index], 1 + difference * (index % 2), shape)


def compute_accuracies(write, create_specimen, **options):
    with TemporaryDirectory() as directory:
        write(Path(directory), create_specimen, SPECIMEN_COUNT)
        options |= {"folds": 5, "jobs": 1, "runtime": texent.Runtime(cache=False)}
        return [texent.evaluate(directory, *m, **options).rows[0]["accuracy"] for m in METHODS]


def print_row(write, source, control):
    accuracies = np.array([compute_accuracies(write, source(seed)) for seed in range(SEED_COUNT)])
    cells = [
        f"{column.mean():.1f} ({column.min():.0f}–{column.max():.0f}); {control_accuracy:.0f}"
        for column, control_accuracy in zip(accuracies.T, control, strict=True)
    ]
    print("|", " | ".join([write.__name__.removeprefix("write_"), *cells]), "|", flush=True)


def main(names):
    margin = 1.96 * 50 / (SEED_COUNT * SPECIMEN_COUNT) ** 0.5
    print(f"Mean (range of {SEED_COUNT} seeds); control. Chance is 50 ± {margin:.1f}.")
    for write in RELATED_IMAGE_WRITERS + SIZE_WRITERS:
        if names and not any(name in write.__name__ for name in names):
            continue
        if write in RELATED_IMAGE_WRITERS:  # The control ignores groups, so it leaks.
            control = compute_accuracies(write, partial(crop_photograph, 0), split="windows")
            print_row(write, lambda seed: partial(crop_photograph, seed), control)
        else:  # The classes of the control differ in texture.
            control = compute_accuracies(write, partial(create_noise, 0, 0.3))
            print_row(write, lambda seed: partial(create_noise, seed, 0), control)


if __name__ == "__main__":
    main(sys.argv[1:])
