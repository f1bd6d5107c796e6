"""The GeoTIFF tags that place a raster on the Earth."""

from typing import Any

import numpy as np

from texent._kernels.masks import Shape
from texent.images.formats import TIFF_SIGNATURES
from texent.images.readers.page import ORIENTATION_TAG

type Georeference = dict[int, Any]  # values by tag code; empty if there is none

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION = 33550, 33922, 34264
_KEY_DIRECTORY, _DOUBLE_PARAMETERS, _ASCII_PARAMETERS = 34735, 34736, 34737
# The struct format of each tag's values, and the number of values in one of its records.
_LAYOUTS = {
    _PIXEL_SCALE: ("d", 3),
    _TIE_POINTS: ("d", 6),
    _TRANSFORMATION: ("d", 16),
    _KEY_DIRECTORY: ("H", 4),
    _DOUBLE_PARAMETERS: ("d", 1),
}
_RASTER_TYPE_KEY, _PIXEL_IS_POINT = 1025, 2


def read_georeference(path: str, shape: Shape) -> Georeference:
    """Return the GeoTIFF tags of a file's first page, if they describe an image of `shape`."""
    with open(path, "rb") as stream:
        if stream.read(4) not in TIFF_SIGNATURES:
            return {}
    import tifffile

    with tifffile.TiffFile(path, _multifile=False) as file:
        page = file.pages.first
        is_reoriented = page.tags.valueof(ORIENTATION_TAG, 1) != 1
        if is_reoriented or (page.imagelength, page.imagewidth) != shape:
            return {}
        tags: Georeference = {}
        for code, (dtype, record_length) in _LAYOUTS.items():
            values = np.ravel(page.tags.valueof(code, ()))
            if values.dtype.kind in "fiu" and len(values) >= record_length:
                records = values[: len(values) - len(values) % record_length]
                tags[code] = records.astype(dtype).reshape(-1, record_length)
        if tag := page.tags.get(_ASCII_PARAMETERS):
            # Keys address this text by byte offset, which tifffile's decoding would shift.
            file.filehandle.seek(tag.valueoffset)
            tags[_ASCII_PARAMETERS] = file.filehandle.read(tag.count)
    return tags if _TIE_POINTS in tags or _TRANSFORMATION in tags else {}


def _scale_georeference(tags: Georeference, step: int) -> Georeference:
    keys = tags.get(_KEY_DIRECTORY, ())
    is_point = any(key[0] == _RASTER_TYPE_KEY and key[3] == _PIXEL_IS_POINT for key in keys)
    offset = (step - 1) / 2 if is_point else 0  # the new raster's origin, in the old raster
    scaled = dict(tags)
    if _PIXEL_SCALE in tags:
        scaled[_PIXEL_SCALE] = tags[_PIXEL_SCALE] * [step, step, 1]
    if _TIE_POINTS in tags:
        scaled[_TIE_POINTS] = points = tags[_TIE_POINTS].copy()
        points[:, :2] = (points[:, :2] - offset) / step
    if _TRANSFORMATION in tags:
        to_old_raster = np.diag([step, step, 1.0, 1.0])
        to_old_raster[:2, 3] = offset
        scaled[_TRANSFORMATION] = tags[_TRANSFORMATION].reshape(-1, 4) @ to_old_raster
    return scaled


def build_geotiff_tags(tags: Georeference, step: int) -> list[tuple[int, str, int, Any]]:
    """Return tifffile's `extratags` for a raster whose pixels span `step` original pixels."""
    return [
        (code, "s", 0, value)
        if code == _ASCII_PARAMETERS
        else (code, _LAYOUTS[code][0], value.size, value.ravel().tolist())
        for code, value in _scale_georeference(tags, step).items()
    ]
