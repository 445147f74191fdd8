"""Which images must stay together: a patient's, and copies of one picture."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histotopo.features.copies import joined


def codes(values: pd.Series) -> NDArray[np.intp]:
    """A number for each value. Each missing one is a value of its own."""
    numbers, names = pd.factorize(values)
    numbers[numbers < 0] = len(names) + np.arange((numbers < 0).sum())
    return numbers


def images_in(table: pd.DataFrame, rows: pd.Series | np.ndarray) -> int:
    """In the rows of a mask. A pooled row stands for several."""
    return int(table["images"][rows].sum() if "images" in table else rows.sum())


def pictures(table: pd.DataFrame) -> NDArray[np.intp]:
    """A number that copies share. Until the images are read, or compared, less is known of those."""
    return codes(table[next(name for name in ("copy", "digest", "name") if name in table)])


def independent_groups(table: pd.DataFrame) -> NDArray[np.intp]:
    """A number for each patient or, where that is unknown, for each picture.

    Patients who share a picture are probably one person, and go together; unless that would join many of
    them, as one blank tile can.
    """
    has_id, copies = table["patient"].notna().to_numpy(), pictures(table)
    if not has_id.any():
        return copies
    owners = codes(table["patient"])
    if copies.max() + 1 == len(table):
        return owners
    first = np.unique(copies, return_index=True)[1][copies]
    pairs = np.c_[owners, owners[first]]
    linked, people = joined(owners.max() + 1, pairs), np.unique(owners[has_id])
    largest = np.bincount(linked[people]).max()
    if largest == len(people) > 1 or largest > max(2, len(people) // 4):
        linked = joined(owners.max() + 1, pairs[~has_id])
    return pd.factorize(linked[owners])[0]
