"""Which images are read, and how large they may be."""

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp")
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1024 * 2**20
CANNOT_OPEN = "cannot be opened"
MAX_UPLOAD_MB = 200  # of one image
