"""The image type, and conversion of arrays to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from texent._utils.arrays import Array
from texent._utils.errors import TexentError

GREY = ("grey",)
RGB = ("red", "green", "blue")


@lru_cache(maxsize=256)
def _validate_channels(channels: tuple[str, ...]) -> None:
    for name in channels:
        is_text = isinstance(name, str) and name == name.strip().lower()
        if not is_text or name in ("", "all") or name.isdecimal() or "," in name:
            raise TexentError(
                f"`channels` contains {name!r}. A channel name is lower-case text without commas, "
                "and is neither a number nor 'all'."
            )
    if len(set(channels)) < len(channels):
        raise TexentError(f"`channels` must be unique, not {channels}.")


@dataclass(frozen=True, slots=True, eq=False)
class Image:
    """Pixel values with an optional mask and a stated channel layout.

    Parameters
    ----------
    data : ndarray
        Boolean, integer or floating-point values, of shape (height, width) for one channel and
        (height, width, channel count) for several. The array is not copied.
    mask : ndarray of shape (height, width), optional
        True or non-zero for the pixels to measure. By default all pixels are measured.
    channels : tuple of str, default ("grey",)
        A unique lower-case name for each channel. Colour is ``("red", "green", "blue")``.
        No channel is interpreted as alpha.

    Raises
    ------
    TexentError
        If the shape of `data` does not match `mask` or `channels`, or a name is invalid.

    Examples
    --------
    >>> image = Image(np.zeros((48, 64, 2), np.uint16), channels=("dapi", "gfp"))
    >>> image.crop(0, 0, 10, 20).shape
    (10, 20)
    """

    data: Array
    mask: Array | None = None
    channels: tuple[str, ...] = GREY

    def __post_init__(self) -> None:
        data, mask, channels = self.data, self.mask, self.channels
        if not isinstance(data, np.ndarray):
            raise TexentError(f"`data` must be a NumPy array, not {type(data).__name__}.")
        if channels is not GREY and channels is not RGB:
            if type(channels) is not tuple:
                channels = (channels,) if isinstance(channels, str) else tuple(channels)
                object.__setattr__(self, "channels", channels)
            _validate_channels(channels)
        shape, count = data.shape, len(channels)
        if len(shape) != 2 if count == 1 else shape[2:] != (count,):
            expected = "(height, width)" if count == 1 else f"(height, width, {count})"
            raise TexentError(
                f"`data` has shape {shape}, but `channels` {channels} requires {expected}."
            )
        if not data.size or data.dtype.kind not in "buif":
            raise TexentError(f"`data` must hold real numbers, not {data.dtype} of shape {shape}.")
        if mask is not None:
            if type(mask) is not np.ndarray or mask.dtype.kind != "b":
                mask = np.asarray(mask) != 0
                object.__setattr__(self, "mask", mask)
            if mask.shape != shape[:2]:
                raise TexentError(f"image shape {shape[:2]} does not match mask shape {mask.shape}")

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in pixels."""
        shape = self.data.shape
        return shape[0], shape[1]

    def crop(self, top: int, left: int, height: int, width: int) -> Image:
        """Return a rectangular view of the data and the mask.

        Parameters
        ----------
        top, left : int
            Row and column of the first pixel, from 0.
        height, width : int
            Size of the rectangle, which must lie inside the image.

        Returns
        -------
        Image
            An image with the same channels, which shares memory with this one.
        """
        region = slice(top, top + height), slice(left, left + width)
        data = self.data[region]
        if top < 0 or left < 0 or data.shape[:2] != (height, width):
            raise TexentError(
                f"a crop of shape {(height, width)} at {(top, left)} exceeds the image shape "
                f"{self.shape}."
            )
        return Image(data, None if self.mask is None else self.mask[region], self.channels)


