"""The papers' configs, run on the bundled measurements."""

import json
from pathlib import Path

import pytest

import texent
from tests.support import run_cli
from texent.experiments.loader import list_bundled_configs, load_config
from texent.experiments.results import read_results_document

PAPER_CONFIGS = ["table1", "table2", "table3", "fda-table1", "fda-table2"]
RESULTS_DIRECTORY = Path(__file__).parents[2] / "results"
ROWS_ONLY = ["spread={}", "figures=[]"]


def get_values(rows, *keys):
    for key in keys:
        rows = [row[key] for row in rows]
    return rows


def load_modified_config(name, old, new):
    text = list_bundled_configs()[name].read_text("utf-8")
    assert old in text
    Path("copy.yaml").write_text(text.replace(old, new), "utf-8")
    return load_config("copy.yaml")


def test_table2_runs_without_images():
    spread = "spread={seeds: 2, class_sets: 1, placements: [row], crops: [512], resizes: [512]}"
    output = run_cli("run", "table2", "--out", "out", "--set", spread, "--set", "figures=[]")
    rows = json.loads(Path("out/results.json").read_text())["rows"]
    assert output.stderr.count("bundled measurements") == 1
    assert all(f"{mean:.2f}" in output.stdout for mean in get_values(rows, "window_seeds", "mean"))
    assert get_values(rows, "n_features") == [1, 4, 10, 20, 40, 200, 400, 2000]
    assert get_values(rows, "accuracy") == [35.75, 50.75, 58.5, 64.75, 67.25, 69.5, 71, 70.75]
    expected = [28.06, 35.56, 43.61, 47.78, 50, 53.33, 54.17, 54.17]
    assert get_values(rows, "leak_free", "accuracy") == pytest.approx(expected, abs=0.01)
    assert rows[3]["conventions"]["scores"] == {
        "whole": {"row": 65},
        "crop 512": {"row": 76.75},
        "resize 512": {"row": 63.25},
    }


def test_table1_gives_no_verdict_on_other_data():
    rows = texent.run("table1", overrides=ROWS_ONLY).rows
    assert get_values(rows, "accuracy") == pytest.approx(
        [37.5, 28.0, 22.57, 17.01, 13.04, 9.16, 14.93, 14.12], abs=0.01
    )
    assert [index for index, row in enumerate(rows) if row["verdict"] is None] == [4, 5]


def test_table3_names_kept_features():
    rows = texent.run("table3", overrides=ROWS_ONLY).rows
    assert rows[0]["kept"] == ["multiq_q0.5", "multiq_q1", "multiq_q1.5", "multiq_q2"]
    assert [len(row["kept"]) for row in rows] == [4, 6, 11, 19, 64, 79, 163]
    assert get_values(rows, "accuracy") == [50.75, 60.75, 66, 72.5, 76, 77.25, 77]
    assert get_values(rows, "accuracy_at_published_features") == [
        50.75,
        58.5,
        63.75,
        71.5,
        71.0,
        75.25,
        72.75,
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("fda-table1", [39.91, 51.44, 98.56]), ("fda-table2", [21.76, 47.43, 80.0])],
)
def test_original_vbfd_rows(name, expected):
    rows = texent.run(name, overrides=["descriptor=vbfd"]).rows
    assert get_values(rows, "accuracy") == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("name", "keys", "expected"),
    [
        ("table2", ["window_seeds", "mean"], [34.6, 53.5, 62.5, 66.6, 69.1, 71.1, 71.0, 71.2]),
        ("fda-table1", ["accuracy"], [39.0, 56.6, 46.3, 53.2, 65.1, 53.8, 98.5, 98.6, 98.1]),
        ("fda-table2", ["accuracy"], [21.7, 52.3, 30.2, 48.1, 59.0, 47.9, 80.3, 81.4, 80.4]),
    ],
)
def test_committed_results_match_independent_rerun(name, keys, expected):
    """The expected values come from NumPy and scikit-learn, with other windows and folds."""
    rows = read_results_document(RESULTS_DIRECTORY / name / "results.json")["rows"]
    assert get_values(rows, *keys) == pytest.approx(expected, abs=2)


def test_pixels_match_bundled_measurements(benchmarks, monkeypatch):
    overrides = ["spread={placements: [diagonal], resizes: [512]}", "figures=[]"]
    from_pixels = texent.run(
        "table2", overrides=overrides, runtime=texent.Runtime(from_pixels=True)
    )
    monkeypatch.setenv("TEXENT_DATA", "absent")
    bundled = texent.run("table2", overrides=overrides)
    assert from_pixels.document == bundled.document
    assert from_pixels.provenance["measured_from"] != bundled.provenance["measured_from"]


@pytest.mark.parametrize("name", PAPER_CONFIGS)
def test_every_row_has_a_published_result(name):
    assert all(row.published for row in load_config(name).rows)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected_indices"),
    [
        ("table2", "naive-bayes", "lda", []),
        ("table2", "naive-bayes", "[lda, naive-bayes]", list(range(8, 16))),
        ("table2", "name: brodatz", "name: outex13", []),
        (
            "table2",
            "window: 200, count: 10, placement: random, seed",
            "window: 64, count: 10, placement: random, seed",
            [],
        ),
        ("table2", "seed: 0", "seed: 1", list(range(8))),
        ("table2", "\nclassifier:", "\nchannels: rgb\nclassifier:", []),
        ("table3", "\n  transform: select\nclassifier", "\nclassifier", []),
        ("table1", "bgs: {}", "lbp: {}", [0, 2, 4, 6]),
        ("table1", "dataset: vistex", "dataset: brodatz", [0, 1, 4, 5, 6, 7]),
        ("fda-table1", "vbfd: {radius: 10}", "vbfd: {radius: 5}", []),
        ("fda-table2", "[naive-bayes, knn, lda]", "[lda, svm]", [0, 1, 2]),
    ],
)
def test_modified_copy_keeps_only_matching_published_results(name, old, new, expected_indices):
    rows = load_modified_config(name, old, new).rows
    assert [index for index, row in enumerate(rows) if row.published] == expected_indices


def test_published_results_follow_reordered_methods():
    rows = load_modified_config("fda-table2", "[naive-bayes, knn, lda]", "[lda, knn]").rows
    assert [row.published.accuracy for row in rows] == [92.0, 92.5, 91.8, 47.3, 57.0, 48.1]


def test_published_without_published_for_applies_in_row_order():
    Path("own.yaml").write_text("{dataset: vistex, classifier: [lda, knn], published: [null, 80]}")
    first, second = load_config("own.yaml").rows
    assert (first.published, second.published.accuracy) == (None, 80)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("spread: {crops: [64]}", "placements"),
        ("spread: {placements: [row]}", "count"),
        ("figures: conventions", "placements"),
        ("figures: {kind: feature-count, descriptor: bgs}", "descriptor"),
        ("published: 1, published_for: {colour: lda}", "published_for"),
    ],
)
def test_invalid_paper_keys_are_rejected(keys, expected):
    Path("own.yaml").write_text(f"{{dataset: vistex, {keys}}}")
    with pytest.raises(texent.TexentError, match=expected):
        load_config("own.yaml")
