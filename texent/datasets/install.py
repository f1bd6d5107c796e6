"""Download, import and verification of benchmark images, which are identified by their pixels."""

import hashlib
import http.client
import re
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import batched
from pathlib import Path

from texent._utils import limits
from texent._utils.errors import TexentError, format_count, format_truncated_list
from texent._utils.files import check_writable, get_data_directory
from texent._utils.processes import map_in_processes
from texent._utils.runtime import Runtime
from texent.datasets.benchmarks import (
    BENCHMARKS,
    Benchmark,
    format_install_advice,
    index_benchmark,
    index_full_curet,
)
from texent.datasets.files import has_image_suffix, list_image_files, read_file
from texent.datasets.index import ImageSource
from texent.images.readers import read_image_file

type Member = tuple[str, Callable[[], bytes]]  # A file's name, and a function that reads it.
_CURET_VIEW = re.compile(r"(?:^|/)(sample\d\d/\d\d-\d{3}\.png)$")
_VERIFICATION_BATCH_SIZE = 32


def _list_members(source: Path, resources: ExitStack) -> list[Member]:
    """List the images in a directory or archive.

    An archive is not extracted, so its member names cannot determine where files are written.
    """
    if source.is_dir():
        return [(name, (source / name).read_bytes) for name in list_image_files(source)]
    if not source.exists():
        raise TexentError("no such file or directory.")
    members: list[Member]
    if zipfile.is_zipfile(source):
        zip_file = resources.enter_context(zipfile.ZipFile(source))
        size = sum(info.file_size for info in zip_file.infolist())
        members = [(name, partial(zip_file.read, name)) for name in zip_file.namelist()]
    elif tarfile.is_tarfile(source):
        tar_file = resources.enter_context(tarfile.TarFile.open(source))
        size = sum(info.size for info in tar_file)
        members = [
            (info.name, stream.read)
            for info in tar_file
            if info.isfile() and (stream := tar_file.extractfile(info))
        ]
    else:
        raise TexentError("is neither a directory nor a valid zip or tar archive.")
    limits.check_range("its unpacked size in bytes", size, 0, limits.MAX_ARCHIVE_BYTES)
    return [member for member in members if has_image_suffix(member[0])]


def _create_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _stage_images(
    benchmark: Benchmark, members: Iterator[Member], directory: Path, full_curet_directory: Path
) -> list[str]:
    """Write the catalogue's images to `directory`, and return the names of those not found."""
    from PIL import Image

    missing = defaultdict(list)
    for source in benchmark.load_catalogue():
        missing[source.expected_metadata].append(source.name)
    for name, read_member in members:
        data = read_member()
        with suppress(TexentError):  # The archive may hold other files.
            image, metadata = read_image_file(data)[0]
            if benchmark.name == "curet" and (view := _CURET_VIEW.search(name)):
                _create_parent(full_curet_directory / view[1]).write_bytes(data)
            for catalogue_name in missing.pop(metadata, []):
                path = _create_parent(directory / catalogue_name)
                if path.suffix == Path(name).suffix:
                    path.write_bytes(data)
                else:
                    Image.fromarray(image.data).save(path)
    return [name for names in missing.values() for name in names]


def import_benchmark(benchmark: Benchmark, source: Path, runtime: Runtime) -> Path:
    """Install a benchmark from a directory or archive that has all its images; return its path."""
    check_writable(get_data_directory(), directory=True)
    get_data_directory().mkdir(parents=True, exist_ok=True)
    with ExitStack() as resources:
        staging = Path(
            resources.enter_context(
                tempfile.TemporaryDirectory(prefix=".", dir=get_data_directory())
            )
        )
        staged, target = staging / "subset", benchmark.get_directory()
        try:
            members = _list_members(source, resources)
            tracked = runtime.track_progress(
                f"Importing {benchmark.name}", members, [1] * len(members)
            )
            missing = _stage_images(benchmark, tracked, staged, staging / "full")
        except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
            raise TexentError(f"the archive is damaged: {error}.") from None
        if index_full_curet(staging / "full"):
            staged, target = staging / "full", get_data_directory() / "curet"
        elif missing:
            raise TexentError(
                f"lacks {format_count(len(missing), 'image')} of {benchmark.name}: "
                f"{format_truncated_list(missing)}."
            )
        if not target.exists():
            return staged.rename(target)
        for name in list_image_files(staged):  # A repair keeps the directory's other files.
            (target / name).parent.mkdir(exist_ok=True)
            (staged / name).replace(target / name)
        return target


