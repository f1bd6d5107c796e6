"""After any fault, the next run gives the same bytes."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

import texent
from tests.support import COMMAND, create_texture, read_files, run_cli_process, save_image
from texent.extraction.cache import get_cache_path, list_cache_keys

EARLIER_TABLE = "path,label,row,column,bgs_entropy\n"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and /proc")


def extract_and_count(directory, descriptor="multiq", **options):
    messages = []
    table = texent.extract(
        directory, descriptor, runtime=texent.Runtime(say=messages.append), **options
    )
    return int(messages[0].split("measured ")[1].split()[0]), table.values, messages


def test_only_what_changed_is_measured(directory, monkeypatch):
    assert extract_and_count(directory)[0] == 18
    save_image(directory / "fine/0.png", create_texture(99))
    count, values, _ = extract_and_count(directory)
    assert count == 1
    np.testing.assert_array_equal(values[6], texent.tsallis(create_texture(99), "0.1:0.1:2"))
    assert [
        extract_and_count(directory, window=20)[0],
        extract_and_count(directory, channels="red")[0],
    ] == [18, 18]
    monkeypatch.setattr(
        "texent.extraction.image_file.read_image_file", None
    )  # a hit decodes nothing
    assert extract_and_count(directory, ["multiq: {q: 7}", "first-order"])[0] == 0


@pytest.mark.parametrize("damage", ["garbage", "truncated", "values", "random bytes"])
def test_corrupt_cache_is_never_misread(damage, directory):
    _, expected, _ = extract_and_count(directory)
    data = get_cache_path().read_bytes()
    for seed in range(20 if damage == "random bytes" else 1):
        changed, random = np.frombuffer(data, np.uint8).copy(), np.random.default_rng(seed)
        changed[random.integers(0, random.choice([100, len(data)]), 20)] ^= 0x55
        get_cache_path().write_bytes(
            {"garbage": b"x" * 9999, "truncated": data[:6000], "values": data}.get(damage)
            or changed.tobytes()
        )
        if damage == "values":
            with closing(sqlite3.connect(get_cache_path())) as database, database:
                database.execute("UPDATE entries SET value = (SELECT max(value) FROM entries)")
        np.testing.assert_array_equal(extract_and_count(directory, jobs=1)[1], expected)
    if damage != "random bytes":
        extract_and_count(directory)
        assert extract_and_count(directory)[0] == 0


def test_unwritable_cache_does_not_stop_the_work(directory, monkeypatch):
    monkeypatch.setenv("TEXENT_CACHE", str(directory / "fine/0.png/cache"))
    count, _, messages = extract_and_count(directory)
    assert count == 18
    assert "cache is not in use" in messages[-1]


@needs_linux
def test_full_disk_replaces_nothing(directory):
    def limit_file_size():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    texent.evaluate(directory, "bgs", "knn", out="out")
    texent.extract(directory, "bgs", out="out/f.csv")
    before = read_files(Path("out"))
    for command in ["evaluate", "-c", "lda", "-o", "out"], ["extract", "-o", "out/f.csv"]:
        done = run_cli_process(
            *command,
            directory,
            "-d",
            "multiq",
            "--window",
            10,
            status=1,
            preexec_fn=limit_file_size,
        )
        assert "cannot be written" in done.stderr
    assert read_files(Path("out")) == before
    fresh = texent.extract(directory, "multiq", window=10, runtime=texent.Runtime(cache=False))
    np.testing.assert_array_equal(extract_and_count(directory, window=10)[1], fresh.values)


@pytest.fixture(scope="module")
def slow_job(tmp_path_factory):
    """Return the arguments of an extraction of a few seconds, and its expected output."""
    root = tmp_path_factory.mktemp("slow")
    for seed in range(100):
        save_image(root / f"{seed}.bmp", create_texture(seed, shape=(160, 160)))
    arguments = ["extract", str(root), "-d", "vbfd: {radius: 24}", "-j", "2"]
    return arguments, run_cli_process(*arguments, "--no-cache").stdout


def start_command(arguments, out="f.csv"):
    return subprocess.Popen(
        [*COMMAND, *arguments, "-o", out],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell makes its background jobs ignore SIGINT, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_cache_entries():
    wait_until(lambda: get_cache_path().exists() and len(list_cache_keys(get_cache_path())) > 10)


def list_child_processes(pid):
    child_pids = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                child_pids.append(int(stat.parent.name))
    return child_pids


@needs_linux
@pytest.mark.parametrize("fault", ["Ctrl-C", "kill -9", "lost worker"])
def test_next_run_resumes(fault, slow_job):
    arguments, expected = slow_job
    Path("f.csv").write_text(EARLIER_TABLE)
    process = start_command(arguments)
    wait_for_cache_entries()
    if fault == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(
            process.pid if fault == "kill -9" else list_child_processes(process.pid)[0],
            signal.SIGKILL,
        )
    errors = process.communicate(timeout=60)[1]  # returns only once the workers are gone too
    assert process.returncode == {"Ctrl-C": 130, "kill -9": -9, "lost worker": 1}[fault]
    assert "Traceback" not in errors
    assert Path("f.csv").read_text() == EARLIER_TABLE
    again = run_cli_process(*arguments)
    assert "measured 100 " not in again.stderr
    assert again.stdout == expected


def test_two_runs_share_a_cache(slow_job):
    arguments, expected = slow_job
    processes = {out: start_command(arguments, out) for out in ("a.csv", "b.csv")}
    for out, process in processes.items():
        assert "not in use" not in process.communicate(timeout=120)[1]
        assert Path(out).read_text() == expected
    assert "measured 0 " in run_cli_process(*arguments).stderr


@needs_linux
def test_cluster_gives_the_same_bytes_after_losing_a_worker(slow_job):
    distributed = pytest.importorskip("distributed")
    arguments, expected = slow_job
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        process = start_command([*arguments, "--scheduler", cluster.scheduler_address])
        wait_for_cache_entries()
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 0, errors
    assert Path("f.csv").read_text() == expected


@needs_linux
def test_interrupted_run_without_cache_does_not_claim_one(slow_job):
    process = start_command([*slow_job[0], "--no-cache"])
    wait_until(lambda: list_child_processes(process.pid))
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60)[1] == "Stopped.\n"


def test_locked_cache_is_abandoned_after_one_timeout(directory, monkeypatch):
    extract_and_count(directory, "bgs")
    monkeypatch.setattr("texent.extraction.cache._LOCK_TIMEOUT_SECONDS", 0.01)
    with closing(sqlite3.connect(get_cache_path(), isolation_level=None)) as database:
        database.execute("BEGIN EXCLUSIVE")
        connect, attempts = sqlite3.connect, []
        monkeypatch.setattr(
            sqlite3, "connect", lambda *a, **k: attempts.append(a) or connect(*a, **k)
        )
        count, _, messages = extract_and_count(directory, jobs=1)
    assert (count, len(attempts), len(messages)) == (18, 1, 2)
