"""Decoding of image files, with their masks, into images at their full bit depth."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.settings import Settings
from texent.images.image import GREY, Image, generate_band_names, intersect_masks, standardize_image
from texent.images.metadata import ImageMetadata, compute_image_digest, compute_metadata
from texent.images.outliers import find_sentinels
from texent.images.readers.masks import convert_to_labels, convert_to_masks
from texent.images.readers.page import Page, apply_orientation


class ReadOptions(Settings):
    """Interpretation of ambiguous files. With `auto`, an ambiguous file is an error.

    Parameters
    ----------
    alpha : {"auto", "mask", "band"}
        Whether a channel tagged as alpha is transparency, or a band such as near infrared.
    mask_orientation : {"auto", "stored", "displayed"}
        Whether a mask without an orientation tag matches its image before or after the image's
        EXIF orientation is applied.
    """

    alpha: Literal["auto", "mask", "band"] = "auto"
    mask_orientation: Literal["auto", "stored", "displayed"] = "auto"


class DecodedImage(NamedTuple):
    """One image of a file."""

    image: Image
    metadata: ImageMetadata


class PageReference(NamedTuple):
    """The page of a stack that an annotation was drawn on."""

    number: int  # from 1
    page_count: int | None = None  # of the annotation's own stack
    geometry: tuple[float, ...] = ()  # the flattened `Page.geometry` of the annotation's page


_DEFAULT_OPTIONS = ReadOptions()


def _decode_pages(data: bytes) -> list[Page]:
    from texent.images.readers.detection import decode_pages  # A cached run needs no decoder.

    return decode_pages(data)


def _resolve_alpha(page: Page, mode: str) -> Page:
    """Move the alpha channel of `page` into its valid pixels or its bands."""
    alpha = page.alpha
    if alpha is None:
        return page
    if mode == "band":
        data = np.dstack([page.data, alpha])
        known = () if page.channels == GREY else page.channels
        return page._replace(data=data, channels=generate_band_names(data.shape[2], known))
    if mode == "auto" and page.is_alpha_ambiguous:
        partial_count = np.count_nonzero((alpha != 0) & (alpha != alpha.max()))
        # The second bound covers a scene with a wide border of zeros.
        if partial_count > min(alpha.size / 2, 0.9 * np.count_nonzero(alpha)):
            raise TexentError(
                "has a channel tagged as alpha, but most of its values are neither 0 nor the "
                "maximum. Set `alpha=band` if it is a measurement, such as near infrared, or "
                "`alpha=mask` if it is transparency"
            )
    return page._replace(valid=intersect_masks(page.valid, alpha > 0))


def _check_geometry(page: Page, geometry: Array | None) -> None:
    if page.geometry is None or geometry is None:
        return
    height, width = page.data.shape[:2]
    corners = np.array([[1, 0, 0], [1, width, 0], [1, 0, height]])
    distance = np.linalg.norm(corners @ (page.geometry - geometry), axis=1).max()
    if distance > np.linalg.norm(page.geometry[1:], axis=1).min() / 10:
        raise TexentError(
            f"has another origin, spacing or direction than the image (up to {distance:.3g} mm "
            "apart); resample it to the image's grid"
        )


def _check_reference(reference: PageReference, pages: Sequence[Page]) -> None:
    try:
        if reference.page_count not in (None, len(pages)):
            raise TexentError(f"has {reference.page_count} pages, but the image has {len(pages)}")
        if reference.number > len(pages):
            raise TexentError(f"is on page {reference.number}, but the image has {len(pages)}")
        if reference.geometry:
            _check_geometry(pages[reference.number - 1], np.reshape(reference.geometry, (3, 3)))
    except TexentError as error:
        raise TexentError(f"its annotation {error}") from None


def _align_mask(mask: Array, mask_page: Page, page: Page, mode: str) -> Array:
    """Return `mask` in the displayed orientation of `page`, without the rows of a data bar."""
    _check_geometry(page, mask_page.geometry)
    if page.data_bar_height and mask.shape == page.data.shape[:2]:
        mask = mask[: -page.data_bar_height]
    shape = apply_orientation(_crop_data_bar(page.data, page), page.orientation).shape[:2]
    displayed = apply_orientation(mask, mask_page.orientation)
    candidates = {"displayed": displayed}
    if mask_page.orientation == 1 and page.orientation != 1:
        candidates["stored"] = apply_orientation(mask, page.orientation)
        if mode != "auto":
            candidates = {mode: candidates[mode]}
    matches = [candidate for candidate in candidates.values() if candidate.shape == shape]
    if not matches:
        actual = next(iter(candidates.values())).shape
        raise TexentError(f"has shape {actual}, which does not match the image shape {shape}")
    if len(matches) == 2 and not np.array_equal(matches[0], matches[1]):
        raise TexentError(
            f"fits the image both before and after its EXIF orientation ({page.orientation}) is "
            "applied. Set `mask_orientation=displayed` if it was drawn on the image as viewers "
            "show it, or `mask_orientation=stored` if on the stored pixels"
        )
    return matches[0]


def _read_masks(data: bytes, pages: Sequence[Page], mode: str) -> list[Array]:
    """Return a mask per page, from a file with one page, one per page, or one per slice."""
    try:
        mask_pages = _decode_pages(data)
        count = len(mask_pages)
        # The geometry check confirms that a 3-D mask repeats over the time points of a 4-D image.
        has_geometry = pages[0].geometry is not None and mask_pages[0].geometry is not None
        if count not in (1, len(pages)) and not (has_geometry and len(pages) % count == 0):
            raise TexentError(f"has {count} pages, but the image has {len(pages)}")
        masks = convert_to_masks(mask_pages)
        return [
            _align_mask(masks[index % count], mask_pages[index % count], page, mode)
            for index, page in enumerate(pages)
        ]
    except TexentError as error:
        raise TexentError(f"its mask {error}") from None


def _crop_data_bar(array: Array, page: Page) -> Array:
    return array[: len(array) - page.data_bar_height]


def _build_image(page: Page, mask: Array | None) -> DecodedImage | None:
    """Return the displayed image of `page`, or None if no pixel is inside its mask."""
    data = apply_orientation(_crop_data_bar(page.data, page), page.orientation)
    if page.valid is not None:
        valid = apply_orientation(_crop_data_bar(page.valid, page), page.orientation)
        mask = intersect_masks(mask, valid)
    if (sentinels := find_sentinels(data)) is not None:
        mask = intersect_masks(mask, ~sentinels)
    image = standardize_image(Image(data, mask, page.channels))
    if image is None:
        return None
    metadata = compute_metadata(image)
    if image.mask is not None and (unmasked := standardize_image(Image(data, None, page.channels))):
        metadata = metadata._replace(unmasked_digest=compute_image_digest(unmasked))
    return DecodedImage(image, metadata)


def read_image_file(
    data: bytes,
    masks: Sequence[bytes] = (),
    options: ReadOptions = _DEFAULT_OPTIONS,
    references: Sequence[PageReference] = (),
) -> list[DecodedImage]:
    """Decode every full-resolution image of a file, whose format is detected from its content.

    Parameters
    ----------
    data : bytes
        The content of the image file.
    masks : sequence of bytes
        The content of each mask file. Their union is the mask.
    options : ReadOptions
        The interpretation of ambiguous files.
    references : sequence of PageReference
        The annotated pages, which the file must have with the same geometry.

    Returns
    -------
    list of DecodedImage
        At least one image. Pages without a pixel inside their mask are omitted.

    Raises
    ------
    TexentError
        With a message that the caller prefixes with the file name.
    """
    pages = [_resolve_alpha(page, options.alpha) for page in _decode_pages(data)]
    for reference in references:
        _check_reference(reference, pages)
    mask_stacks = [_read_masks(mask, pages, options.mask_orientation) for mask in masks]
    images = []
    for index, page in enumerate(pages):
        mask = np.logical_or.reduce([stack[index] for stack in mask_stacks]) if masks else None
        if (decoded := _build_image(page, mask)) is None:
            continue
        if len(pages) > 1 or page.subject:
            metadata = decoded.metadata._replace(
                page=index + 1 if len(pages) > 1 else 0, page_count=len(pages), subject=page.subject
            )
            decoded = DecodedImage(decoded.image, metadata)
        images.append(decoded)
    if not images:
        raise TexentError("has no pixel inside its mask")
    return images


def read_label_pages(data: bytes) -> list[tuple[Array, PageReference | None]]:
    """Return the integer labels of each page as it is displayed, with its reference in a stack.

    Labels are the stored grey values or palette indices, or colours packed as 0xRRGGBB.
    Transparent pixels are 0.
    """
    pages = _decode_pages(data)
    label_pages = []
    for number, page in enumerate(pages, 1):
        labels = np.ascontiguousarray(apply_orientation(convert_to_labels(page), page.orientation))
        geometry = () if page.geometry is None else tuple(page.geometry.ravel().tolist())
        reference = PageReference(number, len(pages), geometry) if len(pages) > 1 else None
        label_pages.append((labels, reference))
    return label_pages


def read_label_image(data: bytes) -> Array:
    """Return the labels that `read_label_pages` gives for a file of one page."""
    (labels, _), *others = read_label_pages(data)
    if others:
        raise TexentError(f"has {len(others) + 1} pages, but a label image must have one")
    return labels
