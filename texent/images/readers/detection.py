"""Selection of a decoder from the content of a file."""

import re

from texent._utils.errors import TexentError
from texent.images.formats import TIFF_SIGNATURES, has_dicom_signature
from texent.images.readers import raster
from texent.images.readers.diagnostics import DiagnosticsCapture
from texent.images.readers.page import Page

# Only plain raster formats: some other Pillow plug-ins start external programs.
_PILLOW_SIGNATURES = re.compile(
    rb"(?P<Jpeg>\xff\xd8\xff)|(?P<Bmp>BM)|(?P<Gif>GIF8[79]a)|(?P<Ppm>P[1-6f]\s)"
    rb"|(?P<WebP>RIFF....WEBP)|(?P<Sun>\x59\xa6\x6a\x95)|(?P<Avif>....ftyp(?:....){0,6}avi[fs])",
    re.DOTALL,
)
_HEIF_BRANDS = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"
_MEDICAL_MODULES = "pydicom", "nibabel", "nrrd"


def _run_decoder(data: bytes) -> list[Page]:
    if data.startswith(b"\x89PNG"):
        return raster.decode_png(data)
    if has_dicom_signature(data):  # before TIFF, whose header a DICOM preamble may hold
        from texent.images.readers.dicom import decode_dicom

        return decode_dicom(data)
    if match := _PILLOW_SIGNATURES.match(data):
        return raster.decode_with_pillow(data, str(match.lastgroup))
    if data.startswith(TIFF_SIGNATURES):
        from texent.images.readers.tiff import decode_tiff

        return decode_tiff(data)
    if data.startswith((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")):
        return raster.decode_jpeg_2000(data)
    if data.startswith((b"\0\0\0\x0cJXL ", b"\xff\x0a")):
        return raster.decode_jpeg_xl(data)
    if data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS:
        return raster.decode_heif(data)
    from texent.images.readers import volumes

    if data.startswith(b"NRRD"):
        return volumes.decode_nrrd(data)
    if data.startswith(b"\x1f\x8b") or data[344:347] in (b"n+1", b"ni1") or data[4:7] == b"n+2":
        return volumes.decode_nifti(data)
    raise TexentError(
        "is damaged, or not in an image format that texent reads; export it as TIFF or PNG"
    )


def decode_pages(data: bytes) -> list[Page]:
    """Decode a file of any supported format, or raise a `TexentError` with the cause."""
    if not data:
        raise TexentError("is empty")
    try:
        with DiagnosticsCapture() as logged_errors:
            pages = _run_decoder(data)
    except TexentError, MemoryError:
        raise
    except Exception as error:  # Decoders raise many types of error on damaged files.
        if isinstance(error, ModuleNotFoundError) and error.name in _MEDICAL_MODULES:
            raise TexentError(
                "is a medical image, which needs an extra: pip install 'texent[medical]'"
            ) from None
        raise TexentError(f"cannot be decoded: {error}") from None
    if logged_errors:  # tifffile logs an error, and continues, when data is missing.
        raise TexentError(f"cannot be decoded: {logged_errors[0]}")
    return pages
