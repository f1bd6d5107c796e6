"""Regression of the standard deviation of a Gaussian blur."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter
from sklearn.metrics import mean_absolute_error, r2_score

import texent
from tests.integration.how_to import read_table, run_page
from tests.support import create_texture, run_cli, save_image


def read_result_row(directory):
    return json.loads(Path(directory, "results.json").read_text())["rows"][0]


def blur_tiles(count, side=32):
    """Return disjoint tiles of one texture, each with its own blur, and the blurs' sigmas."""
    sigmas = np.random.default_rng(0).uniform(0.5, 3, count)
    tiles = np.split(create_texture(0, 0.5, (count * side, side)), count)
    return [gaussian_filter(t, sigma) for t, sigma in zip(tiles, sigmas, strict=True)], sigmas


def test_how_to_page_runs():
    variables = run_page("regression")
    targets = [float(row["target"]) for row in read_table("later.csv")]
    predicted = [float(row["predicted"]) for row in read_table("predictions.csv")]
    scored = read_result_row("texent-results/later-score")
    assert scored["r2"] == pytest.approx(r2_score(targets, predicted))
    assert scored["mae"] == pytest.approx(mean_absolute_error(targets, predicted))
    assert min(scored["r2"], read_result_row("texent-results/blur")["r2"]) > 0.95

    for values in tifffile.imread("maps/new-values.tif"), variables["values"]:
        means = values[:, :130].mean(), values[:, -130:].mean()
        assert means == pytest.approx((1, 2.5), rel=0.1)


def test_cli_yaml_and_python_predict_blur():
    tiles, sigmas = blur_tiles(60)
    rows = [f"{save_image(Path(f'{i}.png'), tile)},{sigmas[i]}" for i, tile in enumerate(tiles)]
    Path("blur.csv").write_text("\n".join(["path,target", *rows]))
    Path("blur.yaml").write_text("dataset: {path: blur.csv}\ndescriptor: default")
    run_cli("evaluate", "blur.csv", "-o", "out")
    assert (r2 := read_result_row("out")["r2"]) >= 0.98
    assert texent.run("blur.yaml").rows[0]["r2"] == r2
    assert texent.evaluate(tiles, targets=sigmas).rows[0]["r2"] == pytest.approx(r2)


def test_intervals_cover_held_out_targets():
    tiles, sigmas = blur_tiles(1600)
    predictions = texent.train(tiles[:800], targets=sigmas[:800]).predict(tiles[800:])
    (lower, upper), expected = predictions.intervals.T, sigmas[800:]
    assert r2_score(expected, predictions.predicted) >= 0.98
    assert 0.87 <= ((lower <= expected) & (expected <= upper)).mean() <= 0.93


def test_shuffled_targets_are_not_predictable():
    tiles, sigmas = blur_tiles(120)
    targets = np.random.default_rng(1).permutation(sigmas)
    assert abs(texent.evaluate(tiles, targets=targets).rows[0]["r2"]) < 0.1


@pytest.mark.parametrize("target", ["", "rough", "nan", "inf"])
def test_invalid_target_error_names_file(target):
    for index in range(3):
        save_image(Path(f"{index}.png"), create_texture(index))
    Path("blur.csv").write_text(f"path,target\n0.png,1.5\n1.png,{target}\n2.png,2.5\n")
    assert "blur.csv" in run_cli("evaluate", "blur.csv", status=1).stderr
