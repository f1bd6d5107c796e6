"""Regions from label images and binary masks, and the class lists beside them."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent.datasets.files import parse_json, read_file
from texent.datasets.geometry import encode_mask
from texent.datasets.regions import Region
from texent.datasets.tabular import decode_text
from texent.images.readers import PageReference, read_label_pages
from texent.images.readers.masks import convert_to_masks
from texent.images.readers.page import Page, apply_orientation

_CLASS_FILE = re.compile(
    r"(classes|class[_-]?names|label[_-]?map)(\.txt|\.json|\.csv)?|labels\.txt"
)
_NUMBERED_LINES = (
    re.compile(r"(?P<value>\d+)[\s:,;=]+(?P<name>.+)"),
    re.compile(r"(?P<name>.+?)\s*[:,;=\t]\s*(?P<value>\d+)"),
)
_CVAT_LINE = re.compile(r"(.+?):(\d+),(\d+),(\d+)(:.*)?")  # As in "name:red,green,blue::".
_BACKGROUND_NAME = re.compile(r"_*(background|bg|unlabell?ed|unannotated|void|none)_*")
_VOID_VALUE = 255  # Pascal VOC's value for pixels without a class.


class _ClassList(NamedTuple):
    """The class name of each value in a label image."""

    names: dict[int, str]
    path: Path | None = None
    assumes_first_value: bool = False  # The list is unnumbered and is assumed to start at 1.


def _parse_json_names(text: str) -> list[str]:
    """Convert a JSON list of names, or a mapping between names and values, to lines."""
    document = parse_json(text)
    if isinstance(document, list) and all(isinstance(name, str) for name in document):
        return document
    if isinstance(document, dict) and all(isinstance(v, int | str) for v in document.values()):
        return [f"{v}\t{k}" if isinstance(v, int) else f"{k}\t{v}" for k, v in document.items()]
    raise TexentError('must list class names, or map values to names as in {"1": "oak"}.')


def _parse_class_list(lines: list[str], path: Path) -> _ClassList:
    colours = [match for line in lines if (match := _CVAT_LINE.fullmatch(line))]
    if colours:
        lines = [match[1] for match in colours]
    for pattern in _NUMBERED_LINES:
        matches = [match for line in lines if (match := pattern.fullmatch(line))]
        has_header = path.suffix.lower() == ".csv" and len(matches) == len(lines) - 1
        if matches and (len(matches) == len(lines) or has_header):
            names = {int(match["value"]): match["name"] for match in matches}
            if len(names) < len(matches):
                raise TexentError("gives several names to one value.")
            return _ClassList(names, path)
    has_background = bool(lines and _BACKGROUND_NAME.fullmatch(lines[0].casefold()))
    names = {int(m[2]) << 16 | int(m[3]) << 8 | int(m[4]): m[1] for m in colours}
    names.update(enumerate(lines, 0 if has_background else 1))
    return _ClassList(names, path, bool(lines) and not has_background and not colours)


def _read_class_list(directory: Path, root: Path) -> _ClassList:
    """Read the first class list in `directory`, in `root` or in the parent of `root`."""
    for candidate in directory, root, root.parent:
        for path in sorted(candidate.glob("*")):
            if _CLASS_FILE.fullmatch(path.name.lower()) and path.is_file():
                with prefix_errors(path):
                    text = decode_text(read_file(path, limits.MAX_YAML_BYTES))
                    is_json = path.suffix.lower() == ".json"
                    lines = _parse_json_names(text) if is_json else text.splitlines()
                    lines = [line.strip() for line in lines if line.strip()]
                    lines = [line for line in lines if not line.startswith(("#", "__ignore__"))]
                    return _parse_class_list(lines, path)
    return _ClassList({})


def _find_components(
    values: Array, page: PageReference | None, class_list: _ClassList
) -> list[Region]:
    """Return the 8-connected components of each non-zero value in a page of a label image."""
    from scipy.ndimage import find_objects
    from skimage import measure

    names = class_list.names
    if len(names) > 1 and _VOID_VALUE not in names:
        values = np.where(values == _VOID_VALUE, 0, values)
    label_components: Any = measure.label
    components, count = label_components(values, connectivity=2, return_num=True)
    limits.check_range("the number of regions", count, 0, limits.MAX_REGIONS)
    regions = []
    for number, (rows, columns) in enumerate(find_objects(components), 1):
        mask = components[rows, columns] == number
        value = int(values[rows, columns][mask][0])
        if names and value not in names:
            raise TexentError(f"the value {value} has no name in {class_list.path}.")
        geometry = encode_mask(mask, rows.start, columns.start).tobytes()
        label = names.get(value, str(value))
        regions.append(Region(label, None, geometry, values.shape, page=page))
    return regions


def _read_components(path: Path, class_list: _ClassList) -> list[Region]:
    data = read_file(path)
    if data.startswith(b"\xff\xd8"):
        raise TexentError("is a JPEG file, whose compression alters labels. Save it as PNG.")
    regions: list[Region] = []
    for values, page in read_label_pages(data):
        regions += _find_components(values, page, class_list)
        limits.check_range("the number of regions", len(regions), 0, limits.MAX_REGIONS)
    return regions


def read_label_images(root: Path, paths: Sequence[Path]) -> dict[Path, list[Region]]:
    """Return the regions of each label image below `root`.

    Without a class list, a region's label is its value. If all regions then have the same value,
    the images are binary masks and the labels are empty.
    """
    read_class_list = cache(_read_class_list)
    class_lists = {path: read_class_list(path.parent, root) for path in paths}
    regions = {}
    for path, class_list in class_lists.items():
        with prefix_errors(path):
            regions[path] = _read_components(path, class_list)
    labels = {region.label for image_regions in regions.values() for region in image_regions}
    for names, list_path, assumes_first_value in class_lists.values():
        if assumes_first_value and names[len(names)] not in labels:
            raise TexentError(
                f"{list_path}: '{names[1]}' could name the value 0 or 1, since no label image "
                f"has the value {len(names)}. Start each line with its value, as in '1 {names[1]}'."
            )
    if len(labels) == 1 and not any(class_list.names for class_list in class_lists.values()):
        return {path: [r._replace(label="") for r in regions[path]] for path in paths}
    return regions


def _read_pages(path: Path) -> list[Page]:
    from texent.images.readers.detection import decode_pages

    return decode_pages(read_file(path))


def has_several_labels(path: Path) -> bool:
    """Return whether a file is a label image, as opposed to a binary mask or an invalid file."""
    pages = []
    try:
        pages = _read_pages(path)
        convert_to_masks(pages)
    except TexentError:
        return bool(pages)
    return False


def read_mask_region(path: Path) -> Region:
    """Return the inside of a binary mask as one unlabelled region."""
    with prefix_errors(path):
        pages = _read_pages(path)
        if len(pages) > 1:
            raise TexentError(f"has {len(pages)} pages, but a region's mask must have one.")
        mask = apply_orientation(convert_to_masks(pages)[0], pages[0].orientation)
        if not mask.any():
            raise TexentError("has no pixel inside.")
        return Region("", None, encode_mask(mask).tobytes(), mask.shape)
