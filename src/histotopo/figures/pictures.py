"""Figures drawn over a picture: a box on an image, and a heat map on a slide."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from histotopo.datasets.tiles import Slide
from histotopo.figures.style import figure, literal, targets
from histotopo.images.thumbnail import BOX_COLOUR, data_url, thumbnail

_BARE = {"visible": False}


def _over(
    jpeg: bytes, width: int, height: int, traces: list[dict[str, Any]], tall: int, **layout: Any
) -> go.Figure:
    picture = {
        "source": data_url(jpeg),
        "xref": "x",
        "yref": "y",
        "x": 0,
        "y": 0,
        "sizex": width,
        "sizey": height,
    }
    return figure(
        traces,
        "x, in pixels",
        "y, in pixels",
        tall,
        images=[picture | {"sizing": "stretch", "layer": "below"}],
        xaxis=_BARE | {"range": [0, width], "constrain": "domain"},
        yaxis=_BARE | {"range": [height, 0], "scaleanchor": "x", "constrain": "domain"},
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        **layout,
    )


def _square(x: int, y: int, side: int, colour: str) -> dict[str, Any]:
    return {
        "type": "rect",
        "x0": x,
        "y0": y,
        "x1": x + side,
        "y1": y + side,
        "line": {"color": colour, "width": 3},
    }


def box_figure(jpeg: bytes, width: int, height: int, corner: tuple[int, int], side: int) -> go.Figure:
    return _over(
        jpeg,
        width,
        height,
        [targets([0, width], [0, height], 1)],
        280,
        shapes=[_square(*corner, side, BOX_COLOUR)],
        dragmode="select",
        selectdirection="any",
    )


def under_evidence(rgb: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The tissue in gray, tinted orange where it speaks for a class and blue where against."""
    strength = np.abs(evidence) / max(float(np.quantile(np.abs(evidence), 0.98)), 1e-12)
    tint, share = np.where(evidence[..., None] > 0, (255, 140, 0), (0, 120, 255)), 0.7 * strength.clip(0, 1)
    return ((1 - share)[..., None] * rgb.mean(axis=2, keepdims=True) + share[..., None] * tint).astype(
        np.uint8
    )


def evidence_figure(rgb: np.ndarray, evidence: np.ndarray, sentence: str) -> go.Figure:
    height, width = evidence.shape
    picture = thumbnail(under_evidence(rgb, evidence), 1600)
    drawn = _over(picture, width, height, [targets([0, width], [0, height], 1)], 480)
    return drawn.update_layout(title={"text": literal(sentence), "font": {"size": 13}}, margin_t=40)


def heat_figure(
    jpeg: bytes, slide: Slide, tiles: pd.DataFrame, title: str, opacity: float, ends: tuple[float, float]
) -> go.Figure:
    """For print. `tiles` has `x`, `y` and `value`, and one without a value is hatched."""
    places, values, span = tiles[["x", "y"]].to_numpy(), tiles["value"].to_numpy(), slide.span
    corner = places.min(axis=0)
    columns, rows = ((places - corner) // span).T
    grid = np.full((rows.max() + 1, columns.max() + 1), np.nan, np.float32)
    grid[rows, columns] = values
    heat = {
        "type": "heatmap",
        "name": literal(title),
        "x": corner[0] + (np.arange(grid.shape[1]) + 0.5) * span,
        "y": corner[1] + (np.arange(grid.shape[0]) + 0.5) * span,
        "z": grid,
        "zmin": ends[0],
        "zmax": ends[1],
        "colorscale": "Viridis",
        "opacity": opacity,
        "colorbar": {"title": {"text": literal(title), "side": "right"}, "thickness": 12},
        "hoverinfo": "skip",
    }
    strokes = np.array(
        [[0, 0.5], [0.5, 0], [np.nan] * 2, [0, 1], [1, 0], [np.nan] * 2, [0.5, 1], [1, 0.5], [np.nan] * 2]
    )
    across, down = (places[np.isnan(values), None] + span * strokes).reshape(-1, 2).T
    hatching = targets(
        across, down, 0, mode="lines", line={"color": "#333", "width": 1}, hoverinfo="skip", name="unfamiliar"
    )
    return _over(jpeg, slide.width, slide.height, [heat, hatching], 540)
