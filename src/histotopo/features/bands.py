"""Per-class medians and central bands of Betti curves, as in TopOC's figures 4 and 5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from histotopo.progress import slices, threaded
from histotopo.topology.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Band:
    name: str
    low: np.ndarray
    median: np.ndarray
    high: np.ndarray
    images: int
    patients: int
    noun: str = "patient"  # or "slide", where that stands in
    unit: str = "image"  # what `images` counts


def class_bands(
    curves: Vectors,
    table: pd.DataFrame,
    classes: Sequence[str],
    share: float = 0.4,
    by_patient: bool = False,
    noun: str = "patient",
) -> list[Band]:
    """For each class in `table["label"]`, the pointwise median of its curves and the central `share`.

    With `by_patient`, each patient's images together weigh as much as any other patient's. An image
    without a patient counts as a patient of its own.
    """
    quantiles = np.array([0.5 - share / 2, 0.5, 0.5 + share / 2])
    members, patients = table.groupby("label").indices, pd.factorize(table["patient"])[0]

    def band(name: str) -> Band:
        points, own = _transposed(curves, members[name]), patients[members[name]]
        images_of = np.bincount(own + 1)  # the first counts those without a patient
        if by_patient:
            weights = 1 / np.where(own < 0, 1, images_of[own + 1])
            low, median, high = _weighted_quantiles(points, weights, quantiles)
        else:
            points.sort(axis=1)  # NumPy's sort is vectorised, and far quicker than its quantiles
            places = quantiles * (len(own) - 1)
            below, above = (points[:, end(places).astype(int)].astype(float) for end in (np.floor, np.ceil))
            low, median, high = (below + (above - below) * (places % 1)).T
        return Band(name, low, median, high, len(own), int(np.count_nonzero(images_of[1:])), noun)

    return list(threaded(band, filter(members.__contains__, classes)))


def _transposed(curves: Vectors, rows: np.ndarray) -> np.ndarray:
    """A few rows at a time, which stay in the processor's cache."""
    out = np.empty((curves.shape[1], len(rows)), curves.dtype)
    for some in slices(len(rows), 2048):
        out[:, some] = curves[rows[some]].T
    return out


def _weighted_quantiles(points: np.ndarray, weights: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Along the last axis. With equal weights they are NumPy's usual ones, which its weighted ones are not.

    Each is the mean of the sorted values over a window that is one effective observation wide.
    """
    count, found = weights.sum() ** 2 / (weights**2).sum(), np.empty((len(quantiles), len(points)))
    shares = weights * (count / weights.sum())
    for point, values in enumerate(points):
        order = values.argsort(kind="stable" if values.itemsize == 2 else None)  # then it is a radix sort
        ends = shares[order].cumsum()
        for index, start in enumerate((count - 1) * quantiles):
            first, last = ends.searchsorted([start, start + 1])
            within = (ends[first : last + 1] - start).clip(0, 1)
            found[index, point] = np.diff(within, prepend=0) @ values[order[first : last + 1]]
    return found.round(6)
