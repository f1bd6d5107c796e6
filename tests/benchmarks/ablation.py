"""`make ablation`: what each part of the default earns on development data. Prints Markdown."""

import re
import sys
from itertools import compress
from typing import NamedTuple

import numpy as np

import texent
from tests.benchmarks.textures import (
    crop_centre,
    cut_tiles,
    load_images,
    print_table,
    quantize_levels,
)
from tests.unit.learning.synthetic import create_features, create_learner
from texent.images.image import GREY, RGB, Image
from texent.images.perturbations import AUGMENTATION, perturb_window
from texent.learning.discriminants import KernelRidge
from texent.learning.invariance import Invariance
from texent.learning.views import subsample_rows

COPY_COUNT = 400
# Mixes the channels, with gains of about 1.3, 1 and 0.7.
ILLUMINANT = np.array([[1.2, 0.08, 0], [0.03, 0.93, 0.02], [0, 0.05, 0.68]])
CHANGES = {
    "JPEG 75": lambda array: perturb_array(array, "jpeg-75"),
    "gain 0.8": lambda array: perturb_array(array, "gain-0.8"),
    "illuminant": lambda array: quantize_levels(array @ ILLUMINANT.T),
}


class InvarianceWithoutFallback(Invariance):
    def correct_outliers(self, state, x):
        return x


class Variant(NamedTuple):
    omitted: str = "^$"  # a pattern of column names
    has_copies: bool = True
    invariance: Invariance = Invariance()


VARIANTS = {
    "The default": Variant(),
    "Without texture covariances": Variant(r"jets_octave\d_.*\*"),
    "Without the third octave": Variant("octave2"),
    "Without colour texture": Variant("jets_colour_"),
    "Without colour": Variant("lighting_colour"),
    "Without brightness": Variant("lighting_level"),
    "Without any lighting column": Variant("lighting_"),
    "Without perturbed copies": Variant(has_copies=False),
    "Without the lighting fallback": Variant(invariance=InvarianceWithoutFallback()),
}


def perturb_array(array, name):
    return perturb_window(Image(array, None, RGB if array.ndim == 3 else GREY), name, None).data


def generate_tasks():
    """Yield each task's name, arrays, labels, and the changes to test besides the clean images.

    Except in Outex13, whole images leave too few errors to compare, so windows are 32×32.
    """
    for name, mode, changes in ("Outex13", "RGB", CHANGES), ("Outex13 grey", "L", {}):
        images, labels = load_images("outex13", mode, development=True)
        yield name, [np.asarray(image) for image in images], labels, changes
    for name, (images, labels) in {
        "VisTex 32": load_images("vistex", "RGB", development=True),
        "Brodatz 32": cut_tiles(*load_images("brodatz", "L", development=True), 160, side_count=4),
        "CUReT 32": load_images("curet", "L", development=True),
    }.items():
        yield name, [crop_centre(image, 32) for image in images], labels, {}


def measure_variants(arrays, labels, changes):
    """Yield each variant's accuracy in five folds, on the clean images and after each change."""
    describe = texent.Describe("default").fit(arrays)
    names = describe.get_feature_names_out().tolist()
    x = describe.transform(arrays)
    tests = [x, *(describe.transform(list(map(change, arrays))) for change in changes.values())]
    rows = subsample_rows(np.arange(len(x)), COPY_COUNT)
    copies = texent.Describe("default", range="0:255").fit_transform(
        [perturb_array(arrays[row], AUGMENTATION).clip(0, 255) for row in rows]
    )
    y = np.unique(labels, return_inverse=True)[1]
    learner = create_learner(KernelRidge(), y)
    for variant in VARIANTS.values():
        kept = [not re.search(variant.omitted, name) for name in names]
        augmented = (rows, copies[:, kept]) if variant.has_copies else None
        features = create_features(
            x[:, kept], (variant.invariance,), list(compress(names, kept)), augmented=augmented
        )
        is_correct = np.empty((len(tests), len(y)))
        for train, test in learner.validation.generate_splits(learner.samples):
            fitted = learner.fit_candidate(features, train)
            is_correct[:, test] = [
                fitted.predict_outputs(values[test][:, kept]).argmax(axis=1) == y[test]
                for values in tests
            ]
        yield 100 * is_correct.mean(axis=1)


def main():
    header, columns = ["Accuracy, %"], []
    for name, arrays, labels, changes in generate_tasks():
        header += [name, *(f"{name}, {change}" for change in changes)]
        columns.append(list(measure_variants(arrays, labels, changes)))
    print_table(header, zip(VARIANTS, *np.hstack(columns).T, strict=True))


if __name__ == "__main__":
    try:
        main()
    except texent.TexentError as error:
        sys.exit(str(error))
