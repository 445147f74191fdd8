"""Which images are read, and how large they may be."""

from histotopo.errors import UnreadableImage

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif")
SLIDE_SUFFIXES = (
    *(".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm"),
    *(".tif", ".tiff", ".png", ".jpg", ".jpeg"),
)
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1024 * 2**20
CANNOT_OPEN = "cannot be opened"
DAMAGED = "a damaged part of its slide"
NO_FIXED_RANGE = "signed, 32-bit or floating-point pixels have no fixed range; save as 8 or 16 bits"
TOO_LARGE = f"more than {MAX_PIXELS // 1_000_000} megapixels; cut it into tiles first"
MAX_UPLOAD_MB = 200  # of one image


def require_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(TOO_LARGE)


def without_suffix(name: str) -> str:
    """
    >>> without_suffix("a.1.PNG"), without_suffix("a.1")
    ('a.1', 'a.1')
    """
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES + SLIDE_SUFFIXES) else name
