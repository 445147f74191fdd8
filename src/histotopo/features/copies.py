"""Near copies of an image: saved anew, resized, brightened, flipped or turned by quarters."""

import numpy as np
import pandas as pd

from histotopo.features.overview import BINS, COLOUR, GRAY, SKETCH

_BLANK_SHARE = 0.97  # of the pixels, within two neighbouring bins of each colour
_COARSE = 8  # frequencies a side, in the key that finds candidates
_SHADING = 3  # below this sum of frequencies: gradients and edges, which unrelated tiles share
_CANDIDATES = 5
_KEY_DISTANCE = 0.2
_CORRELATION = 0.95
_LEAST_DETAIL = 0.5  # gray levels


def are_blank(overviews: np.ndarray) -> np.ndarray:
    colours = overviews[:, COLOUR].astype(np.float32).reshape(-1, 3, BINS)
    return (colours[..., 1:] + colours[..., :-1]).max(axis=2).min(axis=1) >= _BLANK_SHARE


def copy_numbers(overviews: np.ndarray, digests: pd.Series) -> np.ndarray:
    """For each image, a number that it shares with its copies, exact or near."""
    numbers = pd.factorize(digests)[0]
    distinct = overviews[np.unique(numbers, return_index=True)[1]]
    detail, usable = _detail(distinct)
    groups, rows = np.arange(len(distinct)), np.flatnonzero(usable)
    # Each image has only a few candidates, so a large group takes several rounds to gather.
    while len(rows) > 1 and len(pairs := rows[_alike(detail[rows])]):
        groups = joined(len(groups), pairs)[groups]
        rows = np.unique(groups[pairs])
    return groups[numbers]


def copies_of(overview: np.ndarray, overviews: np.ndarray) -> np.ndarray:
    """Which of some images are near copies of one from outside."""
    (own, usable), (others, candidates) = _detail(overview[None]), _detail(overviews)
    return usable & candidates & (_correlation(own, others) > _CORRELATION)


def joined(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` things, the first of those that a chain of (n, 2) pairs links it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (count, count)))[1]
    return np.unique(groups, return_index=True)[1][groups]


def _detail(overviews: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sketch's cosine coefficients, at unit length; and whether it has detail enough to be compared."""
    from scipy.fft import dctn

    order = np.arange(SKETCH)
    sketches = overviews[:, GRAY].astype(np.float32).reshape(-1, SKETCH, SKETCH)
    detail = dctn(sketches, axes=(1, 2), norm="ortho")
    detail[:, order[:, None] + order < _SHADING] = 0
    strength = np.linalg.norm(detail, axis=(1, 2))
    return detail / strength.clip(1e-6)[:, None, None], ~are_blank(overviews) & (
        strength > _LEAST_DETAIL * SKETCH
    )


def _alike(detail: np.ndarray) -> np.ndarray:
    """(pairs, 2). A flip changes only the signs of the coefficients, and a turn also transposes them.
    So their sizes find the candidates, and each candidate is then tried in all eight positions."""
    from scipy.spatial import KDTree

    coarse = np.abs(detail[:, :_COARSE, :_COARSE])
    keys = ((coarse + coarse.mT) / 2**0.5)[:, *np.triu_indices(_COARSE)]
    found = KDTree(keys).query(keys, _CANDIDATES, eps=2, distance_upper_bound=_KEY_DISTANCE, workers=-1)[1]
    first, rank = np.nonzero((found < len(keys)) & (found != np.arange(len(keys))[:, None]))
    pairs = np.c_[first, found[first, rank]]
    return pairs[_correlation(detail[pairs[:, 0]], detail[pairs[:, 1]]) > _CORRELATION]


def _correlation(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The greatest over flips and turns."""
    signs = np.stack([np.ones(SKETCH), (-1.0) ** np.arange(SKETCH)]).astype(np.float32)
    return np.maximum(*((signs @ (own * each) @ signs.T).max(axis=(1, 2)) for each in (other, other.mT)))
