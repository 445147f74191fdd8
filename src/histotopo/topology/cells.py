"""Cells as points: finding nuclei, and the alpha complex of their centres."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from histotopo.errors import InputError
from histotopo.topology.bandpass import blurred, deviation
from histotopo.topology.diagrams import NEVER
from histotopo.topology.recipe import ALL_CELLS, LEVELS_PER_PIXEL
from histotopo.topology.sample import CELLS, Sample

Points = NDArray[np.float64]
_SIGMAS, _DEPTH, _REDUCTION = (4.0, 12.0), 0.38, 2


def find_nuclei(sample: Sample) -> Points:
    """(nuclei, 2): x and y. They are the spots where haematoxylin is clearly darker than around them, at
    20x."""
    inner, outer = (blurred(sample, "haematoxylin", sigma, _REDUCTION) for sigma in _SIGMAS)
    return (
        _REDUCTION * _minima(inner - outer, -_DEPTH * deviation(sample, "haematoxylin"))
        + (_REDUCTION - 1) / 2
    )


def centres(sample: Sample, kinds: str = ALL_CELLS) -> Points:
    """The user's, of some types joined by +; or where there are none, those that are found. All inside any
    mask."""
    if (table := sample.side.get(CELLS)) is not None:
        wanted = table["type"].str.casefold().isin(kinds.casefold().split("+")) | (kinds == ALL_CELLS)
        points = table.loc[wanted, ["x", "y"]].to_numpy(float)
    elif kinds == ALL_CELLS:
        points = sample.once("nuclei", lambda: find_nuclei(sample))
    else:
        raise InputError(f"Only a table of cells can tell which are {kinds}. Give one, with --cells")
    size = np.array(sample.rgb.shape[1::-1])
    points = points[((points >= -0.5) & (points <= size)).all(axis=1)]
    return (
        points if sample.mask is None else points[sample.mask[*points.astype(int).clip(0, size - 1).T[::-1]]]
    )


def alpha_bars(points: Points) -> list[NDArray[np.int64]]:
    """For patches and for rings, the levels of birth and death as discs grow about the points."""
    import gudhi

    if not len(points):
        return [np.empty((0, 2), int)] * 2
    tree = gudhi.AlphaComplex(points=points).create_simplex_tree()
    tree.compute_persistence(persistence_dim_max=True)
    found = []
    for dimension in (0, 1):
        radii = np.sqrt(np.reshape(tree.persistence_intervals_in_dimension(dimension), (-1, 2)))
        ends = np.ceil(radii * LEVELS_PER_PIXEL["cells"] - 1e-9).clip(0, NEVER).astype(int)
        found.append(ends[ends[:, 0] < ends[:, 1]])
    return found


@njit(cache=True, nogil=True)
def _minima(image: NDArray[np.float32], below: float) -> Points:
    """Each is placed between pixels by a parabola. Edge pixels are repeated outward."""
    height, width = image.shape
    found, count = np.empty((image.size // 2 + 1, 2)), 0
    for y in range(height):
        for x in range(width):
            own = image[y, x]
            if own >= below:
                continue
            up, down, left, right = (
                max(y - 1, 0),
                min(y + 1, height - 1),
                max(x - 1, 0),
                min(x + 1, width - 1),
            )
            lowest = True
            for row in range(up, down + 1):
                for column in range(left, right + 1):
                    other = image[row, column]
                    lowest &= other > own or (other == own and (row, column) >= (y, x))
            if lowest:
                a, b, c, d = image[y, left], image[y, right], image[up, x], image[down, x]
                found[count] = (
                    x + (a - b) / (2 * (a + b - 2 * own) + 1e-9),
                    y + (c - d) / (2 * (c + d - 2 * own) + 1e-9),
                )
                count += 1
    return found[:count].copy()
