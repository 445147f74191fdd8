"""Regions drawn on a slide, from QuPath's GeoJSON or ASAP's XML."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from histotopo.errors import InputError

SUFFIXES = (".geojson", ".json", ".xml")
MAX_BYTES = 200 * 2**20


class Region(NamedTuple):
    shape: Any  # shapely's, in the slide's own pixels
    label: str | None


def read_annotations(path: Path, origin: Sequence[int] = (0, 0)) -> list[Region]:
    """Areas only, the largest first. GeoJSON counts from `origin`, the corner of what was scanned."""
    import shapely

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than {MAX_BYTES // 2**20} MB. Export the annotations alone.")
    try:
        found = _asap(path) if path.suffix.lower() == ".xml" else _geojson(path, origin)
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        ElementTree.ParseError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(
            f"{path.name} is neither QuPath's GeoJSON nor ASAP's XML, or it is damaged."
        ) from error
    valid = (Region(shapely.make_valid(shape, method="structure"), label) for shape, label in found)
    return sorted((each for each in valid if each.shape.area), key=lambda each: -each.shape.area)


def geojson_features(path: Path) -> list[dict[str, Any]]:
    document = json.loads(path.read_bytes())
    return document if isinstance(document, list) else document.get("features", [document])


def class_of(feature: dict[str, Any]) -> str | None:
    stated = (feature.get("properties") or {}).get("classification") or {}
    return (
        stated
        if isinstance(stated, str)
        else stated.get("name") or ": ".join(stated.get("names", ())) or None
    )


def _geojson(path: Path, origin: Sequence[int]) -> list[Region]:
    import shapely

    features: list[dict[str, Any]] = [
        {"properties": {}} | {k: v for k, v in each.items() if v} for each in geojson_features(path)
    ]
    drawn = [each for each in features if each["properties"].get("objectType") not in ("cell", "detection")]
    classified = any(map(class_of, drawn))
    return [
        Region(
            shapely.transform(
                shapely.geometry.shape(each.get("geometry", each)), lambda points: points + origin
            ),
            class_of(each)
            if classified or each["properties"].get("objectType") == "tile"
            else each["properties"].get("name"),
        )
        for each in drawn
    ]


def _asap(path: Path) -> list[Region]:
    import shapely

    root, found = ElementTree.parse(path).getroot(), []
    if root.tag != "ASAP_Annotations":
        raise ValueError(root.tag)
    for each in root.iter("Annotation"):
        # ASAP writes numbers as the computer's language has them.
        points = [
            [float(point.attrib[axis].replace(",", ".")) for axis in "XY"]
            for point in each.iter("Coordinate")
        ]
        if each.get("Type") in ("Polygon", "Spline", "Rectangle") and len(points) > 2:
            group = each.get("PartOfGroup", "None")
            found.append(Region(shapely.Polygon(points), None if group == "None" else group))
    return found


def region_at(regions: Sequence[Region], points: np.ndarray) -> np.ndarray:
    """For each point, the smallest region that holds it; or -1."""
    import shapely

    found = np.full(len(points), -1)
    region, point = shapely.STRtree(shapely.points(points)).query(
        np.array([each.shape for each in regions], object), "intersects"
    )
    np.maximum.at(found, point, region)
    return found


def outlines(region: Region) -> list[list[list[float]]]:
    """Its rings, holes included."""
    import shapely

    rings = shapely.get_rings(shapely.get_parts(region.shape.simplify(1)))
    return [shapely.get_coordinates(ring).round().tolist() for ring in rings]
