"""The limit on the threads of NumPy's and SciPy's BLAS."""

import os
import threading
from contextlib import ExitStack
from functools import cache
from typing import Any

BLAS_VARIABLES = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"


@cache
def _get_blas_controller() -> Any:
    # SciPy bundles a second BLAS, which can be limited only once it is loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """A reference-counted limit, since blocks on different threads may end in any order."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0
        self._restore = ExitStack()
        self._openblas_pools: list[tuple[Any, int]] = []  # each library and its configured threads

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count and any(os.getenv(name) != "1" for name in BLAS_VARIABLES):
                controller = _get_blas_controller()
                pools = controller.select(threading_layer="pthreads").lib_controllers
                self._openblas_pools = [
                    (pool, pool.num_threads) for pool in pools if pool.internal_api == "openblas"
                ]
                self._restore.enter_context(controller.limit(limits=1))
            self._reference_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._restore.close()
                self._openblas_pools = []

    def count_openblas_threads(self) -> int:
        """Return the number of idle threads in OpenBLAS's pools. Call this inside the block."""
        for pool, _ in self._openblas_pools:
            pool.set_num_threads(1)  # restarts a pool that a fork stopped, which fixes the count
        return sum(thread_count - 1 for _, thread_count in self._openblas_pools)


_blas_limit = _BlasLimit()


def limit_blas_threads() -> _BlasLimit:
    """Return a context manager that limits NumPy's and SciPy's BLAS to one thread.

    BLAS threads would compete with texent's workers, and make rounding depend on the core count.
    """
    return _blas_limit
