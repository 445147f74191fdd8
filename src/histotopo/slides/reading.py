"""Any part of a slide: OpenSlide's formats by random access, and very large flat images from top to bottom.

Only the scan itself is ever read, never a label or a photograph of the glass, which can hold a name.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock, local
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from histotopo.errors import UnreadableImage
from histotopo.files import stamp
from histotopo.images.decode import Pixels, decode, from_array, from_pillow, read_bytes
from histotopo.images.limits import CANNOT_OPEN, DAMAGED, MAX_PIXELS
from histotopo.slides.scale import stated_microns
from histotopo.slides.tissue import without_padding

MAX_SIDE = 500_000
_PIXELS_AT_ONCE = 100_000  # larger fetches fragment the heap, and memory then grows with every strip
_DEPTHS = {"uchar": np.uint8, "ushort": np.uint16}
_OPENING = Lock()


class Box(NamedTuple):
    """In a slide's own pixels."""

    x: int
    y: int
    width: int
    height: int


class Reader:
    size: tuple[int, int]
    bounds: Box  # what was scanned. QuPath counts from its corner.
    microns: float | None = None  # a pixel, if the file states it
    levels: Sequence[float] = (1,)  # by how much each of its levels is shrunk
    in_order = False  # whether going back up the slide means reading it again

    def region(self, box: Box, shrink: float = 1) -> Pixels:
        """With at most `shrink` of the slide's pixels a side in each of its own. Raises UnreadableImage."""
        raise NotImplementedError

    def picture(self, box: Box, size: tuple[int, int]) -> Pixels:
        """For the eye, and for finding tissue."""
        found = Image.fromarray(self.region(box, box.width / size[0]))
        return np.asarray(found.resize(size, Image.Resampling.BOX, reducing_gap=1))

    def tile(self, x: int, y: int, span: int, side: int) -> Pixels:
        pixels = without_padding(self.region(Box(x, y, span, span), span / side))
        if len(pixels) == side:
            return np.ascontiguousarray(pixels)
        return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.LANCZOS))


def open_slide(path: str | Path) -> Reader:
    """The last few stay open, and threads can share them. Raises UnreadableImage."""
    try:
        status = Path(path).stat()
    except OSError as error:
        raise UnreadableImage(f"{CANNOT_OPEN} ({error.strerror})") from error
    with _OPENING:
        return _open(Path(path), stamp(status))


@lru_cache(maxsize=3)
def _open(path: Path, stamp: str) -> Reader:
    import openslide
    import pyvips

    try:
        reader = (
            _Pyramid(path)
            if openslide.OpenSlide.detect_format(path) and not _has_planes(path)
            else _Flat(path)
        )
    except (openslide.OpenSlideError, pyvips.Error) as error:
        raise UnreadableImage(
            "not a slide that OpenSlide reads, nor a PNG, JPEG or TIFF; or it is damaged"
        ) from error
    if max(reader.size) > MAX_SIDE:
        raise UnreadableImage(f"more than {MAX_SIDE:,} pixels a side")
    return reader


def _has_planes(path: Path) -> bool:
    """Whether it is an OME-TIFF with a page for each colour, of which OpenSlide would give the first."""
    import tifffile

    with suppress(tifffile.TiffFileError), tifffile.TiffFile(path) as file:
        return bool(file.is_ome or file.is_imagej) and file.series[0].size > file.series[0].keyframe.size
    return False


def one_file_each(paths: Iterable[Path]) -> list[Path]:
    """The files of a DICOM series are one slide, and OpenSlide opens it by any of them: here, by the
    first."""
    import openslide

    slides: dict[object, Path] = {}
    for path in paths:
        series: object = path
        if path.suffix.lower() == ".dcm":
            with suppress(openslide.OpenSlideError), openslide.OpenSlide(path) as slide:
                series = slide.properties.get("dicom.SeriesInstanceUID", path)
        slides[series] = min(path, slides.get(series, path))
    return list(slides.values())


