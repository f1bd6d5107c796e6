import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import texent
from tests.support import run_cli
from texent import TexentError
from texent.experiments.loader import list_bundled_configs, load_config


def load_text(text, *overrides):
    Path("sub").mkdir(exist_ok=True)
    Path("sub/c.yaml").write_bytes(text.encode())
    return load_config("sub/c.yaml", overrides)


def test_yaml_scalars_keep_their_text():
    text = (
        "title: no\ndataset: no\nvalidation: {folds: 010}\ndescriptor: {multiq: {q: [1:1:5, 1e-3]}}"
    )
    experiment = load_text(text)
    trials = [row.trial for row in experiment.rows]
    assert experiment.title == "no"
    assert trials[0].protocol.dataset.path == str(Path("sub/no").absolute())
    assert trials[0].protocol.validation.folds == 10
    assert [t.method.candidates[0].descriptor.get_axis().values.tolist() for t in trials] == [
        [1, 2, 3, 4, 5],
        [0.001],
    ]


def test_letter_case_and_line_endings_are_ignored(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    clean = load_text("dataset: /home/me/x\nclassifier: [lda, naive-bayes]\ndescriptor: vbfd\n")
    typed = load_text(
        "\ufeffDataset: ~/x\r\n\r\nclassifier: [LDA, Naive_Bayes]\r\ndescriptor:\r\n  VBFD:\r\n"
    )
    assert typed.rows == clean.rows


def test_lists_sweep_and_choose_makes_one_row():
    entry = "{vbfd: {radius: [3, 4]}, transform: [none, {fda: {size: 5}}]"
    rows = load_text(f"dataset: brodatz\nclassifier: [knn, lda]\ndescriptor: {entry}}}").rows
    labels = [
        "vbfd radius=3",
        "vbfd radius=3 fda size=5",
        "vbfd radius=4",
        "vbfd radius=4 fda size=5",
    ]
    assert [(r.trial.classifier_label, r.trial.method.label) for r in rows] == [
        (c, d) for c in ("knn", "lda") for d in labels
    ]
    [row] = load_text(f"dataset: brodatz\ndescriptor: {entry}, choose: best}}").rows
    assert len(row.trial.method.candidates) == 4


def test_overrides():
    reseeded = load_config("table2", ["sampling.seed=3", "validation.folds=5"]).rows[0]
    assert (reseeded.trial.protocol.sampling.seed, reseeded.trial.protocol.validation.folds) == (
        3,
        5,
    )
    assert reseeded.published.accuracy == 32.75
    [changed] = load_config("table2", ["descriptor.multiq.q=0.3", "classifier=LDA"]).rows
    assert (changed.trial.method.label, changed.trial.classifier_label, changed.published) == (
        "multiq q=0.3",
        "lda",
        None,
    )
    assert {
        row.trial.protocol.dataset.classes
        for row in load_config("table1", ["dataset.classes=5"]).rows
    } == {5}
    assert load_text("dataset: x", "dataset.path=y").rows[0].trial.protocol.dataset.path == str(
        Path("y").absolute()
    )


def test_override_ignores_the_spelling_of_names():
    text = "dataset: x\nclassifier: [lda, {KNN: {K: 3}}]\ndescriptor: [bgs, First_Order]"
    rows = load_text(text, "classifier.knn.k=5", "descriptor.first-order.scale=2").rows
    assert rows[-1].trial.classifier.k == 5
    assert [row.trial.method.candidates[0].descriptor.scale for row in rows] == [1, 2, 1, 2]


def test_override_of_a_named_method_skips_blocks_without_it():
    text = "dataset: x\nexperiments: [{classifier: lda}, {classifier: knn}]"
    rows = load_text(text, "classifier.knn.k=5").rows
    assert [row.trial.classifier_label for row in rows] == ["lda", "knn k=5"]
    with pytest.raises(TexentError, match="no entry of `classifier` is named svm"):
        load_text(text, "classifier.svm.c=1")


def test_run_takes_one_override_as_text(directory):
    Path("c.yaml").write_text(f"dataset: {directory}\ndescriptor: bgs")
    assert texent.run("c.yaml", overrides="classifier=lda").rows[0]["classifier"] == "lda"


def test_paths_are_relative_to_the_config_in_any_spelling():
    [row] = load_text("dataset: {Path: x}\ndescriptor: {Precomputed: {PATH: t.csv}}").rows
    assert row.trial.protocol.dataset.path == str(Path("sub/x").absolute())
    assert row.trial.method.candidates[0].descriptor.path == str(Path("sub/t.csv").absolute())


def test_overrides_of_named_items_joined_descriptors_and_patterns():
    text = "dataset: x\nclassifier: [lda, knn]\ndescriptor: multiq+vbfd"
    changes = "classifier.knn.k=5", "descriptor.transform=pca", r"dataset.groups=[a-z]+(\d+)_"
    trials = [row.trial for row in load_text(text, *changes).rows]
    assert [trial.classifier_label for trial in trials] == ["lda", "knn k=5"]
    assert trials[0].method.label == "multiq+vbfd pca"
    assert trials[0].protocol.dataset.groups == r"[a-z]+(\d+)_"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("clasifier: lda", "unknown key 'clasifier'. Did you mean 'classifier'"),
        ("dataset: vistex", "line 2: the key 'dataset' is repeated"),
        ("classifier: ldaa", "classifier: unknown classifier 'ldaa'. Did you mean 'lda'"),
        (
            "descriptor: {vbfd: {radios: 3}}",
            "descriptor: vbfd: unknown key 'radios'. Did you mean 'radius'",
        ),
        ("descriptor: {vbfd: {}, transfrom: pca}", "descriptor: .*Did you mean 'transform'"),
        ("validation: {folds: ten}", "validation: `folds` must be a valid integer, not 'ten'"),
        ("validation: {split: spacial}", "validation: .*Did you mean 'spatial'"),
        ("descriptor: {multiq: {q: 0.5,1}}", "descriptor: multiq: .*Quote values with commas"),
        ("classifier: {svm: {}, choose: best}", "classifier: 'choose' is valid only"),
        ("validation: 5", "validation: expected keys and values"),
        ("sampling: {stride: 5}", "sampling: .*require `window`"),
        ("published: [1, 2]", "published: has 2 values for 1 row"),
        ("figures: sweep", "figures: .*choose: best"),
        ("figures: {kind: pca, name: ../x}", "figures: `name`"),
        ("title: [", r"line \d: not valid YAML"),
        ("title: !!python/object/apply:os.getcwd []", "`title` must be text"),
    ],
)
def test_errors_name_the_file_the_key_and_the_cause(line, cause):
    with pytest.raises(TexentError, match=rf"^sub/c\.yaml: {cause}"):
        load_text(f"dataset: brodatz\n{line}")


