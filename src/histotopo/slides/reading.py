"""A slide as square cells: OpenSlide's formats by random access, and flat images in one pass."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from histotopo.errors import InputError
from histotopo.images.decode import Pixels, from_array, from_pillow
from histotopo.slides.tissue import is_tissue

THUMBNAIL_SIDE = 1600
MAX_SIDE = 500_000
_PIXELS_AT_ONCE = 100_000  # larger fetches fragment the heap, and memory then grows with every strip
_DEPTHS = {"uchar": np.uint8, "ushort": np.uint16}
# Microns a pixel. Outside these it is a printer's resolution, not a microscope's.
_FINEST, _COARSEST = 0.05, 5.0

Cell = tuple[int, int, Callable[[], Pixels]]  # its left and top, and how to read it, at any size


class Reader(Protocol):
    size: tuple[int, int]
    microns: float | None  # a pixel, if the file states it

    def cells(self, span: int, side: int, on_row: Callable[[int, int], None]) -> Iterator[Cell]:
        """Whole cells of `span` pixels that may hold tissue. None is read at under `side` pixels."""

    def thumbnail(self) -> Pixels:
        """Only after `cells` has been run through."""


def open_slide(path: Path) -> Reader:
    import openslide
    import pyvips

    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    try:
        reader = _Pyramid(path) if openslide.OpenSlide.detect_format(path) else _Flat(path)
    except (openslide.OpenSlideError, pyvips.Error) as error:
        raise InputError(
            f"{path} is not a slide that OpenSlide reads, nor a PNG, JPEG or TIFF; or it is damaged."
        ) from error
    if max(reader.size) > MAX_SIDE:
        raise InputError(f"{path} is more than {MAX_SIDE:,} pixels a side.")
    return reader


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


class _Pyramid:
    def __init__(self, path: Path) -> None:
        import openslide

        self.path, self.slide = path, openslide.OpenSlide(path)
        self.size = self.slide.dimensions
        stated = self.slide.properties
        microns, power = (
            float(stated.get(f"openslide.{name}") or 0) for name in ("mpp-x", "objective-power")
        )
        self.microns = microns if _FINEST < microns < _COARSEST else 10 / power if power else None
        self._thumbnail: Pixels | None = None

    def cells(self, span: int, side: int, on_row: Callable[[int, int], None]) -> Iterator[Cell]:
        level = self.slide.get_best_level_for_downsample(span / side * 1.01)
        extent = round(span / self.slide.level_downsamples[level])
        seen = is_tissue(self.thumbnail())
        shrink = len(seen) / self.size[1]
        rows = range(0, self.size[1] - span + 1, span)
        for row, y in enumerate(rows):
            on_row(row, len(rows))
            for x in range(0, self.size[0] - span + 1, span):
                left, top, reach = int(x * shrink), int(y * shrink), int(span * shrink) + 2
                if seen[top : top + reach, left : left + reach].any():
                    yield x, y, lambda x=x, y=y: self._read((x, y), level, (extent, extent))  # type: ignore[misc]

    def thumbnail(self) -> Pixels:
        if self._thumbnail is None:
            # In strips, since a slide may have no small level.
            factor = max(1, max(self.size) / THUMBNAIL_SIDE)
            level = self.slide.get_best_level_for_downsample(factor)
            (width, height), below = self.slide.level_dimensions[level], self.slide.level_downsamples[level]
            step = max(1, int(factor / below))
            strips = (
                self._read((0, round(y * below)), level, (width, min(8 * step, height - y)))
                for y in range(0, height, 8 * step)
            )
            self._thumbnail = np.vstack([np.asarray(Image.fromarray(strip).reduce(step)) for strip in strips])
        return self._thumbnail

    def _read(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Pixels:
        import openslide

        try:
            return from_pillow(self.slide.read_region(corner, level, size))
        except openslide.OpenSlideError as error:
            raise InputError(f"{self.path} is damaged ({error}).") from error


class _Flat:
    microns: float | None = None

    def __init__(self, path: Path) -> None:
        import pyvips

        pyvips.cache_set_max(0)  # it caches by file name
        self.path = path
        self.image = pyvips.Image.new_from_source(
            pyvips.Source.new_from_file(str(path)), "", access="sequential", fail_on="truncated"
        )
        self.size = self.image.width, self.image.height
        self._small: list[Pixels] = []

    def cells(self, span: int, side: int, on_row: Callable[[int, int], None]) -> Iterator[Cell]:
        import pyvips

        width, height = self.size
        image = (
            self.image if self.image.interpretation in ("srgb", "rgb16") else self.image.colourspace("srgb")
        )
        step, rows = max(1, max(self.size) // (2 * THUMBNAIL_SIDE)), range(0, height, span)
        # One region for all strips: separate crops read ahead, and the next asks for rows that are gone.
        region, depth = pyvips.Region.new(image), _DEPTHS.get(image.format)
        if depth is None:
            raise InputError(
                f"{self.path} has signed, 32-bit or floating-point pixels. Save it in 8 or 16 bits."
            )
        for row, y in enumerate(rows):
            on_row(row, len(rows))
            strip = np.empty((min(span, height - y), width, image.bands), depth)
            for top in range(0, len(strip), lines := max(1, _PIXELS_AT_ONCE // width)):
                part = strip[top : top + lines]
                try:
                    part[:] = np.frombuffer(region.fetch(0, y + top, width, len(part)), depth).reshape(
                        part.shape
                    )
                except pyvips.Error as error:
                    raise InputError(f"{self.path} is truncated or damaged.") from error
            if len(sample := strip[-y % step :: step, ::step]):
                self._small.append(from_array(sample.copy()))
            for x in range(0, width - span + 1 if len(strip) == span else 0, span):
                yield x, y, lambda cell=strip[:, x : x + span]: from_array(cell)  # type: ignore[misc]

    def thumbnail(self) -> Pixels:
        return np.vstack(self._small)
