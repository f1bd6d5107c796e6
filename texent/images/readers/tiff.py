"""Decoder of TIFF files, including microscopy, slide and GeoTIFF variants."""

import io
import math
import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.images.image import GREY, RGB, generate_band_names, intersect_masks
from texent.images.readers.page import ORIENTATION_TAG, Page, check_size, normalize_band_names

_GDAL_METADATA_TAG, _GDAL_NODATA_TAG, _TESCAN_TAG, _DNG_VERSION_TAG = 42112, 42113, 50431, 50706
_CHANNEL_AXES = "CES"  # channel, wavelength, sample
_AUXILIARY_NAME = re.compile(r"(thumbnail|label|macro|overview|preview|map)( image)?", re.I)
_JPEG_COMPRESSIONS = 6, 7, 33007, 34892  # tifffile converts these from YCbCr itself
_PILLOW_MODES: dict[int | None, str] = {
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
}


class _Stack(NamedTuple):
    """A series, or a single page, with the tags that describe its pixels."""

    source: Any
    keyframe: Any
    axes: str
    series_index: int = 0

    def get_size(self, axes: str) -> int:
        """Return the product of the lengths of those of `axes` that the stack has."""
        sizes = zip(self.axes, self.source.shape, strict=True)
        return math.prod(size for axis, size in sizes if axis in axes)


def _get_axes(series: Any) -> str:
    # tifffile writes an array of shape (height, width, bands) as a stack of narrow pages.
    if series.kind == "shaped" and series.axes in ("QYX", "QQS"):
        height, width, count = series.shape
        if count <= 32 and min(height, width) >= 2 * count:
            return "YXC"
    return str(series.axes)


def _list_omitted_pages(file: Any, levels: list[Any]) -> list[_Stack]:
    offsets = {page.offset for level in levels for page in level if page is not None}
    pages = [page.aspage() for page in file.pages if page.offset not in offsets]
    return [_Stack(page, page, page.axes) for page in pages]


def _list_stacks(file: Any) -> list[_Stack]:
    """Return the images and mask pages that the tags do not mark as auxiliary, in file order."""
    first = file.pages.first
    if len(file.pages) == 1 and not (first.description or first.subifds or first.is_stk):
        return [_Stack(first, first, first.axes)]  # Detecting series is slow.
    all_series = file.series
    # Without metadata, tifffile groups pages by shape and takes smaller ones for pyramid levels.
    # A series with missing pages continues in other files.
    if all(series.kind in ("generic", "uniform") for series in all_series) or any(
        series.kind == "ome" and None in list(series) for series in all_series
    ):
        pages = [page.aspage() for page in file.pages]
        # In TIFF/EP, the first page is a thumbnail and the image is in a SubIFD.
        pages += [child for page in pages if page.is_reduced for child in page.pages or ()]
        stacks = [_Stack(page, page, page.axes) for page in pages]
    else:
        stacks = [
            _Stack(level, level.keyframe, _get_axes(level), index)
            for index, series in enumerate(all_series)
            if len(all_series) == 1 or not _AUXILIARY_NAME.fullmatch(series.name)
            for level in (series.levels if series.kind == "shaped" else [series])
        ]
        if all(series.kind in ("shaped", "imagej") for series in all_series):
            # Pages that were appended after the metadata was written belong to no series.
            levels = [level for series in all_series for level in series.levels]
            if sum(map(len, levels)) < len(file.pages):
                stacks += _list_omitted_pages(file, levels)
    return [stack for stack in stacks if not stack.keyframe.is_reduced] or stacks[:1]


def _read_planes(stack: _Stack) -> Array:
    """Return the pixels with shape (page count, height, width, channel count)."""
    if "Y" not in stack.axes or "X" not in stack.axes:
        raise TexentError(f"has the axes {stack.axes}, but an image needs Y and X")
    order = sorted(
        range(len(stack.axes)),
        key=lambda index: ("YX" + _CHANNEL_AXES).find(stack.axes[index]),
    )
    shape = -1, stack.get_size("Y"), stack.get_size("X"), stack.get_size(_CHANNEL_AXES)
    array = stack.source.asarray().reshape(stack.source.shape)
    return np.asarray(array.transpose(order).reshape(shape))


def _read_band_labels(file: Any, stack: _Stack) -> list[str]:
    if file.is_ome:
        images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image")
        channels = images[stack.series_index].iterfind(".//{*}Channel") if images else ()
        return [channel.get("Name", "") for channel in channels]
    if xml := stack.keyframe.tags.valueof(_GDAL_METADATA_TAG):
        items = sorted(ElementTree.fromstring(xml), key=lambda item: int(item.get("sample", 0)))
        descriptions, colours = (
            [item.text or "" for item in items if item.get("role") == role]
            for role in ("description", "colorinterp")
        )
        return descriptions or colours
    labels = (file.imagej_metadata or {}).get("Labels", [])[: stack.get_size("C")]
    # ImageJ also stores file names and plane positions there, which differ between files.
    return [label for label in labels if not re.search(r"[.:/\n]", label)]


