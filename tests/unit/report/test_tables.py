"""The result tables and their Markdown, LaTeX and CSV forms."""

import csv
import io
import json
import shutil
from decimal import Decimal
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import texent
from tests.support import FIXTURES
from texent.experiments.results import read_results_document
from texent.report import markup, tables

FORMAT_1_RESULTS = FIXTURES / "format-1" / "results.json"
SCORES = {
    "accuracy": 91.25,
    "std": 2.5,
    "interval": [88.04, 93.96],
    "balanced_accuracy": 90.11,
    "balanced_interval": [86.0, 93.0],
    "n": 80,
    "f1": 89.44,
    "kappa": 0.8123,
    "roc_auc": None,
}
REGRESSION_SCORES = {
    "r2": 0.9812,
    "r2_interval": [-0.25, 0.99],
    "mae": 0.01234,
    "mae_interval": [0.01, 0.02],
    "rmse": 0.5,
    "rmse_interval": None,
    "n": 80,
}


def create_row(descriptor="a", scores=SCORES, **keys):
    names = {"dataset": "t", "descriptor": descriptor, "classifier": "lda", "protocol": 0}
    return names | {"n_features": 20, "remarks": [], "published": None} | scores | keys


def create_published_row(published, **keys):
    comparison = {"published_std": None, "difference": 0.0, "verdict": "gap"}
    return create_row(published=published, **comparison | keys)


def create_document(*rows, **protocol_keys):
    document = read_results_document(FORMAT_1_RESULTS)
    return document | {"rows": list(rows), "protocols": [document["protocols"][0] | protocol_keys]}


def get_cells(table):
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def read_csv(document):
    return list(csv.DictReader(io.StringIO(markup.format_table_csv(document))))


def test_difference_equals_displayed_values():
    random = np.random.default_rng(0)
    rows = [
        create_published_row(published, accuracy=accuracy)
        for published, accuracy in random.uniform(0, 100, (200, 2)).round(3).tolist()
    ]
    for cells in get_cells(tables.build_main_table(create_document(*rows))):
        assert Decimal(cells["Difference"]) == Decimal(cells["Ours"]) - Decimal(cells["Published"])


def test_main_table_shows_seed_mean_and_leak_free_score():
    seeds = {"mean": 63.5125, "low": 58.5, "high": 66.5}
    row = create_published_row(67.0, window_seeds=seeds, leak_free=SCORES | {"accuracy": 43.61})
    main = tables.build_main_table(create_document(row))
    assert main.header == ["Descriptor", "Published", "Ours", "Difference", "Verdict", "Leak-free"]
    assert main.rows == [["a", "67.00", "63.51", "-3.49", "gap", "43.61"]]


def test_incomparable_data_has_no_difference():
    row = create_published_row(10.0, difference=None, verdict=None)
    [cells] = get_cells(tables.build_main_table(create_document(row)))
    assert "Difference" not in cells
    assert cells["Verdict"] == "other data"


@pytest.mark.parametrize(("published", "expected"), [(49.9, "no"), (50, "yes"), (61, "no")])
def test_convention_range_is_compared_with_published_value(published, expected):
    row = create_published_row(published, conventions={"low": 50.0, "high": 60.0})
    [cells] = get_cells(tables.build_result_tables(create_document(row))[1])
    assert (cells["Conventions"], cells["In range"]) == ("50.0–60.0", expected)


def test_comparison_keeps_rank_and_p_value_beside_accuracy():
    rows = create_row("a", rank=1, p_value=None), create_row("b", rank=2, p_value=0.0004)
    assert tables.build_main_table(create_document(*rows)).rows == [
        ["a", "91.2 (88.0–94.0)", "1", "best"],
        ["b", "91.2 (88.0–94.0)", "2", "<0.001"],
    ]


def test_every_format_shows_optional_scores():
    row = create_row(
        sensitivity=77.7,
        specificity=None,
        positive_class="tumour",
        images=SCORES | {"accuracy": 55.5},
        groups=SCORES | {"accuracy": 66.6, "n": 8},
        robustness={"jpeg-75": 44.4},
        remarks=["Uses brightness."],
    )
    document = create_document(row, create_row("b"))
    _, details, images, groups, robustness = tables.build_result_tables(document)
    assert {"Sensitivity", "F1", "Kappa"} <= set(details.header)
    assert not {"Specificity", "ROC AUC"} & set(details.header)
    assert [len(table.rows) for table in (details, images, groups)] == [2, 1, 1]
    assert get_cells(robustness) == [{"Descriptor": "a", "clean": "91.2", "jpeg-75": "44.4"}]
    for format_document in markup.format_markdown, markup.format_latex, markup.format_table_csv:
        text = format_document(document)
        for expected in "77.7", "55.5", "66.6", "44.4", "89.4", "0.812", "tumour", "brightness":
            assert expected in text, format_document
    first, second = read_csv(document)
    assert (first["groups_n"], first["robustness_jpeg-75"], second["groups_n"]) == ("8", "44.4", "")


def test_regression_row_has_no_accuracy_columns():
    document = create_document(
        create_row(scores=REGRESSION_SCORES, groups=REGRESSION_SCORES), classes={}, targets=[0.5, 3]
    )
    main, details, groups = tables.build_result_tables(document)
    assert main.rows == [["a", "0.981 (-0.250 to 0.990)"]]
    assert details.rows == [["a", "0.01234 (0.01000–0.02000)", "0.5000", "20"]]
    assert len(groups.header) == 5
    assert "0.5 to 3" in tables.describe_protocols(document)[0]
    assert "$-$0.250" in markup.format_latex(document)
    [cells] = read_csv(document)
    assert (cells["r2"], cells["mae_interval_high"]) == ("0.9812", "0.02")
    assert "accuracy" not in cells