def generate_band_names(count: int, known: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Return `count` channel names: those in `known`, then `bandN` by 1-based index."""
    if count == 1:
        return GREY
    return (*known, *(f"band{index + 1}" for index in range(len(known), count)))


def intersect_masks(first: Array | None, second: Array | None) -> Array | None:
    """Return the intersection of two masks, where None includes every pixel."""
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(first & second)


def split_alpha(samples: Array) -> tuple[Array, tuple[str, ...], Array | None]:
    """Return the data, channels and alpha of an array whose layout follows from its shape.

    One to four channels are grey, grey with alpha, RGB and RGBA. More are bands.
    """
    count = samples.shape[2] if samples.ndim == 3 else 1
    if count > 4:
        return samples, generate_band_names(count), None
    alpha = samples[..., -1] if count in (2, 4) else None
    if count >= 3:
        return samples[..., :3], RGB, alpha
    return samples[..., 0] if samples.ndim == 3 else samples, GREY, alpha


def _has_equal_channels(rgb: Array) -> bool:
    return np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])


def standardize_image(image: Image, detect_grey: bool = True) -> Image | None:
    """Return the canonical form of `image`, or None if no pixel is inside its mask.

    Non-finite pixels leave the mask, pixels outside it are set to 0, a full mask becomes None, and
    the data is contiguous in native byte order. With `detect_grey`, RGB with three equal channels
    becomes grey.
    """
    data, mask, channels = np.asarray(image.data), image.mask, image.channels
    if data.dtype.kind == "b":
        data = np.where(data, np.uint8(255), np.uint8(0))
    if data.dtype.kind == "f" and not (is_finite := np.isfinite(data)).all():
        mask = intersect_masks(mask, np.atleast_3d(is_finite).all(axis=2))
    if mask is not None and mask.all():
        mask = None
    if mask is not None:
        if not mask.any():
            return None
        data, mask = data.copy(), np.ascontiguousarray(mask)
        data[~mask] = 0
    # Testing the middle row first rejects nearly every colour image.
    may_be_grey = detect_grey and channels == RGB and _has_equal_channels(data[len(data) // 2])
    if may_be_grey and _has_equal_channels(data):
        data, channels = data[..., 0], GREY
    return Image(np.ascontiguousarray(data, data.dtype.newbyteorder("=")), mask, channels)


def convert_pillow_image(image: Any) -> Array:
    """Return the samples of a Pillow image as grey, RGB or RGBA."""
    if image.mode[0] not in "IF" and image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode[0] not in "IF" and image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    return np.asarray(image)


def is_single_image(images: object) -> bool:
    """Return whether `images` is one image rather than a sequence or stack of images."""
    if isinstance(images, np.ndarray):
        return images.dtype != object and (
            images.ndim == 2 or images.shape[2:] in ((1,), (3,), (4,))
        )
    return not isinstance(images, Iterable)


def _infer_layout(image: ArrayLike) -> Image:
    samples = convert_pillow_image(image) if hasattr(image, "getbands") else np.asanyarray(image)
    if samples.ndim not in (2, 3) or not samples.size or samples.dtype.kind not in "buif":
        raise TexentError(f"is not a grey or colour image ({samples.shape}, {samples.dtype})")
    data, channels, alpha = split_alpha(samples)
    return Image(data, None if alpha is None else np.ma.filled(alpha > 0, False), channels)


def convert_array(
    image: ArrayLike | Image, mask: ArrayLike | None = None, high_bit_depth: bool = False
) -> Image:
    """Convert an array, a Pillow image or an `Image` to a canonical `Image`.

    Parameters
    ----------
    image : array_like, PIL.Image.Image or Image
        An `Image` keeps its channels. For an array, see `split_alpha`.
    mask : array_like, optional
        Non-zero inside. It is intersected with alpha, finite values and the mask of `image`.
    high_bit_depth : bool, default False
        Keep the data type. Otherwise integer values from 0 to 255 become uint8 whatever their
        type, except in floating-point data whose maximum is at most 1.
    """
    source = image if isinstance(image, Image) else _infer_layout(image)
    inside = source.mask
    if mask is not None:
        inside = intersect_masks(inside, Image(source.data, np.asarray(mask), source.channels).mask)
    if isinstance(source.data, np.ma.MaskedArray):
        is_hidden = np.atleast_3d(np.ma.getmaskarray(source.data)).any(axis=2)
        inside = intersect_masks(inside, ~is_hidden)
    result = standardize_image(
        Image(source.data, inside, source.channels), detect_grey=source is not image
    )
    if result is None:
        raise TexentError("has no pixel inside its mask")
    data = result.data
    if not high_bit_depth and data.dtype != np.uint8 and data.min() >= 0 and data.max() <= 255:
        levels = data.astype(np.uint8)
        if data.dtype.kind != "f" or (data.max() > 1 and np.array_equal(levels, data)):
            return Image(levels, result.mask, result.channels)
    return result
