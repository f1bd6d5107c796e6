import multiprocessing
import os
import subprocess
import sys
import threading
import time

import pytest

from texent._utils import blas, cluster, processes, reusable_workers
from texent._utils.blas import limit_blas_threads
from texent._utils.cluster import map_on_cluster
from texent._utils.errors import TexentError
from texent._utils.parallel import get_core_count, limit_cores, map_in_threads
from texent._utils.processes import map_in_processes

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="texent forks only on Linux")


def run_script(source):
    """Run `source` in a new interpreter with multithreaded BLAS, and return its output words."""
    environment = os.environ | dict.fromkeys(blas.BLAS_VARIABLES, "2")
    modules = "blas", "parallel", "processes"
    header = "import os\n" + "".join(f"from texent._utils.{name} import *\n" for name in modules)
    command = [sys.executable, "-W", "error", "-c", header + source]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


@pytest.fixture(autouse=True)
def _use_two_cores():
    with limit_cores(2):
        yield


@pytest.fixture
def without_fork(monkeypatch):
    monkeypatch.setattr(processes, "_can_fork", lambda: False)
    monkeypatch.setattr(reusable_workers, "_last_worker_use", threading.local())


@pytest.fixture
def with_running_workers(without_fork, monkeypatch):
    monkeypatch.setattr(reusable_workers, "_are_workers_running", lambda caller: True)


def test_threads_keep_order_and_disable_nested_maps():
    results = map_in_threads(lambda item: (item, get_core_count()), range(9))
    assert list(results) == [(item, 1) for item in range(9)]


def test_limit_cores_rejects_zero():
    with pytest.raises(TexentError, match="`jobs`"), limit_cores(0):
        pass


@requires_linux
def test_fork_is_used_beside_openblas_but_not_beside_other_native_threads():
    source = """
import ctypes, numpy
numpy.ones((300, 300)) @ numpy.ones((300, 300))
def is_forked():
    with limit_cores(2):
        return os.getpid() not in list(map_in_processes(lambda _: os.getpid(), "ab", "threads"))
with limit_blas_threads():
    print(is_forked(), is_forked())
print(is_forked(), (numpy.ones((300, 300)) @ numpy.ones((300, 300))).max())
libc = ctypes.CDLL(None)
for _ in range(2):
    libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
    print(is_forked())
with limit_blas_threads():
    import scipy.linalg, threadpoolctl
    print(max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
"""
    assert run_script(source) == ["True", "True", "True", "300.0", "False", "False", "1"]


@requires_linux
def test_lost_forked_worker_raises_error():
    source = """
try:
    with limit_cores(2):
        list(map_in_processes(os._exit, [1, 1]))
except TexentError as error:
    print("`jobs`" in str(error))
"""
    assert run_script(source) == ["True"]


def test_blas_limit_lasts_until_last_block_ends(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    controller = blas._get_blas_controller()
    with controller.limit(limits=2):
        with limit_blas_threads():
            with limit_blas_threads():
                pass
            assert all(pool["num_threads"] == 1 for pool in controller.info())
        assert all(pool["num_threads"] == 2 for pool in controller.info())


@pytest.mark.parametrize("fallback", ["auto", "threads", "serial"])
def test_short_work_stays_in_process(without_fork, fallback):
    results = map_in_processes(lambda _: (os.getpid(), threading.get_ident()), range(4), fallback)
    process_ids, thread_ids = zip(*results, strict=True)
    assert set(process_ids) == {os.getpid()}
    assert (threading.get_ident() in thread_ids) == (fallback == "serial")


def test_long_work_moves_to_workers_that_follow_caller(without_fork, monkeypatch, tmp_path):
    monkeypatch.setattr(reusable_workers, "_WARM_UP_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(reusable_workers, "_SAMPLING_SECONDS", 0.001)
    monkeypatch.setattr(reusable_workers, "_MIN_SPAWN_WORK_SECONDS", 0.001)
    parent_id, start_method = os.getpid(), multiprocessing.get_start_method(allow_none=True)

    def get_state(item):
        if os.getpid() == parent_id:
            time.sleep(0.3)
        variables = os.environ["TEXENT_CACHE"], os.getenv("MKL_NUM_THREADS")
        return item, os.getpid() != parent_id, os.getcwd(), *variables, get_core_count()

    for name in "first", "second":
        (directory := tmp_path.resolve() / name).mkdir()
        monkeypatch.chdir(directory)
        monkeypatch.setenv("TEXENT_CACHE", name)
        results = list(map_in_processes(get_state, range(40)))
        assert [result[0] for result in results] == list(range(40))
        assert results[-1] == (39, True, str(directory), name, "1", 1)
    assert all(result[1] for result in map_in_processes(get_state, range(2)))
    assert multiprocessing.get_start_method(allow_none=True) == start_method


def test_unpicklable_work_runs_on_threads(with_running_workers):
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    lock = threading.Lock()
    assert list(map_in_processes(lambda item: item + lock.locked(), [1, 2])) == [1, 2]
    for item in lock, Unloadable():
        results = map_in_processes(lambda value: isinstance(value, int), [1, item, 2])
        assert list(results) == [True, False, True]


def test_reusable_workers_propagate_errors_and_report_loss(with_running_workers):
    with pytest.raises(ZeroDivisionError):
        list(map_in_processes(lambda item: 1 / item, [1, 0]))
    with pytest.raises(TexentError, match="`jobs`"):
        list(map_in_processes(os._exit, [1, 1]))


@pytest.fixture
def local_cluster(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.02)
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as started:
        yield started


def test_cluster_without_workers_times_out(local_cluster, monkeypatch):
    monkeypatch.setattr(cluster, "_WORKER_TIMEOUT_SECONDS", 0.05)
    messages = []
    with pytest.raises(TexentError, match="no worker"):
        list(map_on_cluster(local_cluster.scheduler_address, abs, [1], messages.append))
    assert len(messages) == 1


def test_cluster_map_waits_for_worker(local_cluster):
    results = map_on_cluster(
        local_cluster.scheduler_address,
        lambda item: (item, get_core_count()),
        range(3),
        lambda message: local_cluster.scale(1),
    )
    assert list(results) == [(0, 1), (1, 1), (2, 1)]


def test_cluster_worker_with_other_version_raises_error(local_cluster, monkeypatch):
    def start_worker(message):
        monkeypatch.setattr("texent.__version__", "0.0.1")
        local_cluster.scale(1)

    with pytest.raises(TexentError, match=r"0\.0\.1"):
        list(map_on_cluster(local_cluster.scheduler_address, abs, [1], start_worker))


def test_cluster_task_raises_import_error_only_when_called_without_texent(monkeypatch):
    import cloudpickle

    pickled_task = cloudpickle.dumps(cluster._build_cluster_task(get_core_count))
    for name in [name for name in sys.modules if name.partition(".")[0] == "texent"]:
        monkeypatch.setitem(sys.modules, name, None)
    task = cloudpickle.loads(pickled_task)
    with pytest.raises(ImportError):
        task(b"")
