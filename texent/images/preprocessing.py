"""The channels, scale and normalization in which a descriptor receives a window."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from texent._kernels.histograms import LEVEL_COUNT, compute_histogram
from texent._utils.arrays import Array
from texent.images.channels import extract_channel
from texent.images.image import GREY, Image
from texent.images.intensity import quantize_intensities, scale_intensities
from texent.images.stripes import convert_in_stripes

_NORMALIZED_MEAN, _NORMALIZED_STD = 128, 40


class PreprocessingOptions(NamedTuple):
    """The form of a window that a descriptor requests."""

    channels: tuple[str, ...] = GREY
    scale: int = 1
    normalize: bool = False
    full_precision: bool = False


def _make_read_only(data: Array) -> Array:
    """Return a view that no descriptor can modify, since descriptors and windows share memory."""
    view = data.view()
    view.flags.writeable = False
    return view


def _sum_blocks(data: Array, factor: int) -> Array:
    height, width = (side - side % factor for side in data.shape[:2])
    rows = data[0:height:factor, :width].astype(np.uint16)
    for dy in range(1, factor):
        rows += data[dy:height:factor, :width]
    return np.asarray(sum(rows[:, dx::factor] for dx in range(factor)))


def _downscale_image(image: Image, factor: int) -> Image:
    """Average blocks of pixels. A block is inside the mask if all of its pixels are."""
    area = factor**2

    def average_blocks(rows: Array) -> Array:
        return np.asarray((_sum_blocks(rows, factor) + area // 2) // area, np.uint8)

    mask = None if image.mask is None else _sum_blocks(image.mask, factor) == area
    data = convert_in_stripes(average_blocks, image.data, factor)
    return Image(_make_read_only(data), mask, image.channels)


def _select_channels(data: Array, available: tuple[str, ...], requested: tuple[str, ...]) -> Array:
    if requested == available:
        return np.ascontiguousarray(data)

    def select_planes(rows: Array) -> Array:
        planes = [extract_channel(rows, available, name) for name in requested]
        return planes[0] if len(planes) == 1 else np.stack(planes, axis=-1)

    return convert_in_stripes(select_planes, data)


class Preprocessor:
    """Converts one window to each form that descriptors request, computing each form once.

    Pixels outside the window's mask have no effect on the pixels inside it.
    """

    def __init__(self, image: Image, intensity_range: str | None = None) -> None:
        self.image, self._range = image, intensity_range
        self._converted: dict[PreprocessingOptions, Image] = {}

    @cached_property
    def _levels(self) -> Array:
        return quantize_intensities(self.image.data, self._range)

    @cached_property
    def _normalized_levels(self) -> Array:
        """One gain and offset for all channels, which standardize the grey channel."""
        grey, levels = self.convert_window(PreprocessingOptions()), np.arange(LEVEL_COUNT)
        counts = compute_histogram(grey.data, grey.mask)
        mean = np.average(levels, weights=counts)
        std = max(np.sqrt(np.average((levels - mean) ** 2, weights=counts)), 1)
        table = np.rint(_NORMALIZED_MEAN + _NORMALIZED_STD * (levels - mean) / std)
        return np.asarray(table.clip(0, 255).astype(np.uint8)[self._levels])

    def _compute_image(self, options: PreprocessingOptions) -> Image:
        image = self.image
        if options.scale > 1:
            unscaled = options._replace(scale=1, full_precision=False)
            return _downscale_image(self.convert_window(unscaled), options.scale)
        if options.normalize:
            data = self._normalized_levels
        elif options.full_precision and image.data.dtype != np.uint8:
            data = scale_intensities(image.data, self._range)
        else:
            data = self._levels
        data = _select_channels(data, image.channels, options.channels)
        return Image(_make_read_only(data), image.mask, options.channels)

    def convert_window(self, options: PreprocessingOptions) -> Image:
        """Return the window in the requested form."""
        if options not in self._converted:
            self._converted[options] = self._compute_image(options)
        return self._converted[options]
