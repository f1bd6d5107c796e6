"""The decorator that compiles kernels, and the disk cache of their machine code."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, overload

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from texent._utils.errors import TexentError
from texent._utils.files import open_atomic

_DIGEST_SIZE = hashlib.sha256().digest_size


@cache
def _hash_sources(kernel_path: str) -> bytes:
    """Hash a kernel's module, every module that it may inline, and Numba's version."""
    paths = [Path(kernel_path), *sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, paths)) + numba.__version__.encode()
    ).digest()


class _MachineCodeStore:
    """One checksummed file per compiled signature, replacing Numba's index and data files.

    Numba's own store raises on a damaged file or a failed write, and checks only the kernel's own
    module for changes. Here the checksum covers the sources too, so that a damaged file and a
    stale one are both cache misses.
    """

    def __init__(self, path_prefix: Path, source_digest: bytes) -> None:
        self._path_prefix = path_prefix
        self._source_digest = source_digest

    def _get_path(self, key: object) -> Path:
        key_digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return Path(f"{self._path_prefix}.{key_digest[:16]}.nbc")

    def _compute_checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._source_digest + payload).digest()

    def load(self, key: object) -> Any:
        """Return the entry for `key`, or None if it is missing, damaged or stale."""
        with suppress(OSError):
            content = self._get_path(key).read_bytes()
            checksum, payload = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
            if checksum == self._compute_checksum(payload):
                return pickle.loads(payload)
        return None

    def save(self, key: object, entry: object) -> None:
        """Write the entry for `key` atomically."""
        payload = dumps(entry)
        with open_atomic(self._get_path(key)) as file:
            file.write(self._compute_checksum(payload) + payload)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's function cache on a `_MachineCodeStore`, ignoring failed writes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _MachineCodeStore(
            Path(self.cache_path, self._impl.filename_base),
            _hash_sources(function.__code__.co_filename),
        )

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba's method first imports every implementation that a compilation may need, and
        # SciPy with them. Machine code needs only the memory allocator.
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(OSError, TexentError):
            super().save_overload(signature, compile_result)


@overload
def compile_kernel[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def compile_kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]: ...
def compile_kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function to run without the GIL, and cache its machine code on disk.

    The cache is in ``__pycache__`` beside the source or, if that is read-only, in the user's cache
    directory. If neither is writable, each process compiles the function.

    Parameters
    ----------
    function : callable, optional
        The function, when the decorator is used without parentheses.
    **options
        Options of `numba.njit`, such as ``fastmath`` or ``inline``.
    """
    if function is None:
        return partial(compile_kernel, **options)
    kernel = numba.njit(**{"nogil": True, "error_model": "numpy"} | options)(function)
    with suppress(RuntimeError, OSError):  # no writable directory, or no source file
        kernel._cache = _KernelCache(function)
    return kernel
