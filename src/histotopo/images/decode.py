"""Any supported image file to 8-bit RGB. One picture in any lossless form gives the same pixels."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from histotopo.errors import InputError, UnreadableImage
from histotopo.images.depth import to_8_bits
from histotopo.images.limits import (
    CANNOT_OPEN,
    FORMATS,
    MAX_FILE_BYTES,
    NO_FIXED_RANGE,
    TOO_LARGE,
    require_size,
)
from histotopo.topology.sample import unmasked

Pixels = NDArray[np.uint8]

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH_AT = 24

# A damaged file is reported once, as an UnreadableImage.
logging.getLogger("pyvips").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")


def read_bytes(path: str | Path) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise UnreadableImage(f"larger than {MAX_FILE_BYTES // 2**20} MB; cut it into tiles first")
        return Path(path).read_bytes()
    except OSError as error:
        raise UnreadableImage(f"{CANNOT_OPEN} ({error.strerror})") from error


def read_image(path: str | Path, bits: int | None = None) -> Pixels:
    """The (H, W, 3) pixels of a file. Errors name the file."""
    with naming(path):
        return decode(read_bytes(path), bits)


def decode_upload(data: bytes, name: str, bits: int | None = None) -> Pixels:
    with naming(name):
        return decode(data, bits)


@contextmanager
def naming(file: str | Path) -> Iterator[None]:
    try:
        yield
    except UnreadableImage as error:
        raise InputError(f"Cannot read {file}: {error}.") from error


def decode(data: bytes, bits: int | None = None) -> Pixels:
    """The (H, W, 3) pixels of an encoded image: upright, in 8 bits, and with transparency over white.

    `bits` is the depth of 16-bit files that state none.
    """
    if not data:
        raise UnreadableImage("empty file")
    try:
        return _decode_tiff(data, bits) if data.startswith(_TIFF_STARTS) else _decode_other(data, bits)
    except (UnreadableImage, MemoryError, ImportError):
        raise
    except UnidentifiedImageError as error:
        raise UnreadableImage(
            "not a PNG, JPEG, TIFF, BMP, WebP or GIF image, or its header is damaged"
        ) from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(TOO_LARGE) from error
    except Exception as error:  # decoders raise OSError, SyntaxError, ValueError, struct.error and more
        raise UnreadableImage("truncated or corrupt image data") from error


def _opened(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    require_size(*image.size)
    return image


def _decode_other(data: bytes, bits: int | None) -> Pixels:
    image = _opened(data)
    if image.format != "MPO" and getattr(image, "is_animated", False):  # MPO: a camera's JPEG, with previews
        raise UnreadableImage("an animation, not one picture; save one frame of it")
    if _is_plain_png(image, data):
        return _png_samples(data)
    if image.format == "PNG" and data[_PNG_DEPTH_AT] == 16:  # Pillow reads only the high byte of colour
        chunk = data.find(b"sBIT", 0, data.find(b"IDAT"))
        samples = to_8_bits(_png_samples(data), data[chunk + 4] if chunk > 0 else None, bits)
        return _turned(samples, image.getexif().get(ExifTags.Base.Orientation, 1))
    return from_pillow(upright(image))


def _decode_tiff(data: bytes, bits: int | None) -> Pixels:
    """Pillow is the quicker on a plain TIFF, and tifffile is right on all the others."""
    with suppress(UnidentifiedImageError):
        if _is_plain_tiff(image := _opened(data)):
            return from_pillow(upright(image))
    from histotopo.images.tiff import read_tiff

    found = read_tiff(data, bits)
    return _turned(*found) if found else from_pillow(upright(_opened(data)))


def _is_plain_tiff(image: Any) -> bool:
    tags, names = image.tag_v2, ExifTags.Base
    description = str(tags.get(names.ImageDescription, ""))
    return (
        not image.is_animated
        and max(tags.get(names.BitsPerSample, (1,))) <= 8
        and tags.get(names.SamplesPerPixel, 1) == len(image.getbands())
        and "<OME" not in description
        and "images=" not in description  # ImageJ's stacks can have one header for all their pages
    )


def upright(image: Image.Image) -> Image.Image:
    turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    return ImageOps.exif_transpose(image) if turned else image


def _turned(samples: Pixels, orientation: int) -> Pixels:
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return from_pillow(upright(image))


def from_pillow(image: Image.Image, bits: int | None = None) -> Pixels:
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips
        return from_array(np.asarray(image).astype(np.uint16), bits)
    if image.mode in ("I", "F"):
        raise UnreadableImage(NO_FIXED_RANGE)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def from_array(array: ArrayLike, bits: int | None = None) -> Pixels:
    """A gray, RGB or RGBA array of 8 or 16 bits as (H, W, 3) uint8."""
    pixels = unmasked(array)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise InputError(f"Expected an image of shape (H, W), (H, W, 3) or (H, W, 4); got {np.shape(array)}.")
    if pixels.dtype == np.uint16:
        pixels = to_8_bits(pixels, None, bits)
    if pixels.dtype != np.uint8:
        raise InputError(
            f"Expected uint8 or uint16 pixels; got {pixels.dtype}. Scale them to 0..255, as uint8."
        )
    if pixels.shape[2] == 4:
        return from_pillow(Image.fromarray(pixels))
    return pixels if pixels.shape[2] == 3 else np.repeat(pixels, 3, axis=2)


def _is_plain_png(image: Image.Image, data: bytes) -> bool:
    return (
        image.format == "PNG"
        and image.mode == "RGB"
        and data[_PNG_DEPTH_AT] == 8
        and not image.has_transparency_data
        and not {"exif", "xmp", "Raw profile type exif"} & image.info.keys()
        and image.width * image.height > 100_000  # below that, starting libvips costs more than it saves
    )


def _png_samples(data: bytes) -> np.ndarray:
    """libvips decodes PNG a third faster than Pillow, and decoding is half of extraction."""
    import pyvips

    pyvips.cache_set_max(0)
    image = pyvips.Image.pngload_buffer(data, access="sequential", fail_on="error")
    depth = np.uint16 if image.format == "ushort" else np.uint8
    return np.frombuffer(image.write_to_memory(), depth).reshape(image.height, image.width, image.bands)
