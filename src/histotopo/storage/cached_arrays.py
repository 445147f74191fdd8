"""Results kept in the cache: named arrays, under a hash of everything they depend on."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from histotopo.files import short_hash
from histotopo.storage.cache import Cache, pack

Arrays = dict[str, np.ndarray]


class CachedArrays:
    def __init__(self, kind: str, *depends_on: Any, compress: bool = True) -> None:
        """`kind` carries a version, to be raised when the computation changes."""
        self.key, self.compress = f"{kind}:{short_hash(depends_on)}", compress

    def get(self) -> Arrays | None:
        with Cache() as cache:
            stored = cache.get(self.key)
        return None if stored is None else dict(np.load(io.BytesIO(stored), allow_pickle=False))

    def put(self, arrays: Arrays) -> None:
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
        with Cache() as cache:
            cache.put([(self.key, pack(buffer.getvalue(), self.compress))])

    def exists(self) -> bool:
        with Cache() as cache:
            return cache.get(self.key) is not None

    def ensure(self, compute: Callable[[], Arrays]) -> Arrays:
        if (arrays := self.get()) is None:
            self.put(arrays := compute())
        return arrays


class _NotCached(CachedArrays):
    def get(self) -> None:
        return None

    def put(self, arrays: Arrays) -> None:
        pass


NOT_CACHED = _NotCached("nothing")  # for a result that is as quick to compute as to look up
