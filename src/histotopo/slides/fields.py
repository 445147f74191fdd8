"""Pictures of a slide for the eye: all of it, or one field."""

from pathlib import Path

import numpy as np
from PIL import Image

from histotopo.errors import UnreadableImage
from histotopo.images.decode import Pixels
from histotopo.progress import cores, threaded
from histotopo.slides.reading import Box, open_slide

_MOST_PIXELS = 40_000_000  # that are read for one field


def field(path: Path, box: Box, size: tuple[int, int]) -> Pixels | None:
    """None where that would take long, or cannot be read: the thumbnail then has to do."""
    try:
        reader = open_slide(path)
        read_at = max(each for each in reader.levels if each <= max(1, box.width / size[0] * 1.01))
        if box.width * box.height / read_at**2 > _MOST_PIXELS:
            return None
        rows = np.unique(np.linspace(0, size[1], 2 if reader.in_order else 1 + min(4, cores())).astype(int))
        tops = box.y + rows * box.height // size[1]

        def band(index: int) -> Pixels:
            part = box._replace(y=int(tops[index]), height=max(1, int(tops[index + 1] - tops[index])))
            return reader.picture(part, (size[0], int(rows[index + 1] - rows[index])))

        return np.vstack(list(threaded(band, range(len(rows) - 1))))
    except UnreadableImage:
        return None


def pasted(ground: Pixels, tiles: list[tuple[Box, Pixels]], box: Box) -> Pixels:
    """`ground` shows `box`. Each tile is put in its place on it."""
    image, scale = Image.fromarray(ground), ground.shape[1] / box.width
    for (x, y, span, _), pixels in tiles:
        left, top, right, bottom = (
            round(scale * each) for each in (x - box.x, y - box.y, x - box.x + span, y - box.y + span)
        )
        image.paste(Image.fromarray(pixels).resize((max(1, right - left), max(1, bottom - top))), (left, top))
    return np.asarray(image)
