"""The files that commands write."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import scipy.io

import texent
from tests.support import INPUTS, read_csv, read_files, run_cli, run_cli_process, write_classes

LABELS = ["=1+1", "<b>", "[red]", "a_b & 5%", "$x$", "007", "\x1b[31m"]


def test_extract_writes_each_format_and_reuses_the_cache(directory):
    command = "extract", directory, "-d", "multiq", "-d", "vbfd", "--window", 20, "-o", "f.csv"
    assert "measured 18 files" in run_cli(*command).stderr
    assert "measured 0 files" in run_cli(*command).stderr
    header, *rows = read_csv("f.csv")
    assert header[:5] == ["path", "label", "row", "column", "multiq_q0.1"]
    assert (len(header), len(rows), rows[1][:4]) == (
        4 + 20 + 86,
        72,
        ["coarse/0.png", "coarse", "0", "20"],
    )
    values, table = (
        np.array(rows)[:, 4:].astype(float),
        texent.extract(directory, ["multiq", "vbfd"], window=20),
    )
    for suffix in "npz", "mat", "parquet":
        table.save(f"f.{suffix}")
    npz, mat, parquet = (
        np.load("f.npz"),
        scipy.io.loadmat("f.mat"),
        pyarrow.parquet.read_table("f.parquet"),
    )
    for found in table.values, npz["features"], mat["features"], np.array(parquet.columns[4:]).T:
        np.testing.assert_array_equal(found, values)
    assert parquet.column_names == header
    assert npz["label"][-1] == mat["label"][-1, 0][0] == "medium"


def test_saved_config_gives_the_same_bytes_for_any_job_count(directory):
    options = "-d", "bgs", "-d", "default", "--window", 32, "--stride", 8, "--folds", 3
    run_cli("evaluate", directory, *options, "--explain", "-o", "a", "-j", 2)
    run_cli("run", "a/config.yaml", "--out", "b", "--jobs", 1, "--no-cache")
    first, second = read_files(Path("a")), read_files(Path("b"))
    assert first == second
    row = json.loads(first["results.json"])["rows"][0]
    predictions = [line for line in read_csv("a/predictions.csv") if line[0] == "1"]
    assert 100 * np.mean([line[2] == line[6] for line in predictions]) == pytest.approx(
        row["accuracy"]
    )
    confusion = np.array(read_csv("a/confusion/1.csv"))[1:, 1:].astype(int)
    assert 100 * np.trace(confusion) / 72 == pytest.approx(row["accuracy"])


def test_labels_stay_text(tmp_path):
    write_classes(tmp_path / "odd", dict.fromkeys(LABELS, 1), count=3)
    config = {
        "title": "a_b & 5% <b>",
        "dataset": "odd",
        "descriptor": "bgs",
        "figures": "confusion",
    }
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    output = run_cli("run", tmp_path / "c.yaml", "-o", "out").stdout
    assert all(label in output for label in LABELS[:-1]) and "\x1b" not in output
    assert {line[2] for line in read_csv("out/predictions.csv")[1:]} == {
        "'=1+1",
        *LABELS[1:-1],
        r"\x1b[31m",
    }
    page = Path("out/report.html").read_text()
    assert "<td>&lt;b&gt;</td>" in page and "<td><b>" not in page
    assert "data:image/jpeg" in page  # the misclassified images
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert r"a\_b \& 5\% \textless{}b" in Path("out/table.tex").read_text()
    assert r"a\_b \& 5% \<b\>" in Path("out/table.md").read_text()


def test_accents_in_either_form_and_on_an_ascii_terminal(tmp_path, monkeypatch):
    write_classes(tmp_path / "train", {"caf\u00e9": 0.4, "tea": 2.5})
    write_classes(tmp_path / "test", {"cafe\u0301": 0.4, "tea": 2.5}, seed=1)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    output = run_cli_process("evaluate", tmp_path, "-d", "multiq", "-c", "lda").stdout
    assert "in 2 classes of 12" in output
    assert "caf\\xe9" in output


def test_invalid_input_error_names_the_file(directory):
    Path("bad.yaml").write_text("dataset: brodatz\nclassifier: ldaa")
    assert "bad.yaml: classifier" in run_cli("run", "bad.yaml", status=1).stderr
    assert "nowhere: no such file" in run_cli("extract", "nowhere", status=1).stderr
    assert "f.xlsx: " in run_cli("extract", directory, "-o", "f.xlsx", status=1).stderr
    assert (
        "bad.yaml: is not a texent model"
        in run_cli("predict", "bad.yaml", directory, status=1).stderr
    )
    shutil.copy(INPUTS / "special/truncated.png", directory / "fine")
    assert (
        "fine/truncated.png: cannot be decoded"
        in run_cli("extract", directory, "-d", "bgs", status=1).stderr
    )


def test_user_files_are_not_replaced(directory):
    Path("config.yaml").write_text("mine")
    with pytest.raises(texent.TexentError, match=r"holds config\.yaml"):
        texent.evaluate(directory, out=".")
    Path("m.csv").write_text(f"path\n{directory}/fine/0.png\n")
    with pytest.raises(texent.TexentError, match="also an input"):
        texent.extract("m.csv", out="m.csv")


def test_train_replaces_only_a_model(directory):
    for _ in range(2):
        texent.train(directory, "bgs", "lda", out="model")
    before = read_files(directory)
    with pytest.raises(texent.TexentError, match="not a texent model"):
        texent.train(directory, "bgs", "lda", out=directory / "fine/0.png")
    assert read_files(directory) == before


def test_help_version_and_completion():
    from typer.main import get_command

    from texent.cli.app import app

    commands = list(get_command(app).commands.values())
    commands += [sub for group in commands for sub in getattr(group, "commands", {}).values()]
    assert all(command.epilog.startswith("Example: ") for command in commands)
    assert "--install-completion" in run_cli("--help").stdout
    assert run_cli("--version").stdout == f"texent {texent.__version__}\n"


def test_output_name_may_start_with_a_tilde(directory):
    texent.extract(directory, "bgs", out="~table.csv")
    assert Path("~table.csv").is_file()
