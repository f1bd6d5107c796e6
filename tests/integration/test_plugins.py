"""The plug-in of docs/extending.md, installed as a separate package."""

import importlib
import json
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import texent
from tests.support import SMOOTHNESS, create_texture, read_code_blocks, run_cli, write_classes
from texent._utils import registry

BLOCKS = read_code_blocks("extending")
EXTRA_ENTRY_POINTS = """
percentiles = "texent_roughness:compute_percentiles"

[project.entry-points."texent.classifiers"]
extra-trees = "sklearn.ensemble:ExtraTreesClassifier"
"""
EXTRA_FUNCTION = """

def compute_percentiles(image, count=3):
    return np.percentile(image, np.linspace(10, 90, count))
"""


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("plugin")
    (root / "texent_roughness.py").write_text(BLOCKS[1][1] + EXTRA_FUNCTION)
    (root / "pyproject.toml").write_text(BLOCKS[2][1] + EXTRA_ENTRY_POINTS)
    options = "--quiet", "--no-index", "--no-build-isolation", "--target", root / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", *options, root], check=True)
    return root / "site"


@pytest.fixture
def installed_plugin(site_directory, monkeypatch):
    monkeypatch.syspath_prepend(site_directory)
    monkeypatch.setenv("PYTHONPATH", str(site_directory), prepend=os.pathsep)
    registry._list_entry_points.cache_clear()
    yield importlib.import_module("texent_roughness")
    registry._list_entry_points.cache_clear()


def test_guide_runs(installed_plugin, capsys):
    write_classes(Path("ground"))
    exec(BLOCKS[0][1], {})
    assert "gradient_quantiles" in capsys.readouterr().out
    _, check, *commands = map(shlex.split, BLOCKS[3][1].splitlines())
    exec(check[-1], {})
    for command in commands:
        run_cli(*command[1:])
    images = [create_texture(9, smoothness) for smoothness in SMOOTHNESS.values()]
    assert texent.predict("roughness.texent", images).predicted == list(SMOOTHNESS)


def test_config_model_and_cache_use_plugins_by_name(installed_plugin, directory, monkeypatch):
    Path("config.yaml").write_text(
        f"dataset: {directory}\n"
        "descriptor: {concat: [{roughness: {max_lag: 2}}, {percentiles: {count: 5}}]}\n"
        "classifier: {extra-trees: {n_estimators: 5}}\n"
    )
    assert texent.run("config.yaml").rows[0]["n_features"] == 2 + 5
    assert "measured 0 files" in run_cli("train", "config.yaml", "-o", "model").stderr
    recipe = json.loads(zipfile.ZipFile("model").read("recipe.json"))
    assert recipe["plugins"] == [
        {"name": name, "package": "texent-roughness", "version": "1.0"}
        for name in ("roughness", "percentiles", "extra-trees")
    ]
    expected = texent.train("config.yaml").predict(directory).probabilities
    np.testing.assert_array_equal(texent.predict("model", directory).probabilities, expected)
    assert "max_lag" in run_cli("schema").stdout

    monkeypatch.setattr(sys, "path", sys.path[1:])
    with pytest.raises(texent.TexentError, match=r"texent-roughness 1\.0.*not installed"):
        texent.load_model("model")


def test_plugin_runs_on_a_dask_worker(installed_plugin, directory):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **options
    ) as cluster:
        runtime = texent.Runtime(scheduler=cluster.scheduler_address, cache=False)
        remote = texent.extract(directory, ["roughness", lambda _: os.getpid()], runtime=runtime)
    np.testing.assert_array_equal(
        remote.values[:, :4], texent.extract(directory, "roughness").values
    )
    assert os.getpid() not in remote.values[:, 4]
