"""Large arrays as files in the cache, which are mapped and not read. They spare a million small look-ups."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from histotopo.files import atomically, short_hash
from histotopo.storage.cache import cache_folder

FEWEST_ROWS = 50_000
_MOST_KEPT = 8  # each change of a dataset makes new ones


class Snapshot:
    def __init__(self, kind: str, *depends_on: Any) -> None:
        self.path: Path = cache_folder("snapshots") / f"{kind}-{short_hash(depends_on)}.npy"

    def get(self) -> np.ndarray | None:
        with suppress(OSError, ValueError):
            found = np.asarray(np.load(self.path, "r"))
            self.path.touch()
            return found
        return None

    def ensure(self, rows: int, parts: Callable[[], Iterable[np.ndarray]]) -> np.ndarray:
        """`parts` gives all the rows, a few at a time."""
        if (found := self.get()) is not None:
            return found
        with atomically(self.path) as draft, draft.open("wb") as file:
            for part in parts():
                if not file.tell():
                    header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(part))
                    np.lib.format.write_array_header_1_0(file, header | {"shape": (rows, *part.shape[1:])})
                file.write(part.tobytes())
        with suppress(OSError):  # another process may be at it, or on Windows, have one open
            for old in sorted(self.path.parent.glob("[!.]*.npy"), key=lambda path: -path.stat().st_mtime)[
                _MOST_KEPT:
            ]:
                old.unlink()
        return np.asarray(np.load(self.path, "r"))
