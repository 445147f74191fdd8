"""Tile results for QuPath."""

import json

import pandas as pd


def tile_geojson(tiles: pd.DataFrame, span: int, measurement: str) -> bytes:
    """`tiles` has `x`, `y` and `value`, and perhaps `predicted`. Positions are in the slide's own pixels."""
    features = []
    for tile in tiles.to_dict("records"):
        x, y = tile["x"], tile["y"]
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
