"""A run replaces the files of an earlier run, and no other file."""

import json
import shutil
from pathlib import Path

import pytest

import texent
from tests.support import FIXTURES, create_texture, read_files, write_classes
from tests.unit.report.runs import evaluate_classes
from texent.datasets.files import list_image_files
from texent.experiments import runner
from texent.experiments.yaml_io import format_yaml

OUT = Path("out")


def evaluate_directory(directory, classifier="lda", out=OUT, **options):
    return texent.evaluate(directory, "bgs", classifier, out=out, folds=2, jobs=1, **options)


def append_newline(path):
    path.write_bytes(path.read_bytes() + b"\n")


def check_refused(directory, monkeypatch, name):
    before = read_files(OUT)
    monkeypatch.delattr(runner, "prepare_trials")  # The refusal must precede the work.
    with pytest.raises(texent.TexentError, match=name):
        evaluate_directory(directory)
    assert read_files(OUT) == before


@pytest.mark.parametrize(
    "name",
    ["confusion/1.csv", "config.yaml", "provenance.json", "figures/confusion.svg", "figures"],
)
def test_user_file_is_refused_before_the_work(name, directory, monkeypatch):
    (OUT / name).parent.mkdir(parents=True)
    (OUT / name).write_text("[]")
    check_refused(directory, monkeypatch, name)


@pytest.mark.parametrize("name", ["config.yaml", "methods.md", "results.json", "confusion/1.csv"])
def test_edited_file_is_refused(name, directory, monkeypatch):
    evaluate_directory(directory)
    append_newline(OUT / name)
    check_refused(directory, monkeypatch, name)


def test_edited_provenance_is_refused(directory, monkeypatch):
    provenance = evaluate_directory(directory).provenance
    assert json.loads((OUT / "provenance.json").read_text()) == provenance
    (OUT / "provenance.json").write_text(json.dumps(provenance | {"operator": "me"}))
    check_refused(directory, monkeypatch, "provenance.json")


def test_file_created_during_the_run_is_kept(directory):
    def write_user_file(message):
        Path("table.md").write_text("mine")

    with pytest.raises(texent.TexentError, match=r"table\.md"):
        evaluate_directory(directory, out=".", runtime=texent.Runtime(say=write_user_file))
    assert Path("table.md").read_text() == "mine"


def test_only_unedited_stale_files_are_deleted(directory):
    evaluate_directory(directory, ["lda", "knn", "nb"])
    append_newline(OUT / "confusion/3.csv")
    evaluate_classes(out=OUT)
    assert {path.name for path in (OUT / "confusion").iterdir()} == {"1.csv", "3.csv"}
    assert not (OUT / "figures/ranking.svg").exists()
    assert not (OUT / "config.yaml").exists()  # A run on arrays is not repeatable.


@pytest.mark.parametrize("rename_count", [0, 1, 2, 5])
def test_interrupted_run_does_not_block_the_next(rename_count, monkeypatch):
    evaluate_classes(out=OUT)
    expected, rename, renamed = read_files(OUT), Path.replace, []

    def rename_until_interrupted(path, target):
        if len(renamed) == rename_count:
            raise KeyboardInterrupt
        renamed.append(rename(path, target))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", rename_until_interrupted)
        for classifier in "knn", "nb":
            renamed.clear()
            with pytest.raises(KeyboardInterrupt):
                evaluate_classes(classifier=classifier, out=OUT)
    evaluate_classes(out=OUT)
    assert read_files(OUT) == expected


def test_format_1_directory_is_replaceable_unless_its_config_is_edited(directory):
    (OUT / "confusion").mkdir(parents=True)
    shutil.copy(FIXTURES / "format-1/results.json", OUT)
    provenance = {"format": 1, "config": {"dataset": "x"}, "versions": {}, "fingerprints": {}}
    (OUT / "provenance.json").write_text(json.dumps(provenance))
    for name in "config.yaml", "report.html", "confusion/1.csv":
        (OUT / name).write_text("old")
    with pytest.raises(texent.TexentError, match=r"holds config\.yaml,"):
        evaluate_directory(directory)
    (OUT / "config.yaml").write_text(format_yaml(provenance["config"]))
    evaluate_directory(directory)
    assert b"old" not in read_files(OUT).values()


def test_saved_config_runs_in_place_except_with_overrides(directory):
    evaluate_directory(directory)
    config, expected = OUT / "config.yaml", read_files(OUT)
    texent.run(config, OUT)
    with pytest.raises(texent.TexentError, match="overrides"):
        texent.run(config, OUT, overrides=["classifier=knn"])
    assert read_files(OUT) == expected
    config.write_text(edited := config.read_text().replace("lda", "knn") + "# mine\n")
    for _ in range(2):
        assert texent.run(config, OUT).rows[0]["classifier"] == "knn"
    with pytest.raises(texent.TexentError, match=r"config\.yaml"):
        evaluate_directory(directory)
    assert config.read_text() == edited


def test_default_directory_is_numbered_for_other_data_and_edited_files():
    first, second = (write_classes(Path(parent, "leaves.1"), count=2) for parent in "ab")
    names = [evaluate_directory(data, out=True).directory.name for data in (first, second, first)]
    assert names == ["leaves.1", "leaves.1-2", "leaves.1"]
    append_newline(Path("texent-results/leaves.1/methods.md"))
    assert evaluate_directory(first, out=True).directory.name == "leaves.1-3"


def test_scanner_ignores_the_files_of_a_run(directory):
    expected = list_image_files(directory)
    rows = evaluate_directory(directory, out=directory / "run", explain=True).rows
    assert evaluate_directory(directory, out=directory / "run", explain=True).rows == rows
    assert list_image_files(directory) == expected


@pytest.mark.parametrize(("title", "expected"), [("wet/dry", "wet_dry"), ("..", "_")])
def test_title_is_one_component_of_the_default_directory(title, expected):
    images = [create_texture(seed, 1.0) for seed in range(4)]
    results = texent.evaluate(images, "bgs", "knn", labels=list("aabb"), title=title, out=True)
    assert results.directory == Path("texent-results", expected)
