"""Small JPEG previews."""

import io

from PIL import Image

from histotopo.images.decode import Pixels

THUMBNAIL_SIDE = 320


def thumbnail(rgb: Pixels, side: int = THUMBNAIL_SIDE) -> bytes:
    image = Image.fromarray(rgb)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()
