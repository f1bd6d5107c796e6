import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import texent
from tests.support import run_cli, write_classes
from texent import TexentError

SIMILAR_CLASSES = {"a": 1.0, "b": 1.02}


@pytest.fixture
def model():
    return texent.train(write_classes(Path("old"), SIMILAR_CLASSES), "bgs", "lda", out="model")


def test_score_is_the_accuracy_of_predict(model):
    write_classes(Path("new"), SIMILAR_CLASSES, count=15, seed=1)
    run_cli("score", "model", "new", "--out", "run")
    [row] = json.loads(Path("run/results.json").read_text())["rows"]
    correct = np.array(model.predict("new").predicted) == np.repeat(["a", "b"], 15)
    assert row["accuracy"] == pytest.approx(100 * correct.mean())
    assert row["interval"][0] < row["accuracy"] < 100
    assert Path("run/report.html").is_file()


def test_training_images_are_left_out(model):
    write_classes(Path("new"), SIMILAR_CLASSES, seed=1)
    shutil.copy("old/a/0.png", "new/a/renamed.png")
    results = texent.score(model, "new")
    assert results.rows[0]["n"] == 12
    assert any("a/renamed.png" in note for note in results.document["protocols"][0]["notes"])
    with pytest.raises(TexentError, match="trained on all"):
        texent.score(model, "old")


def test_classes_absent_from_the_model_count_as_errors(model):
    write_classes(Path("new"), {"a": 0.5, "c": 1.0}, seed=1)
    assert texent.score(model, "new").rows[0]["accuracy"] == 50
    with pytest.raises(TexentError, match="none of the labels"):
        texent.score(model, write_classes(Path("other"), {"x": 1, "y": 1}, seed=2))
