"""Data sets given by a benchmark's name or a path."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from texent._utils import limits
from texent._utils.errors import TexentError, build_unknown_name_error, prefix_errors
from texent._utils.settings import Settings
from texent.datasets.benchmarks import BENCHMARKS, index_benchmark
from texent.datasets.index import DatasetIndex, ImageSource
from texent.datasets.inputs import get_absolute_path, index_path
from texent.datasets.labels import (
    assign_groups,
    assign_labels,
    compile_pattern,
    list_labels,
    normalize_unicode,
)
from texent.datasets.region_files import (
    attach_regions,
    check_unused_annotations,
    read_region_files,
    remove_label_images,
)
from texent.images.intensity import parse_intensity_range
from texent.images.readers import ReadOptions


class Dataset(Settings):
    """A benchmark by name, or a directory, manifest or image by path.

    Parameters
    ----------
    name, path : str, optional
        The benchmark or the path. Exactly one is required.
    title : str, optional
        The name in results.
    labels, groups : str, optional
        Regular expressions whose first capture group in an image's name is its label or group.
    classes : int, optional
        Use only this number of classes, in the order of their first image.
    crop : int, optional
        Side of the square to which each image is cropped.
    resize : int, optional
        Side of the square to which each image of a benchmark is resampled (bicubic).
    range : str, optional
        The intensity range of high-bit-depth images.
    skip_bad : bool, default False
        Whether to continue without the files that cannot be used.
    regions : str, optional
        A file or directory of region annotations, or "none" to ignore those beside the images.
    alpha, mask_orientation : str
        As in `ReadOptions`.
    """

    name: str | None = None
    path: str | None = None
    title: str | None = None
    labels: str | None = None
    groups: str | None = None
    classes: int | None = Field(default=None, ge=2, le=10**6)
    crop: int | None = Field(default=None, ge=1, le=2**15)
    resize: int | None = Field(default=None, ge=1, le=2**12)
    range: str | None = None
    skip_bad: bool = False
    regions: str | None = None
    alpha: Literal["auto", "mask", "band"] = "auto"
    mask_orientation: Literal["auto", "stored", "displayed"] = "auto"

    def model_post_init(self, context: object, /) -> None:
        """Validate the name, the range and the patterns."""
        if (self.name is None) == (self.path is None):
            raise TexentError("give either a benchmark's name or a path.")
        if self.name is not None and self.name.lower() not in BENCHMARKS:
            raise build_unknown_name_error("data set", self.name, BENCHMARKS)
        if self.name is not None and self._get_regions_path():
            raise TexentError(f"`regions` needs a path, not the benchmark '{self.name}'.")
        if self.resize and (self.name is None or self.crop):
            raise TexentError("`resize` requires a benchmark, and cannot be combined with `crop`.")
        if self.range is not None:
            parse_intensity_range(self.range)
        for key, pattern in ("labels", self.labels), ("groups", self.groups):
            if pattern is not None:
                compile_pattern(key, pattern)

    def _get_regions_path(self) -> Path | None:
        if not self.regions or self.regions.casefold() == "none":
            return None
        return get_absolute_path(self.regions)

    def build_index(self, from_pixels: bool = False) -> DatasetIndex:
        """List the images. With `from_pixels`, a benchmark's images must be installed."""
        if self.name is not None:
            index = index_benchmark(BENCHMARKS[self.name.lower()], from_pixels)
            with prefix_errors(self.name):
                index = self._apply_patterns(index)
        else:
            with prefix_errors(self.path):
                index = self._index_path(get_absolute_path(self.path or ""))
        sources = list(map(normalize_unicode, index.sources))
        name = index.name
        if self.classes:
            with prefix_errors(self.path or self.name):
                sources = _select_first_classes(sources, self.classes)
            name += f"-{self.classes}"
        options = ReadOptions(alpha=self.alpha, mask_orientation=self.mask_orientation)
        return replace(index, name=self.title or name, sources=sources, read_options=options)

    def _index_path(self, path: Path) -> DatasetIndex:
        directory = path if path.is_dir() else path.parent
        regions_path = self._get_regions_path()
        files = read_region_files(regions_path, directory) if regions_path else None
        index = index_path(path, files.label_images if files else frozenset())
        if self.labels:
            index = assign_labels(index, self.labels)
        has_regions = any(source.regions for source in index.sources)
        if files and has_regions:
            raise TexentError("lists regions itself, so `regions` cannot be set.")
        if self.regions and not (files and files.label_images):
            index = remove_label_images(index)
        if files:
            index = attach_regions(index, files, directory, not path.is_dir(), bool(self.labels))
        elif not self.regions and not has_regions:
            check_unused_annotations(path, index.sources)
        if self.groups:
            index = assign_groups(index, self.groups)
        return _drop_single_class_split(index)

    def _apply_patterns(self, index: DatasetIndex) -> DatasetIndex:
        if self.labels:
            index = assign_labels(index, self.labels)
        return assign_groups(index, self.groups) if self.groups else index


def _drop_single_class_split(index: DatasetIndex) -> DatasetIndex:
    """Remove the split of an anomaly detection data set, whose training images are all normal."""
    training = set(list_labels(source for source in index.sources if source.split == "train"))
    test = set(list_labels(source for source in index.sources if source.split == "test"))
    if len(training) != 1 or not training < test or "" in test:
        return index
    note = (
        f"The given split is not used: it trains on the class '{training.pop()}' alone, and a "
        "classifier needs examples of every class."
    )
    sources = [source._replace(split="") for source in index.sources]
    return replace(index, sources=sources, notes=[*index.notes, note])


def _select_first_classes(sources: list[ImageSource], class_count: int) -> list[ImageSource]:
    labels = list(dict.fromkeys(list_labels(sources)))
    limits.check_range("`classes`", class_count, 2, len(labels))
    selected = set(labels[:class_count])
    return [
        source._replace(regions=tuple(r for r in source.regions if r.label in selected))
        for source in sources
        if selected.intersection(list_labels([source]))
    ]
