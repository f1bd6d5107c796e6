"""File suffixes and signatures of image formats. Imports no decoder."""

import os

IMAGE_SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".ras", ".sun"),
    *(".tif", ".tiff", ".btf", ".tf8", ".svs", ".ndpi", ".scn", ".qptiff", ".lsm", ".stk"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".j2c", ".jpf", ".jpx", ".jxl"),
    *(".dcm", ".dicom", ".ima", ".nii", ".nii.gz", ".nrrd"),
)

_SUFFIXES_BY_REMEDY = {
    "convert it to OME-TIFF, for example with Bio-Formats or Fiji": (
        *(".czi", ".nd2", ".lif", ".oib", ".oif", ".oir", ".vsi", ".zvi", ".ims", ".mrxs"),
        *(".dm3", ".dm4", ".mrc", ".bif", ".vms"),
    ),
    "develop it to TIFF, for example with darktable or RawTherapee": (
        *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".orf", ".raf", ".rw2"),
        *(".pef", ".srw"),
    ),
    "convert it to a single NIfTI or NRRD file, for example with 3D Slicer": (
        *(".mha", ".mhd", ".nhdr", ".mgz", ".mnc"),
    ),
    "convert it to TIFF with GDAL, or to NIfTI if it is an Analyze volume": (
        *(".img", ".bil", ".bip", ".bsq"),
    ),
    "export it as TIFF or PNG": (
        *(".psd", ".psb", ".xcf", ".exr", ".tga", ".pcx", ".jxr", ".dds", ".qoi", ".pfm"),
        *(".fits", ".ecw", ".sid"),
    ),
}
_REMEDIES = {
    suffix: remedy for remedy, suffixes in _SUFFIXES_BY_REMEDY.items() for suffix in suffixes
}
UNSUPPORTED_IMAGE_SUFFIXES = tuple(_REMEDIES)
TIFF_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_RASTER_SIGNATURES = b"\x89PNG", b"\xff\xd8\xff", *TIFF_SIGNATURES


def get_unsupported_reason(path: str | os.PathLike[str]) -> str | None:
    """Return the error message for a path with one of `UNSUPPORTED_IMAGE_SUFFIXES`, else None."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _REMEDIES:
        return None
    return f"is in a format that texent does not read ({suffix}); {_REMEDIES[suffix]}"


def has_dicom_signature(data: bytes) -> bool:
    """Return whether `data` starts with a DICOM preamble, or with an element of group 0008."""
    if data[128:132] == b"DICM":
        return True
    is_first_tag = len(data) >= 132 and data[:2] == b"\x08\0" and data[2] <= 0x18 and data[3] == 0
    return is_first_tag and (data[4:6] in (b"UL", b"CS", b"UI", b"DA") or data[5:8] == bytes(3))


def has_image_content(path: str | os.PathLike[str]) -> bool:
    """Return whether a file is DICOM, or is PNG, JPEG or TIFF and has no suffix or a numeric one.

    A DICOMDIR index does not count, nor do sidecar files such as GDAL's .ovr overviews.
    """
    if os.path.basename(path).upper() == "DICOMDIR" or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as stream:
            header = stream.read(132)
    except OSError:
        return False
    has_suffix = any(map(str.isalpha, os.path.splitext(path)[1]))
    return has_dicom_signature(header) or (not has_suffix and header.startswith(_RASTER_SIGNATURES))
