"""Decoders of PNG, JPEG and the other formats of photographs."""

import importlib
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import imagecodecs
import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.images.image import convert_pillow_image
from texent.images.readers.page import ORIENTATION_TAG, Page, build_page, check_size

# 8-bit grey or RGB with no frames, transparency or orientation: libpng alone is twice as fast.
_PLAIN_PNG = re.compile(rb"\x89PNG.{8}IHDR.{8}\x08[\x00\x02]", re.DOTALL)
_PNG_EXTRA_CHUNKS = {b"acTL", b"tRNS", b"eXIf", b"tEXt", b"iTXt", b"zTXt"}


@cache
def _get_pillow_class(plugin: str) -> Any:
    """Return a plug-in's class: `PIL.Image.open` would apply the process-wide pixel limit."""
    module = importlib.import_module(f"PIL.{plugin}ImagePlugin")
    return getattr(module, f"{plugin}ImageFile")


def _decode_avif_frame(data: bytes, index: int) -> Array:
    """Decode with imagecodecs, since Pillow's AVIF decoder applies the process-wide pixel limit."""
    samples = np.asarray(imagecodecs.avif_decode(data, index=index))
    if samples.dtype == np.uint8 or samples.shape[2:] < (3,):
        return samples
    # Encoders store ordinary photographs at 10 bits, beside 8-bit files of other formats.
    is_12_bit = data[data.index(b"av1C") + 6] & 0x20
    return np.asarray(samples >> (4 if is_12_bit else 2), np.uint8)


def _decode_samples(image: Any, data: bytes) -> Array:
    """Bypass Pillow where it would reduce 16-bit colour to 8 bits or rescale Netpbm values."""
    if image.format == "AVIF":
        return _decode_avif_frame(data, image.tell())
    if image.format == "PNG" and data[24] == 16 and data[25] != 0:
        if image.n_frames > 1:
            return np.asarray(imagecodecs.apng_decode(data, index=image.tell()))
        return np.asarray(imagecodecs.png_decode(data))
    if image.format == "PPM" and image.mode in ("I", "RGB") and image.tile[0][0] != "raw":
        codec, _, offset, (_, max_value) = image.tile[0]
        if max_value > 255:
            count = image.height * image.width * len(image.getbands())
            if codec == "ppm_plain":
                values = np.array(re.sub(rb"#.*", b"", data[offset:]).split()[:count], np.uint16)
            else:
                values = np.frombuffer(data, ">u2", count, offset).astype(np.uint16)
            return values.reshape(image.height, image.width, -1)
    return convert_pillow_image(image)


def _decode_frame(image: Any, data: bytes) -> Page:
    samples = _decode_samples(image, data)
    orientation = 1
    # `getexif` is slow even without EXIF data. PNG can also store that in text chunks.
    if image.format == "PNG" or "exif" in image.info or "xmp" in image.info:
        orientation = image.getexif().get(ORIENTATION_TAG, 1)
    page = build_page(samples, orientation)
    if image.format in ("JPEG", "WEBP", "AVIF"):
        page = page._replace(is_lossy=True)
    if image.mode == "P":
        page = page._replace(stored=np.asarray(image))
    if image.mode[0] == "I" and "transparency" in image.info:
        return page._replace(valid=page.data != image.info["transparency"])
    if page.alpha is not None and "A" not in image.mode:  # a transparent colour, not a channel
        return page._replace(alpha=None, valid=page.alpha > 0)
    return page


def _decode_past_pillow_limit(data: bytes, plugin: str, error: Exception) -> Page:
    """Decode a still image whose plug-in applies Pillow's pixel limit while parsing the header."""
    import PIL.Image

    check_size(int(re.findall(r"\d+", str(error))[0]))
    samples = np.asarray(getattr(imagecodecs, f"{plugin.lower()}_decode")(data))
    if samples.ndim > 3 or (plugin == "Jpeg" and samples.shape[2:] == (4,)):
        raise TexentError("is too large for an animated or CMYK file; convert it to TIFF")
    exif = PIL.Image.Exif()
    if match := re.search(rb"(?:Exif\0\0|EXIF....)(?=II\*\0|MM\0\*)", data, re.DOTALL):
        exif.load(data[match.end() : match.end() + 2**16])
    return build_page(samples, exif.get(ORIENTATION_TAG, 1))


