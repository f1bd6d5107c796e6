"""Drawn regions, from annotation files to maps."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

import texent
from tests.integration.how_to import read_table, run_page
from tests.support import SMOOTHNESS, create_texture, run_cli, save_image
from tests.unit.datasets.test_regions import (
    format_coco,
    format_geojson,
    format_labelme,
    format_voc,
    list_corners,
)

BOXES = {"007": (2, 1, 38, 18), "=1+1": (5, 21, 33, 40)}
POLYGONS = {label: list_corners(*box) for label, box in BOXES.items()}
DOCUMENTS = {
    "a.json": format_labelme(BOXES),
    "a.xml": format_voc(BOXES),
    "coco.json": format_coco(
        {label: {"segmentation": [np.ravel(p).tolist()]} for label, p in POLYGONS.items()}
    ),
    "a.geojson": format_geojson(
        {label: {"type": "Polygon", "coordinates": [p]} for label, p in POLYGONS.items()}
    ),
}


def compute_map_accuracy(textures):
    """Train on polygons in the upper two thirds of `textures`, and map a mosaic of the rest.

    The interior is at least half a window from each boundary between two textures.
    """
    height, width = next(iter(textures.values())).shape
    height //= 3
    outline = np.array([[0.02, 0.1], [0.5, 0.01], [0.98, 0.05], [0.95, 0.99], [0.05, 0.93]])
    for index, name in enumerate(["scenes/a", "scenes/b", "new"]):
        labels = np.roll(list(textures), index).tolist()
        strips = [textures[label][index * height :][:height] for label in labels]
        save_image(Path(f"{name}.png"), np.hstack(strips))
        polygons = [((outline + np.array([i, 0])) * [width, height]) for i in range(len(labels))]
        shapes = [
            {"label": label, "shape_type": "polygon", "points": polygon.tolist()}
            for label, polygon in zip(labels, polygons, strict=True)
        ]
        Path(f"{name}.json").write_text(json.dumps({"imagePath": "", "shapes": shapes}))
    run_cli("train", "scenes", "--regions", "scenes", "-o", "model")
    run_cli("predict", "model", "new.png", "--map", "maps")
    classes = np.array([row["class"] for row in read_table("maps/class-shares.csv")])
    predicted = classes[np.asarray(PIL.Image.open("maps/new-classes.png"))]
    centres = np.arange(len(labels) * width) + 0.5
    distances = abs(centres[:, None] - width * np.arange(1, len(labels))).min(axis=1)
    is_interior = distances >= texent.load_model("model").plan.shape[1] / 2
    return (predicted == np.repeat(labels, width))[:, is_interior].mean()


def test_polygons_train_map_of_synthetic_mosaic():
    textures = {label: create_texture(0, value, (240, 100)) for label, value in SMOOTHNESS.items()}
    assert compute_map_accuracy(textures) >= 0.97


def test_polygons_train_map_of_brodatz_mosaic(benchmarks):
    paths = [benchmarks / f"brodatz/D{number}.gif" for number in range(1, 7)]
    textures = {p.stem: np.asarray(PIL.Image.open(p).convert("L"))[:639, :320] for p in paths}
    assert compute_map_accuracy(textures) >= 0.97


def test_how_to_page_runs():
    class_map = run_page("regions")["class_map"]
    assert class_map.classes[class_map.labels[64, 240]] == "grass"
    predictions = read_table("texent-results/scenes/predictions.csv")
    folds = {(row["path"].partition("#")[0], row["fold"]) for row in predictions}
    assert len(folds) == len({fold for _, fold in folds}) == len(dict(folds)) == 3
    assert [(row["path"], row["label"]) for row in read_table("regions.csv")] == [
        (f"{name}.png#region{number}", label)
        for name in "abc"
        for number, label in enumerate(["brick", "grass", "gravel"], 1)
    ]


def test_all_formats_give_equal_windows():
    image, label_image = create_texture(0), np.zeros((40, 40), np.uint8)
    save_image(Path("images/a.png"), image)
    manifest = "path,label,xmin,ymin,xmax,ymax\n"
    for value, (label, (left, top, right, bottom)) in enumerate(BOXES.items(), 1):
        label_image[top:bottom, left:right] = value
        manifest += f"images/a.png,{label},{left},{top},{right},{bottom}\n"
    save_image(Path("drawn/a.png"), label_image)
    for name, text in {"drawn/classes.txt": "\n".join(BOXES), **DOCUMENTS}.items():
        Path(name).write_text(text)
    Path("boxes.csv").write_text(manifest)

    def measure_sum(pixels):
        return [pixels.sum()]

    expected = texent.extract("boxes.csv", measure_sum, window=12)
    assert set(expected.labels) == set(BOXES)
    for label, (y, x), [value] in zip(
        expected.labels, expected.corners, expected.values, strict=True
    ):
        window = np.s_[y : y + 12, x : x + 12]
        assert (label_image[window] == list(BOXES).index(label) + 1).all()
        assert value == image[window].sum()
    for regions in "drawn", *DOCUMENTS:
        table = texent.extract("images", measure_sum, regions=regions, window=12)
        assert table.labels == expected.labels
        assert_array_equal(table.corners, expected.corners)
        assert_array_equal(table.values, expected.values)
    assert texent.extract("boxes.csv", measure_sum).labels == list(BOXES)


def test_manifest_regions_get_predictions_and_one_map(directory):
    texent.train(directory, "multiq", "lda", out="model")
    save_image(Path("a.png"), create_texture(0, shape=(50, 90)))
    Path("boxes.csv").write_text("path,x1,y1,x2,y2\na.png,0,0,40,40\na.png,45,5,85,45\n")
    run_cli("predict", "model", "boxes.csv", "--map", "maps", "-o", "out.csv")
    assert [row["path"] for row in read_table("out.csv")] == ["a.png#region1", "a.png#region2"]
    assert sum(int(row["pixels"]) for row in read_table("maps/class-shares.csv")) == 50 * 90


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, text[:-9]) for name, text in DOCUMENTS.items()),
        ("a.json", format_labelme(BOXES).replace("[2, 1]", '[2, "top"]')),
        ("a.json", format_labelme(BOXES | {"outside": (50, 50, 70, 70)})),
        ("a.json", format_labelme(BOXES, side=80)),
    ],
    ids=[*DOCUMENTS, "non-numeric", "outside", "other-size"],
)
def test_invalid_annotation_error_names_file(name, text):
    save_image(Path("images/a.png"), create_texture(0))
    Path(name).write_text(text)
    assert name in run_cli("evaluate", "images", "--regions", name, status=1).stderr


def test_label_image_of_other_shape_error_names_file():
    save_image(Path("images/a.png"), create_texture(0))
    save_image(Path("drawn/a_labels.png"), np.repeat(np.uint8([[1, 2]]), 30, 0).repeat(15, 1))
    assert "a_labels.png" in run_cli("evaluate", "images", "--regions", "drawn", status=1).stderr
