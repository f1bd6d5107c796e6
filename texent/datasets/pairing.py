"""Matching of masks and annotation files to images by their paths."""

import re
import string
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import filterfalse
from pathlib import Path
from unicodedata import normalize

import numpy as np

from texent._utils.arrays import Array
from texent._utils.errors import TexentError, format_truncated_list
from texent.datasets.files import read_preview, remove_image_suffix
from texent.datasets.index import parse_split_name


def _compile_marker(words: str) -> re.Pattern[str]:
    """Match one of `words` between separators or digits, with the separator before it."""
    return re.compile(rf"(?:^|[ ._-]+|(?<=\d))({words})(?![a-z])", re.IGNORECASE)


_MASK_MARKER = _compile_marker(
    "(?:masks?|segmentations?|segs?|ground[ _-]?truths?|gt|labels?|annotations?|anns?|rois?"
    "|regions?)(?:tr|ts|class|object)?"
)
_IMAGE_MARKER = _compile_marker(
    "(?:jpeg)?images?(?:tr|ts)?|imgs?|photos?|volumes?|scans?|originals?|(?<=_)0000$"
)
_TRAILING_TOKEN = re.compile(r"[ ._-]+[^ ._-]+$")
_MODALITY_TOKEN = re.compile(r"(?<=\d)[ ._-]+([a-z][^ ._-]*|000\d)$")  # As in case1_t2.
_OME_INFIX = re.compile(r"\.ome(?![a-z])")
_VOLUME_SUFFIXES = ".nii", ".nii.gz", ".nrrd"
_SEPARATORS = " ._-"
_MAX_MASK_VALUE_COUNT = 16
_MIN_EXTREME_FRACTION = 0.9
_MAX_UNMARKED_VALUE_COUNT = 8
_INSPECTED_PAIR_COUNT = 3


def _split_name(name: str) -> tuple[list[str], str]:
    """Return the directories and the stem of a relative path, in lower case."""
    *directories, file_name = normalize("NFC", name).lower().split("/")
    return directories, _OME_INFIX.sub("", remove_image_suffix(file_name))


def parse_case_name(name: str) -> str:
    """Return the stem of a volume such as case1_t2.nii without its modality, or ""."""
    if not name.lower().endswith(_VOLUME_SUFFIXES):
        return ""
    token = _MODALITY_TOKEN.search(stem := _split_name(name)[1])
    return stem[: token.start()] if token else ""


def _remove_marker(marker: re.Pattern[str], text: str, count: int = 1) -> str:
    return marker.sub("", text, count=count).strip(_SEPARATORS)


@cache
def _normalize_directory(name: str) -> str:
    """Reduce both train_images and train_masks to train."""
    return _remove_marker(_IMAGE_MARKER, _remove_marker(_MASK_MARKER, name))


def _iterate_image_stems(stem: str) -> Iterator[str]:
    """Yield the stems that the image of a mask may have, the most specific first."""
    yield stem
    markers = list(_MASK_MARKER.finditer(stem))
    for marker in reversed(markers):  # An image's own stem may have one, as roi1 does.
        remainder = (stem[: marker.start()] + stem[marker.end() :]).strip(_SEPARATORS)
        yield remainder
        yield stem[: marker.start()] or _TRAILING_TOKEN.sub("", remainder)
    yield _remove_marker(_MASK_MARKER, stem, 0) if markers else _TRAILING_TOKEN.sub("", stem)


def _is_subsequence(short: Sequence[str], long: Sequence[str]) -> bool:
    remaining = iter(long)
    return all(item in remaining for item in short)


