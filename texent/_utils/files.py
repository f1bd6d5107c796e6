"""Locations of texent's directories, and atomic file writes."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from texent._utils.errors import TexentError

PACKAGE_DIRECTORY = Path(__file__).parents[1]
DEFAULT_RESULTS_DIRECTORY = "texent-results"
type StrPath = str | os.PathLike[str]


def expand_path(path: StrPath) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, this keeps a name such as `~$table.csv`."""
    return Path(os.path.expanduser(path))


def _get_user_directory(variable: str, kind: str) -> Path:
    if configured := os.environ.get(variable):
        return expand_path(configured).absolute()
    import platformdirs

    return Path(getattr(platformdirs, f"user_{kind}_dir")("texent", appauthor=False))


def get_data_directory() -> Path:
    """Return the directory of the benchmark images."""
    return _get_user_directory("TEXENT_DATA", "data")


def get_cache_directory() -> Path:
    """Return the directory of the measurement cache."""
    return _get_user_directory("TEXENT_CACHE", "cache")


def check_writable(path: Path, directory: bool = False) -> None:
    """Raise an error if `path` cannot be written as a file, or as a `directory`."""
    if path.exists() and path.is_dir() != directory:
        kind = "file" if directory else "directory"
        raise TexentError(f"{path}: cannot be written: it is a {kind}.")
    start = path.absolute() if directory else path.absolute().parent
    ancestor = next(parent for parent in (start, *start.parents) if parent.exists())
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
        raise TexentError(f"{path}: cannot be written: {ancestor} is not a writable directory.")


def check_output(path: Path, *inputs: StrPath) -> None:
    """Raise an error if the file `path` is not writable or is one of the `inputs`."""
    check_writable(path)
    if any(path.resolve() == Path(input_path).resolve() for input_path in inputs):
        raise TexentError(f"{path}: is also an input. Choose another `out`.")


def check_replaceable(path: Path, is_own_output: Callable[[Path], bool], cause: str) -> None:
    """Raise an error unless `path` is writable, and is new, empty or an earlier output."""
    check_writable(path)
    if path.is_file() and path.stat().st_size and not is_own_output(path):
        raise TexentError(f"{path}: {cause}. Choose another `out`.")


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` when the block ends without an error."""
    target = expand_path(path).resolve()
    if target.exists() and not target.is_file():
        raise TexentError(f"{path}: cannot be written: it is not a regular file.")
    temporary = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as stream:
            yield stream
        temporary.replace(target)
    except OSError as error:
        raise TexentError(f"{path}: cannot be written: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_files_atomically(directory: Path, contents: Mapping[str, str | bytes]) -> None:
    """Write every file before replacing any, so that a full disk cannot mix two runs.

    The files are renamed into place in reverse order of `contents`.
    """
    with ExitStack() as stack:
        for name, content in contents.items():
            stream = stack.enter_context(open_atomic(directory / name))
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.close()
