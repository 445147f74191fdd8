"""Why two images match, in words."""

import numpy as np

_THINGS = ("patches", "holes")


def agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis, the area that two curves share, of the area under either.

    >>> agreement(np.array([2, 4, 0]), np.array([[2, 4, 0], [4, 2, 2]])).tolist()
    [1.0, 0.4]
    """
    shared, either = (pick(first, second).sum(axis=-1) for pick in (np.minimum, np.maximum))
    return np.divide(shared, either, out=np.ones(np.shape(shared)), where=either > 0)


def agreement_in_words(first: np.ndarray, second: np.ndarray, dataset: np.ndarray | None) -> str:
    """Of two (2, 256) Betti curves, beside a dataset's (images, 2, 256). All are counts per area."""
    patches, holes = agreement(first, second)
    words = f"Their counts of patches agree by **{patches:.0%}**, and of holes by **{holes:.0%}**"
    if dataset is not None:
        patches, holes = np.median(agreement(first, dataset), axis=0)
        words += (
            f". A typical image of this dataset agrees with the left one by {patches:.0%} and {holes:.0%}"
        )
    if not (gaps := second - first).any():
        return f"{words}."
    dimension, threshold = np.unravel_index(np.abs(gaps).argmax(), gaps.shape)
    side = "right" if gaps[dimension, threshold] > 0 else "left"
    more = f"the {side} one has more {_THINGS[dimension]} for its area"
    return f"{words}. They differ most at threshold {threshold}, where {more}."
