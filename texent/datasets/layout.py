"""Inference of classes, groups and splits from the names of directories and files."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from texent._utils.errors import format_truncated_list
from texent._utils.text import get_natural_sort_key
from texent.datasets.files import read_preview
from texent.datasets.index import ImageSource, parse_split_name

_LABEL_PATTERNS = (
    r"^(.+?)[ _-]+\(?\d+\)?\.\w+$",
    r"^([^_]+)_",
    r"^([^-]+)-",
    r"^([A-Za-z]+)",
    r"^(.+)\.\w+$",
)
# One image per class is plausible for a few images that are each large enough for many windows.
_MIN_SINGLE_IMAGE_SIDE = 256
_MAX_SINGLE_IMAGE_COUNT = 200


def _select_grouped_classes(subdirectories: dict[str, set[str]]) -> set[str]:
    """Return the classes whose subdirectories are groups: all, if most classes have several."""
    several = {label for label, names in subdirectories.items() if len(names) > 1}
    return set(subdirectories) if 2 * len(several) > len(subdirectories) else several


def _describe_layout(
    subdirectories: dict[str, set[str]], grouped: set[str], depth: int
) -> list[str]:
    if not any(subdirectories.values()):
        return []
    description = "The top directories are the classes"
    if grouped == set(subdirectories):
        description += ", and their subdirectories the groups"
    elif grouped:
        description += f", and those in {format_truncated_list(sorted(grouped))} the groups"
    notes = [f"{description}; `labels` and `groups` choose otherwise."]
    names = [name for label in grouped for name in subdirectories[label]]
    if len(set(names)) < len(names):
        notes.append(
            "Subdirectories of one name in several classes are separate groups. If they are one "
            f"specimen, pass `groups` '^{'[^/]+/' * depth}([^/]+)/'."
        )
    return notes


def infer_directory_labels(
    directories: set[str],
) -> tuple[dict[str, tuple[str, str, str]], list[str]]:
    """Return the (label, group, split) of each directory, and notes on any choice made."""
    splits, paths = {}, {}
    for directory in directories:
        parts = directory.split("/") if directory else []
        splits[directory] = next(filter(None, map(parse_split_name, parts)), "")
        paths[directory] = [part for part in parts if not parse_split_name(part)]
    # Directories that contain every image, such as an unpacked archive's, are not classes.
    nested = [path for path in paths.values() if path]
    levels = zip(*nested, strict=False)
    common_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    if common_depth and all(len(path) == common_depth for path in nested):
        common_depth -= 1
    paths = {directory: path[common_depth:] for directory, path in paths.items()}
    subdirectories: dict[str, set[str]] = defaultdict(set)
    for path in filter(None, paths.values()):
        subdirectories[path[0]].update(path[1:2])
    grouped = _select_grouped_classes(subdirectories)
    assignments = {
        directory: (
            "".join(path[:1]),
            "/".join(path[:2]) if path[1:] and path[0] in grouped else "",
            splits[directory],
        )
        for directory, path in paths.items()
    }
    group_depth = common_depth + (2 if any(splits.values()) else 1)
    return assignments, _describe_layout(subdirectories, grouped, group_depth)


def _allows_one_image_per_class(sources: Sequence[ImageSource]) -> bool:
    previews = (read_preview(Path(source.path)) for source in sources)
    return len(sources) <= _MAX_SINGLE_IMAGE_COUNT and all(
        image is not None and min(image.shape) >= _MIN_SINGLE_IMAGE_SIDE for image in previews
    )


def _anchor_to_file_name(pattern: str) -> str:
    pattern = "(?:^|/)" + pattern[1:].replace("(.+", "([^/]+", 1)
    return pattern if pattern.endswith("$") else pattern + "[^/]*$"


def suggest_label_patterns(sources: Sequence[ImageSource]) -> str:
    """Return advice on the `labels` patterns that fit the names of unlabelled `sources`."""
    patterns: Sequence[str] = _LABEL_PATTERNS
    if any("/" in source.name for source in sources):
        patterns = list(map(_anchor_to_file_name, patterns))
    advice: dict[int, str] = {}
    single_image_advice = ""
    for pattern in patterns:
        counts = Counter(match[1] for s in sources if (match := re.search(pattern, s.name)))
        if counts.total() < len(sources) or len(counts) < 2:
            continue
        labels = format_truncated_list(sorted(counts, key=get_natural_sort_key))
        text = f"`labels` '{pattern}' gives {len(counts)} classes: {labels}."
        if len(counts) == len(sources):
            single_image_advice = single_image_advice or text
        elif 2 * list(counts.values()).count(1) <= len(counts) < min(advice, default=len(sources)):
            advice[len(counts)] = text
    if advice:
        return " ".join(advice.values())
    general_advice = (
        "Put each class in a directory, list the images in a manifest, or set `labels`."
    )
    if single_image_advice and _allows_one_image_per_class(sources):
        return (
            f"{general_advice} If each image is a class of its own, the images are large enough "
            f"to be cut into windows: {single_image_advice}"
        )
    return general_advice
