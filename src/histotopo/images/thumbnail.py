"""Pictures for pages."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

from histotopo.images.decode import Pixels

THUMBNAIL_SIDE = 320
BOX_COLOUR = "#19E55A"  # green is the one colour that stained tissue lacks


def thumbnail(rgb: Pixels, side: int = THUMBNAIL_SIDE) -> bytes:
    image = Image.fromarray(rgb)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    return _encoded(image, "JPEG", quality=85)


def boxed(jpeg: bytes, corner: np.ndarray, side: int, width: int) -> bytes:
    """A thumbnail with a square outlined, given in the pixels of the original, which is `width` wide."""
    image = Image.open(io.BytesIO(jpeg))
    ends = np.r_[corner, corner + side - 1] * image.width / width
    ImageDraw.Draw(image).rectangle(ends.tolist(), outline=BOX_COLOUR, width=max(2, image.width // 80))
    return _encoded(image, "JPEG", quality=90)


def png(pixels: Pixels) -> bytes:
    return _encoded(Image.fromarray(pixels), "PNG", compress_level=1)


def data_url(picture: bytes) -> str:
    kind = "png" if picture[1:4] == b"PNG" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _encoded(image: Image.Image, format: str, **options: int) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, format, **options)
    return encoded.getvalue()
