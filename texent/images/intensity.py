"""Mapping of high-bit-depth values to the scale from 0 to 255, by one range per data set.

A range is text: `12-bit` is a right shift, and `LOW:HIGH` is a rounded linear map.
"""

import math
from collections.abc import Sequence

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.images.metadata import ImageMetadata
from texent.images.stripes import convert_in_stripes

_BIT_DEPTHS = {f"{bits}-bit": bits for bits in (8, 10, 12, 14, 16)}
_MIN_TRIMMED_IMAGE_COUNT = 10
# The limits of one image's values, as multiples of the span of the other images.
_MAX_RELATIVE_SPAN = 8
_MAX_RELATIVE_DISTANCE = 32


def parse_intensity_range(intensity_range: str) -> tuple[float, float]:
    """Return the values that `intensity_range` maps to 0 and 255."""
    if bits := _BIT_DEPTHS.get(str(intensity_range).lower()):
        return 0, 2**bits - 1
    try:
        low, high = map(float, str(intensity_range).split(":"))
    except ValueError:
        low = high = math.nan
    if not 0 < high - low < math.inf:
        choices = ", ".join(_BIT_DEPTHS)
        raise TexentError(f"range '{intensity_range}' is neither LOW:HIGH nor one of {choices}.")
    return low, high


def _drop_outlying_images(images: Sequence[ImageMetadata]) -> Sequence[ImageMetadata]:
    """Exclude up to 5% of the images at either end, if they would flatten the others."""
    if len(images) < _MIN_TRIMMED_IMAGE_COUNT:
        return images
    count = max(1, len(images) // 20)
    low = sorted(image.robust_low for image in images)[count]
    high = sorted(image.robust_high for image in images)[-count - 1]
    margin, max_span = _MAX_RELATIVE_DISTANCE * (high - low), _MAX_RELATIVE_SPAN * (high - low)
    return [
        image
        for image in images
        if low - margin <= image.robust_low
        and image.robust_high <= min(high + margin, image.robust_low + max_span)
    ]


def infer_intensity_range(images: Sequence[ImageMetadata]) -> str:
    """Return one range that holds `images`, except outlying pixels and rare outlying images.

    The smallest bit depth that holds the values, or `0:1` for floats, is preferred if they fill
    half of it or if it merges no distinct values. Otherwise the range is that of the values.
    """
    # A constant image, such as a blank slice, stays constant under any range.
    varying = [image for image in images if image.robust_high > image.robust_low] or images
    varying = _drop_outlying_images(varying)
    low = min(image.robust_low for image in varying)
    high = max(image.robust_high for image in varying)
    step = min(image.step for image in varying) if high > low else math.inf
    is_integer = all(image.depth == "integer" for image in images)
    if is_integer and low >= 0 and high < 2**16:
        name, bits = next(item for item in _BIT_DEPTHS.items() if high < 2 ** item[1])
        if high - low >= 2**bits / 2 or step >= 2**bits / 256:
            return name
    elif low >= 0 and high <= 1 and (high - low >= 1 / 2 or step > 0):
        return "0:1"
    if is_integer and abs(low) < 2**52:
        # Stretching fewer than 256 integers would leave empty levels between them.
        return f"{int(low)}:{int(max(high, low + 255))}"
    return f"{low!r}:{high if high > low else low + max(1, abs(low))!r}"


def is_clipped(metadata: ImageMetadata, intensity_range: str | None) -> bool:
    """Return whether over 1% of the pixels, outliers excepted, are beyond one end of the range."""
    if not metadata.is_high_bit_depth or intensity_range is None:
        return False
    low, high = parse_intensity_range(intensity_range)
    return metadata.percentile_1 < low or metadata.percentile_99 > high


def is_flattened(metadata: ImageMetadata, intensity_range: str | None) -> bool:
    """Return whether the values, outliers excepted, vary by fewer than 4 of the 256 levels."""
    if not metadata.is_high_bit_depth or intensity_range is None:
        return False
    low, high = parse_intensity_range(intensity_range)
    return 0 < metadata.robust_high - metadata.robust_low < (high - low) / 64


def _require_range(intensity_range: str | None) -> str:
    if intensity_range is None:
        raise TexentError(
            "has a higher bit depth than the 8-bit training images; set `range`, such as 0:1"
        )
    return intensity_range.lower()


def quantize_intensities(data: Array, intensity_range: str | None) -> Array:
    """Map `data` to uint8, clipping values beyond the range. uint8 data is returned as it is."""
    if data.dtype == np.uint8:
        return data
    name = _require_range(intensity_range)
    low, high = parse_intensity_range(name)

    def quantize_rows(rows: Array) -> Array:
        values = np.clip(rows.astype(float), low, high)
        if name in _BIT_DEPTHS:
            return np.asarray(values * (256 / (high + 1)), np.uint8)
        return np.asarray(np.rint((values - low) / (high - low) * 255), np.uint8)

    return convert_in_stripes(quantize_rows, data)


def scale_intensities(data: Array, intensity_range: str | None) -> Array:
    """Map `data` to float32 from 0 to 255, within one level of `quantize_intensities`.

    8-bit values that were widened in the conventional way are restored exactly: multiplied by 257
    for 16 bits, shifted for other bit depths, or divided by 255.
    """
    if data.dtype == np.uint8:
        return data.astype(np.float32)
    name = _require_range(intensity_range)
    low, high = parse_intensity_range(name)
    if name in _BIT_DEPTHS and name != "16-bit":
        high = 255 * (high + 1) / 256
    dtype = np.float32 if data.dtype == np.float32 and (low, high) == (0, 1) else np.float64

    def scale_rows(rows: Array) -> Array:
        values = np.clip(rows.astype(dtype), low, high)
        return np.asarray((values - low) / (high - low) * 255, np.float32)

    return convert_in_stripes(scale_rows, data)