def test_csv_keeps_leading_columns_of_format_1():
    assert list(read_csv(read_results_document(FORMAT_1_RESULTS))[0])[:12] == [
        *("dataset", "descriptor", "classifier", "n_features", "accuracy", "std", "n"),
        *("balanced_accuracy", "rank", "p_value", "interval_low", "interval_high"),
    ]


def test_shared_notes_and_remarks_appear_once():
    rows = [create_row(name, protocol=i, remarks=["Remark."]) for i, name in enumerate("abc")]
    document = create_document(*rows, notes=["Note."])
    document["protocols"] *= 3
    text = markup.format_markdown(document)
    split = document["protocols"][0]["split"]
    assert [text.count(message) for message in ("Remark.", "Note.", split)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("selected", "expected"),
    [
        ("xa1 xa2 ya1 ya2 za1 za2", "a: "),
        ("xa1 xb1 xc1 xa2 xb2 xc2", "x: "),
        ("xa1 xa2 xb1 xb2 ya1 ya2 yb1 yb2", "a and b on x and y: "),
        ("xa1", "a with 1 on x: "),
        ("xa1 xa2 yb1 yb2", "a on x; b on y: "),
        ("xa1 xb2", "a with 1 on x; b with 2 on x: "),
    ],
)
def test_remark_names_exactly_its_rows(selected, expected):
    rows = [
        create_row(descriptor, dataset=dataset, classifier=classifier)
        for dataset, descriptor, classifier in product("xyz", "abc", "12")
    ]
    for row in rows:
        if f"{row['dataset']}{row['descriptor']}{row['classifier']}" in selected:
            row["remarks"] = ["Remark."]
    assert tables.list_remarks(create_document(*rows) | {"notes": []}) == [f"{expected}Remark."]


def test_protocol_description_counts_only_classes_with_images():
    split = "The given split: 9 to train, 9 to test."
    document = create_document(create_row(), classes={"a": 9, "b": 0, "c": 9}, split=split)
    summary, *_, last = tables.describe_protocols(document)
    assert "18 images in 2 classes of 9;" in summary
    assert last == split


def test_note_starts_no_nested_markdown_list():
    document = create_document(create_row()) | {"notes": ["- a", "1. b", "1.5 c"]}
    assert markup.format_markdown(document).endswith("- \\- a\n- 1\\. b\n- 1.5 c\n")


def test_data_description_names_regions_channels_and_tiles():
    keys = {"regions": 18, "channels": ["dapi", "gfp"], "tiled": True, "samples": 72, "groups": 3}
    sentence = tables.describe_protocols(create_document(create_row(), **keys))[0]
    for expected in "18 regions", "dapi, gfp", "3 groups", "72 windows", "per image":
        assert expected in sentence


def test_data_description_accepts_format_1_summaries():
    stored = json.loads(FORMAT_1_RESULTS.read_bytes())["protocols"][0]
    assert "18 images in 3 classes of 6; 40×40, colour" in tables.describe_data(stored)[0]
    training = texent.load_model(FIXTURES / "format-1" / "knn.texent").training
    assert f"{training['images']} images" in tables.describe_data(training)[0]


def test_markup_escapes_labels():
    document = create_document(create_row("a|b & 5%"))
    assert r"| a\|b \& 5% |" in markup.format_markdown(document)
    assert r"a\textbar{}b \& 5\% & " in markup.format_latex(document)


def test_long_latex_table_is_split_without_losing_rows():
    document = create_document(*(create_row(descriptor=f"method{i}x") for i in range(50)))
    environments = markup.format_latex(document).split(r"\begin{table}")[1:]
    assert [text.count("method") for text in environments[:2]] == [40, 10]


def test_summary_reads_format_1(tmp_path):
    (run := tmp_path / "run").mkdir()
    shutil.copy(FORMAT_1_RESULTS, run)
    assert "| multiq | 33.3 (15.0–58.5) | 2 | 0.530 |" in markup.write_summary([run]).read_text()


def test_summary_reads_format_2(tmp_path):
    (run := tmp_path / "run").mkdir()
    stored = json.loads(Path(shutil.copy(FIXTURES / "format-2/results.json", run)).read_bytes())
    summary = markup.write_summary([run]).read_text()
    for row in stored["rows"]:
        assert f"| {row['descriptor']} | {row['accuracy']:.1f} (" in summary


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 2, "protocols": [], "rows": 1}'])
def test_summary_rejects_invalid_results(tmp_path, content):
    (run := tmp_path / "run").mkdir()
    (run / "results.json").write_text(content)
    with pytest.raises(texent.TexentError, match=r"results\.json"):
        markup.write_summary([run])


def test_error_tables_match_hand_counts():
    confusion, classes = np.array([[3, 1, 0], [0, 4, 0], [2, 0, 2]]), list("abc")
    assert tables.build_class_table(confusion, classes).rows == [
        ["a", "4", "60.0", "75.0"],
        ["b", "4", "80.0", "100.0"],
        ["c", "4", "100.0", "50.0"],
    ]
    assert [row[0] for row in tables.build_class_table(confusion, classes, 2).rows] == ["c", "a"]
    pairs = tables.build_confused_pairs_table(confusion, classes)
    assert pairs.rows == [["c", "a", "2 of 4"], ["a", "b", "1 of 4"]]


def test_summary_names_a_newer_format(tmp_path):
    (run := tmp_path / "run").mkdir()
    (run / "results.json").write_text('{"format": 99, "protocols": []}')
    with pytest.raises(texent.TexentError, match="format 99"):
        markup.write_summary([run])
