"""A large dataset's rows, a few thousand at a time.

What is worked out for a bundle is cached whole. That spares a million small look-ups, and it still holds when
other slides or images come and go.
"""

import hashlib
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histotopo.datasets.dataset import Dataset
from histotopo.datasets.side_inputs import SIDE
from histotopo.storage.cached_arrays import NOT_CACHED, CachedArrays

FEWEST_ROWS = 20_000
USUAL_ROWS = 8192


class Bundle(NamedTuple):
    rows: slice
    name: str | None = None  # of its files as they are now. A small dataset's one bundle has none.

    def cached(self, kind: str, *depends_on: Any) -> CachedArrays:
        return CachedArrays(kind, self.name, *depends_on, compress=False) if self.name else NOT_CACHED

    @property
    def complete(self) -> set[str]:
        """The keys of the measures that the cache is known to hold for all its images."""
        found = self.cached("complete1").get()
        return set(found["keys"].tolist()) if found else set()

    def mark(self, complete: Iterable[str]) -> None:
        self.cached("complete1").put({"keys": np.array(list(complete), str)})


WHOLE = Bundle(slice(0, None))


def bundles_of(dataset: Dataset) -> list[Bundle]:
    """One starts with each large slide, and with each row whose hash says so: never at a counted place."""
    table = dataset.table
    if len(table) < FEWEST_ROWS:
        return [WHOLE]
    if "bundles" not in dataset.files_memo:
        files = table.filter(regex=f"^(path|stamp|bits|{SIDE}.*)$")
        places = table[["slide", "x", "y"] if dataset.is_tiles else ["name"]]
        starts = pd.util.hash_pandas_object(places, index=False).to_numpy() % USUAL_ROWS == 0
        if dataset.is_tiles:
            slides = pd.factorize(table["slide"])[0]
            starts |= (np.diff(slides, prepend=-1) != 0) & (np.bincount(slides)[slides] > USUAL_ROWS // 8)
        ends = [0, *(np.flatnonzero(starts[1:]) + 1).tolist(), len(table)]
        dataset.files_memo["bundles"] = [
            Bundle(slice(*each), _name(files[slice(*each)])) for each in pairwise(ends)
        ]
    return dataset.files_memo["bundles"]


def _name(files: pd.DataFrame) -> str:
    cells = "\0".join("\0".join(files[name].astype("str").to_numpy()) for name in files)
    return hashlib.sha256(cells.encode()).hexdigest()


def stacked(parts: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """As `np.concatenate`, without holding every part beside the whole."""
    out, start = np.empty(0), 0
    for part in parts:
        if len(part) == rows:
            return part
        if not start:
            out = np.empty((rows, *part.shape[1:]), part.dtype)
        out = out.astype(np.result_type(out, part), copy=False)
        out[start : (start := start + len(part))] = part
    return out


def narrowed(vectors: np.ndarray) -> np.ndarray:
    """In 16 bits, if that loses nothing."""
    whole = vectors.clip(0, 2**16 - 1).astype(np.uint16)
    return whole if np.array_equal(whole, vectors) else vectors
