"""Decoding of photographic formats, and isolation from process-wide state."""

import io
import logging
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pi_heif
import PIL.Image
import pytest
from numpy.testing import assert_array_equal
from PIL import ImageOps

from tests.unit.images.support import (
    COLOUR,
    DISC,
    INPUTS,
    REFERENCE,
    create_exif,
    encode_tiff,
    encode_with_pillow,
    read_single_image,
    read_stack,
)
from texent._utils import limits
from texent._utils.errors import TexentError
from texent.images.formats import IMAGE_SUFFIXES, UNSUPPORTED_IMAGE_SUFFIXES, get_unsupported_reason
from texent.images.intensity import infer_intensity_range, quantize_intensities, scale_intensities
from texent.images.readers import read_image_file
from texent.images.readers.diagnostics import DiagnosticsCapture


@pytest.mark.parametrize("path", sorted((INPUTS / "same-pixels").iterdir()), ids=lambda p: p.name)
def test_equivalent_files_give_reference_pixels(path):
    [(image, metadata)] = read_image_file(path.read_bytes())
    intensity_range = infer_intensity_range([metadata]) if metadata.is_high_bit_depth else None
    assert_array_equal(quantize_intensities(image.data, intensity_range), REFERENCE)
    assert_array_equal(scale_intensities(image.data, intensity_range), REFERENCE)
    assert (image.mask, metadata.page, metadata.page_count) == (None, 0, 1)


@pytest.mark.parametrize("name", ["PNG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG", "AVIF"])
def test_formats_match_pillow(name):
    data = encode_with_pillow(COLOUR, name)
    assert_array_equal(
        read_single_image(data).data, PIL.Image.open(io.BytesIO(data)).convert("RGB")
    )


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("png", {}),
        ("jpeg2k", {"codecformat": "jp2"}),
        ("jpeg2k", {"codecformat": "j2k"}),
        ("jpegxl", {"lossless": True, "effort": 1}),
        ("jpegxl", {"lossless": True, "effort": 1, "usecontainer": True}),
    ],
)
@pytest.mark.parametrize("pixels", [REFERENCE[:45], COLOUR.astype(np.uint16) << 4])
def test_lossless_codecs_keep_bit_depth(codec, options, pixels, monkeypatch):
    data = getattr(imagecodecs, f"{codec}_encode")(pixels, **options)
    monkeypatch.setattr(limits, "MAX_PIXELS", 64 * len(pixels))
    assert_array_equal(read_single_image(data).data, pixels)
    monkeypatch.setattr(limits, "MAX_PIXELS", 64 * len(pixels) - 1)
    with pytest.raises(TexentError, match="pixels"):
        read_image_file(data)


def test_heic_matches_libheif():
    path = INPUTS / "cases/photo.heic"
    assert_array_equal(read_single_image(path.read_bytes()).data, pi_heif.read_heif(path))


@pytest.mark.parametrize("max_value", [4095, 65535])
@pytest.mark.parametrize(("magic", "pixels"), [(b"P5", REFERENCE), (b"P6", COLOUR)])
def test_netpbm_keeps_values_and_ignores_trailing_newline(max_value, magic, pixels):
    expected = pixels.astype(np.uint16) << 4
    data = magic + b" 64 48 %d\n" % max_value + expected.astype(">u2").tobytes() + b"\n"
    assert_array_equal(read_single_image(data).data, expected)


def test_sun_raster():
    header = struct.pack(">8I", 0x59A66A95, 64, 48, 24, COLOUR.size, 1, 0, 0)
    assert_array_equal(read_single_image(header + COLOUR[..., ::-1].tobytes()).data, COLOUR)


@pytest.mark.parametrize("name", ["PNG", "GIF", "TIFF"])
def test_frames_are_pages(name):
    second = PIL.Image.fromarray(REFERENCE // 2)
    data = encode_with_pillow(REFERENCE, name, save_all=True, append_images=[second])
    assert_array_equal(read_stack(data), [REFERENCE, REFERENCE // 2])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("pixels", [COLOUR[..., 0], COLOUR])
def test_transparent_colour_is_outside_mask(dtype, pixels):
    values = pixels.astype(dtype)
    values[~DISC] = 0
    data, key = imagecodecs.png_encode(values), bytes(2 if values.ndim == 2 else 6)
    chunk = struct.pack(">I", len(key)) + b"tRNS" + key + zlib.crc32(b"tRNS" + key).to_bytes(4)
    image = read_single_image(data[:33] + chunk + data[33:])
    assert_array_equal(image.mask, DISC)
    assert_array_equal(image.data, values)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(orientation):
    data = encode_with_pillow(COLOUR, exif=create_exif(orientation))
    expected = ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data)))
    assert_array_equal(read_single_image(data).data, expected)
    tiff = encode_tiff(COLOUR, extratags=[(274, 3, 1, orientation)])
    assert_array_equal(read_single_image(tiff).data, expected)


@pytest.mark.parametrize("name", ["PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF"])
def test_pillow_pixel_limit_does_not_apply(name, monkeypatch):
    data = encode_with_pillow(COLOUR, name, exif=create_exif(6))
    expected = read_single_image(data).data
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    assert_array_equal(read_single_image(data).data, expected)


@pytest.mark.parametrize("side", [33_000, 65_000])
def test_pixel_limit_is_checked_from_header(side):
    png = bytearray(encode_with_pillow(REFERENCE))
    png[16:24] = struct.pack(">II", side, side)
    jpeg = bytearray(encode_with_pillow(REFERENCE, "JPEG"))
    offset = jpeg.index(b"\xff\xc0") + 5
    jpeg[offset : offset + 4] = struct.pack(">HH", side, side)
    for data in png, jpeg:
        with pytest.raises(TexentError, match="1,073,741,824"):
            read_image_file(bytes(data))


@pytest.mark.parametrize("name", ["PNG", "JPEG", "TIFF", "BMP", "WEBP", "AVIF", "JPEG2000"])
@pytest.mark.parametrize("fraction", [0, 0.005, 0.5])
def test_truncated_file_is_rejected(name, fraction):
    data = encode_with_pillow(COLOUR, name)
    with pytest.raises(TexentError):
        read_image_file(data[: int(fraction * len(data))])


def test_threads_read_without_warnings_or_state_changes(caplog):
    corrupt_exif = b"Exif\0\0II*\0\x08\0\0\0\x09\0\x12\x01"
    files = [
        encode_with_pillow(REFERENCE, "JPEG", exif=corrupt_exif),
        encode_tiff(REFERENCE, description='{"shape": [5, 7]}', metadata=None),
    ]
    with warnings.catch_warnings(record=True, action="always") as caught:
        filters = list(warnings.filters)
        with ThreadPoolExecutor(4) as executor:
            shapes = {image.shape for image in executor.map(read_single_image, files * 20)}
        assert warnings.filters == filters
    assert (shapes, caught, caplog.records) == ({REFERENCE.shape}, [], [])
    assert logging.getLogger("tifffile").filters == []


def test_other_threads_keep_their_warnings():
    with pytest.warns(UserWarning), DiagnosticsCapture(), ThreadPoolExecutor(1) as executor:
        executor.submit(warnings.warn, "from another thread").result()


def test_unsupported_suffixes_have_a_remedy():
    assert not set(IMAGE_SUFFIXES) & set(UNSUPPORTED_IMAGE_SUFFIXES)
    assert "OME-TIFF" in get_unsupported_reason("cells/a.CZI")
    assert get_unsupported_reason("a.png") is None
