"""Listing and reading the files of a data set."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson

from texent._utils import limits
from texent._utils.errors import TexentError
from texent._utils.files import DEFAULT_RESULTS_DIRECTORY
from texent._utils.text import get_natural_sort_key
from texent.images.formats import IMAGE_SUFFIXES, UNSUPPORTED_IMAGE_SUFFIXES, has_image_content
from texent.images.image import Image
from texent.images.readers import read_image_file

# Unsupported formats are listed too, so that reading them fails instead of dropping them.
_LISTED_SUFFIXES = tuple(
    sorted({*IMAGE_SUFFIXES, *UNSUPPORTED_IMAGE_SUFFIXES}, key=len, reverse=True)
)
_IGNORED_DIRECTORIES = "__MACOSX", "@eaDir", "$RECYCLE.BIN", DEFAULT_RESULTS_DIRECTORY
_MAP_SUFFIXES = tuple(
    f"-{kind}{suffix}"
    for kind in ("classes", "overlay", "probabilities", "unknown", "values")
    for suffix in (".png", ".tif")
)
MAP_MARKER = "Map written by texent"  # the description in the header of each file of a map
_MAP_HEADER_BYTES = 2048
_STRING_OR_NON_FINITE = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')


def has_image_suffix(name: str) -> bool:
    """Return whether a file name ends in the suffix of an image format."""
    return name.lower().endswith(_LISTED_SUFFIXES)


def remove_image_suffix(name: str) -> str:
    """Return a file name without its image suffix, which may have two parts as in .nii.gz."""
    lowered = name.lower()
    return next((name[: -len(s)] for s in _LISTED_SUFFIXES if lowered.endswith(s)), name)


def select_image_files(directory: Path, names: Iterable[str]) -> list[str]:
    """Return the `names` below `directory` that are images by their suffix or content."""
    return [name for name in names if has_image_suffix(name) or has_image_content(directory / name)]


def has_map_marker(path: Path) -> bool:
    """Return whether `path` is a readable file with `MAP_MARKER` in its header."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as stream:
        return MAP_MARKER.encode() in stream.read(_MAP_HEADER_BYTES)


def _select_input_files(directory: Path, names: list[str]) -> list[str]:
    """Exclude hidden files, and the maps that texent wrote, from the files of one directory."""
    # The maps of release 0.1.0 have no marker.
    unmarked_suffixes = ("-classes.png", "-overlay.png") if "class-shares.csv" in names else ()
    return [
        name
        for name in names
        if name[0] != "."
        and not name.endswith(unmarked_suffixes)
        and not (name.endswith(_MAP_SUFFIXES) and has_map_marker(directory / name))
    ]


def _raise_listing_error(error: OSError) -> None:
    raise TexentError(f"{error.filename}: cannot list this directory: {error.strerror}.")


def list_files(root: Path, recursive: bool = True) -> list[str]:
    """Return the relative paths of the files below `root`, in natural order.

    Hidden files, system directories and texent's own figures and maps are excluded.
    """
    names = []
    for directory, subdirectories, files in os.walk(
        root, onerror=_raise_listing_error, followlinks=True
    ):
        relative = Path(directory).relative_to(root)
        if any(os.path.samefile(directory, root / parent) for parent in relative.parents):
            subdirectories.clear()  # A symbolic link to an ancestor.
            continue
        ignored = set(_IGNORED_DIRECTORIES)
        if "provenance.json" in files and "results.json" in files:
            ignored.add("figures")
        subdirectories[:] = [
            name for name in subdirectories if recursive and name[0] != "." and name not in ignored
        ]
        prefix = "".join(f"{part}/" for part in relative.parts)
        names += [prefix + name for name in _select_input_files(Path(directory), files)]
    return sorted(names, key=get_natural_sort_key)


def list_image_files(root: Path, recursive: bool = True) -> list[str]:
    """Return the images among the result of `list_files`."""
    return select_image_files(root, list_files(root, recursive))


def read_file(path: Path, max_bytes: int = limits.MAX_ARCHIVE_BYTES) -> bytes:
    """Return the content of a regular file of at most `max_bytes`."""
    try:
        limits.check_range("its size in bytes", path.stat().st_size, 0, max_bytes)
        if not path.is_file():
            raise TexentError("is not a regular file.")
        return path.read_bytes()
    except OSError as error:
        raise TexentError(f"cannot be read: {error.strerror}.") from None


def parse_json(text: str) -> Any:
    """Return the value of a JSON document. NaN and Infinity, which exporters write, are None."""
    if "NaN" in text or "Infinity" in text:
        text = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or "null", text)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise TexentError(f"is not valid JSON: {error}.") from None


def read_preview(path: Path) -> Image | None:
    """Return the middle image of a file, or None if the file cannot be decoded."""
    try:
        images = read_image_file(read_file(path))
    except TexentError:
        return None
    return images[len(images) // 2].image
