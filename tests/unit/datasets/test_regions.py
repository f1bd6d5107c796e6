"""Rasterization, annotation formats and crops of regions."""

import json
import pickle

import numpy as np
import PIL.Image
import pytest
import tifffile
from skimage.measure import points_in_poly

from tests.support import create_texture, save_image
from tests.unit.datasets.support import build_index, write_images
from texent._utils.errors import TexentError
from texent.datasets import geometry
from texent.datasets.inputs import index_inputs
from texent.datasets.labels import require_labels
from texent.datasets.regions import Region, compute_region_key, crop_regions, resolve_overlaps
from texent.extraction.pipeline import scan_metadata
from texent.images.image import GREY, Image
from texent.images.readers import ReadOptions

IMAGE = Image(create_texture(0), None, GREY)
BOXES = {"inner": (10, 12, 15, 18), "007": (0, 30, 9, 40), "outer": (4, 2, 30, 25)}


def list_corners(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def draw_box(left, top, right, bottom):
    mask = np.zeros((40, 40), bool)
    mask[top:bottom, left:right] = True
    return mask


def draw_region(region):
    return geometry.decode_mask(region.runs, 0, 0, 40, 40)


def format_labelme(boxes, side=40, shape_type="polygon"):
    shapes = [
        {"label": label, "points": list_corners(*box), "shape_type": shape_type}
        for label, box in boxes.items()
    ]
    sizes = {"imageHeight": side, "imageWidth": side}
    return json.dumps({"shapes": shapes, "imagePath": "..\\old.png", **sizes})


def format_voc(boxes):
    objects = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{left + 1}</xmin><ymin>{top + 1}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for label, (left, top, right, bottom) in boxes.items()
    )
    return f"<annotation><filename>a.png</filename>{objects}</annotation>"


def format_coco(entries, height=40, width=40):
    return json.dumps(
        {
            "images": [{"id": 5, "file_name": "a.png", "height": height, "width": width}],
            "categories": [{"id": n, "name": label} for n, label in enumerate(entries)],
            "annotations": [
                {"image_id": 5, "category_id": n, **entry}
                for n, entry in enumerate(entries.values())
            ],
        }
    )


