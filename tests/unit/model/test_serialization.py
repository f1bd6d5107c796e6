"""Model files. The fixtures of a released format are never rewritten."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import texent
from tests.support import FIXTURES, SMOOTHNESS, create_texture, read_files
from texent.learning.registry import CLASSIFIERS

STORED_MODELS = [
    (directory, name, outputs)
    for directory in sorted(FIXTURES.glob("format-*"))
    for name, outputs in json.loads((directory / "expected.json").read_text()).items()
]


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    ("directory", "name", "expected"),
    STORED_MODELS,
    ids=[f"{d.name}-{n}" for d, n, _ in STORED_MODELS],
)
def test_stored_model_keeps_its_predictions(directory, name, expected):
    model = texent.load_model(directory / name)
    model.save("resaved")
    for source in model, "resaved":
        predictions = texent.predict(source, FIXTURES / "format-1/image.png")
        outputs = predictions.probabilities if model.classes else [predictions.predicted]
        np.testing.assert_allclose(outputs, expected, atol=1e-6 if "1" in directory.name else 1e-3)


def test_format_1_default_migrates_to_its_parts():
    members = read_members(FIXTURES / "format-1/default.texent")
    recipe = json.loads(members["recipe.json"]) | {"descriptors": [{"default": {}}]}
    write_members("named", members | {"recipe.json": json.dumps(recipe)})
    named, explicit = (
        texent.predict(path, FIXTURES / "format-1/image.png").probabilities
        for path in ("named", FIXTURES / "format-1/default.texent")
    )
    np.testing.assert_array_equal(named, explicit)


def test_recipe_and_array_names_are_stable(directory):
    entry = {"vbfd": {"radius": 4}, "transform": {"fda": {"size": 6}, "pca": {"components": 3}}}
    texent.train(directory, entry, "lda", window=20, out="model")
    members = read_members("model")
    recipe = json.loads(members.pop("recipe.json"))
    del recipe["training"]
    sampling = {"window": 20, "placement": "cover", "stride": None, "count": None}
    assert recipe == {
        "format": 2,
        "plugins": [],
        "classes": ["coarse", "fine", "medium"],
        "plan": {
            "sampling": sampling | {"seed": 0, "whole": False},
            "shape": [20, 20],
            "mirrored_side": 0,
            "channels": ["grey"],
            **dict.fromkeys(["tiled", "masked"], False),
            **dict.fromkeys(["crop", "area", "range", "depth", "span"]),
        },
        "read_options": {"alpha": "auto", "mask_orientation": "auto"},
        "descriptors": [
            {"vbfd": {"channels": "grey", "scale": 1, "normalize": False, "radius": 4}}
        ],
        "transforms": [
            {"fda": {"size": 6, "order": 4, "coefficients": "alpha", "abscissa": "index"}},
            {"pca": {"components": 3, "standardize": False}},
        ],
        "classifier": {"lda": {}},
    }
    assert {name.removesuffix(".npy") for name in members if "novelty" not in name} == {
        *("0/matrix", "0/condition", "1/centre", "1/gain", "1/matrix", "1/variance_fractions"),
        *("2/centre", "2/gain", "2/weights", "2/bias", "2/classes", "2/calibration"),
        *("2/feature_count", "2/class_count", "training/digests"),
    }


@pytest.mark.parametrize("classifier", CLASSIFIERS.builtins)
def test_saved_model_equals_the_trained_model(classifier, directory):
    entry = {
        "vbfd": {"radius": 4},
        "transform": {"fda": {"size": [6, 8]}, "pca": {"components": 3}},
        "choose": "best",
    }
    parameters = {"trees": 5} if classifier == "random-forest" else {}
    model = texent.train(directory, entry, {classifier: parameters}, out="model")
    images = [create_texture(9, smoothness, (80, 40)) for smoothness in SMOOTHNESS.values()]
    loaded = texent.predict("model", images)
    assert (loaded.predicted, loaded.windows) == (list(SMOOTHNESS), [2, 2, 2])
    assert loaded.csv() == model.predict(images).csv()


@pytest.mark.parametrize("fault", ["pickle", "newer", "missing"])
def test_invalid_model_is_rejected(fault, directory):
    texent.train(directory, "bgs", "lda", out="model")
    members = read_members("model")
    if fault == "pickle":
        np.save(pickled := io.BytesIO(), np.array([1.0, 2.0, 3.0], object), allow_pickle=True)
        members["0/bias.npy"] = pickled.getvalue()
    elif fault == "newer":
        members["recipe.json"] = members["recipe.json"].replace(b'"format": 2', b'"format": 3')
    else:
        del members["0/weights.npy"]
    write_members("model", members)
    with pytest.raises(texent.TexentError, match="newer" if fault == "newer" else "damaged"):
        texent.load_model("model")


def test_only_a_model_is_replaced(directory):
    for _ in range(2):
        model = texent.train(directory, "bgs", "lda", out="model")
    before = read_files(directory)
    with pytest.raises(texent.TexentError, match="not a texent model"):
        model.save(directory / "fine/0.png")
    assert read_files(directory) == before
    assert texent.load_model(Path("model")).classes == model.classes
