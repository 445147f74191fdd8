"""Where in the image a bar is."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from histotopo.topology.diagrams import NEVER


def bar_regions(channel: NDArray[np.uint8], dimension: int, birth: int, death: int) -> NDArray[np.int32]:
    """The regions of the bars [birth, death), numbered from 1, on a background of 0.

    A component is given as it is just before it dies, and a hole as it is when it is born: at their largest.

    >>> bar_regions(np.uint8([[1, 9, 4, 6]]), 0, 4, 9)
    array([[0, 0, 1, 1]], dtype=int32)
    """
    if dimension == 0:
        return _younger(channel.astype(np.int16), np.ones((3, 3)), birth, death)
    # Holes are the components of the inverted image, with the border as the eldest.
    inverted = np.pad(255 - channel.astype(np.int16), 1, constant_values=-1)
    return _younger(inverted, None, 255 - death, 255 - birth)[1:-1, 1:-1]


def _younger(
    values: NDArray[np.int16], touching: np.ndarray | None, birth: int, death: int
) -> NDArray[np.int32]:
    """The components that began at `birth` and meet an elder at `death`."""
    apart, count = ndimage.label(values < death, touching)
    joined = ndimage.label(values <= death, touching)[0]
    born, group = np.full(count + 1, NEVER, np.int16), np.zeros(count + 1, np.int32)
    np.minimum.at(born, apart.ravel(), values.ravel())
    group[apart] = joined
    order = 1 + np.lexsort((born[1:], group[1:]))
    has_elder = np.diff(group[order], prepend=-1) == 0
    dying = order[(born[order] == birth) & (has_elder | (death == NEVER))]
    numbers = np.zeros(count + 1, np.int32)
    numbers[dying] = np.arange(1, len(dying) + 1)
    return numbers[apart]
