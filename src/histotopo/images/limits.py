"""Which images are read, and how large they may be."""

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp")
SLIDE_SUFFIXES = (
    *(".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm"),
    *(".tif", ".tiff", ".png", ".jpg", ".jpeg"),
)
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1024 * 2**20
CANNOT_OPEN = "cannot be opened"
MAX_UPLOAD_MB = 200  # of one image


def without_suffix(name: str) -> str:
    """
    >>> without_suffix("a.1.PNG"), without_suffix("a.1")
    ('a.1', 'a.1')
    """
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES + SLIDE_SUFFIXES) else name