def format_geojson(geometries):
    features = [
        {"type": "Feature", "geometry": shape, "properties": {"classification": {"name": label}}}
        for label, shape in geometries.items()
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def encode_rle(box):
    changes = np.flatnonzero(np.diff(draw_box(*box).T.ravel(), prepend=False))
    return {"size": [40, 40], "counts": np.diff([0, *changes, 1600]).tolist()}


def read_regions(directory, name, text):
    write_images(directory, "a.png")
    (directory / name).write_text(text)
    return build_index(directory, regions=str(directory)).sources[0].regions


def check_boxes(regions):
    assert [region.label for region in regions] == ["outer", "inner", "007"]
    expected = {label: draw_box(*box) for label, box in BOXES.items()}
    expected["outer"] &= ~expected["inner"]
    for region in pickle.loads(pickle.dumps(regions)):
        assert np.array_equal(draw_region(region), expected[region.label])


def test_polygon_contains_pixels_whose_centres_are_inside():
    rng = np.random.default_rng(0)
    centres = np.indices((40, 40))[::-1].reshape(2, -1).T + 0.5
    for _ in range(30):
        vertices = rng.uniform(-5, 45, (rng.integers(3, 9), 2))
        actual = geometry.decode_mask(geometry.rasterize_polygon(vertices), 0, 0, 40, 40)
        assert np.array_equal(actual.ravel(), points_in_poly(centres, vertices))


def test_run_operations_equal_mask_operations():
    first, second = np.random.default_rng(0).random((2, 20, 30)) < 0.5
    runs = geometry.encode_mask(first), geometry.encode_mask(second)
    assert np.array_equal(geometry.unite_runs(runs), geometry.encode_mask(first | second))
    assert np.array_equal(geometry.subtract_runs(*runs), geometry.encode_mask(first & ~second))
    assert geometry.count_pixels(runs[0]) == first.sum()


DOCUMENTS = {
    "a.json": format_labelme(BOXES),
    "a.png.json": format_labelme(BOXES, shape_type="rectangle"),
    "a.xml": format_voc(BOXES),
    "polygons.json": format_coco(
        {k: {"segmentation": [np.ravel(list_corners(*b)).tolist()]} for k, b in BOXES.items()}
    ),
    "boxes.json": format_coco(
        {k: {"bbox": [x, y, right - x, bottom - y]} for k, (x, y, right, bottom) in BOXES.items()}
    ),
    "rle.json": format_coco({k: {"segmentation": encode_rle(b)} for k, b in BOXES.items()}),
    "a.geojson": format_geojson(
        {k: {"type": "Polygon", "coordinates": [list_corners(*b)]} for k, b in BOXES.items()}
    ),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_document_formats_give_equal_regions(name, tmp_path):
    write_images(tmp_path, "b.png")
    check_boxes(read_regions(tmp_path, name, DOCUMENTS[name]))
    index = build_index(tmp_path, regions=str(tmp_path / name))
    require_labels(index)
    assert len(index.sources) == len(index.notes) == 1 and "b.png" in index.notes[0]
    with pytest.raises(TexentError, match=f"{name}.*`regions`"):
        build_index(tmp_path)
    assert len(build_index(tmp_path, regions="none").sources) == 2


@pytest.mark.parametrize("mode", ["L", "P"])
@pytest.mark.parametrize(
    "class_list",
    ["outer\ninner\n007", "_background_\nouter\ninner\n007", "3 007\n1 outer\n2 inner"],
)
def test_label_image_gives_equal_regions(mode, class_list, tmp_path):
    values = np.zeros((40, 40), np.uint8)
    for value, label in enumerate(["outer", "inner", "007"], 1):
        values[draw_box(*BOXES[label])] = value
    image = PIL.Image.fromarray(values)
    if mode == "P":
        image.putpalette([0, 0, 0, 200, 0, 0, 0, 90, 0, 0, 0, 40])
    write_images(tmp_path, "a.png")
    directory = save_image(tmp_path / "drawn/a.png", image).parent
    [source] = build_index(tmp_path, regions=str(directory)).sources
    assert [region.label for region in source.regions] == ["1", "2", "3"]
    (directory / "classes.txt").write_text(class_list)
    check_boxes(build_index(tmp_path, regions=str(directory)).sources[0].regions)


def write_label_image(directory, name):
    write_images(directory, "a.png")
    values = draw_box(0, 0, 9, 9) + 2 * draw_box(20, 20, 30, 30)
    return save_image(directory / name, values.astype(np.uint8))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.json", '{"1": "x", "2": "y"}'),
        ("labelmap.json", '{"y": 2, "x": 1}'),
        ("classes.csv", "id,name\n1,x\n2,y"),
        ("CLASSES.CSV", "id,name\n1,x\n2,y"),
        ("CLASSES.JSON", '{"1": "x", "2": "y"}'),
        ("labelmap.txt", "# label:color\nbackground:0,0,0::\nx:9,0,0::\ny:0,9,0::"),
    ],
)
def test_class_list_formats_name_values(name, text, tmp_path):
    write_label_image(tmp_path, "a_labels.png")
    assert [region.label for region in read_regions(tmp_path, name, text)] == ["x", "y"]


def test_class_list_with_unknown_first_value_is_rejected(tmp_path):
    write_label_image(tmp_path, "a_labels.png")
    with pytest.raises(TexentError, match=r"classes\.txt: .*0 or 1"):
        read_regions(tmp_path, "classes.txt", "sky\nx\ny")


