import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from texent.extraction import cache as cache_module
from texent.extraction.cache import Cache, delete_cache, list_cache_keys

ENTRIES = {b"key %d" % index: b"value %d" % index for index in range(2000)}


def store_entries(path, entries):
    cache = Cache(path)
    cache.write(entries)
    cache.flush()
    assert cache.failure is None


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "50% #1?" / "cache.sqlite"
    store_entries(path, ENTRIES)
    return path


def test_read_returns_stored_entries_only(path):
    assert Cache(path).read([b"missing", *ENTRIES]) == ENTRIES
    assert list_cache_keys(path) == sorted(ENTRIES)
    delete_cache(path)
    assert list(path.parent.iterdir()) == []


def test_cache_without_path_stores_nothing():
    cache = Cache(None)
    cache.write(ENTRIES)
    assert cache.read(ENTRIES) == {}


def test_writes_are_buffered_until_flush_interval(tmp_path, monkeypatch):
    cache = Cache(tmp_path / "cache.sqlite")
    monkeypatch.setattr(cache_module, "_FLUSH_INTERVAL_SECONDS", 1000)
    cache.write({b"a": b"1"})
    assert cache.read([b"a"]) == {b"a": b"1"}
    assert list_cache_keys(cache.path) == []
    assert not cache.path.exists()
    monkeypatch.setattr(cache_module, "_FLUSH_INTERVAL_SECONDS", -1)
    cache.write({b"b": b"2"})
    assert list_cache_keys(cache.path) == [b"a", b"b"]


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_invalid_file_is_unchanged_by_read_and_replaced_by_write(path, content):
    path.write_bytes(content)
    cache = Cache(path)
    assert cache.read(ENTRIES) == {}
    assert cache.failure is None
    assert path.read_bytes() == content
    store_entries(path, ENTRIES)
    assert cache.read(ENTRIES) == ENTRIES


def test_random_damage_never_returns_wrong_value(path):
    original, generator = path.read_bytes(), random.Random(0)
    for _ in range(20):
        damaged = bytearray(original)
        for _ in range(20):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        path.write_bytes(damaged)
        assert Cache(path).read(ENTRIES).items() <= ENTRIES.items()


def test_journal_of_killed_writer_does_not_disable_cache(path, tmp_path):
    copy = tmp_path / "copy.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE entries SET value = zeroblob(500)")
        for suffix in "", "-journal":
            shutil.copy(f"{path}{suffix}", f"{copy}{suffix}")
    cache = Cache(copy)
    assert cache.read(ENTRIES) == {}
    cache.write({b"new": b"entry"})
    cache.flush()
    assert cache.read(ENTRIES) == ENTRIES


@pytest.mark.parametrize("first_operation", ["read", "write"])
def test_locked_cache_is_abandoned_after_one_timeout(path, monkeypatch, first_operation):
    monkeypatch.setattr(cache_module, "_LOCK_TIMEOUT_SECONDS", 0.01)
    cache, connections, connect = Cache(path), [], sqlite3.connect
    with closing(connect(path)) as other_writer:
        other_writer.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(
            sqlite3, "connect", lambda *a, **k: connections.append(a) or connect(*a, **k)
        )
        if first_operation == "read":
            cache.read(ENTRIES)
        for _ in range(3):
            cache.write({b"new": b"entry"})
            cache.flush()
            assert cache.read(ENTRIES) == {}
    assert cache.failure is not None
    assert len(connections) == 1
    assert Cache(path).read(ENTRIES) == ENTRIES


def test_unwritable_directory_sets_failure(path):
    cache = Cache(path / "cache.sqlite")
    cache.write(ENTRIES)
    cache.flush()
    assert cache.failure is not None