def test_the_schema_accepts_the_bundled_configs_and_catches_typos():
    schema = jsonschema.Draft202012Validator(json.loads(run_cli("schema").stdout))
    schema.check_schema(schema.schema)
    for path in list_bundled_configs().values():
        schema.validate(yaml.safe_load(path.read_bytes()))
    for invalid in {"radios": 3}, {"radius": 51}, {"radius": [5, 0]}:
        with pytest.raises(jsonschema.ValidationError):
            schema.validate({"descriptor": {"vbfd": invalid}})


def test_missing_bundled_measurements_name_the_remedy():
    with pytest.raises(TexentError, match=r"do not cover.*texent data fetch brodatz"):
        texent.run("table2", overrides=["sampling.window=64"])
    with pytest.raises(TexentError, match="no such directory"):
        texent.run("table2", runtime=texent.Runtime(from_pixels=True))


def test_path_starting_with_a_tilde_need_not_name_a_user():
    [row] = load_text("dataset: ~$labels.xlsx").rows
    assert Path(row.trial.protocol.dataset.path).name == "~$labels.xlsx"
    with pytest.raises(TexentError, match="no such file"):
        load_config("~$c.yaml")


def test_empty_title_defaults_to_the_file_name():
    assert load_text("dataset: x\ntitle:").title == "c"


@pytest.mark.parametrize(("key", "value"), [("seed", 0), ("labels", np.arange(3))])
def test_train_rejects_options_beside_a_config(key, value):
    with pytest.raises(TexentError, match=f"`{key}`"):
        texent.train("c.yaml", **{key: value})


def test_list_argument_sweeps_the_data_set(directory):
    results = texent.evaluate(directory, "bgs", "lda", classes=[2, 3], out="out", jobs=1)
    assert [row["n"] for row in results.rows] == [12, 18]
    assert texent.run("out/config.yaml", jobs=1).rows == results.rows


def test_extract_accepts_validation_options(directory):
    assert texent.extract(directory, "bgs", folds=3, jobs=1).values.shape == (18, 1)
