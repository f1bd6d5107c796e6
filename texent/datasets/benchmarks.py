"""The public data sets, whose images are identified by digests of their pixels."""

import csv
from dataclasses import dataclass
from pathlib import Path

from texent._utils.errors import TexentError
from texent._utils.files import PACKAGE_DIRECTORY, get_data_directory
from texent.datasets.directory import index_directory
from texent.datasets.index import DatasetIndex, ImageSource
from texent.images.image import GREY, RGB
from texent.images.metadata import ImageMetadata

BUNDLED_DIRECTORY = PACKAGE_DIRECTORY / "bundled"
FULL_CURET_SHAPE = 61, 92  # The number of classes, and of views per class.


@dataclass(frozen=True)
class Benchmark:
    """A public data set, and where it is downloaded from and installed."""

    name: str
    title: str
    credit: str
    directory_name: str
    url: str | None = None  # The URL of an archive, or of each file if it contains {name}.
    checksum: str | None = None
    one_photograph_per_class: bool = False

    def load_catalogue(self) -> list[ImageSource]:
        """Return the source of every image, with its expected metadata and no path."""
        path = BUNDLED_DIRECTORY / f"{self.directory_name}.csv"
        with path.open(newline="", encoding="utf-8") as lines:
            rows = list(csv.reader(lines))[1:]
        sources = []
        for name, label, split, height, width, colour, digest in rows:
            metadata = ImageMetadata(
                digest, int(height), int(width), RGB if colour == "1" else GREY
            )
            sources.append(ImageSource(name, label=label, split=split, expected_metadata=metadata))
        return sources

    def get_directory(self) -> Path:
        """Return the directory in which the images are installed."""
        return get_data_directory() / self.directory_name


BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        Benchmark(
            "brodatz",
            "Brodatz",
            "P. Brodatz, Textures (1966); scans by Trygve Randen",
            "brodatz",
            "http://www.ux.uis.no/~tranden/brodatz/{name}",
            one_photograph_per_class=True,
        ),
        Benchmark(
            "outex13",
            "Outex13",
            "Outex_TC_00013, University of Oulu",
            "outex13",
            "http://scg-turing.ifsc.usp.br/data/bases/Outex.zip",
        ),
        Benchmark("vistex", "VisTex", "MIT Media Lab", "vistex", one_photograph_per_class=True),
        Benchmark(
            "curet",
            "CUReT subset",
            "Columbia and Utrecht Universities; crops by Oxford VGG",
            "curet-subset",
            "http://www.robots.ox.ac.uk/~vgg/research/texclass/data/curetgrey.zip",
            "sha1:36efb9be053917b88186e2ce1f07c0e8bf0e36eb",
        ),
        Benchmark("outex10", "Outex10", "Outex_TC_00010, University of Oulu", "outex10"),
        Benchmark("fmd", "FMD", "Flickr Material Database; Sharan, Rosenholtz and Adelson", "fmd"),
    )
}


def index_full_curet(directory: Path) -> list[ImageSource] | None:
    """Return the images in `directory` if they have the layout of the full CUReT, else None."""
    sources = index_directory(directory)[0] if directory.is_dir() else []
    class_count, view_count = FULL_CURET_SHAPE
    labels = {source.label for source in sources}
    is_complete = len(sources) == class_count * view_count and len(labels) == class_count
    return sources if is_complete else None


def index_benchmark(benchmark: Benchmark, from_pixels: bool = False) -> DatasetIndex:
    """Index the installed images or, without them, the catalogue for the bundled measurements."""
    name, directory = benchmark.name, benchmark.get_directory()
    if name == "curet" and (sources := index_full_curet(get_data_directory() / name)):
        return DatasetIndex("CUReT", sources, [], name)
    sources = benchmark.load_catalogue()
    if directory.is_dir() and any(directory.iterdir()):
        sources = [source._replace(path=str(directory / source.name)) for source in sources]
    elif from_pixels:
        raise TexentError(
            f"{directory}: no such directory, or it is empty. {format_install_advice(name)}"
        )
    notes = []
    if benchmark.one_photograph_per_class:
        notes.append("Each class is one photograph, so no split tests new ones.")
    if name == "curet":
        notes.append("47 of the 61 classes and every fourth view; not the published protocol.")
    return DatasetIndex(benchmark.title, sources, notes, name, partial=name == "curet")


def format_install_advice(name: str) -> str:
    """Return the commands that install the benchmark `name`, as a sentence."""
    fetch = f"`texent data fetch {name}` or " if BENCHMARKS[name].url else ""
    return f"Run {fetch}`texent data import {name} PATH`, or set TEXENT_DATA."
