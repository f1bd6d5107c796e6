"""Reading of a manifest: a table of image paths with their labels, targets and regions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from texent._utils import limits
from texent._utils.errors import (
    TexentError,
    build_unknown_name_error,
    format_truncated_list,
    prefix_errors,
)
from texent.datasets.files import list_image_files, read_file, remove_image_suffix
from texent.datasets.geometry import rasterize_box
from texent.datasets.index import ImageSource, parse_split_name
from texent.datasets.label_images import read_mask_region
from texent.datasets.pairing import select_masks
from texent.datasets.regions import Region, resolve_overlaps
from texent.datasets.tabular import Table, parse_numbers, read_table

_PATIENT_HEADING = "(patient|subject)s?(id)?"
_INDEX_HEADING = r"(class|label|category)(id|idx|index|number)|fold|idx|index|unnamed\d+"
# The headings of each column, without separators. The first pattern that matches any is used.
_HEADING_PATTERNS = {
    "path": (
        "paths?",
        "(file|filename|filepath|image|imagepath)s?",
        "(image|img|photo)(file|filename|name|path)?s?|fname",
        "(image|img|photo|file)ids?",
    ),
    "label": ("labels?|class(es)?", "(class|label)name|category"),
    "group": ("group(id)?s?", _PATIENT_HEADING, "specimens?(id)?"),
    "mask": ("mask(path|file)?s?", "mask(file)?name"),
    "split": ("splits?",),
    "target": ("targets?",),
}
_CORNER_HEADINGS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
)
_SIZE_HEADINGS = (
    ("x", "y", "width", "height"),
    ("x", "y", "w", "h"),
    ("left", "top", "width", "height"),
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"),
)
_INDICATORS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}

type _Box = tuple[float, float, float, float]


class _Entry(NamedTuple):
    """One row of a manifest."""

    line: int
    source: ImageSource
    box: _Box | None


def _normalize_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r"\s*[(\[].*[)\]]$", "", heading)).casefold()


def _match_columns(header: list[str]) -> dict[str, list[int]]:
    """Return the indices of the headings that could be each column."""
    headings = list(map(_normalize_heading, header))
    columns: dict[str, list[int]] = {}
    for column, patterns in _HEADING_PATTERNS.items():
        for pattern in patterns:
            if indices := [i for i, text in enumerate(headings) if re.fullmatch(pattern, text)]:
                columns.setdefault(column, indices)
    if "path" not in columns and "id" in headings:
        columns["path"] = [headings.index("id")]
    return columns


def is_annotation_heading(heading: str) -> bool:
    """Return whether a column of this name identifies or labels a sample, so is no feature."""
    is_index = re.fullmatch(_INDEX_HEADING, _normalize_heading(heading))
    return bool(is_index or _match_columns([heading]))


def _score_header(cells: list[str]) -> int:
    columns = _match_columns(cells)
    return len(columns) if "path" in columns else 0


def _select_columns(header: list[str]) -> dict[str, int]:
    columns = _match_columns(header)
    for column, indices in columns.items():
        headings = [header[index] for index in indices]
        is_specimen = column == "group" and "group" not in headings[0].casefold()
        if len(indices) > 1 and not is_specimen:
            raise TexentError(
                f"has several columns that could be the {column} ({', '.join(headings)}); "
                "rename all but one."
            )
    return {column: indices[0] for column, indices in columns.items()}


def _check_patients_within_groups(table: Table, group_index: int) -> None:
    """Reject a group column, such as control and treated, that would split a patient's images."""
    for index, heading in enumerate(table.header):
        if not re.fullmatch(_PATIENT_HEADING, _normalize_heading(heading)):
            continue
        groups: dict[str, str] = {}
        for line, row in table.rows:
            patient, group = row[index], row[group_index]
            if patient and group and groups.setdefault(patient, group) != group:
                raise TexentError(
                    f"line {line}: its {heading} occurs earlier with another "
                    f"{table.header[group_index]}, so either column could define the folds. "
                    "Rename the one that does not."
                )


def _parse_column(table: Table, index: int, lines: Iterable[int]) -> dict[int, float]:
    cells = {line: row[index] for line, row in table.rows}
    return parse_numbers(table.header[index], {n: cells[n] for n in lines}, table.delimiter)


