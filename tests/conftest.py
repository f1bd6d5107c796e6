import os
from pathlib import Path

import pytest

from tests.support import write_classes

_DATA = os.environ.get("TEXENT_DATA")


@pytest.fixture(autouse=True)
def _isolate_user_directories(tmp_path_factory, monkeypatch):
    """No test sees the user's cache or data, or another test's."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TEXENT_CACHE", str(home / "cache"))
    monkeypatch.setenv("TEXENT_DATA", str(home / "data"))
    monkeypatch.chdir(home)


@pytest.fixture
def benchmarks(request, monkeypatch):
    directory = Path(request.config.invocation_params.dir, _DATA or "").resolve()
    if not _DATA or not all((directory / name).is_dir() for name in ("brodatz", "outex13")):
        pytest.skip("needs the Brodatz and Outex13 images: set TEXENT_DATA")
    monkeypatch.setenv("TEXENT_DATA", str(directory))
    return directory


@pytest.fixture
def directory(tmp_path):
    """Three classes that are easy to tell apart, of six 40×40 images."""
    return write_classes(tmp_path / "textures")
