"""Fetching, importing and verifying a synthetic benchmark, with a loopback server."""

import hashlib
import http.server
import shutil
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from tests.support import create_texture, read_files, save_image
from texent._utils.errors import TexentError
from texent._utils.files import get_data_directory
from texent._utils.runtime import Runtime
from texent.datasets import benchmarks, install
from texent.datasets.dataset import Dataset
from texent.images.readers import read_image_file

RUNTIME = Runtime()


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    lines = ["name,label,split,height,width,colour,pixels"]
    for n in range(4):
        path = save_image(tmp_path / f"site/images/{n}.png", create_texture(n))
        [(_, metadata)] = read_image_file(path.read_bytes())
        lines.append(f"{n}.png,{n % 2},,40,40,0,{metadata.digest}")
    (tmp_path / "tiny.csv").write_text("\n".join(lines))
    shutil.make_archive(tmp_path / "site/all", "zip", tmp_path / "site/images")
    monkeypatch.setattr(benchmarks, "BUNDLED_DIRECTORY", tmp_path)
    monkeypatch.setitem(
        benchmarks.BENCHMARKS, "tiny", benchmarks.Benchmark("tiny", "Tiny", "", "tiny")
    )
    return benchmarks.BENCHMARKS["tiny"]


@pytest.fixture
def server_url(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("address", ["all.zip", "images/{name}"])
def test_fetch_installs_every_image(address, benchmark, server_url, tmp_path):
    checksum = "sha1:" + hashlib.sha1((tmp_path / "site/all.zip").read_bytes()).hexdigest()
    steps = []
    install.fetch_benchmark(
        replace(benchmark, checksum=checksum),
        f"{server_url}/{address}",
        Runtime(progress=lambda *step: steps.append(step)),
    )
    assert read_files(benchmark.get_directory()) == read_files(tmp_path / "site/images")
    assert install.verify_benchmark(benchmark, RUNTIME) == 4
    assert steps[0][0] == "Downloading tiny"


@pytest.mark.parametrize(
    ("address", "checksum", "cause"),
    [
        ("gone.zip", None, "404"),
        ("all.zip", "sha1:00", "checksum"),
        ("images/0.png", None, "neither"),
        (None, None, "No download"),
    ],
)
def test_failed_fetch_installs_nothing(address, checksum, cause, benchmark, server_url):
    with pytest.raises(TexentError, match=f"{cause}.*texent data import tiny PATH"):
        install.fetch_benchmark(
            replace(benchmark, checksum=checksum), address and f"{server_url}/{address}", RUNTIME
        )
    assert not list(get_data_directory().rglob("*"))


def test_import_matches_by_pixels_and_repairs(benchmark):
    for n in range(3):
        save_image(Path(f"copy/deep/other-{9 - n}.bmp"), create_texture(n))
    with pytest.raises(TexentError, match=r"lacks 1 image of tiny: 3\.png"):
        install.import_benchmark(benchmark, Path("copy"), RUNTIME)
    save_image(Path("copy/last.tif"), create_texture(3))
    archive = Path(shutil.make_archive("copy", "gztar", "copy"))
    install.import_benchmark(benchmark, archive, RUNTIME)
    save_image(benchmark.get_directory() / "2.png", create_texture(50))
    (benchmark.get_directory() / "0.png").unlink()
    with pytest.raises(TexentError, match=r"2 invalid files: 0\.png.*2\.png: differs"):
        install.verify_benchmark(benchmark, RUNTIME)
    install.import_benchmark(benchmark, archive, RUNTIME)
    assert install.verify_benchmark(benchmark, RUNTIME) == 4


def test_full_curet_replaces_subset(monkeypatch):
    curet = benchmarks.BENCHMARKS["curet"]
    assert benchmarks.index_benchmark(curet).partial
    monkeypatch.setattr(benchmarks, "FULL_CURET_SHAPE", (2, 2))
    for n in range(4):
        save_image(Path(f"copy/curetgrey/sample0{n % 2}/0{n % 2}-00{n}.png"), create_texture(n))
    install.import_benchmark(curet, Path("copy"), RUNTIME)
    index = benchmarks.index_benchmark(curet)
    assert (index.name, index.partial, len(index.sources)) == ("CUReT", False, 4)


def test_describe_benchmarks_reports_installation_state():
    (get_data_directory() / "vistex").mkdir(parents=True)
    save_image(get_data_directory() / "brodatz/D1.gif", create_texture(0))
    assert [row[:3] for row in install.describe_benchmarks()[:4]] == [
        ("brodatz", 111, "110 missing"),
        ("outex13", 1360, "fetch or import"),
        ("vistex", 864, "import only"),
        ("curet", 1081, "fetch or import"),
    ]


def test_absent_benchmark_is_indexed_from_its_catalogue():
    index = Dataset(name="vistex", classes=2).build_index()
    assert (index.name, index.bundled, len(index.sources)) == ("VisTex-2", True, 32)
    with pytest.raises(TexentError, match="texent data import vistex"):
        Dataset(name="vistex").build_index(from_pixels=True)