@pytest.mark.parametrize("name", ["a_labels.png", "regions/a.png"])
def test_label_image_is_ignored_with_note_by_prediction_and_none(name, tmp_path):
    write_label_image(tmp_path, name)
    for index in (
        build_index(tmp_path, regions="none"),
        index_inputs([tmp_path], False, ReadOptions()),
    ):
        assert [source.masks for source in index.sources] == [()]
        assert len(index.notes) == 1


def test_compressed_rle_decodes(tmp_path):
    # The counts 41, 3, 37, 2, 1517 are stored as 41, 3, 37, -1, 1480.
    text = format_coco({"x": {"segmentation": {"size": [40, 40], "counts": "Y13U1OX^1"}}})
    [region] = read_regions(tmp_path, "coco.json", text)
    assert np.array_equal(draw_region(region), draw_box(1, 1, 2, 4) | draw_box(2, 1, 3, 3))


def test_geojson_multipolygon_keeps_holes(tmp_path):
    outer, inner, other = (BOXES[label] for label in ("outer", "inner", "007"))
    polygons = [[list_corners(*outer), list_corners(*inner)], [list_corners(*other)]]
    text = format_geojson({"x": {"type": "MultiPolygon", "coordinates": polygons}})
    [region] = read_regions(tmp_path, "a.geojson", text)
    expected = draw_box(*outer) & ~draw_box(*inner) | draw_box(*other)
    assert np.array_equal(draw_region(region), expected)


def create_region(label, *box):
    return Region(label, None, geometry.rasterize_box(*box).tobytes())


def test_overlap_of_equal_areas_belongs_to_neither():
    regions = resolve_overlaps([create_region("a", 0, 0, 6, 4), create_region("b", 4, 0, 10, 4)])
    assert regions == (create_region("a", 0, 0, 4, 4), create_region("b", 6, 0, 10, 4))


def test_region_key_depends_on_geometry_only():
    regions = [create_region(*row) for row in [("a", 0, 0, 4, 4), ("b", 0, 0, 4, 4)]]
    first, second, shifted = map(compute_region_key, [*regions, create_region("a", 1, 0, 5, 4)])
    assert first == second != shifted


