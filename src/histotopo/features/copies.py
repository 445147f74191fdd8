"""Near copies of an image: saved anew, resized, brightened, flipped or turned by quarters."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from histotopo.features.overview import BINS, COLOUR, GRAY, SKETCH
from histotopo.progress import Progress, Step, silent, slices, threaded
from histotopo.storage.cached_arrays import CachedArrays

_BLANK_SHARE = 0.97  # of the pixels, within two neighbouring bins of each colour
_COARSE = 8  # frequencies a side, in the key that finds candidates
_SHADING = 3  # below this sum of frequencies: gradients and edges, which unrelated tiles share
_CANDIDATES = 5
_KEY_DISTANCE = 0.2
_CORRELATION = 0.95
_LEAST_DETAIL = 0.5  # gray levels
_AT_ONCE = 4096


def are_blank(overviews: np.ndarray) -> np.ndarray:
    colours = overviews[:, COLOUR].astype(np.float32).reshape(-1, 3, BINS)
    return (colours[..., 1:] + colours[..., :-1]).max(axis=2).min(axis=1) >= _BLANK_SHARE


def sketches_of(overviews: np.ndarray) -> np.ndarray:
    """All that is compared of each image: a small picture, which is black if the image is blank."""
    return (overviews[:, GRAY].astype(np.uint8) * ~are_blank(overviews)[:, None]).reshape(-1, SKETCH, SKETCH)


def copy_numbers(
    sketches: np.ndarray, digests: pd.Series, known: np.ndarray | None = None, progress: Progress = silent
) -> np.ndarray:
    """For each image, a number that it shares with its copies, exact or near.

    `known` has such numbers for images that have been compared with each other already, and -1 for the rest.
    """
    numbers = pd.factorize(digests)[0]
    distinct = np.unique(numbers, return_index=True)[1]
    earlier = np.full(len(distinct), -1) if known is None else known[distinct]
    _, first, place = np.unique(earlier, return_index=True, return_inverse=True)
    groups = np.where(earlier < 0, np.arange(len(distinct)), first[place])
    keys = _in_parts(lambda rows: _keys(_detail(sketches[rows])), distinct)
    rows = np.flatnonzero(~np.isnan(keys[:, 0]))
    asked = np.flatnonzero(earlier[rows] < 0)

    def confirmed(pairs: np.ndarray) -> np.ndarray:
        return pairs[_correlation(*(_detail(sketches[distinct[each]]) for each in pairs.T)) > _CORRELATION]

    # Each image has only a few candidates, so a large group takes several rounds to gather.
    while len(rows) > 1 and len(
        pairs := _in_parts(confirmed, rows[_candidates(keys[rows], asked, progress)])
    ):
        groups = joined(len(groups), groups[pairs])[groups]
        rows = np.unique(groups[pairs])
        asked, progress = np.arange(len(rows)), silent
    return groups[numbers]


def remembered_copy_numbers(
    folder: str, sketches: Callable[[np.ndarray | None], np.ndarray], digests: pd.Series, progress: Progress
) -> np.ndarray:
    """For a large dataset. A filter, or one more slide, then compares only the images that are new.

    `sketches` gives those of some rows, or of all.
    """
    stored = CachedArrays("compared1", folder)
    names = pd.util.hash_array(digests.to_numpy(), categorize=False)
    distinct, rows = np.unique(names, return_index=True)
    before = stored.get() or {"names": names[:0], "numbers": np.empty(0, int)}
    known = np.append(before["numbers"], -1)[pd.Index(before["names"]).get_indexer(names)]
    # Where a group has lost an image, the rest may have been linked only through that one.
    sizes = np.bincount(before["numbers"] + 1, minlength=1)
    left = np.bincount(known[rows] + 1, minlength=len(sizes))
    if len(unsure := np.flatnonzero(((left > 1) & (left < sizes))[known + 1])):
        known[unsure] = len(sizes) + copy_numbers(sketches(unsure), digests.iloc[unsure])
    if known.min() >= 0:
        return pd.factorize(known)[0]
    numbers = copy_numbers(sketches(None), digests, known, progress)
    if 2 * len(distinct) > len(before["names"]):
        stored.put({"names": distinct, "numbers": numbers[rows]})
    return numbers


def copies_of(overview: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    """Which of some images are near copies of one from outside."""
    own = _detail(sketches_of(overview[None]))
    return _in_parts(lambda some: _correlation(own, _detail(some)) > _CORRELATION, sketches)


def joined(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` things, the first of those that a chain of (n, 2) pairs links it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (count, count)))[1]
    return np.unique(groups, return_index=True)[1][groups]


def _in_parts(work: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.concatenate(list(threaded(work, np.split(rows, range(_AT_ONCE, len(rows), _AT_ONCE)))))


def _detail(sketches: np.ndarray) -> np.ndarray:
    """Each one's cosine coefficients, at unit length; or NaN, if it has too little detail to be compared."""
    from scipy.fft import dctn

    order = np.arange(SKETCH)
    detail = dctn(sketches.astype(np.float32), axes=(1, 2), norm="ortho")
    detail[:, order[:, None] + order < _SHADING] = 0
    strength = np.linalg.norm(detail, axis=(1, 2))
    return detail / np.where(strength > _LEAST_DETAIL * SKETCH, strength, np.nan)[:, None, None]


def _keys(detail: np.ndarray) -> np.ndarray:
    """A flip changes only the signs of the coefficients, and a turn also transposes them.
    So their sizes find the candidates, and each candidate is then tried in all eight positions."""
    coarse = np.abs(detail[:, :_COARSE, :_COARSE])
    return ((coarse + coarse.mT) / 2**0.5)[:, *np.triu_indices(_COARSE)]


def _candidates(keys: np.ndarray, asked: np.ndarray, progress: Progress) -> np.ndarray:
    """(pairs, 2), of which the first is one of those `asked` about."""
    from scipy.spatial import KDTree

    tree, pairs = KDTree(keys), [np.empty((0, 2), int)]
    for part in slices(len(asked), 4 * _AT_ONCE):
        progress(Step("Looking for copies", part.start, len(asked)))
        some = asked[part]
        found = tree.query(keys[some], _CANDIDATES, eps=2, distance_upper_bound=_KEY_DISTANCE, workers=-1)[1]
        first, rank = np.nonzero((found < len(keys)) & (found != some[:, None]))
        pairs.append(np.c_[some[first], found[first, rank]])
    return np.concatenate(pairs)


def _correlation(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The greatest over flips and turns."""
    signs = np.stack([np.ones(SKETCH), (-1.0) ** np.arange(SKETCH)]).astype(np.float32)
    return np.maximum(*((signs @ (own * each) @ signs.T).max(axis=(1, 2)) for each in (other, other.mT)))
