"""The measurements that ship with texent, in place of images that may not be redistributed.

The file is a copy of a cache's entries, so it has the same keys.
"""

import lzma
import struct
from collections.abc import Iterable
from functools import cache
from typing import override

from texent.datasets.benchmarks import BUNDLED_DIRECTORY
from texent.extraction.cache import Cache, get_cache_path, list_cache_keys
from texent.extraction.entries import pack_entry, unpack_entry
from texent.extraction.image_file import METADATA_KEY_PREFIX

BUNDLE_PATH = BUNDLED_DIRECTORY / "measurements.xz"
_RECORD_HEADER = struct.Struct("<32sI")  # a key, and the length of the entry that follows


def serialize_cached_measurements() -> bytes:
    """Return the cache as an uncompressed bundle. Timings are dropped, so it is reproducible."""
    path = get_cache_path()
    keys = [key for key in list_cache_keys(path) if not key.startswith(METADATA_KEY_PREFIX)]
    entries = Cache(path).read(keys)
    untimed = {key: pack_entry(unpack_entry(entries[key]).rows) for key in keys}
    return b"".join(_RECORD_HEADER.pack(key, len(entry)) + entry for key, entry in untimed.items())


@cache
def _load_bundled_entries() -> dict[bytes, bytes]:
    data, end, entries = lzma.decompress(BUNDLE_PATH.read_bytes()), 0, {}
    while end < len(data):
        key, length = _RECORD_HEADER.unpack_from(data, end)
        end += _RECORD_HEADER.size + length
        entries[key] = data[end - length : end]
    return entries


class BundledCache(Cache):
    """A read-only cache of the bundled measurements."""

    def __init__(self) -> None:
        super().__init__(None)

    @override
    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        entries = _load_bundled_entries()
        return {key: entries[key] for key in keys if key in entries}