class _Pyramid(Reader):
    def __init__(self, path: Path) -> None:
        import openslide

        self.path, self.slide = path, openslide.OpenSlide(path)
        self.size, self.levels, stated = (
            self.slide.dimensions,
            self.slide.level_downsamples,
            dict(self.slide.properties),
        )
        self.microns = stated_microns(path, stated)
        self._is_plain, self._threads = _is_plain(path, str(stated["openslide.vendor"])), local()
        whole = Box(0, 0, *self.size)._asdict()
        self.bounds = Box(
            *(int(stated.get(f"openslide.bounds-{name}") or each) for name, each in whole.items())
        )

    def region(self, box: Box, shrink: float = 1) -> Pixels:
        import openslide

        level = max(0, int(np.searchsorted(self.levels, shrink * 1.01)) - 1)
        if not level and (pixels := self._by_vips(box)) is not None:
            return pixels
        size = max(1, round(box.width / self.levels[level])), max(1, round(box.height / self.levels[level]))
        try:
            found = self.slide.read_region(box[:2], level, size)
        except openslide.OpenSlideError:
            # After one error a handle refuses everything, and another thread's may have been the one.
            try:
                self.slide = openslide.OpenSlide(self.path)
                with openslide.OpenSlide(self.path) as own:
                    found = own.read_region(box[:2], level, size)
            except openslide.OpenSlideError as error:
                raise UnreadableImage(DAMAGED) from error
        return from_pillow(found if found.getchannel("A").getextrema()[0] < 255 else found.convert("RGB"))  # type: ignore[operator]

    @cached_property
    def _image(self) -> Any:
        """Threads share it, and so the blocks that it has decoded."""
        import pyvips

        pyvips.cache_set_max(0)
        return pyvips.Image.tiffload(str(self.path), fail_on="warning")

    def _by_vips(self, box: Box) -> Pixels | None:
        """OpenSlide composes each region on a canvas, which takes three times as long as decoding it."""
        import pyvips

        if not self._is_plain:
            return None
        try:
            if not hasattr(own := self._threads, "region"):
                own.region = pyvips.Region.new(self._image)
            return np.frombuffer(own.region.fetch(*box), np.uint8).reshape(box.height, box.width, 3)
        except pyvips.Error:  # OpenSlide can tell a damaged block from one that was not scanned
            vars(self).pop("_image", None)
            self._threads = local()
            return None


def _is_plain(path: Path, vendor: str) -> bool:
    """Whether its first page is the whole scan, in JPEG blocks, which libvips decodes just as OpenSlide
    does."""
    import tifffile

    if vendor not in ("aperio", "generic-tiff"):
        return False
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        return (
            page.compression == tifffile.COMPRESSION.JPEG
            and page.samplesperpixel == 3
            and all(page.databytecounts)
        )


class _Flat(Reader):
    """Up to the limit for an image, it is decoded whole. Past that, one strip of it is held at a time."""

    def __init__(self, path: Path) -> None:
        self.path, self.microns, self._turn = path, stated_microns(path, {}), Lock()
        image = self._start()
        self.size = image.width, image.height
        self.in_order = image.width * image.height > MAX_PIXELS
        if self.in_order and (image.format not in _DEPTHS or _has_planes(path)):
            raise UnreadableImage("too large for its kind of pixels; save it as RGB, in 8 or 16 bits")
        if not self.in_order and image.get_typeof("orientation") and image.get("orientation") > 4:
            self.size = image.height, image.width  # decoding turns it upright
        self.bounds = Box(0, 0, *self.size)

    def _start(self) -> Any:
        import pyvips

        pyvips.cache_set_max(0)  # it caches by file name
        image = pyvips.Image.new_from_source(
            pyvips.Source.new_from_file(str(self.path)), "", access="sequential", fail_on="truncated"
        )
        self._image = image if image.interpretation in ("srgb", "rgb16") else image.colourspace("srgb")
        # One region for all strips: separate crops read ahead, and the next asks for rows that are gone.
        self._source, self._rows, self._strip = (
            pyvips.Region.new(self._image),
            (0, 0, 1),
            np.empty(0, np.uint8),
        )
        return image

    @cached_property
    def _whole(self) -> Pixels:
        return decode(read_bytes(self.path))

    def region(self, box: Box, shrink: float = 1) -> Pixels:
        with self._turn:
            if not self.in_order:
                return self._whole[box.y : box.y + box.height, box.x : box.x + box.width]
            step = max(1, int(shrink / 8))  # a distant view would not fit in memory
            if (rows := (box.y, box.y + box.height, step)) != self._rows:
                if box.y < self._rows[1]:
                    self._start()
                self._strip, self._rows = np.empty(0, np.uint8), (0, self.size[1], 0)
                self._strip, self._rows = self._fetched(*rows), rows
            return from_array(self._strip[:, box.x // step : (box.x + box.width) // step].copy())

    def _fetched(self, top: int, bottom: int, step: int) -> np.ndarray:
        import pyvips

        width, bands, depth = self.size[0], self._image.bands, _DEPTHS[self._image.format]
        strip = np.empty((-(-(bottom - top) // step), -(-width // step), bands), depth)
        lines = step * max(1, _PIXELS_AT_ONCE // width // step)
        for y in range(top, bottom, lines):
            try:
                part = np.frombuffer(self._source.fetch(0, y, width, min(lines, bottom - y)), depth)
            except pyvips.Error as error:
                raise UnreadableImage("truncated or corrupt image data") from error
            part = part.reshape(-1, width, bands)[::step, ::step]
            strip[(y - top) // step :][: len(part)] = part
        return strip
