"""Near copies of an image: saved anew, resized, brightened, flipped or turned by quarters."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from histotopo.features.overview import BINS, COLOUR, GRAY, SKETCH
from histotopo.progress import threaded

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


def copy_numbers(sketches: np.ndarray, digests: pd.Series) -> np.ndarray:
    """For each image, a number that it shares with its copies, exact or near."""
    numbers = pd.factorize(digests)[0]
    distinct = np.unique(numbers, return_index=True)[1]
    keys = _in_parts(lambda rows: _keys(_detail(sketches[rows])), distinct)
    groups, rows = np.arange(len(distinct)), np.flatnonzero(~np.isnan(keys[:, 0]))

    def confirmed(pairs: np.ndarray) -> np.ndarray:
        return pairs[_correlation(*(_detail(sketches[distinct[each]]) for each in pairs.T)) > _CORRELATION]

    # Each image has only a few candidates, so a large group takes several rounds to gather.
    while len(rows) > 1 and len(pairs := _in_parts(confirmed, rows[_candidates(keys[rows])])):
        groups = joined(len(groups), pairs)[groups]
        rows = np.unique(groups[pairs])
    return groups[numbers]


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


def _candidates(keys: np.ndarray) -> np.ndarray:
    """(pairs, 2)."""
    from scipy.spatial import KDTree

    found = KDTree(keys).query(keys, _CANDIDATES, eps=2, distance_upper_bound=_KEY_DISTANCE, workers=-1)[1]
    first, rank = np.nonzero((found < len(keys)) & (found != np.arange(len(keys))[:, None]))
    return np.c_[first, found[first, rank]]


def _correlation(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The greatest over flips and turns."""
    signs = np.stack([np.ones(SKETCH), (-1.0) ** np.arange(SKETCH)]).astype(np.float32)
    return np.maximum(*((signs @ (own * each) @ signs.T).max(axis=(1, 2)) for each in (other, other.mT)))