def test_crop_intersects_masks_and_clips_overshoot():
    region = create_region("a", -1, 30, 9, 41)
    [(crop, corner)] = crop_regions(IMAGE, [region])
    assert corner == (30, 0) and crop.mask is None
    assert np.array_equal(crop.data, IMAGE.data[30:, :9])
    mask = draw_box(5, 0, 40, 40)
    [(crop, _)] = crop_regions(Image(IMAGE.data, mask, GREY), [region])
    assert np.array_equal(crop.mask, mask[30:, :9])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", format_labelme(BOXES)[:-9], "not valid JSON"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", format_labelme(BOXES).replace('"label"', '"x"'), "'label' is missing"),
        ("a.json", format_labelme({"x": (0, 0, "wide", 5)}), "malformed"),
        ("a.json", format_labelme({"x": (0, 0, 1e12, 5)}), "coordinates"),
        ("a.json", format_labelme({"x": (30, 30, 60, 60)}), "outside"),
        ("a.json", format_labelme(BOXES, side=80), r"shape \(80, 80\)"),
        ("c.json", format_coco({"x": {"segmentation": {"size": [40, 40], "counts": [3]}}}), "RLE"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]>' + format_voc(BOXES), "entities"),
        ("a.xml", "<a>" * 99 + "</a>" * 99, "levels"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_annotation_error_names_file(name, text, cause, tmp_path):
    with pytest.raises(TexentError, match=f"{name}: .*{cause}"):
        crop_regions(IMAGE, read_regions(tmp_path, name, text))


def test_annotation_without_image_is_rejected(tmp_path):
    (tmp_path / "lost.json").write_text(format_labelme(BOXES))
    with pytest.raises(TexentError, match=r"no image matches .*lost\.json"):
        read_regions(tmp_path, "a.json", format_labelme(BOXES))


def test_unrelated_documents_are_not_annotations(tmp_path):
    write_images(tmp_path, "a.png")
    for name, text in {"a.json": '{"images": 3}', "b.json": "{", "a.xml": "<camera/>"}.items():
        (tmp_path / name).write_text(text)
    assert len(build_index(tmp_path).sources) == 1


def write_qupath_stack(directory, planes):
    stack = np.stack([create_texture(seed) for seed in range(3)])
    tifffile.imwrite(directory / "a.ome.tif", stack, metadata={"axes": "ZYX"})
    polygon = {"type": "Polygon", "coordinates": [list_corners(4, 2, 30, 25)]}
    features = [
        {
            "type": "Feature",
            "geometry": polygon | ({"plane": plane} if plane else {}),
            "properties": {"objectType": "annotation", "classification": {"name": label}},
        }
        for label, plane in planes.items()
    ]
    (directory / "a.geojson").write_text(json.dumps(features))


def test_qupath_objects_apply_to_their_own_slices(tmp_path):
    write_qupath_stack(tmp_path, {"x": None, "y": {"c": -1, "z": 2, "t": 0}})
    records = scan_metadata(build_index(tmp_path, regions=str(tmp_path)))
    assert [(record.name, record.label) for record in records] == [
        ("a.ome.tif#1#region1", "x"),
        ("a.ome.tif#3#region2", "y"),
    ]


@pytest.mark.parametrize(("plane", "cause"), [({"z": 3}, "page 4"), ({"t": 1}, "time index 1")])
def test_qupath_object_on_an_unknown_page_is_rejected(plane, cause, tmp_path):
    write_qupath_stack(tmp_path, {"x": plane})
    with pytest.raises(TexentError, match=cause):
        scan_metadata(build_index(tmp_path, regions=str(tmp_path)))


def test_non_finite_measurements_are_ignored(tmp_path):
    entry = {"bbox": [4, 2, 26, 23], "area": float("nan"), "score": -float("inf")}
    [region] = read_regions(tmp_path, "coco.json", format_coco({'"NaN" \\': entry}))
    assert region.label == '"NaN" \\'
    assert np.array_equal(draw_region(region), draw_box(*BOXES["outer"]))


def write_annotated_images(root, boxes_by_name):
    write_images(root, *(f"{name}.png" for name in boxes_by_name))
    for name, boxes in boxes_by_name.items():
        (root / f"{name}.json").write_text(format_labelme(boxes))


def list_groups(root, **options):
    return [source.group for source in build_index(root, regions=str(root), **options).sources]


def test_directories_of_annotated_images_are_groups(tmp_path):
    write_annotated_images(tmp_path, dict.fromkeys(["p1/a", "p1/b", "p2/a", "p2/b"], BOXES))
    assert list_groups(tmp_path) == ["p1", "p1", "p2", "p2"]
    assert list_groups(tmp_path, groups="/(.)") == ["a", "b", "a", "b"]


def test_directories_of_one_annotated_class_are_not_groups(tmp_path):
    box = BOXES["outer"]
    write_annotated_images(tmp_path, {"d1/a": {"x": box}, "d1/b": {"x": box}, "d2/a": {"y": box}})
    assert list_groups(tmp_path) == ["", "", ""]


def test_few_directories_without_numbers_are_not_groups(tmp_path):
    write_annotated_images(tmp_path, dict.fromkeys(["benign/a", "benign/b", "malignant/a"], BOXES))
    assert list_groups(tmp_path) == ["", "", ""]


def test_labels_pattern_replaces_annotated_classes(tmp_path):
    boxes = {"leaf": BOXES["outer"]}
    write_annotated_images(tmp_path, {"elm/a": boxes, "oak/a": boxes})
    with pytest.raises(TexentError, match="`labels`"):
        require_labels(build_index(tmp_path, regions=str(tmp_path)))
    sources = build_index(tmp_path, regions=str(tmp_path), labels="(.+)/").sources
    assert [region.label for source in sources for region in source.regions] == ["elm", "oak"]
