"""Find the windows of other images that are most like one window of a query."""

import numpy as np
import pandas as pd

from histotopo.errors import InputError
from histotopo.features import entries
from histotopo.features.extraction import NotExtracted
from histotopo.features.store import Features
from histotopo.features.windows import Windows, corners
from histotopo.progress import slices, threaded
from histotopo.search.nearest import distance_sums
from histotopo.search.query import Query, require_any
from histotopo.storage.cache import Cache

_BATCH = 64


def require_window(pixels: np.ndarray, windows: Windows) -> None:
    if min(pixels.shape[:2]) < windows.side:
        raise InputError(
            f"This image is smaller than a window of {windows.side} pixels. Choose a smaller window."
        )


def search_regions(
    features: Features,
    query: Query,
    corner: tuple[int, int],
    windows: Windows,
    k: int = 5,
    same_patient: bool = False,
) -> pd.DataFrame:
    """The k images with the nearest window: their rows, with `distance` and the window's `left` and `top`.

    With `same_patient`, the query's own image can be among them. The index is read from the cache as
    it is used, because it can be many times the size of the vectors of whole images.
    """
    pixels, table, side = query.read(features).rgb, features.table, windows.side
    require_window(pixels, windows)
    vector = windows.vectors(pixels, np.array([corner]))[0]
    eligible = query.eligible(features, same_patient)
    if same_patient and query.row is not None:
        eligible[query.row] = True
    if query.magnification is None and table["magnification"].nunique() > 1:
        raise InputError("Regions are compared at one magnification. Choose this image's in the sidebar.")
    rows = np.flatnonzero(require_any(eligible & (features.sizes.min(axis=1) >= side), query, same_patient))
    keys = [entries.measure_key(digest, windows.key) for digest in table["digest"].iloc[rows].tolist()]

    def best_of(some: slice) -> list[tuple[int, float]]:
        stored = list(cache.get_many(keys[some]))
        if None in stored:
            raise NotExtracted
        parts = [entries.decode_values(each or b"").reshape(-1, len(vector)) for each in stored]
        sums = distance_sums(np.concatenate(parts, dtype=np.float32), vector, "euclidean")
        return [
            (int(each.argmin()), each.min()) for each in np.split(sums, np.cumsum(list(map(len, parts)))[:-1])
        ]

    with Cache() as cache:
        places, sums = np.array(
            [each for batch in threaded(best_of, slices(len(rows), _BATCH)) for each in batch]
        ).T
    best = np.argsort(sums, kind="stable")[:k]
    left, top = np.array([corners(*features.sizes[rows[each]], side)[int(places[each])] for each in best]).T  # type: ignore[call-arg]
    return table.iloc[rows[best]].assign(distance=np.sqrt(sums[best]), left=left, top=top, side=side)