class ImageMatcher:
    """Finds the images that the relative path of a mask or an annotation refers to.

    Parameters
    ----------
    names : iterable of str
        The relative paths of the images.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_stem: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(dict)
        self._by_alias: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(dict)
        self._by_case: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(dict)
        self._directory_names: set[str] = set()
        for name in names:
            directories, stem = _split_name(name)
            key = tuple(filter(None, map(_normalize_directory, directories)))
            self._directory_names.update(key)
            self._by_stem[stem].setdefault(key, []).append(name)
            if case := parse_case_name(name):
                self._by_case[case].setdefault(key, []).append(name)
            # The empty alias lets patient1/mask.nii match each image in patient1.
            for alias in {_remove_marker(_IMAGE_MARKER, stem), ""}:
                self._by_alias[alias].setdefault(key, []).append(name)

    def find_images(self, name: str, exact_stem: bool = False) -> list[str]:
        """Return the images of `name`: none, or those of one stem or case in one directory.

        Directories match if they are equal without words such as images and masks. Failing that,
        one path may omit directories of the other, if only one image then fits. With
        `exact_stem`, suffixes such as _mask are not removed from the stem.
        """
        directories, stem = _split_name(name)
        key = tuple(
            normalized
            for directory in directories
            if (normalized := _normalize_directory(directory)) in self._directory_names
            or normalized == directory
        )
        stems = [stem] if exact_stem else list(_iterate_image_stems(stem))
        # A mask that names a modality itself does not belong to the other modalities of its case.
        case = _remove_marker(_MASK_MARKER, stem)
        tables = [
            table.get(candidate, {})
            for candidate in stems
            for table in (self._by_stem, self._by_case, self._by_alias)
            if table is not self._by_case or candidate == case
        ]
        for table in tables:
            if key in table:
                return table[key]
        for table in tables:
            matches = [
                images
                for image_key, images in table.items()
                if _is_subsequence(key, image_key) or _is_subsequence(image_key, key)
            ]
            if len(matches) > 1:
                candidates = format_truncated_list(images[0] for images in matches)
                raise TexentError(f"{name} could belong to any of {candidates}.")
            if matches and table is not self._by_alias.get(""):
                return matches[0]
        return []


def _has_mask_content(path: Path) -> bool:
    """Return whether an image has few values or is nearly binary, as a lossy mask is."""
    if (image := read_preview(path)) is None:
        return True
    values, counts = np.unique(image.data, return_counts=True)
    if len(values) <= _MAX_MASK_VALUE_COUNT:
        return True
    fractions = (values - float(values[0])) / (float(values[-1]) - float(values[0]))
    is_extreme = (fractions < 1 / 16) | (fractions > 15 / 16)
    return bool(counts[is_extreme].sum() >= _MIN_EXTREME_FRACTION * counts.sum())


def _find_markers(name: str) -> tuple[tuple[str, ...], str]:
    """Return the mask words in the stem of `name`, and its innermost directory that has one."""
    directories, stem = _split_name(name)
    marked = (d for d in reversed(directories) if _MASK_MARKER.search(d))
    return tuple(_MASK_MARKER.findall(stem)), next(filterfalse(parse_split_name, marked), "")


def _has_sibling_image(name: str, stems: Collection[tuple[str, str]]) -> bool:
    stem = _split_name(name)[1]
    directory = name.rpartition("/")[0]
    return any((directory, other) in stems for other in set(_iterate_image_stems(stem)) - {stem})


def _select_marked_masks(root: Path, names: Sequence[str]) -> tuple[set[str], list[str]]:
    """Return the files with a mask word in their path that are masks, and those that are not."""
    if not _MASK_MARKER.search(" ".join(names).replace("/", " ")):
        return set(), []
    stems = {(name.rpartition("/")[0], _split_name(name)[1]) for name in names}
    groups = defaultdict(list)
    for name in names:
        if any(markers := _find_markers(name)):
            groups[markers].append(name)
    masks: set[str] = set()
    samples: list[str] = []
    for (words, _), group in groups.items():
        is_paired = "mask" in words and any(_has_sibling_image(name, stems) for name in group)
        if is_paired or _has_mask_content(root / group[0]):
            masks.update(group)
        else:
            samples += group
    return masks, samples


def _has_label_values(data: Array) -> bool:
    """Return whether `data` has a few values, or two with a soft edge between them.

    This is stricter than `_has_mask_content`, which a dark fluorescence channel also passes.
    """
    counts = np.unique(data, return_counts=True)[1]
    return bool(
        len(counts) <= _MAX_UNMARKED_VALUE_COUNT or counts[1:-1].sum() < min(counts[0], counts[-1])
    )


def _is_mask_of_image(mask_path: Path, image_path: Path) -> bool:
    mask = read_preview(mask_path)
    if mask is None or not _has_label_values(mask.data):
        return False
    image = read_preview(image_path)
    return (
        image is not None
        and sorted(image.shape) == sorted(mask.shape)  # EXIF orientation may swap the sides.
        and not _has_label_values(image.data)
    )


def _select_unmarked_masks(root: Path, names: Sequence[str]) -> list[str]:
    """Return the masks such as 1.png or 1_tumour.png beside 1.jpg, which only pixels reveal."""
    by_stem = defaultdict(list)
    for name in names:
        by_stem[name.removesuffix(".gz").rpartition(".")[0]].append(name)
    pairs_by_ending = defaultdict(list)
    for stem, files in by_stem.items():
        prefix = stem.rstrip(string.ascii_letters)
        for base in {stem, prefix.rstrip(_SEPARATORS)} if prefix[-1:] in _SEPARATORS else {stem}:
            for name in files:
                if image := next((n for n in by_stem.get(base, ()) if n != name), None):
                    pairs_by_ending[name[len(base) :]].append((name, image))
    masks = {
        name
        for pairs in pairs_by_ending.values()
        if all(_is_mask_of_image(root / m, root / i) for m, i in pairs[:_INSPECTED_PAIR_COUNT])
        for name, _ in pairs
    }
    return [name for name in names if name in masks]


def select_masks(root: Path, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the masks among the image files `names` below `root`, and notes.

    A mask has a word such as mask or ground_truth in its stem or in a directory's name, or is
    named after an image beside it. Since a sample can have such a name too, the pixels of the
    first files decide for each kind of name.
    """
    masks, samples = _select_marked_masks(root, names)
    unmarked = _select_unmarked_masks(root, [name for name in names if name not in masks])
    masks.update(unmarked)
    descriptions = {
        "These files are named like masks but hold textures, so they are samples": [
            name for name in samples if name not in masks
        ],
        "These files are named after an image but hold no texture, so they are masks": unmarked,
    }
    notes = [
        f"{text}: {format_truncated_list(files, 3)}."
        for text, files in descriptions.items()
        if files
    ]
    return [name for name in names if name in masks], notes


def pair_masks(images: Sequence[str], masks: Sequence[str]) -> dict[str, list[str]]:
    """Return the masks of each image that has any. Masks without an image are omitted."""
    pairs = defaultdict(list)
    if masks:
        matcher = ImageMatcher(images)
        for mask in masks:
            for image in matcher.find_images(mask):
                pairs[image].append(mask)
    return dict(pairs)
