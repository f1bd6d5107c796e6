import csv
import io
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import texent
from tests.support import SMOOTHNESS, create_texture, run_cli, save_image, write_classes
from texent import TexentError
from texent.datasets.benchmarks import BENCHMARKS


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def assert_predict_equals_evaluate(data, test_images):
    run_cli("evaluate", data, "-o", "out")
    run_cli("train", data, "-o", "model")
    predicted = parse_csv(run_cli("predict", "model", test_images, "--no-cache").stdout)
    evaluated = parse_csv(Path("out/predictions.csv").read_text())
    assert [row["predicted"] for row in predicted] == [row["predicted"] for row in evaluated]
    probabilities = ([float(row["probability"]) for row in x] for x in (predicted, evaluated))
    np.testing.assert_allclose(*probabilities, atol=1e-4)


def test_model_predicts_as_evaluate_does(tmp_path):
    similar_classes = {"a": 1.0, "b": 1.03, "c": 1.06}
    write_classes(tmp_path / "train", similar_classes)
    write_classes(tmp_path / "test", similar_classes, seed=1)
    assert_predict_equals_evaluate(tmp_path, tmp_path / "test")


def test_outex_model_predicts_as_evaluate_does(benchmarks):
    sources = BENCHMARKS["outex13"].load_catalogue()
    paths = [f"{benchmarks}/outex13/{source.name}" for source in sources if source.split == "test"]
    Path("half.csv").write_text("\n".join(["path", *paths]))
    assert_predict_equals_evaluate("outex13", "half.csv")


def test_unknown_column_flags_a_class_absent_from_training():
    texent.train(write_classes(Path("known"), {"a": 0.5, "b": 1.0}, count=40), out="model")
    write_classes(Path("new"), {"a": 0.5, "b": 1.0, "other": 3.0}, count=20, seed=1)
    result = run_cli("predict", "model", "new")
    rows = parse_csv(result.stdout)
    assert list(rows[0]) == ["path", "predicted", "probability", "windows", "p_a", "p_b", "unknown"]
    flags = np.array([{"true": 1, "false": 0}[row["unknown"]] for row in rows])
    assert flags[40:].all()
    assert flags[:40].sum() <= 6
    assert f"{flags.sum()} of 60" in result.stderr
    lenient = texent.predict("model", "new", false_alarm_rate=0.5).unknown
    assert 10 <= sum(lenient[:40]) <= 30


def test_groups_get_the_mean_of_their_images(directory):
    model = texent.train(directory, "bgs", "naive-bayes")
    images, groups = model.predict(directory), model.predict(directory, groups=r"(\w+)/\d\.png")
    assert (groups.paths, groups.windows) == (list(SMOOTHNESS), [6, 6, 6])
    np.testing.assert_allclose(groups.probabilities, images.probabilities.reshape(3, 6, 3).mean(1))
    assert groups.csv().startswith("group,predicted,")


@pytest.mark.parametrize(
    ("name", "value"),
    [("false_alarm_rate", 0), ("false_alarm_rate", 1), ("coverage", 90), ("stride", 0)],
)
def test_option_outside_its_bounds_is_rejected_before_any_output(name, value, directory):
    model = texent.train(directory, "bgs", "lda")
    with pytest.raises(texent.TexentError, match=f"^`{name}` must be"):
        texent.predict(model, directory, out="out.csv", maps="maps", **{name: value})
    assert not Path("out.csv").exists()


def test_swapped_model_and_images_are_rejected():
    with pytest.raises(texent.TexentError, match=r"^`model` must be a Model or a path, not list"):
        texent.predict([np.zeros((8, 8))], "model")


def test_predictions_with_an_added_column_are_not_replaced(directory):
    predictions = texent.train(directory, "bgs", "lda").predict(directory)
    Path("old.csv").write_text('path,predicted,probability,windows,p_a,"p_b,c"\n')
    predictions.save("old.csv")
    assert Path("old.csv").read_text() == predictions.csv()
    annotated = predictions.csv().replace("\n", ",checked\n")
    Path("annotated.csv").write_text(annotated)
    with pytest.raises(texent.TexentError, match="columns have changed"):
        predictions.save("annotated.csv")
    assert Path("annotated.csv").read_text() == annotated


def test_predictions_replace_only_predictions(directory):
    texent.train(directory, "bgs", "lda", out="model")
    for _ in range(2):
        run_cli("predict", "model", directory, "-o", "out.csv")
    Path("labels.csv").write_text("path,label\n")
    assert "--out" in run_cli("predict", "model", directory, "-o", "labels.csv", status=1).stderr
    assert Path("labels.csv").read_text() == "path,label\n"


def create_disc(radius):
    y, x = np.ogrid[-30:30, -30:30]
    return y * y + x * x < radius**2


@pytest.fixture
def masked_directory(tmp_path):
    for path in list(write_classes(tmp_path / "masked", shape=(60, 60)).rglob("*.png")):
        save_image(path.with_stem(f"{path.stem}_mask"), create_disc(28))
    return tmp_path / "masked"


def test_named_files_keep_their_masks(masked_directory):
    model = texent.train(masked_directory, "multiq", "shrinkage-lda")
    named = model.predict(sorted((masked_directory / "fine").iterdir()))
    assert named.csv() == model.predict(masked_directory / "fine").csv()
    assert not named.notes
    assert len(model.predict(create_texture(0, shape=(60, 60))).notes) == 1


def test_train_rejects_undersized_mask(masked_directory):
    save_image(masked_directory / "fine/2_mask.png", create_disc(3))
    with pytest.raises(TexentError, match=r"1 file .*\n  fine/2.png: its mask has 25 pixels"):
        texent.train(masked_directory, "multiq")
    assert texent.train(masked_directory, "multiq", skip_bad=True).training["images"] == 17


def test_floats_are_not_read_with_a_12_bit_range(directory):
    for path in directory.rglob("*.png"):
        save_image(path, np.asarray(PIL.Image.open(path)).astype(np.uint16) << 4)
    model, image = texent.train(directory, "vbfd", "shrinkage-lda"), create_texture(7, 2.5) / 255
    with pytest.raises(TexentError, match="another scale"):
        model.predict(image)
    assert model.predict(image, range="0:1").predicted == ["coarse"]
