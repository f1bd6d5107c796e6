"""Synthetic images, slow reference definitions, and the command line."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

from texent.cli.app import app

ROOT = Path(__file__).parents[1]
FIXTURES = Path(__file__).parent / "fixtures"
INPUTS = FIXTURES / "inputs"
REFERENCE = np.asarray(Image.open(INPUTS / "reference.png"))
COMMAND = [sys.executable, "-m", "texent"]
SMOOTHNESS = {"coarse": 2.5, "fine": 0.4, "medium": 1.0}


def create_texture(seed, smoothness=1.0, shape=(40, 40)):
    noise = np.random.default_rng(seed).normal(size=shape)
    field = ndimage.gaussian_filter(noise, smoothness, axes=(0, 1), mode="wrap")
    return np.clip(128 + 30 / smoothness**0.5 * field / field.std(), 0, 255).astype(np.uint8)


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write_classes(root, classes=SMOOTHNESS, count=6, shape=(40, 40), seed=0):
    for c, (label, smoothness) in enumerate(classes.items()):
        for i in range(count):
            save_image(root / label / f"{i}.png", create_texture([seed, c, i], smoothness, shape))
    return root


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as lines:
        return list(csv.reader(lines))


def run_cli(*arguments, status=0):
    """Run a command in this process, and return its captured `stdout` and `stderr`."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def run_cli_process(*arguments, status=0, **options):
    """Run a command in a new process, with the given options of `subprocess.run`."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def read_code_blocks(page):
    """Return the language and the code of each fenced block of a page in docs/."""
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def read_files(directory):
    return {
        str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*") if p.is_file()
    }


def compute_reference_entropy(pixels, q):
    p = np.unique(pixels, return_counts=True)[1] / pixels.size
    return -(p * np.log(p)).sum() if q == 1 else (1 - (p**q).sum()) / (q - 1)


def build_surface_volume(image, radius):
    """Return the padded volume of the occupied grey levels, which is False on the surface."""
    height, width = image.shape
    volume = np.ones((height, width, int(image.max()) - int(image.min()) + 1), bool)
    volume[(*np.indices(image.shape), image - image.min())] = False
    return np.pad(volume, radius, constant_values=True)


def compute_reference_volumes(image, radius, mask=None):
    squared = np.rint(
        ndimage.distance_transform_edt(build_surface_volume(image, radius)) ** 2
    ).astype(int)
    if mask is not None:
        squared = squared[ndimage.distance_transform_edt(np.pad(mask, radius)) > radius]
    sums = {sum(n * n for n in v) for v in np.ndindex((radius + 1,) * 3)}
    counts = np.bincount(squared.ravel(), minlength=radius**2 + 1).cumsum()
    return counts[sorted(s for s in sums if s <= radius**2)]