def _download_file(url: str, path: Path, report_progress: Callable[[int, int], None]) -> None:
    with urllib.request.urlopen(url, timeout=30) as response, path.open("wb") as stream:
        size = int(response.headers.get("Content-Length", 0))
        while block := response.read(2**16):
            stream.write(block)
            limits.check_range(
                "its size in bytes", max(size, stream.tell()), 0, limits.MAX_ARCHIVE_BYTES
            )
            report_progress(stream.tell(), size or stream.tell() + 1)
        if stream.tell() < size:
            raise TexentError("the download is incomplete.")


def fetch_benchmark(benchmark: Benchmark, mirror: str | None, runtime: Runtime) -> Path:
    """Download a benchmark from its URL or from `mirror`, install it, and return its path."""
    advice = f"Get a copy another way, then run `texent data import {benchmark.name} PATH`."
    if not (url := mirror or benchmark.url):
        raise TexentError(f"No download is known for {benchmark.name}. {advice}")
    check_writable(get_data_directory(), directory=True)
    task = f"Downloading {benchmark.name}"
    with tempfile.TemporaryDirectory() as temporary_directory:
        download_path = Path(temporary_directory)
        try:
            if "{name}" in url:
                names = [source.name for source in benchmark.load_catalogue()]
                for name in runtime.track_progress(task, names, [1] * len(names)):
                    _download_file(
                        url.replace("{name}", name),
                        download_path / Path(name).name,
                        lambda *_: None,
                    )
            else:
                _download_file(
                    url, download_path := download_path / "archive", partial(runtime.progress, task)
                )
                algorithm, _, expected = (benchmark.checksum or "").partition(":")
                with download_path.open("rb") as stream:
                    if expected and hashlib.file_digest(stream, algorithm).hexdigest() != expected:
                        raise TexentError("the download does not have the known checksum.")
            return import_benchmark(benchmark, download_path, runtime)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise TexentError(f"{url}: {str(error).rstrip('.')}. {advice}") from None


def list_installed_benchmarks() -> list[Benchmark]:
    """Return the benchmarks whose images are installed, or raise an error if there is none."""
    installed = [entry for entry in BENCHMARKS.values() if not index_benchmark(entry).bundled]
    if not installed:
        raise TexentError(f"{get_data_directory()}: holds no benchmark. See `texent data list`.")
    return installed


def describe_benchmarks() -> list[tuple[str, int, str, str]]:
    """Return the name, image count, installation state and credit of each benchmark."""
    rows = []
    for name, benchmark in BENCHMARKS.items():
        index = index_benchmark(benchmark)
        if index.bundled:
            state = "fetch or import" if benchmark.url else "import only"
        elif missing_count := sum(not Path(source.path).is_file() for source in index.sources):
            state = f"{missing_count} missing"
        else:
            state = "subset present" if index.partial else "present"
        rows.append((name, len(index.sources), state, benchmark.credit))
    return rows


def _find_invalid_files(sources: tuple[ImageSource, ...]) -> list[str]:
    """Return an error message for each source that is unreadable or differs from the catalogue."""
    errors = []
    for source in sources:
        try:
            metadata = [image.metadata for image in read_image_file(read_file(Path(source.path)))]
        except TexentError as error:
            errors.append(f"{source.name}: {str(error).rstrip('.')}")
            continue
        if source.expected_metadata and metadata != [source.expected_metadata]:
            errors.append(f"{source.name}: differs from the benchmark's image of that name")
    return errors


def verify_benchmark(benchmark: Benchmark, runtime: Runtime) -> int:
    """Check that every installed image matches the catalogue, and return their number."""
    sources = index_benchmark(benchmark, from_pixels=True).sources
    batches = list(batched(sources, _VERIFICATION_BATCH_SIZE, strict=False))
    results = runtime.track_progress(
        f"Verifying {benchmark.name}",
        map_in_processes(_find_invalid_files, batches),
        list(map(len, batches)),
    )
    if errors := [error for batch_errors in results for error in batch_errors]:
        raise TexentError(
            f"{benchmark.name} has {format_count(len(errors), 'invalid file')}: "
            f"{format_truncated_list(errors)}. {format_install_advice(benchmark.name)}"
        )
    return len(sources)
