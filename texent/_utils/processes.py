"""An ordered map over processes, which are forked where that is safe."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from texent._utils.blas import limit_blas_threads
from texent._utils.errors import TexentError
from texent._utils.parallel import (
    LOST_WORKER_MESSAGE,
    get_core_count,
    initialize_worker,
    map_in_threads,
)
from texent._utils.reusable_workers import map_in_threads_or_workers

_forked_tasks: list[Callable[[int], Any]] = []  # in a forked worker: maps an index to its result


def map_in_processes[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    fallback: Literal["auto", "threads", "serial"] = "auto",
) -> Iterator[R]:
    """Yield ``function(item)`` for each item in order, for functions that hold the GIL.

    Workers are forked where that is safe: they start at once and share the inputs without a copy.

    Parameters
    ----------
    function : callable
        Its results must be picklable. It runs with BLAS limited to one thread.
    items : sequence
        The arguments, one per call.
    fallback : {"auto", "threads", "serial"}, default "auto"
        What to use where forking is unsafe. "auto" uses reusable worker processes, or threads if
        the work is short or cannot be pickled. "threads" suits closures over large arrays that
        mostly release the GIL, and "serial" suits functions that are not thread-safe.
    """
    worker_count = min(get_core_count(), len(items))
    with limit_blas_threads():
        if worker_count < 2:
            yield from map(function, items)
        elif _can_start_processes() and _can_fork():
            yield from _map_in_forked_workers(function, items, worker_count)
        elif fallback == "serial":
            yield from map(function, items)
        elif fallback == "auto" and _can_start_processes():
            yield from map_in_threads_or_workers(function, items, worker_count)
        else:
            yield from map_in_threads(function, items)


def _can_start_processes() -> bool:
    import multiprocessing

    return not multiprocessing.current_process().daemon


def _count_native_threads() -> int:
    return len(os.listdir("/proc/self/task"))


def _can_fork() -> bool:
    """Return whether no other thread runs: a child would inherit that thread's held locks.

    OpenBLAS's threads are exempt, since its own pre-fork handler joins them.
    """
    if sys.platform != "linux" or threading.active_count() > 1 or not os.path.isdir("/proc/self"):
        return False
    if _count_native_threads() == 1:
        return True
    expected_count = 1 + limit_blas_threads().count_openblas_threads()
    deadline = time.monotonic() + 0.005  # a joined thread stays listed until the kernel reaps it
    while _count_native_threads() > expected_count and time.monotonic() < deadline:
        time.sleep(0.001)
    return _count_native_threads() == expected_count


def _initialize_forked_worker(task: Callable[[int], Any], parent_pipe: tuple[int, int]) -> None:
    def exit_with_parent() -> None:
        os.read(parent_pipe[0], 1)  # returns when the parent closes its end, or is killed
        os._exit(1)

    initialize_worker()
    os.close(parent_pipe[1])
    threading.Thread(target=exit_with_parent, daemon=True).start()
    _forked_tasks.append(task)


def _run_forked_task(index: int) -> Any:
    return _forked_tasks[-1](index)


def _map_in_forked_workers[T, R](
    function: Callable[[T], R], items: Sequence[T], worker_count: int
) -> Iterator[R]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    parent_pipe = os.pipe()
    arguments: Any = (lambda index: function(items[index]), parent_pipe)
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(worker_count, context, _initialize_forked_worker, arguments)
    try:
        # Python discards a KeyboardInterrupt that is raised in a fork handler, so delay it.
        signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            results = pool.map(_run_forked_task, range(len(items)))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        yield from results
        pool.shutdown()
    except BrokenExecutor:
        raise TexentError(LOST_WORKER_MESSAGE) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for descriptor in parent_pipe:
            os.close(descriptor)