def _read_boxes(table: Table) -> tuple[dict[int, _Box], list[int]]:
    """Return the (left, top, right, bottom) of each line that has a box, and the columns used."""
    headings = list(map(_normalize_heading, table.header))
    names = next((n for n in _CORNER_HEADINGS + _SIZE_HEADINGS if set(n) <= set(headings)), None)
    if names is None:
        return {}, []
    indices = list(map(headings.index, names))
    lines = [line for line, row in table.rows if any(row[index] for index in indices)]
    columns = [_parse_column(table, index, lines) for index in indices]
    boxes = {}
    for line in lines:
        left, top, right, bottom = (column[line] for column in columns)
        if names in _SIZE_HEADINGS:
            right, bottom = left + right, top + bottom
        boxes[line] = left, top, right, bottom
    return boxes, indices


def _read_one_hot_labels(table: Table, candidates: list[int]) -> tuple[dict[int, str], list[int]]:
    """Return the label of each line from columns of 0 and 1, and those columns."""
    indices = [
        index
        for index in candidates
        if all((row[index].casefold() or "0") in _INDICATORS for _, row in table.rows)
    ]
    labels = {
        line: [table.header[i] for i in indices if _INDICATORS.get(row[i].casefold())]
        for line, row in table.rows
    }
    if len(indices) < 2 or 2 * sum(len(names) == 1 for names in labels.values()) <= len(labels):
        return {}, []
    for line, names in labels.items():
        if len(names) > 1:
            raise TexentError(
                f"line {line}: has a 1 in several label columns ({', '.join(names)}), but an "
                "image has one class. Add a label column."
            )
    return {line: "".join(names) for line, names in labels.items()}, indices


def _resolve_path(directory: Path, name: str) -> str:
    return str(directory / os.path.expanduser(name.replace("\\", "/")))


def _resolve_image_names(directory: Path, names: set[str]) -> dict[str, str]:
    """Return the file of each name that lacks its suffix, or that omits its subdirectory."""
    missing = {name for name in names if not os.path.isfile(_resolve_path(directory, name))}
    if not missing:
        return {}
    # Subdirectories are searched only if no name is found as written. Otherwise, a missing file
    # would resolve to a file of the same name in another class.
    resolved = _find_image_files(directory, missing, recursive=False)
    if not resolved and missing == names:
        return _find_image_files(directory, missing, recursive=True)
    return resolved


def _find_image_files(directory: Path, names: set[str], recursive: bool) -> dict[str, str]:
    candidates = defaultdict(list)
    for parent in {name[: name.rfind("/") + 1] for name in names}:
        if not os.path.isdir(root := Path(_resolve_path(directory, parent))):
            continue
        files = list_image_files(root, recursive and not parent)
        masks = set(select_masks(root, files)[0]) if recursive else set()
        for file in files:
            file_name = normalize("NFC", file.rpartition("/")[2])
            if file not in masks:
                for key in {file_name, remove_image_suffix(file_name)}:
                    candidates[normalize("NFC", parent) + key].append(parent + file)
    matches = {name: candidates[normalize("NFC", name)] for name in sorted(names)}
    for name, files in matches.items():
        if len(files) > 1:
            raise TexentError(
                f"'{name}' could be any of {format_truncated_list(files)}. Write its full path."
            )
    return {name: files[0] for name, files in matches.items() if files}


def _parse_row(cells: dict[str, str], directory: Path) -> ImageSource:
    for column, value in cells.items():
        if not value and column not in ("mask", "label"):
            raise TexentError(f"the {column} is empty.")
        if "\n" in value:
            raise TexentError(f"the {column} runs over several lines; is a quote left open?")
    split = cells.get("split", "")
    if split and not parse_split_name(split):
        raise build_unknown_name_error("split", split, ["train", "test", "validation"])
    return ImageSource(
        cells["path"],
        _resolve_path(directory, cells["path"]),
        " ".join(cells.get("label", "").split()),  # A no-break space must not make a new class.
        " ".join(cells.get("group", "").split()),
        parse_split_name(split),
        (_resolve_path(directory, cells["mask"]),) if cells.get("mask") else (),
    )


def _check_letter_case(entries: list[_Entry]) -> None:
    spellings: dict[tuple[str, str], str] = {}
    for line, source, _ in entries:
        for column, value in ("label", source.label), ("group", source.group):
            if (other := spellings.setdefault((column, value.casefold()), value)) != value:
                raise TexentError(
                    f"line {line}: the {column}s '{other}' and '{value}' differ only in case."
                )


