"""The saved predictions reproduce every metric."""

from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import texent
from tests.support import read_files
from tests.unit.images.test_medical import encode_dicom
from tests.unit.report.runs import (
    compute_moments,
    create_images,
    evaluate_classes,
    evaluate_targets,
    read_rows,
)
from texent.report import csv_files


def get_column(rows, name, dtype=str):
    return np.array([row[name] for row in rows], dtype)


def check_classification_scores(scores, classes, y, probabilities):
    predicted = np.array(classes)[probabilities.argmax(axis=1)]
    expected = {
        "balanced_accuracy": 100 * metrics.balanced_accuracy_score(y, predicted),
        "f1": 100 * metrics.f1_score(y, predicted, average="macro"),
        "kappa": metrics.cohen_kappa_score(y, predicted),
    }
    if len(classes) == 2:
        expected["roc_auc"] = metrics.roc_auc_score(y == classes[1], probabilities[:, 1])
        recalls = 100 * metrics.recall_score(y, predicted, average=None)
        expected["specificity"], expected["sensitivity"] = recalls
    else:
        expected["roc_auc"] = metrics.roc_auc_score(y, probabilities, multi_class="ovr")
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("classes", [["a", "b"], ["a", "b,c", 'd"']])
@pytest.mark.parametrize("classifier", ["lda", "knn"])
def test_classification_metrics_equal_scikit_learn(classes, classifier):
    groups = [f"specimen {index // 2}" for index in range(12 * len(classes))]
    [scores] = evaluate_classes(classes, 12, classifier, groups=groups, folds=4, out="out").rows
    rows = read_rows("out/predictions.csv")
    y, predicted, folds = (get_column(rows, key) for key in ("label", "predicted", "fold"))
    probabilities = np.column_stack([get_column(rows, f"p_{name}", float) for name in classes])
    assert ",".join(rows[0]).startswith("result,path,label,row,column,fold,predicted,probability,")
    assert list(predicted) == [classes[index] for index in probabilities.argmax(axis=1)]
    accuracies = [metrics.accuracy_score(y[folds == k], predicted[folds == k]) for k in "1234"]
    assert scores["accuracy"] == pytest.approx(100 * np.mean(accuracies))
    check_classification_scores(scores, classes, y, probabilities)

    masks = [get_column(rows, "group") == name for name in sorted(set(groups))]
    means = np.array([probabilities[mask].mean(axis=0) for mask in masks])
    check_classification_scores(
        scores["groups"], classes, np.array([y[m][0] for m in masks]), means
    )
    saved = [list(row.values())[1:] for row in read_rows("out/confusion/1.csv")]
    np.testing.assert_array_equal(np.array(saved, int), metrics.confusion_matrix(y, predicted))


def test_regression_metrics_equal_scikit_learn():
    [scores] = evaluate_targets(out="out").rows
    rows = read_rows("out/predictions.csv")
    pair = get_column(rows, "target", float), get_column(rows, "predicted", float)
    assert scores["r2"] == pytest.approx(metrics.r2_score(*pair))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(*pair))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert not Path("out/confusion").exists()


@pytest.mark.parametrize("classifier", ["lda", "knn"])
def test_placements_replace_many_probability_columns(classifier, monkeypatch):
    monkeypatch.setattr(csv_files, "_MAX_DENSE_CELL_COUNT", 1000)
    classes = [f"c{index:02}" for index in range(40)]
    results = evaluate_classes(classes, 3, classifier, out="out")
    rows = read_rows("out/predictions.csv")
    assert list(rows[0])[8:] == ["group", "placement"]
    y, placements = get_column(rows, "label"), get_column(rows, "placement", float)
    probabilities = np.vstack([outputs for _, outputs in results.trial_results[0].predictions])
    expected = metrics.roc_auc_score(y, probabilities, multi_class="ovr", average=None)
    assert [placements[y == name].mean() for name in classes] == pytest.approx(expected)
    assert results.rows[0]["roc_auc"] == pytest.approx(expected.mean())


def test_images_of_mixed_sizes_have_one_prediction_each():
    images = create_images([60, 90] * 4)
    images[0] = np.hstack(create_images([60, 60], seed=1))
    texent.evaluate(images, compute_moments, "lda", labels=["a", "b"] * 4, out="out")
    paths = get_column(read_rows("out/predictions.csv"), "path")
    assert len(paths) == len(set(paths)) == 8


def test_related_images_are_listed_only_if_there_are_any():
    images, options = create_images([60, 90] * 4), {"labels": ["a", "b"] * 4, "out": "out"}
    texent.evaluate([*images[:-1], images[1]], compute_moments, "lda", **options)
    [link] = read_rows("out/related.csv")
    groups = {row["path"]: row["group"] for row in read_rows("out/predictions.csv")}
    assert link["reason"] == "identical pixels"
    assert link["group"] == groups[link["path"]] == groups[link["related_path"]]
    assert set(groups.values()) == set("1234567")
    texent.evaluate(images, compute_moments, "lda", **options)
    assert not Path("out/related.csv").exists()


def test_patients_are_numbered_and_never_identified():
    for index, image in enumerate(create_images([60] * 4 + [90] * 4)):
        path = Path("scans", "ab"[index // 4], f"{index}.dcm")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_dicom(image.astype(np.uint16), PatientID=f"PATIENT{index // 2}"))
    [result] = texent.evaluate("scans", compute_moments, "knn", out="out", jobs=1).trial_results
    assert sorted(get_column(read_rows("out/predictions.csv"), "group")) == list("11223344")
    content = b"".join(read_files(Path("out")).values())
    assert b"PATIENT" not in content
    assert result.data.table.records[0].metadata.subject.encode() not in content


def test_group_scores_are_omitted_if_targets_vary_within_groups():
    [scores] = evaluate_targets(groups=np.arange(30) // 3).rows
    assert scores["n"] == 30
    assert "groups" not in scores
