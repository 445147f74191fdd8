"""Per-class medians and central bands of Betti curves, as in TopOC's figures 4 and 5."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from histotopo.progress import threaded
from histotopo.topology.vectors import Vectors

_VALUES_AT_ONCE = 500_000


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
    bands = []
    for name in filter(members.__contains__, classes):
        points, own = _transposed(curves, members[name]), patients[members[name]]
        images_of = np.bincount(own + 1)  # the first counts those without a patient
        if by_patient:
            weighed = partial(
                _weighted_quantiles, weights=1 / np.where(own < 0, 1, images_of[own + 1]), quantiles=quantiles
            )
            low, median, high = np.hstack(
                list(
                    threaded(
                        weighed, np.array_split(points, min(len(points), 1 + points.size // _VALUES_AT_ONCE))
                    )
                )
            )
        else:
            points.sort(axis=1)  # NumPy's sort is vectorised, and leaves the quantiles little to do
            low, median, high = np.quantile(points, quantiles, axis=1, overwrite_input=True)
        bands.append(Band(name, low, median, high, len(own), int(np.count_nonzero(images_of[1:])), noun))
    return bands


def _transposed(curves: Vectors, rows: np.ndarray) -> np.ndarray:
    """A few rows at a time, which stay in the processor's cache."""
    out = np.empty((curves.shape[1], len(rows)), curves.dtype)
    for start in range(0, len(rows), 2048):
        out[:, start : start + 2048] = curves[rows[start : start + 2048]].T
    return out


def _weighted_quantiles(points: np.ndarray, weights: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Along the last axis. With equal weights they are NumPy's usual ones, which its weighted ones are not.

    Each is the mean of the sorted values over a window that is one effective observation wide.
    """
    order = points.argsort(
        axis=1, kind="stable" if points.itemsize == 2 else None
    )  # which is then a radix sort
    count, found = weights.sum() ** 2 / (weights**2).sum(), np.empty((len(quantiles), len(points)))
    shares = weights * (count / weights.sum())
    for point, (values, ranked) in enumerate(zip(points, order, strict=True)):
        ends = shares[ranked].cumsum()
        for index, start in enumerate((count - 1) * quantiles):
            first, last = ends.searchsorted([start, start + 1])
            within = (ends[first : last + 1] - start).clip(0, 1)
            found[index, point] = np.diff(within, prepend=0) @ values[ranked[first : last + 1]]
    return found.round(6)
