"""One image as its measures see it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from histotopo.errors import InputError
from histotopo.topology.blocks import Measure
from histotopo.topology.compiling import compiled_when_called, read_only

T = TypeVar("T")
Pixels = NDArray[np.uint8]

_LEAST_CONTENT = 8  # pixels a side. An image with less inside its padding is blank, and stays whole.


@dataclass(frozen=True, eq=False)
class Sample:
    rgb: Pixels
    side: Mapping[str, Any] = field(default_factory=dict)  # its side inputs, by name
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """A step that several measures share, such as a channel."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @property
    def content(self) -> tuple[slice, slice]:
        """The rows and columns inside any padding: edges of one exact colour.

        >>> tissue = np.arange(300).reshape(10, 10, 3).astype(np.uint8)
        >>> Sample(np.pad(tissue, ((0, 0), (2, 5), (0, 0)))).content
        (slice(0, 10, None), slice(2, 12, None))
        """
        top, bottom, left, right = self.once("content", lambda: _content(read_only(self.rgb)).tolist())
        return slice(top, bottom), slice(left, right)

    def trimmed(self, trim: bool = True) -> "Sample":
        """Without its padding."""
        if not trim or (inside := self.rgb[self.content]).shape == self.rgb.shape:
            return self
        return self.once("trimmed", lambda: Sample(np.ascontiguousarray(inside), self.side))


@dataclass(frozen=True)
class Area(Measure):
    """The pixels that are counted in, where those are not the whole image."""

    trim: bool = True

    @property
    def key(self) -> str:
        return f"area1:{self.trim}"

    def compute(self, sample: Sample) -> np.ndarray:
        return np.array([sample.trimmed(self.trim).rgb.size // 3], np.int32)


def unmasked(array: ArrayLike) -> np.ndarray:
    if hasattr(array, "mask") and np.ma.is_masked(array):
        raise InputError("A masked array's mask would be ignored. Fill or crop the array first.")
    return np.asarray(array)


@compiled_when_called()
def _content(rgb: Pixels) -> NDArray[np.int64]:
    ends = np.array([0, rgb.shape[0], 0, rgb.shape[1]])  # top, bottom, left and right
    edge = unchanged = 0
    while unchanged < 4:  # round and round, since one edge's padding can hide another's
        top, bottom, left, right = ends
        if min(bottom - top, right - left) < _LEAST_CONTENT:
            return np.array([0, rgb.shape[0], 0, rgb.shape[1]])
        at = ends[edge] - edge % 2
        line = rgb[at, left:right] if edge < 2 else rgb[top:bottom, at]
        same = 0
        while same < 3 * len(line) and line[same // 3, same % 3] == line[0, same % 3]:
            same += 1
        if same == 3 * len(line):
            ends[edge] += -1 if edge % 2 else 1
            unchanged = 0
        else:
            edge, unchanged = (edge + 1) % 4, unchanged + 1
    return ends
