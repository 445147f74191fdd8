"""Each bar with its own pixels: those that joined its patch, or its hole, before any merger took it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from histotopo.topology.compiling import compiled_when_called
from histotopo.topology.diagrams import NEVER


class Territories(NamedTuple):
    births: NDArray[np.int32]
    deaths: NDArray[np.int32]
    owners: NDArray[np.int32]  # for each pixel, its bar


def territories(channel: NDArray[np.uint8], dimension: int) -> Territories:
    """Bar 0 stands for what belongs to none, and has no length. Others of no length own no pixel.

    >>> found = territories(np.uint8([[1, 9, 4, 6]]), 0)
    >>> found.owners.tolist(), found.births.tolist(), found.deaths.tolist()
    ([[1, 1, 2, 2]], [0, 1, 4], [0, 256, 9])
    """
    # Holes are the components of the inverted image, with the border as the eldest.
    framed = np.pad(255 - channel if dimension else channel, 1)
    inside = np.flatnonzero(np.pad(np.ones(channel.shape, bool), 1))
    order = inside[framed.ravel()[inside].argsort(kind="stable")]
    owners = np.full(framed.shape, 0 if dimension else -1, np.int32)
    owners[1:-1, 1:-1] = -1
    stride = framed.shape[1]
    steps = [-1, 1, -stride, stride] + [-stride - 1, -stride + 1, stride - 1, stride + 1] * (not dimension)
    begun, ended = _grow(framed.ravel(), order, np.array(steps), owners.ravel(), NEVER)
    births, deaths = (255 - ended, 255 - begun) if dimension else (begun, ended)
    births[0] = deaths[0] = 0
    return Territories(births, deaths, owners[1:-1, 1:-1])


@compiled_when_called()
def _grow(
    values: NDArray[np.uint8],
    order: NDArray[np.intp],
    steps: NDArray[np.intp],
    owners: NDArray[np.int32],
    never: int,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Bars are numbered as they begin, so that of two the lower is the elder."""
    parent, heir = np.arange(len(order) + 1), np.arange(len(order) + 1)
    begun, ended = np.zeros(len(order) + 1, np.int32), np.full(len(order) + 1, never, np.int32)
    count = 1
    for pixel in order:
        eldest = -1
        for step in steps:
            bar = owners[pixel + step]
            if bar < 0:
                continue
            while parent[bar] != bar:
                parent[bar] = parent[parent[bar]]
                bar = parent[bar]
            if eldest >= 0 and bar != eldest:
                younger, bar = max(bar, eldest), min(bar, eldest)
                parent[younger], ended[younger] = bar, values[pixel]
                if begun[younger] == values[pixel]:
                    heir[younger] = bar
            eldest = bar
        if eldest < 0:
            eldest, begun[count] = count, values[pixel]
            count += 1
        owners[pixel] = eldest
    for bar in range(count):
        heir[bar] = heir[heir[bar]]
    for pixel in order:
        owners[pixel] = heir[owners[pixel]]
    return begun[:count].copy(), ended[:count].copy()
