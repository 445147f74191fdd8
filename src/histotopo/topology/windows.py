"""Square windows over an image, for region search."""

import numpy as np
from numpy.typing import NDArray


def corners(width: int, height: int, side: int) -> NDArray[np.intp]:
    """(windows, 2): the left and top of each, at half stride, with the far edges included.

    >>> corners(110, 64, 64).tolist()
    [[0, 0], [32, 0], [46, 0]]
    """
    if min(width, height) < side:
        return np.empty((0, 2), np.intp)
    x, y = (np.unique([*range(0, length - side, side // 2), length - side]) for length in (width, height))
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def snapped(x: float, y: float, width: int, height: int, side: int) -> tuple[int, int]:
    """The corner of the window around a centre, moved inside the image."""
    return int(np.clip(round(x - side / 2), 0, width - side)), int(
        np.clip(round(y - side / 2), 0, height - side)
    )
