"""One image as its measures see it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from histotopo.errors import InputError
from histotopo.topology.blocks import Measure
from histotopo.topology.compiling import compiled_when_called, read_only

T = TypeVar("T")
Pixels = NDArray[np.uint8]

MASK, CELLS = "mask", "cells"  # side inputs: an array of truth values, and a table of x, y and type
MICRONS = 0.5  # a pixel, at 20x. Lengths in contrast, shape and cells are in pixels of this size.
_MOST_RESIZED = 80_000_000
_LEAST_CONTENT = 8  # pixels a side. An image with less inside its padding is blank, and stays whole.


@dataclass(frozen=True, eq=False)
class Sample:
    rgb: Pixels
    side: dict[str, Any] = field(default_factory=dict)  # its side inputs, by name
    corner: tuple[int, int] = (0, 0)  # its top and left in the image that it was cut from
    _made: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """A step that several measures share, such as a channel."""
        if key not in self._made:
            if (made := make()) is self:  # a cycle would keep its pixels until the collector comes by
                return made
            self._made[key] = made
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

    def unpadded(self) -> "Sample":
        return self.once("unpadded", lambda: self._cropped(*self.content))

    def trimmed(self, trim: bool = True) -> "Sample":
        """The part that counts: inside its mask, if it has one; and with `trim`, without its padding.

        It is cut to the box around that. What is left outside the mask is white.
        """
        inside = self.once("inside", self._inside) if MASK in self.side else self
        return inside.unpadded() if trim and MASK not in inside.side else inside

    def unmasked(self) -> "Sample":
        return Sample(self.rgb, {name: each for name, each in self.side.items() if name != MASK})

    def standard(self) -> "Sample":
        """At MICRONS a pixel, if its scale is known."""
        factor = self.side.get("microns", MICRONS) / MICRONS
        return self if abs(factor - 1) < 0.02 else self.once("standard", lambda: self._resized(factor))

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        return self.side.get(MASK)

    @property
    def area(self) -> int:
        return self.rgb.size // 3 if self.mask is None else int(self.mask.sum())

    @property
    def filled(self) -> Pixels:
        """With the nearest pixel inside the mask in place of each outside it, so that smoothing meets no
        edge."""
        if (mask := self.mask) is None:
            return self.rgb
        from scipy.ndimage import distance_transform_edt

        return self.once("filled", lambda: self.rgb[*distance_transform_edt(~mask, None, False, True)])

    def _inside(self) -> "Sample":
        if not self.side[MASK].any():
            raise InputError("This image's mask is empty.")
        rows, columns = (np.flatnonzero(self.side[MASK].any(axis=axis)) for axis in (1, 0))
        box = self._cropped(slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
        if (mask := box.side[MASK]).all():
            return Sample(
                box.rgb, {name: each for name, each in box.side.items() if name != MASK}, box.corner
            )
        return Sample(np.where(mask[..., None], box.rgb, np.uint8(255)), box.side, box.corner)

    def _cropped(self, rows: slice, columns: slice) -> "Sample":
        if (inside := self.rgb[rows, columns]).shape == self.rgb.shape:
            return self
        side = dict(self.side)
        if MASK in side:
            side[MASK] = side[MASK][rows, columns]
        if CELLS in side:
            side[CELLS] = side[CELLS].assign(
                x=side[CELLS]["x"] - columns.start, y=side[CELLS]["y"] - rows.start
            )
        return Sample(
            np.ascontiguousarray(inside), side, (self.corner[0] + rows.start, self.corner[1] + columns.start)
        )

    def _resized(self, factor: float) -> "Sample":
        from PIL import Image

        height, width = (max(1, round(factor * each)) for each in self.rgb.shape[:2])
        if height * width > _MOST_RESIZED:
            raise InputError(
                "At this many microns a pixel, the image is too large. Check the scale, or cut it into tiles."
            )
        side = {**self.side, "microns": MICRONS}
        if self.mask is not None:
            side[MASK] = resized_mask(self.mask, (height, width))
        if CELLS in side:
            side[CELLS] = side[CELLS].assign(x=side[CELLS]["x"] * factor, y=side[CELLS]["y"] * factor)
        return Sample(
            np.asarray(Image.fromarray(self.filled).resize((width, height), Image.Resampling.LANCZOS)), side
        )


def resized_mask(mask: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """By the nearest pixel. It is never empty."""
    if mask.shape == shape:
        return mask
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(shape, mask.shape, strict=True)
    )
    found = mask[rows][:, columns]
    return found if found.any() else ~found


@dataclass(frozen=True)
class Area(Measure):
    """The pixels that are counted in, where those are not the whole image."""

    trim: bool = True
    standard: bool = False  # whether they are those of `Sample.standard`
    masked: bool = True

    @property
    def key(self) -> str:
        return f"area2:{self.trim}.{self.standard}.{self.masked}"

    @property
    def side_inputs(self) -> tuple[str, ...]:
        return (MASK,) * self.masked + ("microns",) * self.standard

    def compute(self, sample: Sample) -> np.ndarray:
        sample = sample.trimmed(self.trim) if self.masked else sample.unmasked()
        return np.array([(sample.standard() if self.standard else sample).area], np.int32)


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
