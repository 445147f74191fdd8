"""Near copies of an image: saved anew, resized, brightened, flipped or turned by quarters."""

import numpy as np

from histotopo.features.overview import GRAY, SKETCH

_COARSE = 8  # frequencies a side, in the key that finds candidates
_SHADING = 3  # below this sum of frequencies: gradients and edges, which unrelated tiles share
_CANDIDATES = 5
_KEY_DISTANCE = 0.2
_CORRELATION = 0.95
_LEAST_DETAIL = 0.5  # gray levels


def near_copies(overviews: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """For each image, a number that it shares with its near copies.

    A flip changes only the signs of a sketch's cosine coefficients, and a turn also transposes them.
    So their sizes find the candidates, and each candidate is then tried in all eight positions.
    """
    from scipy.fft import dctn
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    count, order = len(overviews), np.arange(SKETCH)
    detail = dctn(
        overviews[:, GRAY].astype(np.float32).reshape(count, SKETCH, SKETCH), axes=(1, 2), norm="ortho"
    )
    detail[:, order[:, None] + order < _SHADING] = 0
    strength = np.linalg.norm(detail, axis=(1, 2))
    rows = np.flatnonzero(usable & (strength > _LEAST_DETAIL * SKETCH))
    if len(rows) < 2:
        return np.arange(count)
    detail = detail[rows] / strength[rows, None, None]
    coarse = np.abs(detail[:, :_COARSE, :_COARSE])
    keys = ((coarse + coarse.mT) / 2**0.5)[:, *np.triu_indices(_COARSE)]
    found = KDTree(keys).query(keys, _CANDIDATES, eps=2, distance_upper_bound=_KEY_DISTANCE, workers=-1)[1]
    first, rank = np.nonzero((found < len(rows)) & (found != np.arange(len(rows))[:, None]))
    second = found[first, rank]
    signs = np.stack([np.ones(SKETCH), (-1.0) ** order]).astype(np.float32)
    own, other = detail[first], detail[second]
    correlation = np.maximum(
        *((signs @ (own * each) @ signs.T).max(axis=(1, 2)) for each in (other, other.mT))
    )
    same = correlation > _CORRELATION
    links = coo_array((np.ones(same.sum()), (rows[first[same]], rows[second[same]])), (count, count))
    return connected_components(links)[1]
