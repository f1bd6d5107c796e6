"""The measurement cache: one SQLite file of checksummed entries.

The cache never raises an error: a damaged entry is a miss, a damaged file is replaced by the next
write, and a file that is locked or inaccessible is not used again by the same `Cache`.
"""

import sqlite3
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from itertools import batched
from pathlib import Path

from texent._utils.files import get_cache_directory

_FLUSH_INTERVAL_SECONDS = 1.0
_LOCK_TIMEOUT_SECONDS = 3.0
_KEYS_PER_QUERY = 900
# SQLite's messages can quote a damaged schema, which need not be valid UTF-8.
_CACHE_ERRORS = OSError, sqlite3.Error, UnicodeDecodeError


def get_cache_path() -> Path:
    """Return the path of the user's measurement cache."""
    return get_cache_directory() / "measurements-1.sqlite"


class Cache:
    """A persistent mapping from keys to values, both `bytes`.

    Use an instance on one thread, and call `flush` after the last `write`. No connection stays
    open between calls, so the process may fork.

    Parameters
    ----------
    path : Path or None
        The SQLite file. With None, nothing is read or stored.

    Attributes
    ----------
    failure : str or None
        The cause of the first lock timeout or I/O error. Once it is set, the file is not accessed.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.failure: str | None = None
        self._pending: dict[bytes, bytes] = {}
        self._last_flush_time = time.monotonic()

    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Return the valid entries for `keys`, buffered ones included, without writing the file."""
        requested = sorted(keys)  # in index order, so that each index page is read once
        entries: dict[bytes, bytes] = {}
        if self.path and requested and not self.failure:
            try:
                if self.path.exists():
                    entries = _select_entries(self.path, requested)
            except _CACHE_ERRORS as error:
                if not _needs_repair(error):
                    self.failure = str(error)
        if self._pending:
            entries.update({key: self._pending[key] for key in requested if key in self._pending})
        return entries

    def write(self, entries: Mapping[bytes, bytes]) -> None:
        """Buffer `entries`, and flush the buffer if the last flush was over a second ago."""
        if self.path and not self.failure:
            self._pending.update(entries)
            if time.monotonic() - self._last_flush_time > _FLUSH_INTERVAL_SECONDS:
                self.flush()

    def flush(self) -> None:
        """Store the buffered entries in one transaction."""
        if self.path and self._pending and not self.failure:
            try:
                _store_entries(self.path, self._pending)
            except _CACHE_ERRORS as error:
                self.failure = str(error)
        self._pending.clear()
        self._last_flush_time = time.monotonic()


def _compute_checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _needs_repair(error: Exception) -> bool:
    """Return whether `error` is caused by the file's content rather than by access to it."""
    if isinstance(error, sqlite3.OperationalError):
        # SQLITE_ERROR: a damaged header or schema. Code 0: a value that is not valid UTF-8.
        # SQLITE_READONLY_ROLLBACK: the journal of a killed writer, which the next write applies.
        code = getattr(error, "sqlite_errorcode", 0)
        return code in (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY_ROLLBACK)
    return not isinstance(error, OSError)


def _connect_read_only(path: Path) -> closing[sqlite3.Connection]:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    return closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, uri=True))


def _select_entries(path: Path, keys: list[bytes]) -> dict[bytes, bytes]:
    entries = {}
    with _connect_read_only(path) as database:
        for batch in batched(keys, _KEYS_PER_QUERY, strict=False):
            query = f"SELECT * FROM entries WHERE key IN (?{',?' * (len(batch) - 1)})"
            for key, checksum, value in database.execute(query, batch):
                if type(key) is type(value) is bytes and checksum == _compute_checksum(key, value):
                    entries[key] = value
    return entries


def _insert_entries(path: Path, entries: Mapping[bytes, bytes]) -> None:
    rows = [(key, _compute_checksum(key, value), value) for key, value in entries.items()]
    # The rollback journal, unlike WAL, needs no shared memory, so that other hosts can read the
    # file. It survives a killed process unsynced; the checksums detect damage from a power loss.
    database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level="IMMEDIATE")
    with closing(database), database:
        database.execute("PRAGMA synchronous = OFF")
        # A spill to disk before the commit would wait for the lock once per page.
        database.execute("PRAGMA cache_spill = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS entries (key PRIMARY KEY, checksum, value)")
        database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)


def _store_entries(path: Path, entries: Mapping[bytes, bytes]) -> None:
    """Insert `entries`, creating the file if it is missing and replacing it if it is damaged."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _insert_entries(path, entries)
    except _CACHE_ERRORS as error:
        if not _needs_repair(error):
            raise
        delete_cache(path)
        _insert_entries(path, entries)


def list_cache_keys(path: Path) -> list[bytes]:
    """Return the sorted keys in the cache at `path`, or no keys if it cannot be read."""
    with suppress(*_CACHE_ERRORS), _connect_read_only(path) as database:
        return [key for (key,) in database.execute("SELECT key FROM entries ORDER BY key")]
    return []


def delete_cache(path: Path) -> None:
    """Delete the cache at `path` and its journal, if they exist."""
    for suffix in "", "-journal":
        Path(f"{path}{suffix}").unlink(missing_ok=True)
