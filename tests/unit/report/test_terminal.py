"""The layout of results in a terminal."""

import sys
from pathlib import Path

import pytest

import texent
from tests.support import create_texture
from texent.experiments.results import Results, read_results_document
from texent.report import tables
from texent.report.terminal import print_results

RESULTS_DIRECTORY = Path(__file__).parents[3] / "results"


@pytest.fixture
def print_lines(capsys, monkeypatch):
    def print_lines(results, width=80, translate=str):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True, raising=False)
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setenv("TTY_COMPATIBLE", "0")  # Disables rich's escape codes.
        print_results(results, translate)
        lines = capsys.readouterr().out.splitlines()
        assert max(map(len, lines)) <= width
        return lines

    return print_lines


def count_table_rows(lines, cells):
    return sum(line.split() == " ".join(cells).split() for line in lines)


@pytest.mark.parametrize("name", ["table1", "table2", "table3", "fda-table1", "fda-table2"])
def test_paper_tables_fit_80_columns(name, print_lines):
    document = read_results_document(RESULTS_DIRECTORY / name / "results.json")
    lines = print_lines(Results(None, document, {}, [], []))
    main, details = tables.build_result_tables(document, False)
    assert main.header[-5:] == ["Published", "Ours", "Difference", "Verdict", "Leak-free"]
    for cells in main.header, *main.rows, details.header, *details.rows:
        assert count_table_rows(lines, cells) == 1


@pytest.mark.parametrize("width", [80, 120])
def test_comparison_shows_every_score(directory, print_lines, width):
    results = texent.evaluate(directory, ["bgs", "first-order"], ["lda", "knn"], classes=2, jobs=1)
    lines = print_lines(results, width)
    main, details = tables.build_result_tables(results.document)
    assert main.header[-2:] == ["Rank", "p"]
    assert [count_table_rows(lines, cells) for cells in main.rows] == [1] * 4
    for heading in *details.header, "Sensitivity", "ms/image", "Precision":
        assert any(heading in line for line in lines)


def test_wide_comparison_turns_data_sets_into_subheadings(directory, print_lines):
    methods = [("default+pretrained", "bgs"), "first-order"]
    results = texent.evaluate(directory, methods, ["lda", "naive-bayes"], jobs=1)
    for row, name in zip(results.rows, "AABB", strict=True):
        row["dataset"] = name * 20
    lines = print_lines(results)
    for _, *cells in tables.build_main_table(results.document).rows:
        assert count_table_rows(lines, cells) == 1
    assert count_table_rows(lines, ["B" * 20]) >= 2


def test_regression_has_no_class_tables(print_lines):
    targets = [0.5 + index / 10 for index in range(20)]
    images = [create_texture(index, target) for index, target in enumerate(targets)]
    results = texent.evaluate(images, "first-order", "knn", targets=targets, jobs=1)
    text = "\n".join(print_lines(results))
    assert f"{results.rows[0]['r2']:.3f}" in text
    assert "RMSE" in text
    assert "Precision" not in text


def test_notes_are_translated_and_stay_plain_text(directory, print_lines):
    results = texent.evaluate(directory, "bgs", "lda", jobs=1)
    results.document["notes"].append("`a` [bold]\x1b[2J")
    results.document["rows"][0]["remarks"].append("`b`")
    results.document["protocols"][0]["notes"].append("`c`")
    lines = print_lines(results, translate=lambda text: text.replace("`", "-"))
    assert {r"-a- [bold]\x1b[2J", "-b-", "-c-"} <= set(lines)
