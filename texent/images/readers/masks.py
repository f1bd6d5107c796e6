"""Interpretation of decoded pages as binary masks or label images."""

from collections.abc import Sequence

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.images.image import intersect_masks
from texent.images.readers.page import Page

_MAX_CLEAN_VALUE_COUNT = 8  # more distinct values indicate compression noise or a soft edge
_MIN_SOFT_FOREGROUND = 64  # smaller integers are label indices
_SEVERAL_LABELS = (
    "has several labels, but a mask must be 0 outside and one value inside. "
    "Use `regions` to measure each label separately"
)


def _get_visible_pixels(page: Page) -> Array | None:
    return intersect_masks(page.valid, None if page.alpha is None else page.alpha > 0)


def _reduce_equal_channels(values: Array) -> Array:
    return values[..., 0] if values.ndim == 3 and (values == values[..., :1]).all() else values


def convert_to_labels(page: Page) -> Array:
    """Return the stored integers of `page`, with RGB as 0xRRGGBB and transparent pixels as 0."""
    values = _reduce_equal_channels(page.data if page.stored is None else page.stored)
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        if (values != np.rint(values)).any():
            raise TexentError("has fractional values, but labels must be integers")
        values = values.astype(np.int64)
    if values.ndim == 3:
        if values.shape[2] != 3:
            raise TexentError(f"has {values.shape[2]} channels, but labels must be grey or RGB")
        base = 256 if values.dtype.itemsize == 1 else 65536
        values = values @ np.array([base**2, base, 1])
    labels = values.astype(np.uint8) if values.dtype.kind == "b" else values
    visible = _get_visible_pixels(page)
    return labels if visible is None else np.where(visible, labels, 0)


def _is_stored_zero_outside(stored: Array, displayed: Array) -> bool:
    """Return whether stored 0, rather than displayed black, marks the outside of a mask."""
    indices, first_pixels = np.unique(stored, return_index=True)
    colours = displayed.reshape(stored.size, -1)[first_pixels]
    is_black = ~colours.any(axis=1)
    is_inverted = displayed.ndim == 2 or (colours == 255 - indices[:, None].astype(int)).all()
    if is_inverted or not is_black.any() or len(np.unique(colours, axis=0)) < len(indices):
        return True
    # Encoders reorder palettes, so black may have any index. The outside fills the border.
    border = np.concatenate([stored[0], stored[-1], stored[:, 0], stored[:, -1]])
    return bool(not is_black[0] and np.count_nonzero(border) < len(border) / 2)


def _select_mask_values(page: Page) -> Array:
    """Return the values whose non-zero entries are inside, with shape (height, width, channels)."""
    values = page.data
    if page.stored is not None and _is_stored_zero_outside(page.stored, page.data):
        values = page.stored
    values = np.atleast_3d(_reduce_equal_channels(values))
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    visible = _get_visible_pixels(page)
    if visible is None or visible.all():
        return values
    if page.alpha is not None and (values[visible] == values[visible][:1]).all():
        return np.atleast_3d(page.alpha)  # The shape is drawn in the alpha channel alone.
    return np.asarray(values * visible[..., None])


def _threshold_soft_mask(values: Array, is_lossy: bool) -> Array:
    """Binarize a compressed or anti-aliased mask, whose other values occur only along its edge."""
    from scipy import ndimage

    intensity = values.max(axis=2)
    peak = float(intensity.max())
    is_fractional = values.dtype.kind == "f" and peak <= 1
    if peak < _MIN_SOFT_FOREGROUND and not is_fractional:
        raise TexentError(_SEVERAL_LABELS)
    is_noisy = is_lossy or len(np.unique(intensity)) > _MAX_CLEAN_VALUE_COUNT
    if is_noisy:
        foreground = np.median(values[intensity > 0.75 * peak], axis=0)
        tolerance, edge_width = foreground.max() / 5, 8  # JPEG ringing stays in its 8×8 block
    else:
        foreground = values[intensity == intensity.max()][0].astype(float)
        tolerance, edge_width = 0, 2
    is_background = intensity <= tolerance
    is_foreground = (np.abs(values - foreground.astype(np.float32)) <= tolerance).all(axis=2)
    is_other = ~(is_background | is_foreground)
    inside: Array = intensity > foreground.max() / 2
    size = 2 * edge_width + 1
    is_edge = ndimage.maximum_filter(inside, size) & ndimage.maximum_filter(~inside, size)
    is_plateau = ndimage.minimum_filter(is_other, 7 if is_noisy else 3)
    if is_noisy and not is_lossy:  # A constant area within the tolerance is a label too.
        levels = intensity.astype(np.float32)
        is_constant = ndimage.minimum_filter(levels, 9) == ndimage.maximum_filter(levels, 9)
        is_plateau |= is_constant & (intensity != 0) & (np.abs(levels - foreground.max()) > 1)
    if (is_plateau | (is_other & ~is_edge)).any():
        raise TexentError(_SEVERAL_LABELS)
    # A soft edge does not occur apart from the foreground.
    if not is_noisy and (is_other & ~ndimage.maximum_filter(is_foreground, size)).any():
        raise TexentError(_SEVERAL_LABELS)
    return inside


def convert_to_masks(pages: Sequence[Page]) -> list[Array]:
    """Return a boolean array for each page of a mask file, in its stored orientation."""
    masks = []
    labels: set[tuple[float, ...]] = set()
    for page in pages:
        values = _select_mask_values(page)
        inside = values.any(axis=2)
        foreground = values[inside]
        if (foreground == foreground[:1]).all():
            labels.update(map(tuple, foreground[:1].tolist()))
        else:
            inside = _threshold_soft_mask(values, page.is_lossy)
        masks.append(inside)
    if len(labels) > 1:
        raise TexentError(_SEVERAL_LABELS)
    return masks
