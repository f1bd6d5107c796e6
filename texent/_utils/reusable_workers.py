"""An ordered map over threads or reusable worker processes, for where forking is unsafe."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from texent._utils.blas import BLAS_VARIABLES
from texent._utils.errors import TexentError
from texent._utils.parallel import (
    LOST_WORKER_MESSAGE,
    create_thread_pool,
    get_core_count,
    initialize_worker,
    map_in_threads,
)

if TYPE_CHECKING:
    from concurrent.futures import Future


_WARM_UP_TIMEOUT_SECONDS = 1.0  # for the first item, whose duration includes lazy imports
_SAMPLING_SECONDS = 0.2  # the least time over which the throughput of threads is measured
_MIN_SPAWN_WORK_SECONDS = 2.0  # the remaining time on threads that justifies starting workers
_IDLE_TIMEOUT_SECONDS = 120.0  # after which a reusable worker exits


class _CallerState(NamedTuple):
    """What reusable workers inherit when they start. They are replaced when it changes."""

    working_directory: str
    import_path: tuple[str, ...]
    environment: frozenset[tuple[str, str]]
    last_source_edit_time: float  # a notebook may have reloaded an edited module


def _get_caller_state() -> _CallerState:
    paths = [
        module.__dict__.get("__file__")
        for module in sys.modules.copy().values()
        if type(module) is type(sys)
    ]
    edit_times = [
        os.path.getmtime(path)
        for path in paths
        if path and not path.startswith((sys.prefix, sys.base_prefix)) and os.path.exists(path)
    ]
    environment = frozenset(item for item in os.environ.items() if item[0].startswith("TEXENT_"))
    return _CallerState(os.getcwd(), tuple(sys.path), environment, max(edit_times, default=0.0))


def _initialize_reusable_worker(caller: _CallerState) -> None:
    initialize_worker()
    sys.path[:] = caller.import_path


class _UnpicklingError(Exception):
    """A worker cannot load a task, for example because it cannot import the task's module."""


class _PickledOnSend:
    """Arrives in a worker as the pickled bytes of `value`, so that the task can catch load errors.

    An error while loky itself unpickles a task would break the whole pool.
    """

    def __init__(self, value: object) -> None:
        self._value = value

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        import cloudpickle

        return bytes, (cloudpickle.dumps(self._value),)


def _run_pickled_task(pickled_function: bytes, pickled_item: bytes) -> Any:
    import pickle

    try:
        function, item = pickle.loads(pickled_function), pickle.loads(pickled_item)
    except Exception as error:
        raise _UnpicklingError(str(error)) from None
    return function(item)


def _try_pickle(value: object) -> bytes | None:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(value))
    except Exception:  # `__reduce__` may raise any type
        return None


def _is_long_running(futures: Sequence[Future[Any]], worker_count: int) -> bool:
    """Sample the rate at which `futures` complete, and extrapolate it to the unfinished ones."""
    from concurrent.futures import wait

    wait([futures[0]], _WARM_UP_TIMEOUT_SECONDS)
    unfinished = [future for future in futures if not future.done()]
    if len(unfinished) <= worker_count:
        return False
    # Long enough for each thread to complete an item, if the work is short.
    duration = max(_SAMPLING_SECONDS, _MIN_SPAWN_WORK_SECONDS * worker_count / len(unfinished))
    completed, remaining = wait(unfinished, duration)
    return len(remaining) * duration > len(completed) * _MIN_SPAWN_WORK_SECONDS


_last_worker_use = threading.local()  # loky keeps one executor per thread


def _are_workers_running(caller: _CallerState) -> bool:
    return (
        getattr(_last_worker_use, "caller", None) == caller
        and time.monotonic() - _last_worker_use.time < _IDLE_TIMEOUT_SECONDS
    )


def _get_reusable_workers(caller: _CallerState) -> Any:
    import loky

    return loky.get_reusable_executor(
        get_core_count(),
        timeout=_IDLE_TIMEOUT_SECONDS,
        initializer=_initialize_reusable_worker,
        initargs=(caller,),
        env=dict.fromkeys([*BLAS_VARIABLES, "OMP_NUM_THREADS"], "1"),
    )


def map_in_threads_or_workers[T, R](
    function: Callable[[T], R], items: Sequence[T], worker_count: int
) -> Iterator[R]:
    """Use running workers; else start on threads, and move to new workers if the work is long."""
    caller = _get_caller_state()
    if _are_workers_running(caller) and (pickled_function := _try_pickle(function)):
        yield from _map_in_reusable_workers(function, pickled_function, items, caller, deque())
        return
    pool = create_thread_pool(worker_count)
    try:
        futures = deque(pool.submit(function, item) for item in items)
        if _is_long_running(futures, worker_count) and (pickled_function := _try_pickle(function)):
            while futures and futures[-1].cancel():
                futures.pop()
            if queued := [items[index] for index in range(len(futures), len(items))]:
                yield from _map_in_reusable_workers(
                    function, pickled_function, queued, caller, futures
                )
        while futures:
            yield futures.popleft().result()
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _map_in_reusable_workers[T, R](
    function: Callable[[T], R],
    pickled_function: bytes,
    items: Sequence[T],
    caller: _CallerState,
    preceding: deque[Future[R]],
) -> Iterator[R]:
    """Yield the results of the `preceding` futures, which it consumes, and then those of `items`.

    If an item cannot be pickled here or loaded by a worker, it and later items run on threads.
    """
    from concurrent.futures import BrokenExecutor
    from pickle import PicklingError

    workers = _get_reusable_workers(caller)
    futures: deque[Future[R]] = deque()
    completed_count = 0
    try:
        # loky pickles each task when a worker is about to need it, which bounds the memory.
        futures.extend(
            workers.submit(_run_pickled_task, pickled_function, _PickledOnSend(item))
            for item in items
        )
        while preceding:
            yield preceding.popleft().result()
        while futures:
            yield futures[0].result()
            futures.popleft()
            completed_count += 1
    except PicklingError, _UnpicklingError:
        pass
    except BrokenExecutor:
        raise TexentError(LOST_WORKER_MESSAGE) from None
    finally:
        if all(future.done() for future in futures):
            _last_worker_use.caller, _last_worker_use.time = caller, time.monotonic()
        else:
            _last_worker_use.caller = None
            workers.shutdown(kill_workers=True)
    yield from map_in_threads(function, [items[i] for i in range(completed_count, len(items))])
