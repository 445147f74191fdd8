"""The cache: bytes under text keys. Everything in it can be computed again."""

import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import local
from typing import Any, Self

import diskcache
from diskcache.core import MODE_RAW

from histotopo.storage.home import workspace_folder

_NEVER_IN_FILES = 2**30
_KEYS_AT_ONCE = 256
_THREAD = local()


class _BytesOnly(diskcache.Disk):
    """diskcache unpickles whatever its database says is a pickle. This reads such a row as damaged."""

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> bytes:
        return value if mode == MODE_RAW and isinstance(value, bytes) else b""


def _new_store(folder: Path) -> diskcache.Cache:
    return diskcache.Cache(
        str(folder),
        disk=_BytesOnly,
        eviction_policy="none",
        cull_limit=0,
        disk_min_file_size=_NEVER_IN_FILES,
        sqlite_cache_size=2**11,
        sqlite_mmap_size=0,  # each connection would add its mapping to the memory of the process
    )


# Making one writes its settings, which is slow and waits for any other writer. Each thread that uses a
# store has a connection of its own, and a closed store connects again.
_shared_store = lru_cache(maxsize=4)(_new_store)


class Cache:
    """Values are stored compressed, and zlib's checksum turns a damaged one into a miss.

    diskcache has no bulk operations, and each of its statements waits for the GIL behind the threads
    that extract. So `get_many` and `put` address its table directly; pyproject.toml holds it to version 5.
    """

    def __init__(self) -> None:
        self._store = _shared_store(folder := cache_folder())
        try:
            self._store.get("")
        except sqlite3.DatabaseError:  # it has been cleared since, and has no tables; or it is damaged
            self._store.close()
            self._store = _new_store(folder)

    def __enter__(self) -> Self:
        """Connecting takes a millisecond, so a loop of look-ups shares the connection of one around it."""
        _THREAD.depth = getattr(_THREAD, "depth", 0) + 1
        return self

    def __exit__(self, *exception: object) -> None:
        _THREAD.depth -= 1
        if not _THREAD.depth:
            self._store.close()

    def __contains__(self, key: str) -> bool:
        return key in self._store

    def get(self, key: str) -> bytes | None:
        return _unpack(self._store.get(key, b""))

    def get_many(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        keys = iter(keys)
        while batch := list(islice(keys, _KEYS_AT_ONCE)):
            marks = ",".join("?" * len(batch))
            query = f"SELECT key, value FROM Cache WHERE raw = 1 AND mode = {MODE_RAW} AND key IN ({marks})"
            found = dict(self._store._sql(query, batch))
            yield from (_unpack(found.get(key, b"")) for key in batch)

    def put(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """Store values that went through `pack`, all or none."""
        entries = iter(list(entries))  # whatever makes them stays out of the transaction
        with self._store.transact(retry=True):
            while batch := list(islice(entries, _KEYS_AT_ONCE)):
                rows = ",".join([f"(?, 1, {MODE_RAW}, ?)"] * len(batch))
                self._store._sql(
                    f"INSERT INTO Cache (key, raw, mode, value) VALUES {rows} "
                    "ON CONFLICT (key, raw) DO UPDATE SET mode = excluded.mode, value = excluded.value",
                    [part for entry in batch for part in entry],
                )


def _unpack(stored: Any) -> bytes | None:
    try:
        return zlib.decompress(stored) if stored else None
    except (zlib.error, TypeError):
        return None


def pack(value: bytes, compress: bool = True) -> bytes:
    """Apart from `Cache.put`, so that many threads can compress while one writes."""
    return zlib.compress(value, 1 if compress else 0)


def cache_folder(*parts: str) -> Path:
    return workspace_folder("cache", *parts)


def cache_bytes() -> int:
    total = 0
    for path in cache_folder().rglob("*"):
        with suppress(FileNotFoundError):  # SQLite's journal comes and goes
            total += path.stat().st_size if path.is_file() else 0
    return total


def clear_cache() -> None:
    """Remove the files, not only the rows: that frees the space, and works on a damaged database."""
    shutil.rmtree(cache_folder())
