"""Parsers of region annotations: LabelMe, COCO, GeoJSON and Pascal VOC."""

import base64
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from texent._utils import limits
from texent._utils.arrays import Array
from texent._utils.errors import TexentError, prefix_errors
from texent.datasets.files import parse_json, read_file
from texent.datasets.geometry import (
    encode_mask,
    rasterize_box,
    rasterize_polygon,
    subtract_runs,
    unite_runs,
)
from texent.datasets.regions import Region
from texent.datasets.tabular import decode_text
from texent.images.readers import PageReference, read_label_image

DOCUMENT_SUFFIXES = ".json", ".geojson", ".xml"
_ANNOTATION_MARKER = re.compile(rb'"(shape_type|category_id|FeatureCollection)"|<bndbox>')
_CIRCLE_VERTEX_COUNT = 360
_NO_PIXELS = np.empty(0, np.int64)


class Annotation(NamedTuple):
    """The regions that one file gives for one image. Points and lines have an empty geometry."""

    image_name: str  # As the file states it; empty if only the file's own name identifies it.
    regions: list[Region]


class _RegionFactory:
    """Creates the regions of one file, and limits their total size."""

    def __init__(self) -> None:
        self._run_count = 0

    def create_region(self, label: object, runs: Array, shape: tuple[int, int] | None) -> Region:
        """Return a region whose label is the text of `label`."""
        if isinstance(label, dict | list):
            raise TexentError("a class name must be text.")
        self._run_count += len(runs) // 2
        limits.check_range("the number of pixel runs", self._run_count, 0, limits.MAX_PIXEL_RUNS)
        return Region("" if label is None else str(label).strip(), None, runs.tobytes(), shape)


def _parse_shape(height: Any, width: Any) -> tuple[int, int] | None:
    shape = int(float(height or 0)), int(float(width or 0))
    return shape if all(shape) else None


def _rasterize_labelme_shape(shape: dict[str, Any]) -> Array:
    points = np.asarray(shape["points"], float)
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle" | "rotation":
            return rasterize_polygon(points)
        case "rectangle":
            return rasterize_box(*points.min(axis=0), *points.max(axis=0))
        case "circle":
            centre, rim = points
            angles = np.linspace(0, 2 * np.pi, _CIRCLE_VERTEX_COUNT, endpoint=False)
            directions = np.column_stack([np.cos(angles), np.sin(angles)])
            return rasterize_polygon(centre + np.hypot(*(rim - centre)) * directions)
        case "mask":
            left, top = map(int, points[0])
            limits.check_range("a coordinate", max(abs(left), abs(top)), 0, limits.MAX_COORDINATE)
            return encode_mask(read_label_image(base64.b64decode(shape["mask"])) != 0, top, left)
        case "point" | "points" | "line" | "linestrip":
            return _NO_PIXELS
        case unknown:
            raise TexentError(f"unknown shape_type '{unknown}'.")


def _parse_labelme(document: dict[str, Any]) -> list[Annotation]:
    factory = _RegionFactory()
    image_shape = _parse_shape(document.get("imageHeight"), document.get("imageWidth"))
    regions = [
        factory.create_region(shape["label"], _rasterize_labelme_shape(shape), image_shape)
        for shape in document["shapes"]
    ]
    return [Annotation(str(document.get("imagePath") or ""), regions)]


