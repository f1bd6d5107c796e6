"""Writes maps: rasters of classes, probabilities or values, an overlay, and a summary table."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image, PngImagePlugin

from texent._utils.arrays import Array
from texent._utils.errors import TexentError
from texent._utils.files import write_files_atomically
from texent._utils.parallel import get_core_count
from texent._utils.text import escape_control_characters, format_csv
from texent.datasets.files import MAP_MARKER, has_map_marker, remove_image_suffix
from texent.images.readers.georeference import build_geotiff_tags
from texent.model.class_map import ClassMap
from texent.report.colours import build_class_palette
from texent.report.overlays import draw_class_overlay, draw_value_overlay

type _Output = tuple[dict[str, bytes], list[list[object]]]  # files by suffix, and table rows

_CLASS_TABLE, _VALUE_TABLE = "class-shares.csv", "value-summary.csv"
_HEADERS = {
    _CLASS_TABLE: "path,map,index,class,pixels,percent,unknown_pixels,unknown_percent",
    _VALUE_TABLE: "path,map,pixels,mean,std,min,max",
}
_OPTIONAL_SUFFIXES = {"-unknown.png", "-classes.tif"}
_GDAL_METADATA_TAG, _GDAL_NODATA_TAG = 42112, 42113


def _encode_png(image: Image.Image) -> bytes:
    stream, info = io.BytesIO(), PngImagePlugin.PngInfo()
    info.add_text("Description", MAP_MARKER)
    image.save(stream, "PNG", pnginfo=info, compress_level=1 if image.mode == "RGB" else 3)
    return stream.getvalue()


def _format_band_names(names: Sequence[str]) -> bytes:
    """Return the XML in which GDAL stores the description of each band."""
    root = ElementTree.Element("GDALMetadata")
    for index, name in enumerate(names):
        attributes = {"name": "DESCRIPTION", "sample": str(index), "role": "description"}
        ElementTree.SubElement(root, "Item", attributes).text = escape_control_characters(name)
    return bytes(ElementTree.tostring(root))


def _encode_tiff(
    class_map: ClassMap, bands: Array, names: Sequence[str], nodata: float, step: int
) -> bytes:
    """Encode an array of shape (band count, height, width) as one georeferenced TIFF page."""
    import tifffile

    stream = io.BytesIO()
    tags: list[Any] = [
        *build_geotiff_tags(class_map.georeference, step),
        (_GDAL_METADATA_TAG, "s", 0, _format_band_names(names)),
        (_GDAL_NODATA_TAG, "s", 0, str(nodata)),
    ]
    tifffile.imwrite(
        stream,
        bands if len(bands) > 1 else bands[0],
        photometric="minisblack",
        planarconfig="separate" if len(bands) > 1 else None,
        compression="zlib",
        compressionargs={"level": 1},
        description=MAP_MARKER,
        metadata=None,
        extratags=tags,
        maxworkers=get_core_count(),
    )
    return stream.getvalue()


def _encode_class_map(class_map: ClassMap, stem: str) -> _Output:
    classes, unknown, areas = class_map.classes, class_map.unknown, class_map.areas()
    class_count = len(classes)
    indices = class_map.labels.astype(np.uint8 if class_count < 256 else np.uint16)
    np.minimum(indices, class_count, out=indices)  # The cast made -1 the largest value.
    index_image = Image.fromarray(indices)
    if class_count < 256:
        index_image.putpalette(build_class_palette(class_count).tobytes())
    bands = np.moveaxis(np.asarray(class_map.probabilities), 2, 0)
    files = {
        "-classes.png": _encode_png(index_image),
        "-overlay.png": _encode_png(draw_class_overlay(class_map, areas)),
        "-probabilities.tif": _encode_tiff(class_map, bands, classes, np.nan, class_map.step),
    }
    if class_map.georeference:
        files["-classes.tif"] = _encode_tiff(class_map, indices[None], ["class"], class_count, 1)
    columns = [areas.tolist(), (100 * areas / areas.sum()).round(3).tolist()]
    if unknown is None:
        columns += [[""] * class_count] * 2
    else:
        files["-unknown.png"] = _encode_png(Image.fromarray(unknown))
        unknown_areas = class_map.areas(unknown)
        columns += [unknown_areas.tolist(), (100 * unknown_areas / areas.sum()).round(3).tolist()]
    cells = zip(range(class_count), classes, *columns, strict=True)
    return files, [[class_map.name, f"{stem}-classes.png", *row] for row in cells]


def _encode_value_map(class_map: ClassMap, values: Array, stem: str) -> _Output:
    inside = values[~np.isnan(values)]
    if not inside.size:
        raise TexentError(f"{class_map.name}: its mask is too small for a map of this image size.")
    low, high = float(inside.min()), float(inside.max())
    files = {
        "-values.tif": _encode_tiff(class_map, values[None], ["value"], np.nan, class_map.step),
        "-overlay.png": _encode_png(draw_value_overlay(class_map, values, low, high)),
    }
    statistics = inside.mean(dtype=float), inside.std(dtype=float), low, high
    row = [class_map.name, f"{stem}-values.tif", inside.size * class_map.step**2]
    return files, [[*row, *(float(f"{value:.7g}") for value in statistics)]]


def _choose_stem(name: str, used: set[str]) -> str:
    """Return a file name stem for an image, numbered if it is in `used`, and add it to `used`."""
    file_name = Path(name).name
    match = re.fullmatch(r"(.*)(#\d+)", file_name)
    base, page = match.groups() if match else (file_name, "")
    stem = preferred = re.sub(r"[^\w-]+", "-", remove_image_suffix(base) + page)
    number = 1
    while stem.casefold() in used:
        number += 1
        stem = f"{preferred}-{number}"
    used.add(stem.casefold())
    return stem


def _build_foreign_file_error(path: Path) -> TexentError:
    return TexentError(f"{path}: exists, and texent did not write it. Choose another `maps`.")


def _read_earlier_table(path: Path) -> str:
    """Return the table that an earlier run left at `path`, or "". Any other file is an error."""
    if not path.exists():
        return ""
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    header = text.partition("\n")[0]
    if header not in (_HEADERS[path.name], "path,map,index,class,pixels,percent"):
        raise _build_foreign_file_error(path)
    return text


def _list_unmarked_maps(class_table: str) -> set[str]:
    """Return the files that a table of release 0.1.0 lists. That release wrote no marker."""
    if class_table.startswith(_HEADERS[_CLASS_TABLE]):
        return set()
    stems = re.findall(r",'?([\w-]+)-classes\.png,", class_table)
    return {f"{stem}-{kind}.png" for stem in stems for kind in ("classes", "overlay")}


def save_maps(maps: Iterable[ClassMap], directory: Path) -> None:
    """Write each map's files, and one table of all maps, replacing only texent's own files."""
    earlier_tables = {name: _read_earlier_table(directory / name) for name in _HEADERS}
    unmarked_maps = _list_unmarked_maps(earlier_tables[_CLASS_TABLE])
    tables: dict[str, list[Sequence[object]]] = {}
    stems: set[str] = set()
    try:
        for class_map in maps:
            stem = _choose_stem(class_map.name, stems)
            if class_map.values is None:
                table = _CLASS_TABLE
                files, rows = _encode_class_map(class_map, stem)
            else:
                table = _VALUE_TABLE
                files, rows = _encode_value_map(class_map, class_map.values, stem)
            for path in (directory / f"{stem}{suffix}" for suffix in files):
                if path.exists() and path.name not in unmarked_maps and not has_map_marker(path):
                    raise _build_foreign_file_error(path)
            write_files_atomically(directory, {stem + key: data for key, data in files.items()})
            tables.setdefault(table, [_HEADERS[table].split(",")]).extend(rows)
            for suffix in _OPTIONAL_SUFFIXES - files.keys():
                if table == _CLASS_TABLE and has_map_marker(path := directory / (stem + suffix)):
                    path.unlink()  # It belongs to the class map that was just replaced.
    finally:  # After an error, the table lists the finished maps.
        write_files_atomically(directory, {name: format_csv(t) for name, t in tables.items()})
