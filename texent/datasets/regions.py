"""Labelled regions of an image: their overlaps, cache keys and crops."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent.datasets.geometry import compute_bounds, count_pixels, decode_mask, subtract_runs
from texent.images.image import Image
from texent.images.readers import PageReference

# Drawing tools let an outline overshoot the border. Up to the larger of these, it is clipped.
_MAX_OVERSHOOT_PIXELS = 2
_MAX_OVERSHOOT_FRACTION = 0.02


class Region(NamedTuple):
    """A set of pixels in one image, with its class or target value."""

    label: str
    target: float | None
    geometry: bytes  # A set of pixels as defined in `texent.datasets.geometry`.
    image_shape: tuple[int, int] | None = None  # The height and width that the annotation states.
    origin: str = ""  # The annotation file, for error messages.
    page: PageReference | None = None  # None applies the region to every page.

    @property
    def page_number(self) -> int:
        """The number of the page, from 1, or 0 for every page."""
        return self.page.number if self.page else 0

    @property
    def identity(self) -> tuple[object, ...]:
        """The fields that are equal in duplicates."""
        return self.label, self.target, self.geometry, self.page_number

    @property
    def runs(self) -> Array:
        """The geometry as an array."""
        return np.frombuffer(self.geometry, np.int64)


def compute_region_key(region: Region) -> bytes:
    """Return a digest of a region's pixels, page and stated image shape, but not of its label."""
    header = f"{region.image_shape}{region.page or ''}"
    return hashlib.sha256(header.encode() + region.geometry).digest()[:16]


def resolve_overlaps(regions: Iterable[Region]) -> tuple[Region, ...]:
    """Assign each pixel to at most one class, and sort the regions by page and first pixel.

    A pixel in regions of different labels or targets belongs to the smallest, or to neither if
    their areas are equal. Duplicates and regions without a remaining pixel are removed.
    """
    unique = list({region.identity: region for region in regions if region.geometry}.values())
    limits.check_range("the number of regions", len(unique), 0, limits.MAX_REGIONS)
    areas = np.array([count_pixels(region.runs) for region in unique])
    bounds = np.array([compute_bounds(region.runs) for region in unique]).reshape(-1, 4)
    tops, lefts, bottoms, rights = bounds.T.copy()
    pages = np.array([region.page_number for region in unique])
    resolved = []
    for region, area, (top, left, bottom, right) in zip(unique, areas, bounds, strict=True):
        runs = region.runs
        intersects = (tops < bottom) & (bottoms > top) & (lefts < right) & (rights > left)
        if region.page:
            intersects &= (pages == region.page_number) | (pages == 0)
        for index in np.flatnonzero(intersects & (areas <= area)):
            other = unique[index]
            if (other.label, other.target) != (region.label, region.target):
                runs = subtract_runs(runs, other.runs)
        if runs.size:
            resolved.append(region._replace(geometry=runs.tobytes()))
    return tuple(sorted(resolved, key=lambda r: (r.page_number, r.runs[0], r.geometry)))


def _crop_region(image: Image, region: Region) -> tuple[Image, tuple[int, int]]:
    height, width = image.shape
    if region.image_shape not in (None, (height, width)):
        raise TexentError(
            f"annotates an image of shape {region.image_shape}, but the image has shape "
            f"{(height, width)}."
        )
    top, left, bottom, right = compute_bounds(region.runs)
    description = f"the region '{region.label}' from ({left}, {top}) to ({right}, {bottom})"
    overshoot = max(-top, -left, bottom - height, right - width)
    tolerance = max(_MAX_OVERSHOOT_PIXELS, _MAX_OVERSHOOT_FRACTION * min(height, width))
    top, left, bottom, right = max(top, 0), max(left, 0), min(bottom, height), min(right, width)
    if overshoot > tolerance or top >= bottom or left >= right:
        raise TexentError(f"{description} extends outside its image of {width}×{height} pixels.")
    mask = decode_mask(region.runs, top, left, bottom - top, right - left)
    if image.mask is not None:
        mask &= image.mask[top:bottom, left:right]
    if not mask.any():
        raise TexentError(f"{description} has no pixel inside the image's mask.")
    data = image.data[top:bottom, left:right].copy()
    data[~mask] = 0
    return Image(data, None if mask.all() else mask, image.channels), (top, left)


def crop_regions(image: Image, regions: Sequence[Region]) -> list[tuple[Image, tuple[int, int]]]:
    """Crop `image` to the bounding box of each region.

    Returns
    -------
    list of (Image, (int, int))
        Each crop and its (top, left) in `image`. The crop's mask is the region intersected with
        the mask of `image`, or None if that covers the crop. Pixels outside it are 0.
    """
    crops = []
    for region in regions:
        with prefix_errors(region.origin or "`regions`"):
            crops.append(_crop_region(image, region))
    return crops
