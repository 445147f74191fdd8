"""Where a slide's tiles with tissue are. It is looked over once, at a low resolution, and that is cached."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from histotopo.errors import UnreadableImage
from histotopo.files import stamp
from histotopo.images.limits import DAMAGED
from histotopo.images.thumbnail import thumbnail
from histotopo.progress import threaded
from histotopo.slides.reading import Box, Reader, open_slide
from histotopo.slides.tissue import CELL, LEAST_TISSUE, tissue_shares, without_padding
from histotopo.storage.cached_arrays import Arrays, CachedArrays

THUMBNAIL_SIDE = 1600
_PIXELS_AT_ONCE = 4_000_000


class Survey(NamedTuple):
    places: np.ndarray  # (tiles, 2): the left and top of each, row by row
    damaged: np.ndarray  # the same, of those that cannot be read
    thumbnail: bytes  # a JPEG of the whole slide


def survey(path: Path, span: int, side: int) -> Survey:
    """`span` of the slide's pixels a side go into a tile of `side`."""
    stored = CachedArrays("survey1", str(path), stamp(path.stat()), span, side)
    found = stored.ensure(lambda: _look_over(open_slide(path), span, side))
    return Survey(found["places"], found["damaged"], found["thumbnail"].tobytes())


def _look_over(reader: Reader, span: int, side: int) -> Arrays:
    left, top, width, height = reader.bounds
    cell, columns = min(CELL, side), width // span
    run = max(1, _PIXELS_AT_ONCE // span**2) * span

    def look(box: Box) -> tuple[np.ndarray, list[int]]:
        try:
            size = (max(1, round(length * cell / span)) for length in box[2:])
            return reader.picture(box, (next(size), next(size))), []
        except UnreadableImage as error:
            if str(error) != DAMAGED:
                raise
        if box.width <= span:
            return np.full(
                (max(1, round(box.height * cell / span)), max(1, round(box.width * cell / span)), 3),
                255,
                np.uint8,
            ), [box.x]
        return across(box, span)

    def across(box: Box, step: int) -> tuple[np.ndarray, list[int]]:
        end = box.x + box.width
        parts = [look(box._replace(x=x, width=min(step, end - x))) for x in range(box.x, end, step)]
        return np.hstack([pixels for pixels, _ in parts]), [x for _, bad in parts for x in bad]

    def row(y: int) -> tuple[int, Image.Image, np.ndarray, list[int]]:
        strip, bad = across(Box(left, y, width, min(span, top + height - y)), run)
        kept = np.empty(0, int)
        if y + span <= top + height and columns:
            cells = strip[:, : columns * cell].reshape(cell, columns, cell, 3).swapaxes(0, 1)
            kept = left + span * np.flatnonzero(tissue_shares(cells, side / cell) >= LEAST_TISSUE)
        whole = [x for x in bad if x + span <= left + width and y + span <= top + height]
        return y, Image.fromarray(without_padding(strip)), kept, whole

    scale = min(THUMBNAIL_SIDE / max(reader.size), cell / span)
    overview = Image.new("RGB", [max(1, round(scale * each)) for each in reader.size], "white")
    places, damaged = [], []
    for y, strip, kept, bad in threaded(row, range(top, top + height, span), 1 if reader.in_order else None):
        places += [(x, y) for x in kept.tolist()]
        damaged += [(x, y) for x in bad]
        upper, lower = (round(scale * each) for each in (y, min(y + span, top + height)))
        small = strip.resize((max(1, round(scale * width)), max(1, lower - upper)), Image.Resampling.BOX)
        overview.paste(small, (round(scale * left), upper))
    return {
        "places": np.array(places, np.int32).reshape(-1, 2),
        "damaged": np.array(damaged, np.int32).reshape(-1, 2),
        "thumbnail": np.frombuffer(thumbnail(np.asarray(overview), THUMBNAIL_SIDE), np.uint8),
    }
