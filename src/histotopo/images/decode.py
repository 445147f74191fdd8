"""Any supported image file to 8-bit RGB. One picture in any lossless form gives the same pixels."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from histotopo.errors import InputError
from histotopo.images.limits import CANNOT_OPEN, FORMATS, MAX_FILE_BYTES, MAX_PIXELS

Pixels = NDArray[np.uint8]

_TOO_LARGE = f"more than {MAX_PIXELS // 1_000_000} megapixels; cut it into tiles first"
_PNG_DEPTH_AT = 24

# A damaged file is reported once, as an UnreadableImage.
logging.getLogger("pyvips").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")


class UnreadableImage(InputError):
    """The message is the reason alone, such as "empty file"."""


def read_bytes(path: str | Path) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise UnreadableImage(f"larger than {MAX_FILE_BYTES // 2**20} MB; cut it into tiles first")
        return Path(path).read_bytes()
    except OSError as error:
        raise UnreadableImage(f"{CANNOT_OPEN} ({error.strerror})") from error


def read_image(path: str | Path) -> Pixels:
    """The (H, W, 3) pixels of a file. Errors name the file."""
    with _naming(path):
        return decode(read_bytes(path))


def decode_upload(data: bytes, name: str) -> Pixels:
    with _naming(name):
        return decode(data)


@contextmanager
def _naming(file: str | Path) -> Iterator[None]:
    try:
        yield
    except UnreadableImage as error:
        raise InputError(f"Cannot read {file}: {error}.") from error


def decode(data: bytes) -> Pixels:
    """The (H, W, 3) pixels of an encoded image: upright, 16 bits scaled to 8, transparency over white."""
    if not data:
        raise UnreadableImage("empty file")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableImage(_TOO_LARGE)
        if _is_plain_png(image, data):
            return _decode_png(data)
        return require_full_range(from_pillow(upright(image)), _has_16_bits(image, data))
    except (UnreadableImage, MemoryError, ImportError):
        raise
    except UnidentifiedImageError as error:
        raise UnreadableImage("not a PNG, JPEG, TIFF, BMP or WebP image, or its header is damaged") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(_TOO_LARGE) from error
    except Exception as error:  # decoders raise OSError, SyntaxError, ValueError, struct.error and more
        raise UnreadableImage("truncated or corrupt image data") from error


def upright(image: Image.Image) -> Image.Image:
    turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    return ImageOps.exif_transpose(image) if turned else image


def require_full_range(pixels: Pixels, had_16_bits: bool) -> Pixels:
    """8-bit values in 16-bit storage are scaled to black."""
    if had_16_bits and not pixels.any():
        raise UnreadableImage("16-bit pixels that all lie under 256; convert them to 8 bits")
    return pixels


def from_pillow(image: Image.Image) -> Pixels:
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips
        return from_array(np.asarray(image).astype(np.uint16))
    if image.mode in ("I", "F"):
        raise UnreadableImage(
            "signed, 32-bit or floating-point pixels have no fixed range; save as 8 or 16 bits"
        )
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def from_array(array: ArrayLike) -> Pixels:
    """A gray, RGB or RGBA array of 8 or 16 bits as (H, W, 3) uint8."""
    pixels = np.asarray(array)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise InputError(f"Expected an image of shape (H, W), (H, W, 3) or (H, W, 4); got {np.shape(array)}.")
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise InputError(
            f"Expected uint8 or uint16 pixels; got {pixels.dtype}. Scale them to 0..255, as uint8."
        )
    if pixels.shape[2] == 4:
        return from_pillow(Image.fromarray(pixels))
    return pixels if pixels.shape[2] == 3 else np.repeat(pixels, 3, axis=2)


def _has_16_bits(image: Image.Image, data: bytes) -> bool:
    """Pillow's mode does not tell: it reads 16-bit colour as 8."""
    if image.format == "PNG":
        return data[_PNG_DEPTH_AT] == 16
    return 16 in getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, ())


def _is_plain_png(image: Image.Image, data: bytes) -> bool:
    return (
        image.format == "PNG"
        and image.mode == "RGB"
        and data[_PNG_DEPTH_AT] == 8
        and not image.has_transparency_data
        and not {"exif", "xmp", "Raw profile type exif"} & image.info.keys()
        and image.width * image.height > 100_000  # below that, starting libvips costs more than it saves
    )


def _decode_png(data: bytes) -> Pixels:
    """libvips decodes PNG a third faster than Pillow, and decoding is half of extraction."""
    import pyvips

    pyvips.cache_set_max(0)
    image = pyvips.Image.pngload_buffer(data, access="sequential", fail_on="error")
    return np.frombuffer(image.write_to_memory(), np.uint8).reshape(image.height, image.width, 3)
