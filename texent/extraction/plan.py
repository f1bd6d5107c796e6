"""The extraction plan, chosen so that bit depth, size and mask outline cannot reveal a class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import isqrt
from statistics import median_high, median_low

from texent._kernels.masks import Shape
from texent._utils.errors import TexentError
from texent.extraction.records import ImageRecord
from texent.images.image import GREY, RGB
from texent.images.intensity import infer_intensity_range, is_flattened, parse_intensity_range
from texent.images.metadata import ImageMetadata
from texent.images.windows import Sampling

_THUMBNAIL_SIDE = 32
_MIN_TILE_SIDE = 6
_MIN_MEASURED_SIDE = 16  # Every built-in descriptor accepts a window of this side.
_MAX_REGION_TILE_SIDE = 64  # Larger windows would blur the class boundaries of a map.


@dataclass(frozen=True, kw_only=True)
class ExtractionPlan:
    """Everything that determines the windows of an image. A model stores its plan."""

    sampling: Sampling = Sampling()
    shape: Shape | None = None  # of a window; None measures each image or mask whole
    tiled: bool = False  # Windows only equalize sizes, so results are reported per image.
    mirrored_side: int = 0  # All windows with a shorter side are mirrored to this one.
    crop: int | None = None
    resize: int | None = None  # Only a config's benchmarks have it, so no model stores it.
    channels: tuple[str, ...] = GREY
    masked: bool = False  # Unmasked images are measured with a full mask.
    area: int | None = None  # of the training masks, if they were measured whole
    range: str | None = None
    depth: str | None = None  # of the high-bit-depth training images
    span: float | None = None  # of their values, or of the range if that is wider
    pad: bool = False  # Images of at least half the window's side are mirrored to its size.
    perturbation: str | None = None  # applied to each window, for robustness or augmentation
    window_step: int = 1  # Only every n-th window of an image is measured.
    image_step: int = 1  # About one image in n is measured; see `includes_image`.
    # The windows of one tile of a map, instead of `sampling`. Descriptors may approximate their
    # measurements, so these are never cached.
    map_corners: tuple[tuple[int, int], ...] = ()

    def includes_image(self, metadata: ImageMetadata) -> bool:
        """Return whether an image is measured. The choice depends only on its digest."""
        return self.image_step == 1 or int(metadata.digest[-8:], 16) % self.image_step == 0

    def is_other_scale(self, metadata: ImageMetadata) -> bool:
        """Return whether the range would flatten the image, or clip most of its values."""
        if not metadata.is_high_bit_depth or self.span is None:
            return False
        is_flat = metadata.depth != self.depth and is_flattened(metadata, self.range)
        return is_flat or metadata.robust_high - metadata.robust_low > 4 * self.span

    def get_size(self, metadata: ImageMetadata) -> Shape:
        """Return the height and width of an image after cropping or resizing."""
        side = self.crop or self.resize
        return (side, side) if side else (metadata.height, metadata.width)

    def get_window_side(self) -> int:
        """Return the side of a square that represents one training sample."""
        return min(self.shape) if self.shape else isqrt(self.area or 64**2)


@dataclass(frozen=True)
class ExtractionOptions:
    """User-specified extraction options. Unset values are inferred from image metadata."""

    sampling: Sampling = Sampling()
    crop: int | None = None
    range: str | None = None
    skip_bad: bool = False
    for_learning: bool = False
    resize: int | None = None


def _resolve_intensity(records: Sequence[ImageRecord], requested: str | None) -> ExtractionPlan:
    high_depth = [record for record in records if record.metadata.is_high_bit_depth]
    if high_depth and len(high_depth) < len(records) and not requested:
        eight_bit = next(record for record in records if not record.metadata.is_high_bit_depth)
        raise TexentError(
            f"{eight_bit.name} is 8-bit, but {high_depth[0].name} has high-bit-depth "
            f"{high_depth[0].metadata.depth} pixels. Set the range of the high-bit-depth files, "
            "such as `range=16-bit` or `range=0:4095`."
        )
    if not (high_depth or requested):
        return ExtractionPlan()
    training = [record for record in high_depth if record.source.split != "test"] or high_depth
    metadata = [record.metadata for record in training]
    intensity_range = requested or infer_intensity_range(metadata)
    low, high = parse_intensity_range(intensity_range)
    span = max([high - low, *(image.robust_high - image.robust_low for image in metadata)])
    depth = metadata[0].depth if metadata else None
    return ExtractionPlan(range=intensity_range, depth=depth, span=span)


def _resolve_channels(records: Sequence[ImageRecord]) -> tuple[str, ...]:
    """Return the most common layout. Grey and RGB images together count as RGB."""
    counts = Counter(record.metadata.channels for record in records)
    most_common = counts.most_common(1)[0][0]
    return RGB if most_common == GREY and RGB in counts else most_common


def _drop_thumbnails(sizes: Sequence[Shape], labels: Sequence[str]) -> list[Shape]:
    """Exclude a minority of images that are much smaller than the others, but never a class."""
    sides = sorted(map(min, sizes))
    min_side = min(_THUMBNAIL_SIDE, median_low(sides) // 2)
    for max_count, max_ratio in (max(1, len(sides) // 20), 2), (len(sides) // 5, 4):
        for count in range(1, min(max_count, (len(sides) - 1) // 2) + 1):
            if sides[count] > max_ratio * sides[count - 1]:
                min_side = max(min_side, sides[count])
    sides_by_class = defaultdict(list)
    for label, size in zip(labels, sizes, strict=True):
        sides_by_class[label].append(min(size))
    class_sides = [median_high(values) for values in sides_by_class.values() if len(values) > 1]
    min_side = min([min_side, *(side // 2 for side in class_sides if side < min_side)])
    return [size for size in sizes if min(size) >= min_side]


def _drop_undersized_masks(records: Sequence[ImageRecord]) -> list[ImageRecord]:
    files = [list(group) for _, group in groupby(records, lambda record: record.source.name)]
    undersized = find_undersized_masks([[record.metadata for record in file] for file in files])
    return [
        record for index, file in enumerate(files) if index not in undersized for record in file
    ]


def _get_thickness(metadata: ImageMetadata) -> float:
    return metadata.thickness or min(metadata.height, metadata.width)


def _choose_tile_side(records: Sequence[ImageRecord]) -> int:
    """Return a side that fits into three quarters of each class's masks.

    A stack counts with its thickest mask, because the end slices of any lesion are thin.
    """
    by_class: dict[str, dict[object, float]] = defaultdict(lambda: defaultdict(float))
    for record in records:
        thicknesses, key = by_class[record.label], (record.source.name, record.metadata.region)
        thicknesses[key] = max(thicknesses[key], _get_thickness(record.metadata))
    quartiles = [sorted(values.values())[len(values) // 4] for values in by_class.values()]
    return max(int(min(quartiles)), _MIN_TILE_SIDE)


def _build_tiled_plan(
    plan: ExtractionPlan, shape: Shape, cause: str
) -> tuple[ExtractionPlan, list[str]]:
    note = (
        f"{cause} is covered with {shape[1]}×{shape[0]} windows, whose results are averaged. "
        "Set `window` or `whole` to change this."
    )
    mirrored_side = _MIN_MEASURED_SIDE if min(shape) < _MIN_MEASURED_SIDE else 0
    return replace(plan, shape=shape, tiled=True, mirrored_side=mirrored_side), [note]


def resolve_plan(
    records: Sequence[ImageRecord], options: ExtractionOptions
) -> tuple[ExtractionPlan, list[str]]:
    """Return the plan for a data set, and a note on each choice that the user did not make."""
    plan = replace(
        _resolve_intensity(records, options.range),
        sampling=options.sampling,
        crop=options.crop,
        resize=options.resize,
        channels=_resolve_channels(records),
    )
    metadata = [record.metadata for record in records]
    has_masks = any(image.area for image in metadata)
    if window := options.sampling.window:
        return replace(plan, shape=(window, window)), []
    if options.sampling.whole:
        return replace(plan, masked=has_masks), []
    if metadata[0].region is not None:
        side = min(_choose_tile_side(records), _MAX_REGION_TILE_SIDE)
        return _build_tiled_plan(plan, (side, side), "Each region")

    if has_masks:
        records = _drop_undersized_masks(records)
        metadata = [record.metadata for record in records]
    sizes = _drop_thumbnails(list(map(plan.get_size, metadata)), [r.label for r in records])
    heights, widths = zip(*sizes, strict=True)
    shape = min(heights), min(widths)
    if options.for_learning and len({record.label for record in records}) == len(records):
        smallest = min(*shape, isqrt(min(image.pixel_count for image in metadata)))
        side = min(*shape, max(_THUMBNAIL_SIDE, min(128, smallest // 4)))
        note = f"Each class has one image, so it is cut into {side}×{side} windows."
        return replace(plan, sampling=Sampling(window=side), shape=(side, side)), [note]
    if has_masks and len({(image.area, image.thickness) for image in metadata}) == 1:
        return replace(plan, masked=True, area=metadata[0].area), []
    if has_masks:
        side = min(_choose_tile_side(records), *shape)
        return _build_tiled_plan(plan, (side, side), "Masks differ in area or outline, so each")
    if len(set(sizes)) > 1:
        return _build_tiled_plan(plan, shape, "Images differ in size, so each")
    return replace(plan, shape=shape), []


def find_undersized_masks(files: Sequence[Sequence[ImageMetadata]]) -> dict[int, str]:
    """Return the files whose largest mask has fewer than min(1024, median / 8) pixels."""
    areas = {
        index: max(image.pixel_count for image in images)
        for index, images in enumerate(files)
        if images and images[0].region is None
    }
    median = median_low(areas.values() or [0])
    return {
        index: f"its mask has {area:,} pixels, but the median is {median:,}"
        for index, area in areas.items()
        if area < min(_THUMBNAIL_SIDE**2, median / 8) and files[index][0].area
    }
