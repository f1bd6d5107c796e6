"""Decoder of DICOM files. No attribute that identifies a patient leaves this module."""

import io
import re
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.images.image import GREY, RGB
from texent.images.metadata import compute_digest
from texent.images.readers.page import Page, check_size

_PLACEHOLDER_ID = re.compile(
    r"(anon|anonym[a-z]*|deidentified|removed|redacted|unknown|none|null|na|no|dummy)?"
    r"(patient)?(id)?|0+|x+"
)
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k"),
}


def is_available(transfer_syntax: str) -> bool:
    """Return whether `decode_frame` supports `transfer_syntax`; pydicom's plug-in interface."""
    return transfer_syntax in _CODECS


def decode_frame(frame: bytes, runner: Any) -> bytes:
    """Decompress one frame with imagecodecs; pydicom's plug-in interface."""
    codec = _CODECS[runner.transfer_syntax]
    options = {}
    if codec == "jpeg" and runner.samples_per_pixel == 3:
        # Equal colour spaces disable the conversion, which pydicom applies from the attributes.
        options = {"colorspace": "RGB", "outcolorspace": "RGB"}
    samples = getattr(imagecodecs, f"{codec}_decode")(frame, **options)
    runner.set_option("planar_configuration", 0)
    if samples.itemsize > runner.bits_allocated // 8:
        runner.set_option("bits_allocated", 8 * samples.itemsize)
    return bytes(samples.astype(f"<{samples.dtype.kind}{runner.bits_allocated // 8}").tobytes())


def _read_frames(dataset: Any) -> Array:
    """Return the stored values, or RGB, with shape (frame count, height, width[, 3])."""
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if not syntax:
        is_implicit = dataset.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    try:
        if syntax in _CODECS:
            decoder = Decoder(syntax)  # a private instance, so pydicom's own stay unchanged
            decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
        else:
            decoder = get_decoder(syntax)
    except NotImplementedError:
        raise TexentError("has an unsupported DICOM transfer syntax; decompress it") from None
    frames, properties = decoder.as_array(dataset)
    return np.asarray(frames if int(properties["number_of_frames"]) > 1 else frames[None])


def _get_frame_attributes(dataset: Any, frame_index: int, sequence: str) -> Any:
    """Return a frame's item of a functional group, or `dataset` if it has no such group."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for group in (*per_frame[frame_index : frame_index + 1], *shared):
        if group.get(sequence):
            return group.get(sequence)[0]
    return dataset


def _rescale_values(values: Array, attributes: Any) -> Array:
    if attributes.get("ModalityLUTSequence"):
        return np.asarray(apply_modality_lut(values, attributes))
    slope = float(attributes.get("RescaleSlope") or 1)
    intercept = float(attributes.get("RescaleIntercept") or 0)
    if (slope, intercept) == (1, 0):
        return values
    rescaled = values.astype(float) * slope + intercept
    is_integer = values.dtype.kind != "f" and slope.is_integer() and intercept.is_integer()
    return np.asarray(
        rescaled, np.int32 if is_integer and np.abs(rescaled).max() < 2**31 else float
    )


def _compute_geometry(dataset: Any, frame_index: int) -> Array | None:
    position, directions, spacing = (
        _get_frame_attributes(dataset, frame_index, sequence).get(keyword)
        for sequence, keyword in (
            ("PlanePositionSequence", "ImagePositionPatient"),
            ("PlaneOrientationSequence", "ImageOrientationPatient"),
            ("PixelMeasuresSequence", "PixelSpacing"),
        )
    )
    try:
        steps = np.array(directions, float).reshape(2, 3) * np.array(spacing, float)[::-1, None]
        return np.vstack([np.array(position, float), steps])
    except ValueError, IndexError, TypeError:  # The attributes are optional.
        return None


def _compute_subject(dataset: Any) -> str:
    identifier = str(dataset.get("PatientID") or "").strip()
    if _PLACEHOLDER_ID.fullmatch(re.sub(r"[\W_]", "", identifier.lower())):
        identifier = str(dataset.get("StudyInstanceUID") or dataset.get("SeriesInstanceUID") or "")
    return compute_digest(b"texent subject ", identifier.encode()).hex() if identifier else ""


def _build_page(dataset: Any, frame: Array, frame_index: int) -> Page:
    photometric = dataset.PhotometricInterpretation
    if photometric == "PALETTE COLOR":
        return Page(apply_color_lut(frame, dataset)[..., :3], RGB, stored=frame)
    if frame.ndim == 3:
        return Page(frame, RGB)
    valid = None
    if isinstance(padding := dataset.get("PixelPaddingValue"), int):
        limits = np.array([padding, dataset.get("PixelPaddingRangeLimit", padding)])
        low, high = np.sort(limits.astype(frame.dtype))
        # Some scanners declare 0 as padding although it is also an ordinary dark value.
        valid = (frame < low) | (frame > high) if low or high else None
    if photometric == "MONOCHROME1" and frame.dtype.kind == "u":
        frame = frame.dtype.type(2**dataset.BitsStored - 1) - frame
    elif photometric == "MONOCHROME1":
        frame = -frame if frame.dtype.kind == "f" else ~frame
    attributes = _get_frame_attributes(dataset, frame_index, "PixelValueTransformationSequence")
    return Page(_rescale_values(frame, attributes), GREY, valid=valid)


def _decode_pages(data: bytes) -> list[Page]:
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if not any(key in dataset for key in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise TexentError("is a DICOM file without pixel data, such as a report or a structure set")
    if len(dataset.get("SegmentSequence") or ()) > 1:
        raise TexentError("is a DICOM segmentation with several segments; export each as NIfTI")
    frame_count = int(dataset.get("NumberOfFrames") or 1)
    check_size(dataset.Rows * dataset.Columns * frame_count, frame_count)
    subject = _compute_subject(dataset)
    return [
        _build_page(dataset, frame, index)._replace(
            geometry=_compute_geometry(dataset, index), subject=subject
        )
        for index, frame in enumerate(_read_frames(dataset))
    ]


def decode_dicom(data: bytes) -> list[Page]:
    """Decode every frame in modality units, such as Hounsfield units, with higher as brighter."""
    try:
        return _decode_pages(data)
    except TexentError, MemoryError:
        raise
    except Exception as error:
        cause = type(error).__name__  # pydicom's messages can quote the values of attributes.
    raise TexentError(
        f"cannot be decoded: its DICOM attributes or pixel data are invalid or truncated ({cause})"
    )
