"""Tile results for QuPath."""

import json
from collections.abc import Sequence

import pandas as pd


def tile_geojson(tiles: pd.DataFrame, span: int, measurement: str, origin: Sequence[int] = (0, 0)) -> bytes:
    """`tiles` has `x`, `y` and `value`, and perhaps `predicted`. QuPath counts from `origin`."""
    features = []
    for tile in tiles.to_dict("records"):
        x, y = tile["x"] - origin[0], tile["y"] - origin[1]
        properties = {
            "objectType": "tile",
            "measurements": {} if pd.isna(tile["value"]) else {measurement: tile["value"]},
        }
        if "predicted" in tile:
            properties["name"] = tile["standing"]
            if not pd.isna(tile["predicted"]):
                properties["classification"] = {"name": tile["predicted"]}
        ring = [[x, y], [x + span, y], [x + span, y + span], [x, y + span], [x, y]]
        features.append(
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [ring]},
                "properties": properties,
            }
        )
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def holds_only_tiles(data: bytes) -> bool:
    """Whether a file is as `tile_geojson` wrote it, with nothing that a user has drawn since."""
    return 0 < data.count(b'"Feature"') == data.count(b'"properties": {"objectType": "tile"')
