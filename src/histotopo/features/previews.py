"""Thumbnails of a dataset's images, made when first shown and then cached."""

import pandas as pd

from histotopo.datasets.locations import Location, locations
from histotopo.errors import UnreadableImage
from histotopo.images.thumbnail import THUMBNAIL_SIDE, thumbnail
from histotopo.progress import threaded
from histotopo.storage.cache import Cache, pack


def thumbnails(rows: pd.DataFrame) -> list[bytes | None]:
    """A JPEG for each row, or None where the file cannot be read."""
    paths = locations(rows)
    keys = [
        f"thumbnail2:{THUMBNAIL_SIDE}:{stamp}:{path.key}"
        for path, stamp in zip(paths, rows["stamp"], strict=True)
    ]
    with Cache() as cache:
        found = list(cache.get_many(keys))
        missing = [index for index, stored in enumerate(found) if stored is None]
        for index, made in zip(missing, threaded(_make, (paths[index] for index in missing)), strict=True):
            found[index] = made
        if missing:
            cache.put((keys[index], pack(made)) for index in missing if (made := found[index]))
    return found


def _make(location: Location) -> bytes | None:
    try:
        return thumbnail(location.pixels())
    except UnreadableImage:
        return None
