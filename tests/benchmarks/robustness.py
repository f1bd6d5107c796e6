"""`make robustness`: accuracy under perturbations, on synthetic classes, and on unknown classes."""

import argparse
import io
import sys
from functools import partial
from itertools import compress

import numpy as np
from PIL import Image, ImageFilter

import texent
from tests.benchmarks.textures import (
    crop_centre,
    cut_tiles,
    load_images,
    print_table,
    quantize_levels,
)

RUNTIME = texent.Runtime(cache=False)
TILE_SIZE = 64
SOURCE_SIZE = 104  # A rotated tile stays inside its source.
UNKNOWN_RUN_COUNT = 5


def compress_jpeg(image, generator):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=75)
    return Image.open(buffer)


PERTURBATIONS = {
    "Clean": lambda image, _: image,
    "Rotation": lambda image, generator: image.rotate(generator.uniform(0, 360), Image.BICUBIC),
    "JPEG 75": compress_jpeg,
    "Blur 0.5": lambda image, _: image.filter(ImageFilter.GaussianBlur(0.5)),
    "Noise 3": lambda image, generator: Image.fromarray(
        quantize_levels(generator.normal(np.asarray(image), 3))
    ),
    "Zoom 1.15": lambda image, _: image.resize([round(1.15 * SOURCE_SIZE)] * 2, Image.BICUBIC),
    "Gain 0.8": lambda image, _: Image.fromarray(quantize_levels(0.8 * np.asarray(image))),
}


def train_model(descriptor, arrays, labels, is_training):
    arrays = list(compress(arrays, is_training))
    return texent.train(arrays, descriptor, labels=labels[is_training], runtime=RUNTIME)


def measure_perturbations(descriptor):
    """Train on a checkerboard of each odd-numbered Brodatz plate, and perturb the other tiles."""
    plates, plate_labels = load_images("brodatz", "L", development=True)
    tiles, labels = cut_tiles(plates, plate_labels, SOURCE_SIZE, side_count=6)
    is_test = np.tile(np.indices((6, 6)).sum(axis=0).ravel() % 2 == 1, len(plates))
    arrays = [crop_centre(tile, TILE_SIZE) for tile in tiles]
    model, generator = train_model(descriptor, arrays, labels, ~is_test), np.random.default_rng(0)
    for perturb in PERTURBATIONS.values():
        arrays = [crop_centre(perturb(t, generator), TILE_SIZE) for t in compress(tiles, is_test)]
        yield 100 * np.mean(model.predict(arrays, runtime=RUNTIME).predicted == labels[is_test])


def create_texture(generator, width=1.0, elongation=1.0, angle=0, mean=128, gain=1.0):
    """Return Gaussian-filtered noise. `angle` is the direction of elongation, in degrees."""
    frequencies = np.fft.fftfreq(2 * TILE_SIZE)
    rotated = (frequencies + 1j * frequencies[:, None]) * np.exp(-1j * np.radians(angle))
    squares = (elongation * rotated.real) ** 2 + rotated.imag**2
    spectrum = np.fft.fft2(generator.normal(size=squares.shape))
    field = np.fft.ifft2(spectrum * np.exp(-2 * (np.pi * width) ** 2 * squares)).real
    return quantize_levels(gain * (mean + 20 * field[:TILE_SIZE, :TILE_SIZE] / field.std()))


# Each class is a set of arguments of `create_texture`.
OTHER_CLASSES = [{"width": w, "elongation": e} for w in (0.5, 0.7, 1.4, 2) for e in (1, 1.7)]
DIRECTION_CLASSES = [{"elongation": 2.5, "angle": angle} for angle in (0, 90, 45, 135)]
OFFSET_CLASSES = [{"mean": 128}, {"mean": 140}]
SYNTHETIC_TASKS = {
    "4 directions": DIRECTION_CLASSES,
    "2 directions among 10 classes": DIRECTION_CLASSES[:2] + OTHER_CLASSES,
    "3 gains": [{"gain": gain} for gain in (0.8, 0.9, 1)],
    "Offset of 12": OFFSET_CLASSES,
    "Offset of 12 among 10 classes": OFFSET_CLASSES + OTHER_CLASSES,
}


def measure_synthetic_classes(descriptor):
    """Cross-validate on 20 images of each class."""
    generator = np.random.default_rng(0)
    for classes in SYNTHETIC_TASKS.values():
        labels = np.repeat(np.arange(len(classes)), 20)
        arrays = [create_texture(generator, **classes[label]) for label in labels]
        results = texent.evaluate(arrays, descriptor, labels=labels, folds=5, runtime=RUNTIME)
        yield results.rows[0]["accuracy"]


def measure_unknown_classes(descriptor, development):
    """Yield the rates of detection and of false alarms, for Brodatz and then VisTex.

    Each run leaves out every fifth class, and trains on alternate images of the others.
    """
    brodatz = cut_tiles(*load_images("brodatz", "L", development), size=200, side_count=3)
    for images, labels in brodatz, load_images("vistex", "RGB", development):
        arrays = [np.asarray(image) for image in images]
        classes = np.unique(labels, return_inverse=True)[1]
        is_test = np.zeros(len(labels), bool)
        for index in range(classes.max() + 1):
            is_test[np.flatnonzero(classes == index)[1::2]] = True
        detections, false_alarms = [], []
        for run in range(UNKNOWN_RUN_COUNT):
            is_known = classes % UNKNOWN_RUN_COUNT != run
            model = train_model(descriptor, arrays, labels, is_known & ~is_test)
            predictions = model.predict(list(compress(arrays, is_test)), runtime=RUNTIME)
            detections += compress(predictions.unknown, ~is_known[is_test])
            false_alarms += compress(predictions.unknown, is_known[is_test])
        yield from (100 * np.mean(detections), 100 * np.mean(false_alarms))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("descriptors", nargs="*", default=["default"])
    parser.add_argument(
        "--development", action="store_true", help="test unknown classes on odd-numbered ones only"
    )
    arguments = parser.parse_args()
    unknown_header = [
        f"{name}: {rate}" for name in ("Brodatz", "VisTex") for rate in ("unknown", "known")
    ]
    for header, measure in (
        (["Accuracy, %", *PERTURBATIONS], measure_perturbations),
        (["Accuracy, %", *SYNTHETIC_TASKS], measure_synthetic_classes),
        (
            ["Flagged, % (each run leaves out a fifth of the classes)", *unknown_header],
            partial(measure_unknown_classes, development=arguments.development),
        ),
    ):
        print_table(header, ([f"`{name}`", *measure(name)] for name in arguments.descriptors))


if __name__ == "__main__":
    try:
        main()
    except texent.TexentError as error:
        sys.exit(str(error))
