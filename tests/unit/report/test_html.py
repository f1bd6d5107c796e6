"""The report page and its diagrams."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import texent
from tests.support import write_classes
from tests.unit.report.runs import evaluate_classes, evaluate_targets
from texent.report.charts import Axis

SVG = "{http://www.w3.org/2000/svg}"


def read_diagrams():
    """Parse the SVG files, each of which the page must embed."""
    page, paths = Path("out/report.html").read_text("utf-8"), list(Path("out/figures").iterdir())
    assert all(path.read_text("utf-8") in page for path in paths)
    return {path.stem: ElementTree.parse(path) for path in paths}


def get_centres(diagram):
    circles = diagram.iter(f"{SVG}circle")
    return np.array([[circle.get("cx"), circle.get("cy")] for circle in circles], float)


def test_comparison_draws_the_best_row():
    results = evaluate_classes(classifier=["knn", "lda"], explain=True, out="out")
    diagrams = read_diagrams()
    assert set(diagrams) == {"ranking", "confusion", "reliability", "learning-curve"}
    best = np.argmax([row["accuracy"] for row in results.rows])
    texts = [text.text for text in diagrams["confusion"].iter(f"{SVG}text")]
    counts = results.trial_results[best].confusion
    assert [int(text) for text in texts if text.isdecimal()] == counts[counts > 0].tolist()
    first, second = get_centres(diagrams["ranking"])
    assert first[0] > second[0] and first[1] < second[1]


def test_regression_plots_each_prediction():
    [result] = evaluate_targets(out="out").trial_results
    diagrams = read_diagrams()
    assert set(diagrams) == {"predicted"}
    rows, outputs = map(np.concatenate, zip(*result.predictions, strict=True))
    x, y = get_centres(diagrams["predicted"]).T
    assert np.corrcoef(x, result.data.samples.targets[rows])[0, 1] == pytest.approx(1)
    assert np.corrcoef(y, outputs[:, 0])[0, 1] == pytest.approx(-1)


def test_score_shows_errors_without_neighbours(directory):
    model = texent.train(directory, "multiq", "lda")
    swapped = write_classes(Path("new"), {"coarse": 0.4, "fine": 2.5}, count=2, seed=1)
    assert texent.score(model, swapped, out="out").rows[0]["accuracy"] == 0
    assert set(read_diagrams()) == {"confusion", "reliability"}
    assert Path("out/report.html").read_text("utf-8").count("data:image/jpeg") == 4 + 4
    assert not Path("out/config.yaml").exists()
    assert "cross-validation" not in Path("out/methods.md").read_text("utf-8")


def test_user_text_stays_text():
    evaluate_classes(["<script>", '" onload="', "{{ 1 }}&\x1b"], title="<script>", out="out")
    page = Path("out/report.html").read_text("utf-8")
    assert "<script" not in page and '" onload="' not in page and "\x1b" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    texts = {text.text for text in read_diagrams()["confusion"].iter(f"{SVG}text")}
    assert texts >= {"<script>", '" onload="', r"{{ 1 }}&\x1b"}


def test_page_size_is_bounded_for_many_classes():
    images = np.random.default_rng(0).integers(0, 256, (600, 4, 4), np.uint8)
    labels = [str(index // 2) for index in range(600)]
    texent.evaluate(list(images), np.ravel, "knn", labels=labels, out="out")
    page = Path("out/report.html").read_text("utf-8")
    assert len(page) < 400_000
    assert 48 <= page.count("data:image/jpeg") <= 24 + 24 * 4


@pytest.mark.parametrize(
    "values", [[0, 0], [100, 100], [-3, -3], [0.1, 0.3], [-1e-7, 5e-7], [97.3, 100], [1e9, 3e9]]
)
def test_axis_covers_its_values(values):
    axis = Axis.from_values("", values)
    assert 2 <= len(axis.ticks) <= 8
    assert all(-1e-3 <= axis.get_offset(value) <= 280.001 for value in values)
