"""The windows that a plan selects from one image."""

from functools import cached_property, lru_cache
from math import isqrt

import numpy as np

from texent._kernels.masks import Shape, fill_outside_mask, get_bounding_box
from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent.extraction.image_file import ImageFile
from texent.extraction.plan import ExtractionPlan
from texent.images.channels import match_channels
from texent.images.image import GREY, RGB, Image
from texent.images.metadata import ImageMetadata
from texent.images.perturbations import perturb_window
from texent.images.preprocessing import Preprocessor
from texent.images.windows import Sampling

_ORIGIN = np.zeros((1, 2), np.int64)
_MAX_AREA_RATIO = 1.5  # A mask up to this multiple of the training area is measured whole.


@lru_cache(maxsize=16)
def _place_shared_windows(sampling: Sampling, size: Shape, shape: Shape) -> Array:
    return sampling.place_windows(size, shape)


def _match_channels(image: Image, channels: tuple[str, ...]) -> Image:
    """Return the image with the plan's `channels`. Preprocessing converts grey and RGB."""
    if image.channels == channels or {image.channels, channels} == {GREY, RGB}:
        return image
    return Image(image.data[..., match_channels(image.channels, channels)], image.mask, channels)


def _pad_image(image: Image, size: Shape) -> Image:
    """Extend the image to `size` with its mirror image."""
    padding = [(0, target - length) for target, length in zip(size, image.shape, strict=True)]
    data = np.pad(image.data, [*padding, (0, 0)][: image.data.ndim], "symmetric")
    mask = None if image.mask is None else np.pad(image.mask, padding, "symmetric")
    return Image(data, mask, image.channels)


def _resize_image(image: Image, side: int) -> Image:
    """Resample an 8-bit grey or RGB image without a mask to `side` × `side` pixels."""
    import PIL.Image

    resized = PIL.Image.fromarray(image.data).resize((side, side), PIL.Image.Resampling.BICUBIC)
    return Image(np.array(resized), None, image.channels)


class WindowSelection:
    """Places and cuts the windows of one image, decoding it only if that is necessary."""

    def __init__(
        self, file: ImageFile, position: int, metadata: ImageMetadata, plan: ExtractionPlan
    ) -> None:
        self._file, self._position, self.metadata, self._plan = file, position, metadata, plan
        self.shape, self._size = plan.shape, plan.get_size(metadata)
        if plan.crop and min(metadata.height, metadata.width) < plan.crop:
            raise TexentError(
                f"is {metadata.width}×{metadata.height}, smaller than `crop={plan.crop}`"
            )
        if plan.area and metadata.pixel_count > _MAX_AREA_RATIO * plan.area:
            side = min(isqrt(plan.area), *self._size)
            self.shape = side, side
        if self.shape and (self._size[0] < self.shape[0] or self._size[1] < self.shape[1]):
            self._size = self._get_padded_size(self.shape)

    def _get_padded_size(self, shape: Shape) -> Shape:
        height, width = self._size
        is_close = self._plan.pad and 2 * height >= shape[0] and 2 * width >= shape[1]
        if not is_close and self.metadata.region is None:
            raise TexentError(
                f"is too small: {width}×{height}, but windows are {shape[1]}×{shape[0]}"
            )
        return max(height, shape[0]), max(width, shape[1])

    @property
    def _crop_offset(self) -> Shape:
        if not (side := self._plan.crop):
            return 0, 0
        return (self.metadata.height - side) // 2, (self.metadata.width - side) // 2

    @property
    def offset(self) -> Shape:
        """The position in the file's image from which window corners are counted."""
        top, left = self._crop_offset
        return top + self.metadata.top, left + self.metadata.left

    @property
    def depends_on_mask(self) -> bool:
        """Whether placing the windows requires the pixels of the mask."""
        return self.shape is not None and self.metadata.area is not None

    @cached_property
    def _image(self) -> Image:
        image = _match_channels(self._file.get_image(self._position), self._plan.channels)
        if self._plan.resize:
            image = _resize_image(image, self._plan.resize)
        if self._plan.crop:
            image = image.crop(*self._crop_offset, self._plan.crop, self._plan.crop)
            if image.mask is not None and not image.mask.any():
                raise TexentError("has no pixel of its mask inside the crop")
        return image if image.shape == self._size else _pad_image(image, self._size)

    def place_windows(self) -> Array:
        """Return the row and column of each window's top left pixel, relative to `offset`."""
        sampling = self._plan.sampling
        if self._plan.map_corners:
            return np.array(self._plan.map_corners)
        if self.shape is None:
            return _ORIGIN
        if not self.depends_on_mask and sampling.placement != "random":
            return _place_shared_windows(sampling, self._size, self.shape)
        mask = self._image.mask if self.depends_on_mask else None
        salt = int(self.metadata.digest[:8], 16)
        return sampling.place_windows(self._size, self.shape, mask, salt)

    def get_whole_image(self) -> Preprocessor | None:
        """Return the image if every window is an unmodified crop of it, and otherwise None."""
        plan = self._plan
        is_modified = plan.masked or plan.perturbation or plan.mirrored_side
        if self.shape is None or self.depends_on_mask or is_modified:
            return None
        return Preprocessor(self._image, plan.range)

    def get_window(self, top: int, left: int) -> Preprocessor:
        """Return the window at one of the corners of `place_windows`."""
        plan, window = self._plan, self._image
        if self.shape is not None and self.shape != self._size:
            window = window.crop(top, left, *self.shape)
        data, mask = window.data, window.mask
        if plan.masked or (plan.shape is None and mask is not None):
            mask = np.ones(window.shape, bool) if mask is None else mask
            box = get_bounding_box(mask)
            window = Image(data[box], mask[box], window.channels)
        elif mask is not None:  # All windows are full rectangles, so no outline can be a cue.
            window = Image(fill_outside_mask(data, mask), None, window.channels)
        if side := plan.mirrored_side:
            window = _pad_image(window, (max(side, window.shape[0]), max(side, window.shape[1])))
        if plan.perturbation:
            window = perturb_window(window, plan.perturbation, plan.range)
            return Preprocessor(window, "0:255")
        return Preprocessor(window, plan.range)
