"""An ordered map over the workers of a dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from texent._utils.errors import TexentError

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 1800.0
_POLL_SECONDS = 1.0


def _wait_for_cluster_workers(
    client: Any, address: str, report_status: Callable[[str], None]
) -> None:
    """Return when the scheduler has a worker. A batch system may queue workers for a long time."""
    if client.nthreads():
        return
    timeout = f"{_WORKER_TIMEOUT_SECONDS / 60:g} minutes"
    report_status(f"{address}: the dask scheduler has no workers. Waiting up to {timeout} for one.")
    deadline = time.monotonic() + _WORKER_TIMEOUT_SECONDS
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise TexentError(
                f"{address}: no worker joined the dask scheduler within {timeout}. Start one "
                f"with 'dask worker {address}'."
            )
        time.sleep(_POLL_SECONDS)


def _build_cluster_task(function: Callable[..., Any]) -> Callable[[bytes], Any]:
    """Wrap `function` in a closure that a scheduler or worker without texent can still unpickle."""
    import cloudpickle

    from texent import __version__ as expected_version

    pickled_function = cloudpickle.dumps(function)

    def run_task(pickled_item: bytes) -> Any:
        import pickle

        import texent

        if texent.__version__ != expected_version:
            raise ImportError(f"it has texent {texent.__version__}")
        from texent._utils import blas, parallel

        with parallel.limit_cores(1), blas.limit_blas_threads():
            return pickle.loads(pickled_function)(pickle.loads(pickled_item))

    return run_task


def map_on_cluster[T, R](
    address: str,
    function: Callable[[T], R],
    items: Sequence[T],
    report_status: Callable[[str], None],
) -> Iterator[R]:
    """Yield ``function(item)`` for each item in order, computed on a dask.distributed cluster.

    The scheduler repeats the tasks of a lost worker.

    Parameters
    ----------
    address : str
        The scheduler's address.
    function : callable
        It is serialized with cloudpickle, as are the items.
    items : sequence
        The arguments, one per call.
    report_status : callable
        Called with a message when the scheduler has no workers and the map waits for one.
    """
    from concurrent.futures import CancelledError, wait

    import cloudpickle

    from texent import __version__

    try:
        import distributed
    except ImportError:
        raise TexentError("`scheduler` requires dask: install texent's 'cluster' extra.") from None

    try:
        task, pickled_items = _build_cluster_task(function), list(map(cloudpickle.dumps, items))
    except Exception as error:  # `__reduce__` may raise any type
        raise TexentError(f"{address}: the task cannot be pickled for dask: {error}") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TexentError(f"{address}: cannot connect to a dask scheduler: {error}") from None
    with client:
        try:
            # Submit before waiting: an adaptive cluster starts workers only for queued tasks.
            executor = client.get_executor(pure=False)
            futures = deque(executor.submit(task, item) for item in pickled_items)
            while futures:
                if wait([futures[0]], _POLL_SECONDS).done:
                    yield futures.popleft().result()
                else:
                    _wait_for_cluster_workers(client, address, report_status)
        except ImportError as error:
            raise TexentError(
                f"{address}: a dask worker cannot run the task: {error}. Install texent "
                f"{__version__} and the same plug-ins on every worker."
            ) from None
        except (dask.KilledWorker, CancelledError, OSError) as error:
            raise TexentError(f"{address}: the cluster failed: {error}") from None
