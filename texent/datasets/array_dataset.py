"""Data sets given as a list of arrays or of individual files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from unicodedata import normalize

import numpy as np

from texent._utils.errors import TexentError, format_count, format_truncated_list, prefix_errors
from texent.datasets.directory import index_files
from texent.datasets.index import DatasetIndex, ImageSource, create_array_source
from texent.datasets.inputs import get_absolute_path, is_path
from texent.images.intensity import parse_intensity_range


@dataclass(frozen=True, eq=False, repr=False)
class ArrayDataset:
    """A data set of images in memory or of individual files. It is hashed by identity.

    Parameters
    ----------
    images : sequence
        Arrays, Pillow images, `Image` objects or file paths, or an array of stacked images.
    labels, groups : sequence, optional
        One scalar per image, which is converted to text. None and NaN mean no value.
    targets : sequence of float, optional
        One number to predict per image.
    title, range, skip_bad
        As in `Dataset`.
    """

    images: Any
    labels: Any = None
    groups: Any = None
    targets: Any = None
    title: str = "arrays"
    range: str | None = None
    skip_bad: bool = False

    crop: ClassVar[None] = None
    resize: ClassVar[None] = None
    classes: ClassVar[None] = None
    path: ClassVar[None] = None

    def __post_init__(self) -> None:
        if self.range is not None:
            parse_intensity_range(self.range)
        if isinstance(self.images, np.ndarray) and self.images.ndim == 2:
            raise TexentError(
                f"`images` must be a list or stack of images, not an array of shape "
                f"{self.images.shape}."
            )
        # Lists can be read repeatedly, unlike iterators.
        object.__setattr__(self, "images", _convert_to_list("images", self.images))
        if not self.images:
            raise TexentError("no images were given.")
        for key in "labels", "groups", "targets":
            if getattr(self, key) is not None:
                values = _convert_to_list(key, getattr(self, key))
                if len(values) != len(self.images):
                    raise TexentError(
                        f"`{key}` has {format_count(len(values), 'value')} for "
                        f"{format_count(len(self.images), 'image')}."
                    )
                object.__setattr__(self, key, values)

    def __repr__(self) -> str:
        return f"<ArrayDataset '{self.title}': {format_count(len(self.images), 'image')}>"

    def _create_sources(self, high_bit_depth: bool) -> list[ImageSource]:
        paths = {item: get_absolute_path(item) for item in self.images if is_path(item)}
        files = index_files(list(paths.values()))
        if masks := [os.fspath(item) for item, path in paths.items() if path not in files]:
            raise TexentError(f"these are masks of other `images`: {format_truncated_list(masks)}.")
        return [
            files[paths[item]]._replace(name=Path(item).as_posix())
            if is_path(item)
            else create_array_source(position, item, high_bit_depth)
            for position, item in enumerate(self.images)
        ]

    def build_index(self, from_pixels: bool = False) -> DatasetIndex:
        """List the images. `from_pixels` has no effect, since there are no bundled measurements."""
        sources = self._create_sources(self.range is not None)
        dtypes = {source.image.data.dtype for source in sources if source.image is not None}
        if len(dtypes) > 1:  # A dark image of a high-bit-depth data set was taken for 8-bit.
            sources = self._create_sources(True)
        for position, source in enumerate(sources):
            with prefix_errors(source.name):
                sources[position] = source._replace(
                    label=_convert_to_text("labels", self.labels[position]) if self.labels else "",
                    group=_convert_to_text("groups", self.groups[position]) if self.groups else "",
                    target=_convert_to_target(self.targets[position]) if self.targets else None,
                )
        return DatasetIndex(self.title, sources)


def _convert_to_list(key: str, values: object) -> list[Any]:
    if isinstance(values, str | bytes | Mapping | set) or not np.iterable(values):
        raise TexentError(
            f"`{key}` must be a sequence with one item per image, not {type(values).__name__}."
        )
    return list(values)


def _convert_to_text(key: str, value: Any) -> str:
    if not isinstance(value, str | bytes) and np.iterable(value):
        raise TexentError(f"each item of `{key}` must be a scalar, not {type(value).__name__}.")
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return ""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return normalize("NFC", text)


def _convert_to_target(value: Any) -> float:
    try:
        if np.isfinite(target := float(value)):
            return target
    except TypeError, ValueError:
        pass
    raise TexentError(f"each item of `targets` must be a finite number, not {value!r}.")
