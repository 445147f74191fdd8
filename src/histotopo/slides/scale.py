"""A slide's scale. Magnification stands for it: 20x is 0.5 microns a pixel."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from histotopo.errors import UnreadableImage

# Microns a pixel. Outside these it is a printer's resolution, not a microscope's.
_FINEST, _COARSEST = 0.05, 10.0
_SAME_SCALE = 0.02  # a scanner's 0.499 microns a pixel is 20x, and is not worth resampling
_MOST_ENLARGED = 1.25
_OME_UNITS = {"nm": 1e-3, "µm": 1, "um": 1, "mm": 1e3, "cm": 1e4}
_TIFF_UNITS = {2: 25_400, 3: 10_000, 4: 1000, 5: 1}


def stated_microns(path: Path, properties: Mapping[str, str]) -> float | None:
    """`properties` are OpenSlide's, if it reads the file."""
    microns, power = (
        float(properties.get(f"openslide.{name}") or 0) for name in ("mpp-x", "objective-power")
    )
    found = [microns, power and 10 / power]
    if properties.get("openslide.vendor", "generic-tiff") == "generic-tiff":
        found = _in_tiff(path) + found
    return next((each for each in found if _FINEST < each < _COARSEST), None)


def _in_tiff(path: Path) -> list[float]:
    """By its OME description, and by its resolution tag."""
    import tifffile

    from histotopo.images.tiff import ome_pixels

    with suppress(ValueError, ZeroDivisionError), tifffile.TiffFile(path) as file:
        ome, page = ome_pixels(file), file.pages.first
        in_microns = (file.imagej_metadata or {}).get("unit") in ("micron", "um", "µm", "\\u00B5m")
        return [
            float(ome.get("PhysicalSizeX", 0)) * _OME_UNITS.get(ome.get("PhysicalSizeXUnit", "µm"), 0),
            (1 if in_microns else _TIFF_UNITS.get(page.resolutionunit, 0)) / (page.resolution[0] or 1e-9),
        ]
    return []


def span_of(side: int, scanned: float, wanted: float) -> int:
    """How many of a slide's pixels a side go into a tile."""
    if wanted / scanned > _MOST_ENLARGED * (1 + _SAME_SCALE):
        raise UnreadableImage(
            f"it has {scanned:.3g}x and below, and {wanted:g}x would enlarge it by more than a quarter; "
            f"choose a scale that it has, as in --magnification {scanned:.3g}"
        )
    return side if abs(scanned / wanted - 1) < _SAME_SCALE else round(side * scanned / wanted)
