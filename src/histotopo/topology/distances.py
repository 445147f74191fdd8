"""Euclidean distances to a shape."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

REACH = 64  # pixels. No filtration looks further, so greater distances are cut to this.


def signed_distance(inside: NDArray[np.bool_]) -> NDArray[np.float32]:
    """To the shape's outline, which runs between pixels; negative inside.

    >>> signed_distance(np.array([[False, False, True, True]]))
    array([[ 1.5,  0.5, -0.5, -1.5]], dtype=float32)
    """
    inside = np.ascontiguousarray(inside)
    return np.where(inside, 0.5 - np.sqrt(_squared(~inside)), np.sqrt(_squared(inside)) - 0.5)


@njit(cache=True, nogil=True)
def _squared(shape: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Down each column, and then along each row, only as far as a nearer pixel could lie."""
    height, width = shape.shape
    steps, out = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    run = np.full(width, REACH, np.float32)
    for y in range(height):
        for x in range(width):
            run[x] = np.float32(0) if shape[y, x] else min(run[x] + np.float32(1), np.float32(REACH))
        steps[y] = run
    for y in range(height - 1, -1, -1):
        row = out[y]
        for x in range(width):
            run[x] = min(run[x] + np.float32(1), steps[y, x])
            row[x] = run[x] * run[x]
        own, furthest = row.copy(), np.max(row)
        for shift in range(1, min(width, REACH)):
            squared = np.float32(shift * shift)
            if squared >= furthest:
                break
            ahead, moved = own[shift:], row[shift:]
            for x in range(len(ahead)):
                row[x] = min(row[x], ahead[x] + squared)
            for x in range(len(ahead)):
                moved[x] = min(moved[x], own[x] + squared)
            if shift % 4 == 0:
                furthest = np.max(row)
    return out