def _get_channel_names(file: Any, stack: _Stack, count: int, is_rgb: bool) -> tuple[str, ...]:
    if count == 1 or (is_rgb and count == 3):
        return RGB if is_rgb else GREY
    try:
        names = normalize_band_names(_read_band_labels(file, stack), count)
    except ElementTree.ParseError, IndexError, ValueError:
        names = generate_band_names(count)
    return generate_band_names(count, RGB) if is_rgb and names[0] == "band1" else names


def _get_data_bar_height(file: Any, keyframe: Any) -> int:
    """Return the number of annotation rows that FEI or TESCAN metadata declares."""
    height = 0
    if file.is_fei:
        metadata = file.fei_metadata
        if scan_height := metadata.get("Image", {}).get("ResolutionY"):
            # A resized copy keeps the tags, which then no longer describe its rows.
            if metadata["Image"].get("ResolutionX", keyframe.imagewidth) == keyframe.imagewidth:
                height = keyframe.imagelength - int(scan_height)
        else:
            height = int(metadata.get("PrivateFei", {}).get("DatabarHeight") or 0)
    elif isinstance(header := keyframe.tags.valueof(_TESCAN_TAG), bytes):
        match = re.search(rb"ImageStripSize=(\d+)", header)
        height = int(match[1]) if match else 0
    return height if 0 < height < keyframe.imagelength else 0


def _find_valid_pixels(samples: Array, keyframe: Any) -> Array | None:
    """Return False where `samples` has the GDAL nodata value, or None without that tag."""
    try:
        nodata = float(str(keyframe.tags.valueof(_GDAL_NODATA_TAG)).replace(",", "."))
    except ValueError:
        return None
    is_nodata = samples == nodata
    # 0 and 255 are also ordinary values of a single band, as in a saturated colour.
    is_ordinary = nodata == 0 or samples.dtype == np.uint8
    return np.asarray(~(is_nodata.all(axis=2) if is_ordinary else is_nodata.any(axis=2)))


def _get_max_value(samples: Array, keyframe: Any) -> float:
    if samples.dtype.kind == "f":
        return 1
    bits = keyframe.bitspersample
    return int(2**bits - 1 if isinstance(bits, int) else np.iinfo(samples.dtype).max)


def _get_palette(file: Any, keyframe: Any) -> Array | None:
    """Return the 8-bit palette of an indexed-colour page, or None for a display lookup table."""
    is_microscopy = file.is_imagej or file.is_ome or file.is_lsm or file.is_stk or file.is_sem
    if keyframe.colormap is None or keyframe.bitspersample > 8 or is_microscopy:
        return None
    colours = np.asarray(keyframe.colormap).T
    palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    is_gradient = len(palette) == 256 and np.abs(np.diff(palette.astype(int), axis=0)).max() <= 16
    return None if is_gradient else palette


def _convert_photometric(samples: Array, file: Any, keyframe: Any) -> tuple[Array, bool]:
    """Return the intensities of `samples`, and whether the first three channels are RGB."""
    photometric = keyframe.photometric if 262 in keyframe.tags else None
    count = samples.shape[2]
    is_jpeg = keyframe.compression in _JPEG_COMPRESSIONS
    if photometric == PHOTOMETRIC.PALETTE:
        palette = _get_palette(file, keyframe) if count == 1 else None
        if palette is None:
            return samples, False
        return palette[samples[..., 0].astype(np.uint8, copy=False)], True
    if photometric == PHOTOMETRIC.RGB or (photometric == PHOTOMETRIC.YCBCR and is_jpeg):
        return samples, count >= 3 and keyframe.samplesperpixel >= 3
    if photometric == PHOTOMETRIC.SEPARATED and count == 4 and samples.dtype != np.uint8:
        inverse = _get_max_value(samples, keyframe) - samples
        rgb = inverse[..., :3] * (inverse[..., 3:] / _get_max_value(samples, keyframe))
        return _cast_values(rgb, samples.dtype), True
    mode = _PILLOW_MODES.get(photometric)
    if mode and samples.dtype == np.uint8 and count == PIL.Image.getmodebands(mode):
        image = PIL.Image.frombytes(mode, samples.shape[1::-1], samples.tobytes())
        return np.asarray(image.convert("RGB")), True
    if photometric not in (None, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MASK):
        name = getattr(photometric, "name", photometric)
        raise TexentError(f"has the colour model {name}; export it as a grey or RGB TIFF")
    # ImageJ writes an inverting lookup table as white-is-zero; floats have no white level.
    if photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind in "bu" and not file.is_imagej:
        samples = samples ^ samples.dtype.type(_get_max_value(samples, keyframe))
    if samples.dtype == np.uint8 and keyframe.bitspersample < 8:
        samples = _cast_values(samples * (255 / _get_max_value(samples, keyframe)), samples.dtype)
    return samples, photometric is None and keyframe.samplesperpixel == count == 3


def _cast_values(values: Array, dtype: np.dtype[Any]) -> Array:
    return np.asarray(values if dtype.kind == "f" else np.rint(values), dtype)


