"""Encoders and sample pixels for the tests of the readers."""

import io
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile

from texent.images.readers import ReadOptions, read_image_file

INPUTS = Path(__file__).parents[2] / "fixtures" / "inputs"
REFERENCE = np.asarray(PIL.Image.open(INPUTS / "reference.png"))
BANDS = np.random.default_rng(0).integers(1, 256, (48, 64, 6), dtype=np.uint8)
COLOUR = np.ascontiguousarray(BANDS[..., :3])
DISC = np.hypot(*(np.indices((48, 64)) - np.array([20, 25])[:, None, None])) < 15


def encode_with_pillow(pixels, file_format="PNG", **options):
    stream = io.BytesIO()
    image = PIL.Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    image.save(stream, file_format, **options)
    return stream.getvalue()


def encode_tiff(pixels, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return stream.getvalue()


def create_exif(orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    return exif


def read_single_image(data, *masks, **options):
    [(image, _)] = read_image_file(data, masks, ReadOptions(**options))
    return image


def read_stack(data, *masks):
    return [image.data for image, _ in read_image_file(data, masks)]
