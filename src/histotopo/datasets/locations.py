"""Where a row's image is, and how to read it."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from histotopo.datasets import side_files
from histotopo.datasets.side_inputs import SIDE
from histotopo.errors import UnreadableImage
from histotopo.topology.sample import Sample

# A tile that is read in place has its slide's path, then its left, top and span there, and its own side.
_TILE = re.compile(r"#(\d+),(\d+),(\d+),(\d+)$")
_MOST_SPAN = 100_000


class Location(NamedTuple):
    path: str
    bits: int | None = None
    side: dict[str, str] = {}  # noqa: RUF012 (never changed) Its side inputs, as a table has them.

    @property
    def file(self) -> str:
        return _TILE.sub("", self.path)

    @property
    def in_order(self) -> bool:
        """Whether it is on a slide that is quick to read only from top to bottom."""
        if self.file == self.path:
            return False
        from histotopo.slides.reading import open_slide

        with suppress(UnreadableImage):
            return open_slide(self.file).in_order
        return False

    def load(self) -> Sample:
        """Raises UnreadableImage, whose message is the reason alone."""
        rgb, microns = self.pixels(), float(self.side.get("microns", 0))
        return Sample(
            rgb, {name: side_files.load(name, text, rgb.shape, microns) for name, text in self.side.items()}
        )

    def pixels(self) -> np.ndarray:
        from histotopo.images.decode import decode, read_bytes

        if place := _TILE.search(self.path):
            from histotopo.slides.reading import open_slide

            x, y, span, side = map(int, place.groups())
            if not 0 < side <= span * 2 <= _MOST_SPAN:
                raise UnreadableImage("not the place of a tile")
            return open_slide(self.file).tile(x, y, span, side)

        return decode(read_bytes(self.path), self.bits)

    def read(self) -> Sample:
        """Errors name the file."""
        from histotopo.images.decode import naming

        with naming(self.path):
            return self.load()

    @property
    def key(self) -> str:
        return f"{self.bits}:{self.path}"


def locations(rows: pd.DataFrame) -> list[Location]:
    bits = int(rows["bits"].iloc[0]) if "bits" in rows and len(rows) else None
    sides = rows.filter(regex=f"^{SIDE}").rename(columns=lambda name: name.removeprefix(SIDE))
    if sides.empty:
        return [Location(path, bits) for path in rows["path"].tolist()]
    names, values = list(sides), zip(*(sides[name].tolist() for name in sides), strict=True)
    return [
        Location(path, bits, dict(zip(names, side, strict=True)))
        for path, side in zip(rows["path"].tolist(), values, strict=True)
    ]


def read_row(table: pd.DataFrame, row: int) -> Sample:
    return locations(table.iloc[[row]])[0].read()
