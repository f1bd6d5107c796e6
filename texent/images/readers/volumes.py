"""Decoders of NIfTI and NRRD volumes.

The first stored axis becomes the columns, the second the rows, and all others the pages.
"""

import gzip
import io
import math
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.images.image import RGB, generate_band_names
from texent.images.readers.page import Page, build_page, check_size

_RAS_TO_LPS = np.array([-1, -1, 1])
_CIFTI_INTENT_CODES = range(3000, 3100)
_NRRD_PAGE_KINDS = "domain", "space", "time", "???", "none"
_NRRD_SIGNS = {
    "right-anterior-superior": _RAS_TO_LPS,
    "ras": _RAS_TO_LPS,
    "left-anterior-superior": np.array([1, -1, 1]),
    "las": np.array([1, -1, 1]),
}


def _check_shape(shape: tuple[int, ...], channel_count: int) -> None:
    if len(shape) < 2:
        raise TexentError(f"has the shape {shape}, but an image needs two spatial axes")
    check_size(math.prod(shape), math.prod(shape[2:]), channel_count)


def _slice_volume(volume: Array, is_colour: bool, geometry: Array | None) -> list[Page]:
    """Split `volume`, whose last axis holds channels; `geometry` is its origin and three steps."""
    if volume.dtype.kind not in "buif":
        raise TexentError(f"has values of type {volume.dtype}; export their magnitude")
    width, height, *page_shape, count = volume.shape
    planes = volume.reshape(width, height, -1, count, order="F").transpose(2, 1, 0, 3)
    pages = []
    for index, plane in enumerate(planes):
        if count == 1 or (is_colour and count <= 4):
            page = build_page(plane)
        else:
            page = Page(plane, generate_band_names(count, RGB if is_colour else ()))
        if geometry is not None:
            origin = geometry[0] + geometry[3] * (index % page_shape[0] if page_shape else 0)
            page = page._replace(geometry=np.vstack([origin, geometry[1:3]]))
        pages.append(page)
    return pages


def decode_nifti(data: bytes) -> list[Page]:
    """Decode a NIfTI-1 or NIfTI-2 file, optionally gzipped, with its scaling applied."""
    stream: Any = io.BytesIO(data)
    if data.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    start = stream.read(348)
    stream.seek(0)
    if start[344:347] != b"n+1" and start[4:7] != b"n+2":
        raise TexentError("is not a single-file NIfTI volume; convert it to .nii or .nii.gz")
    import nibabel

    image_type = nibabel.Nifti2Image if start[4:7] == b"n+2" else nibabel.Nifti1Image
    image: Any = image_type.from_stream(stream)
    if int(image.header["intent_code"]) in _CIFTI_INTENT_CODES:
        raise TexentError("holds CIFTI surface data, not an image")
    # The fifth axis of NIfTI holds the components of a vector.
    shape, channel_count = image.shape[:4], math.prod(image.shape[4:])
    _check_shape(shape, channel_count)
    volume = np.asarray(image.dataobj)
    if is_colour := bool(volume.dtype.names):
        volume = structured_to_unstructured(volume)
    geometry = None
    if image.header["sform_code"] or image.header["qform_code"]:
        geometry = image.affine[:3, [3, 0, 1, 2]].T * _RAS_TO_LPS
    return _slice_volume(volume.reshape(*shape, -1, order="F"), is_colour, geometry)


def _compute_nrrd_geometry(header: Any, axes: list[int]) -> Array | None:
    if "space directions" not in header or "space origin" not in header:
        return None
    geometry = np.zeros((4, 3))
    rows = [header["space origin"], *(header["space directions"][axis] for axis in axes[:3])]
    for index, row in enumerate(rows):
        geometry[index, : len(row)] = np.nan_to_num(row[:3])
    return np.asarray(geometry * _NRRD_SIGNS.get(header.get("space", "").lower(), 1))


def decode_nrrd(data: bytes) -> list[Page]:
    """Decode a NRRD file whose data follows its header."""
    import nrrd  # type: ignore[import-untyped]

    stream = io.BytesIO(data)
    header: Any = nrrd.read_header(stream)
    if "data file" in header or "datafile" in header:
        raise TexentError("is a detached NRRD header; save it with its data as one .nrrd file")
    sizes = [int(size) for size in header["sizes"]]
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    channel_axes = [axis for axis, kind in enumerate(kinds) if kind not in _NRRD_PAGE_KINDS]
    axes = [axis for axis in range(len(sizes)) if axis not in channel_axes]
    axes.sort(key=lambda axis: kinds[axis] == "time")
    shape = tuple(sizes[axis] for axis in axes)
    _check_shape(shape, math.prod(sizes[axis] for axis in channel_axes))
    volume = nrrd.read_data(header, stream).transpose(axes + channel_axes).reshape(*shape, -1)
    is_colour = "rgb-color" in kinds or "rgba-color" in kinds
    return _slice_volume(volume, is_colour, _compute_nrrd_geometry(header, axes))