def _decode_coco_counts(text: str) -> list[int]:
    """Decode COCO's run lengths: signed 5-bit groups, each relative to the run before the last."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        value |= (code & 0x1F) << shift
        shift += 5
        if shift > 64:
            raise TexentError("an RLE count exceeds 64 bits.")
        if not code & 0x20:
            if code & 0x10:
                value -= 1 << shift
            counts.append(value + counts[-2] if len(counts) > 2 else value)
            value = shift = 0
    return counts


def _rasterize_coco_object(entry: dict[str, Any], image_shape: tuple[int, int] | None) -> Array:
    segmentation = entry.get("segmentation")
    if isinstance(segmentation, dict):
        height, width = map(int, segmentation["size"])
        limits.check_range("the number of RLE pixels", height * width, 1, limits.MAX_PIXELS)
        counts = segmentation["counts"]
        counts = _decode_coco_counts(counts) if isinstance(counts, str) else counts
        if sum(counts) != height * width or image_shape not in (None, (height, width)):
            raise TexentError(
                f"an RLE mask of shape {(height, width)} with {sum(counts):,} pixels does not "
                f"match its image of shape {image_shape}."
            )
        return encode_mask(np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, -1).T)
    if segmentation and any(segmentation):
        return unite_runs(rasterize_polygon(np.reshape(part, (-1, 2))) for part in segmentation)
    left, top, box_width, box_height = map(float, entry["bbox"])
    return rasterize_box(left, top, left + box_width, top + box_height)


def _parse_coco(document: dict[str, Any]) -> list[Annotation]:
    factory = _RegionFactory()
    labels = {category["id"]: category["name"] for category in document["categories"]}
    images = {image["id"]: image for image in document["images"]}
    if len(images) < len(document["images"]):
        raise TexentError("several images have the same id.")
    annotations = {key: Annotation(str(image["file_name"]), []) for key, image in images.items()}
    for number, entry in enumerate(document["annotations"], 1):
        with prefix_errors(f"annotation {number}"):
            for key, defined in ("image_id", images), ("category_id", labels):
                if entry[key] not in defined:
                    raise TexentError(f"{key} {entry[key]!r} is not defined.")
            image = images[entry["image_id"]]
            shape = _parse_shape(image.get("height"), image.get("width"))
            runs = _rasterize_coco_object(entry, shape)
            region = factory.create_region(labels[entry["category_id"]], runs, shape)
            annotations[entry["image_id"]].regions.append(region)
    return list(annotations.values())


def _rasterize_rings(rings: list[Any]) -> Array:
    exterior, *holes = map(rasterize_polygon, rings)
    return subtract_runs(exterior, unite_runs(holes))


def _rasterize_geojson(geometry: dict[str, Any], depth: int = 0) -> Array:
    limits.check_range("the nesting depth", depth, 0, limits.MAX_ANNOTATION_DEPTH)
    match geometry["type"]:
        case "Polygon":
            return _rasterize_rings(geometry["coordinates"])
        case "MultiPolygon":
            return unite_runs(map(_rasterize_rings, geometry["coordinates"]))
        case "GeometryCollection":
            return unite_runs(_rasterize_geojson(g, depth + 1) for g in geometry["geometries"])
        case "Point" | "MultiPoint" | "LineString" | "MultiLineString":
            return _NO_PIXELS
        case unknown:
            raise TexentError(f"unknown geometry type '{unknown}'.")


def _is_qupath_object(properties: dict[str, Any]) -> bool:
    return "objectType" in properties or "object_type" in properties


def _get_feature_page(feature: dict[str, Any]) -> PageReference | None:
    """Return the z-slice of a QuPath object. QuPath omits the plane of the first slice."""
    plane = (feature["geometry"] or {}).get("plane") or {}
    if not plane and not _is_qupath_object(feature.get("properties") or {}):
        return None
    if time_index := plane.get("t"):
        raise TexentError(
            f"has an object at the time index {time_index}, but only the first time point of an "
            "image can be annotated. Export each time point as an image."
        )
    z_index = int(plane.get("z", 0))
    limits.check_range("the z index", z_index, 0, limits.MAX_PAGES - 1)
    return PageReference(z_index + 1)


def _get_feature_label(properties: dict[str, Any]) -> object:
    classification = properties.get("classification")
    if isinstance(classification, dict):
        return classification.get("name") or ": ".join(classification.get("names", []))
    # In QuPath's objects, "name" identifies the object and not its class.
    keys = ["classification", "class", "label"]
    if not _is_qupath_object(properties):
        keys.append("name")
    return next((properties[key] for key in keys if properties.get(key) is not None), None)


def _parse_geojson(document: Any) -> list[Annotation]:
    factory = _RegionFactory()
    if isinstance(document, dict):
        document = document["features"] if document["type"] == "FeatureCollection" else [document]
    regions = [
        factory.create_region(
            _get_feature_label(feature.get("properties") or {}),
            _rasterize_geojson(feature["geometry"]) if feature["geometry"] else _NO_PIXELS,
            None,
        )._replace(page=_get_feature_page(feature))
        for feature in document
    ]
    return [Annotation("", regions)]


def _parse_voc(root: Any) -> list[Annotation]:
    factory = _RegionFactory()
    shape = _parse_shape(root.findtext("size/height"), root.findtext("size/width"))
    objects = root.findall("object")
    keys = "xmin", "ymin", "xmax", "ymax"
    if any(item.find(path) is None for item in objects for path in ("name", "bndbox")):
        raise TexentError("each <object> needs a <name> and a <bndbox>.")
    boxes = [[float(item.findtext(f"bndbox/{key}", "")) for key in keys] for item in objects]
    # Pascal VOC counts pixels from 1 and includes both ends. A 0 shows that a tool counts from 0.
    origin = 0 if any(min(box) < 1 for box in boxes) else 1
    regions = []
    for item, (left, top, right, bottom) in zip(objects, boxes, strict=True):
        if coordinates := [float(element.text) for element in item.findall("polygon/*")]:
            runs = rasterize_polygon(np.reshape(coordinates, (-1, 2)))
        else:
            runs = rasterize_box(left - origin, top - origin, right, bottom)
        regions.append(factory.create_region(item.findtext("name"), runs, shape))
    return [Annotation(root.findtext("filename", "").strip(), regions)]


def _load_xml(data: bytes) -> Any:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root = ElementTree.fromstring(data)
    except DefusedXmlException:
        raise TexentError("declares XML entities, which are not allowed.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise TexentError(f"is not valid XML: {error}.") from None
    level = [root]
    for _ in range(limits.MAX_ANNOTATION_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise TexentError(f"nests elements over {limits.MAX_ANNOTATION_DEPTH} levels deep.")
    return root


def _load_document(path: Path, data: bytes) -> tuple[Any, Callable[[Any], list[Annotation]] | None]:
    """Return the parsed JSON or XML, and its parser if it is in an annotation format."""
    if path.suffix.lower() == ".xml":
        root = _load_xml(data)
        is_voc = root.tag == "annotation" and any(c.tag in ("object", "size") for c in root)
        return root, _parse_voc if is_voc else None
    document = parse_json(decode_text(data))
    match document:
        case {"shapes": _, "imagePath": _} | {"shapes": [{"points": _}, *_]}:
            return document, _parse_labelme
        case {"images": list(), "annotations": _} | {"annotations": [{"image_id": _}, *_]}:
            return document, _parse_coco
        case {"type": "FeatureCollection" | "Feature"} | [{"type": "Feature"}, *_]:
            return document, _parse_geojson
    return document, None


def is_annotation_document(path: Path) -> bool:
    """Return whether a JSON or XML file holds region annotations, even malformed ones."""
    data = b""
    try:
        data = read_file(path, limits.MAX_ANNOTATION_BYTES)
        return _load_document(path, data)[1] is not None
    except TexentError:
        return bool(_ANNOTATION_MARKER.search(data))


def read_annotation_document(path: Path) -> list[Annotation] | None:
    """Return the annotations in a JSON or XML file, or None if it is in no annotation format."""
    with prefix_errors(path):
        document, parse = _load_document(path, read_file(path, limits.MAX_ANNOTATION_BYTES))
        try:
            return parse(document) if parse else None
        except TexentError:
            raise
        except KeyError as error:
            raise TexentError(f"malformed annotation: the key {error} is missing.") from None
        except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
            raise TexentError(f"malformed annotation: {error}.") from None
