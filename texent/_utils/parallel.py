"""The core limit, the setup of worker processes, and an ordered map over threads.

Only the outermost map is parallel, so nested maps never oversubscribe the cores.
"""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from texent._utils.errors import TexentError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

LOST_WORKER_MESSAGE = (
    "a worker process ended unexpectedly, possibly for lack of memory. Run again, with a lower "
    "`jobs` if the error recurs."
)

_core_limit: ContextVar[int | None] = ContextVar("core_limit", default=None)


def get_core_count() -> int:
    """Return the number of cores that a map may use in the current context."""
    return _core_limit.get() or os.process_cpu_count() or 1


@contextmanager
def limit_cores(count: int | None) -> Iterator[None]:
    """Limit the maps in the block to `count` cores. None keeps the current limit."""
    if count is not None and count < 1:
        raise TexentError(f"`jobs` is {count}, but must be at least 1.")
    with _core_limit.set(count or _core_limit.get()):
        yield


def raise_mmap_threshold() -> None:
    """Make glibc reuse freed blocks of up to 30 MB instead of returning them to the system.

    Otherwise each large NumPy temporary is page-faulted anew. glibc raises its threshold to the
    size of the largest mapped block that has been freed; other allocators are unaffected. The
    effect is process-wide, so call this only in a process that texent owns.
    """
    bytes(30_000_000)


def create_thread_pool(worker_count: int) -> ThreadPoolExecutor:
    """Return a pool in whose threads nested maps are serial."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(worker_count, initializer=_core_limit.set, initargs=(1,))


def map_in_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield ``function(item)`` for each item in order, for functions that release the GIL."""
    if len(items) < 2 or (worker_count := min(get_core_count(), len(items))) < 2:
        yield from map(function, items)
        return
    pool = create_thread_pool(worker_count)
    try:
        yield from pool.map(function, items)
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def initialize_worker() -> None:
    """Configure a new worker process, in which nested maps are serial."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it, and ends its workers
    _core_limit.set(1)
    raise_mmap_threshold()