def decode_with_pillow(data: bytes, plugin: str) -> list[Page]:
    """Decode every frame with the Pillow plug-in of that name."""
    import PIL.Image

    pages: list[Page] = []
    pixel_count = 0
    try:
        with _get_pillow_class(plugin)(io.BytesIO(data)) as image:
            for index in range(getattr(image, "n_frames", 1)):
                image.seek(index)
                pixel_count += image.width * image.height
                check_size(pixel_count, index + 1)
                pages.append(_decode_frame(image, data))
    except PIL.Image.DecompressionBombError as error:
        if pages:
            raise TexentError("is too large for an animated file; convert it to TIFF") from None
        return [_decode_past_pillow_limit(data, plugin, error)]
    return pages


def _iterate_png_chunks(data: bytes) -> Iterator[bytes]:
    offset = 8
    while offset < len(data):
        yield data[offset + 4 : offset + 8]
        offset += 12 + int.from_bytes(data[offset : offset + 4])


def decode_png(data: bytes) -> list[Page]:
    """Decode a PNG or animated PNG file."""
    if _PLAIN_PNG.match(data) and _PNG_EXTRA_CHUNKS.isdisjoint(_iterate_png_chunks(data)):
        check_size(int.from_bytes(data[16:20]) * int.from_bytes(data[20:24]))
        with suppress(imagecodecs.PngError):  # Pillow's error message is clearer.
            return [build_page(np.asarray(imagecodecs.png_decode(data)))]
    return decode_with_pillow(data, "Png")


def decode_jpeg_2000(data: bytes) -> list[Page]:
    """Decode a JP2 file or a JPEG 2000 codestream at its full bit depth."""
    size_marker = data.index(b"\xff\x4f\xff\x51")
    right, bottom, left, top = map(int, np.frombuffer(data, ">u4", 4, size_marker + 8))
    component_count = int.from_bytes(data[size_marker + 40 : size_marker + 42])
    check_size((right - left) * (bottom - top), 1, component_count)
    page = build_page(np.asarray(imagecodecs.jpeg2k_decode(data, planar=False)))
    return [page._replace(is_alpha_ambiguous=True)]


def _read_jpeg_xl_shape(data: bytes) -> tuple[int, int]:
    """Parse the SizeHeader of ISO/IEC 18181-1, which follows the codestream's signature."""
    start = 0
    while data[start : start + 2] != b"\xff\x0a":
        box_size, box_type = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8]
        if not box_type:
            raise ValueError("the codestream is missing")
        header_size = 16 if box_size == 1 else 8
        start += {b"jxlc": header_size, b"jxlp": header_size + 4}.get(box_type, max(box_size, 8))
    bits = int.from_bytes(data[start + 2 : start + 12], "little")

    def read_bits(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 2**count)
        return int(value)

    def read_side() -> int:
        return 8 * (read_bits(5) + 1) if is_small else read_bits((9, 13, 18, 30)[read_bits(2)]) + 1

    is_small = read_bits(1)
    height = read_side()
    if ratio := read_bits(3):
        ratios = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
        return height, height * ratios[ratio - 1][0] // ratios[ratio - 1][1]
    return height, read_side()


def decode_jpeg_xl(data: bytes) -> list[Page]:
    """Decode every frame of a JPEG XL file, as it is displayed."""
    height, width = _read_jpeg_xl_shape(data)
    check_size(height * width)
    first = np.asarray(imagecodecs.jpegxl_decode(data, index=0, planar=False))
    pages = [build_page(first)]
    with suppress(IndexError):
        while True:
            frame = imagecodecs.jpegxl_decode(data, index=len(pages), planar=False)
            pages.append(build_page(np.asarray(frame)))
            check_size(height * width * len(pages), len(pages))
    return pages


def decode_heif(data: bytes) -> list[Page]:
    """Decode the top-level images of a HEIF file, as they are displayed."""
    import pi_heif  # type: ignore[import-untyped]

    images = list(pi_heif.open_heif(io.BytesIO(data)))
    check_size(sum(image.size[0] * image.size[1] for image in images), len(images))
    return [build_page(np.array(image)) for image in images]
