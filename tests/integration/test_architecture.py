import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import texent

PACKAGE = Path(texent.__file__).parent
LAYERS = [
    *("_utils", "_kernels", "images", "datasets", "descriptors", "extraction", "learning"),
    *("model", "experiments", "report", "estimators", "functions", "api", "cli"),
    *("__init__", "__main__"),
]
SLOW_IMPORTS = {"numpy", "scipy", "numba", "sklearn", "skimage", "matplotlib", "pyarrow", "dask"}


def list_imported_layers(path):
    return set(re.findall(r"from texent\.(\w+)", path.read_text()))


def test_imports_only_go_down():
    for path in PACKAGE.rglob("*.py"):
        layer = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        assert set(LAYERS[: layer + 1]) >= list_imported_layers(path), path


def test_command_line_calls_only_the_api():
    for path in PACKAGE.glob("cli/*.py"):
        assert list_imported_layers(path) <= {"_utils", "cli"}, path


def test_report_fits_and_decodes_nothing():
    for path in PACKAGE.glob("report/*.py"):
        assert not re.search(r"\.fit\w*\(|Learner|ImageFile|cross_validate", path.read_text()), path


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("--help", set()),
        ("extract PATH -d multiq", {"numpy"}),
        ("evaluate PATH -d multiq -c lda", {"numpy", "scipy"}),
    ],
)
def test_command_imports_only_what_it_uses(command, expected, directory):
    arguments = [str(directory) if word == "PATH" else word for word in command.split()]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "texent", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    assert SLOW_IMPORTS & set(re.findall(r"\| +(\w+)", result.stderr)) == expected


def test_reading_an_image_changes_no_process_state(directory):
    script = f"""
import os, warnings, numpy, scipy.linalg, PIL.Image
def get_state():
    return list(warnings.filters), PIL.Image.MAX_IMAGE_PIXELS, dict(os.environ)
before = get_state()
import texent
texent.extract({str(directory)!r}, "bgs", jobs=1)
assert get_state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", texent.__all__)
def test_public_name_documents_its_parameters(name):
    value = getattr(texent, name)
    documented = re.findall(r"^(\w[\w, ]*) : ", inspect.getdoc(value), re.MULTILINE)
    is_constructed_by_users = name not in (
        "Model",
        "Results",
        "Predictions",
        "FeatureTable",
        "ClassMap",
        "TexentError",
    )
    if is_constructed_by_users:
        assert set(inspect.signature(value).parameters) - {"values"} <= set(
            ", ".join(documented).split(", ")
        )
    else:
        assert documented or name == "TexentError"