def _create_region(entry: _Entry, manifest: Path) -> Region:
    source = entry.source
    with prefix_errors(f"line {entry.line}"):
        if entry.box:
            region = Region("", None, rasterize_box(*entry.box).tobytes())
        else:
            region = read_mask_region(Path(source.masks[0]))
        if not region.geometry:
            raise TexentError("the box contains no pixel. Its coordinates must be in pixels.")
    origin = f"{manifest}: line {entry.line}"
    return region._replace(label=source.label, target=source.target, origin=origin)


def _merge_entries(entries: list[_Entry], manifest: Path, use_regions: bool) -> ImageSource:
    """Return the source of all rows with one path."""
    first = entries[0]
    by_geometry: dict[object, _Entry] = {}
    for entry in entries:
        source = entry.source
        same_geometry = by_geometry.setdefault((entry.box, source.masks), entry).source
        if (
            (source.label, source.target) != (same_geometry.label, same_geometry.target)
            or (source.group, source.split) != (first.source.group, first.source.split)
            or (bool(entry.box), bool(source.masks)) != (bool(first.box), bool(first.source.masks))
            or (entry.box and source.masks != first.source.masks)
        ):
            raise TexentError(
                f"line {entry.line}: {source.name} is listed earlier with other values."
            )
    if not first.box and not (use_regions and first.source.masks):
        return first.source
    regions = resolve_overlaps(_create_region(entry, manifest) for entry in by_geometry.values())
    if len(regions) < len(by_geometry):
        raise TexentError(
            f"line {first.line}: a region of {first.source.name} repeats another, or is covered "
            "by regions of other classes."
        )
    masks = first.source.masks if first.box else ()
    return first.source._replace(label="", target=None, masks=masks, regions=regions)


def read_manifest(path: Path) -> tuple[list[ImageSource], list[str]]:
    """Return one source per image that the manifest at `path` lists, and notes."""
    table = read_table(read_file(path, limits.MAX_MANIFEST_BYTES), _score_header)
    if not table.rows:
        raise TexentError("lists no images below its header.")
    columns = _select_columns(table.header)
    if "group" in columns:
        _check_patients_within_groups(table, columns["group"])
    boxes, box_indices = _read_boxes(table)
    used = {*columns.values(), *box_indices}
    unused = [index for index, heading in enumerate(table.header) if heading and index not in used]
    labels: dict[int, str] = {}
    targets: dict[int, float] = {}
    notes = []
    if "target" in columns:
        targets = _parse_column(table, columns["target"], (line for line, _ in table.rows))
    elif "label" not in columns:
        labels, label_indices = _read_one_hot_labels(table, unused)
        unused = [index for index in unused if index not in label_indices]
    files = {
        column: _resolve_image_names(
            path.parent, {row[index].replace("\\", "/") for _, row in table.rows} - {""}
        )
        for column, index in columns.items()
        if column in ("path", "mask")
    }
    entries = []
    for line, row in table.rows:
        cells = {column: row[index] for column, index in columns.items()}
        for column, resolved in files.items():
            name = cells[column].replace("\\", "/")
            cells[column] = resolved.get(name, name)
        cells.setdefault("label", labels.get(line, ""))
        with prefix_errors(f"line {line}"):
            source = _parse_row(cells, path.parent)._replace(target=targets.get(line))
        entries.append(_Entry(line, source, boxes.get(line)))
    _check_letter_case(entries)
    by_path = defaultdict(list)
    for entry in entries:
        by_path[entry.source.path].append(entry)
    use_regions = any(len({e.source.masks for e in rows}) > 1 for rows in by_path.values())
    if boxes:
        headings = ", ".join(table.header[index] for index in box_indices)
        notes.append(f"The columns {headings} give each row's region, in pixels.")
    if unused:
        note = f"Unused columns: {format_truncated_list(table.header[i] for i in unused)}. "
        note += f"Read: {', '.join(columns)}."
        if "group" not in columns:
            note += " To keep a specimen's images in one fold, name its column group."
        notes.append(note)
    return [_merge_entries(rows, path, use_regions) for rows in by_path.values()], notes
