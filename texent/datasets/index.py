"""The files of a data set, with their labels, groups, splits, masks and regions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from numpy.typing import ArrayLike

from texent._utils.errors import prefix_errors
from texent.datasets.regions import Region
from texent.images.image import Image, convert_array
from texent.images.metadata import ImageMetadata
from texent.images.readers import ReadOptions

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
}
_SPLIT_AFFIXES = re.compile(r"^(seg|data|images?)[ _-]|[ _-]?(set|data|images)$")


class ImageSource(NamedTuple):
    """One image file or array."""

    name: str  # As outputs show it: the path relative to the data set's directory.
    path: str = ""
    label: str = ""
    group: str = ""
    split: str = ""  # "train", "test" or, before `resolve_validation_split`, "validation".
    masks: tuple[str, ...] = ()
    expected_metadata: ImageMetadata | None = None  # From a benchmark's catalogue.
    image: Image | None = None  # Pixels in memory, instead of a path.
    target: float | None = None
    regions: tuple[Region, ...] = ()  # If empty, the whole image is one sample.


@dataclass
class DatasetIndex:
    """The sources of a data set, and notes on how they were found."""

    name: str
    sources: list[ImageSource]
    notes: list[str] = field(default_factory=list)
    benchmark: str | None = None
    partial: bool = False  # A subset of the benchmark that papers use.
    read_options: ReadOptions = field(default_factory=ReadOptions)
    manifest: str = ""  # The path of the manifest, if the sources come from one.

    @property
    def bundled(self) -> bool:
        """Whether the bundled measurements replace a benchmark's absent images."""
        return self.benchmark is not None and not self.sources[0].path


def create_array_source(
    position: int, array: ArrayLike | Image, high_bit_depth: bool
) -> ImageSource:
    """Return the source of an array, Pillow image or `Image` at `position` in a list."""
    name = f"array {position}"
    with prefix_errors(name):
        return ImageSource(name, image=convert_array(array, high_bit_depth=high_bit_depth))


def parse_split_name(name: str) -> str:
    """Return the split that a name such as "Training Set" or "seg_test" denotes, or ""."""
    return _SPLITS.get(_SPLIT_AFFIXES.sub("", name.casefold()), "")


def resolve_validation_split(sources: Sequence[ImageSource]) -> tuple[list[ImageSource], list[str]]:
    """Assign validation images to the training split, or to the test split if there is none."""
    splits = {source.split for source in sources}
    if "validation" not in splits:
        return list(sources), []
    split = "train" if "test" in splits else "test"
    resolved = [s._replace(split=split) if s.split == "validation" else s for s in sources]
    return resolved, [f"The validation images count as {split} images."]