def _find_alpha(keyframe: Any, count: int) -> tuple[int | None, bool]:
    """Return the index of the alpha sample, if any, and whether colours are premultiplied."""
    kinds = keyframe.extrasamples
    if not kinds and keyframe.photometric == PHOTOMETRIC.RGB and count == 4:
        kinds = (EXTRASAMPLE.UNASSALPHA,)
    if count == keyframe.samplesperpixel > len(kinds):
        for index, kind in enumerate(kinds, count - len(kinds)):
            if kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
                return index, kind == EXTRASAMPLE.ASSOCALPHA
    return None, False


def _build_page(samples: Array, file: Any, stack: _Stack) -> Page:
    keyframe, alpha = stack.keyframe, None
    alpha_index, is_premultiplied = _find_alpha(keyframe, samples.shape[2])
    if alpha_index is not None:
        alpha, samples = samples[..., alpha_index], np.delete(samples, alpha_index, axis=2)
        if is_premultiplied:
            max_value = _get_max_value(samples, keyframe)
            straight = samples * (max_value / np.where(alpha > 0, alpha, max_value))[..., None]
            if samples.dtype.kind != "f":
                straight = np.minimum(straight, max_value)
            samples = _cast_values(straight, samples.dtype)
    data, is_rgb = _convert_photometric(samples, file, keyframe)
    return Page(
        data[..., 0] if data.shape[2] == 1 else data,
        _get_channel_names(file, stack, data.shape[2], is_rgb),
        alpha,
        is_alpha_ambiguous=not is_premultiplied,
        valid=_find_valid_pixels(samples, keyframe),
        stored=samples[..., 0] if samples.shape[2] == 1 and data is not samples else None,
        is_lossy=keyframe.compression in _JPEG_COMPRESSIONS,
        orientation=int(keyframe.tags.valueof(ORIENTATION_TAG, 1)),
        data_bar_height=_get_data_bar_height(file, keyframe),
    )


def _compute_thumbnail(page: Page, side: int) -> Array:
    grey = np.nan_to_num(np.atleast_3d(page.data).mean(axis=2, dtype=np.float32))
    thumbnail = PIL.Image.fromarray(grey).resize((side, side), PIL.Image.Resampling.BOX)
    return np.asarray(thumbnail).ravel()


def _is_reduced_copy(page: Page, original: Page) -> bool:
    """Return whether `page` is a downsampled `original`, judged by shape and correlation."""
    (height, width), (full_height, full_width) = page.data.shape[:2], original.data.shape[:2]
    if width > 0.8 * full_width or abs(height * full_width - width * full_height) > max(
        full_height, full_width
    ):
        return False
    scale = round(full_width / width)
    if np.array_equal(page.data, original.data[::scale, ::scale]):
        return True
    side = min(32, height // 2, width // 2)
    if side < 4:
        return False
    correlation = np.corrcoef(_compute_thumbnail(page, side), _compute_thumbnail(original, side))
    return bool(correlation[0, 1] > 0.9)


def _remove_reduced_copies(pages: list[Page]) -> list[Page]:
    """Remove thumbnails and pyramid levels that no tag marks as such."""
    max_width = max(page.data.shape[1] for page in pages)
    originals = [page for page in pages if page.data.shape[1] == max_width]
    return [
        page
        for page in pages
        if page.data.shape[1] == max_width
        or not any(_is_reduced_copy(page, original) for original in originals[:32])
    ]


def _attach_mask_page(pages: list[Page], mask: Array, preceding_count: int) -> None:
    """Apply `mask` to the nearest page of its shape, searching the preceding pages first."""
    for index in (*reversed(range(preceding_count)), *range(preceding_count, len(pages))):
        if pages[index].data.shape[:2] == mask.shape:
            pages[index] = pages[index]._replace(valid=intersect_masks(pages[index].valid, mask))
            return


def decode_tiff(data: bytes) -> list[Page]:
    """Decode the full-resolution images: channel axes become channels, and other axes pages."""
    with tifffile.TiffFile(io.BytesIO(data), _multifile=False) as file:
        if not file.pages:
            raise ValueError("the TIFF file has no pages")
        if _DNG_VERSION_TAG in file.pages.first.tags or data[8:10] == b"CR":
            raise TexentError("is a raw camera file; develop it to TIFF or PNG")
        stacks = _list_stacks(file)
        images = [stack for stack in stacks if not stack.keyframe.is_mask] or stacks
        pixel_count = page_count = 0
        for stack in images:
            channel_count = stack.get_size(_CHANNEL_AXES)
            page_count += stack.source.size // max(1, stack.get_size("YX") * channel_count)
            pixel_count += stack.source.size // channel_count * math.ceil(channel_count / 4)
        check_size(pixel_count, page_count)

        pages: list[Page] = []
        masks = []
        for stack in stacks:
            if stack.keyframe.is_mask and images is not stacks:
                check_size(stack.source.size)
                masks += [(plane[..., 0] != 0, len(pages)) for plane in _read_planes(stack)]
            else:
                pages += [_build_page(plane, file, stack) for plane in _read_planes(stack)]
    for mask, preceding_count in masks:
        _attach_mask_page(pages, mask, preceding_count)
    return _remove_reduced_copies(pages)
