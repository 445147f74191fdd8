"""Persistence diagrams and barcodes. A click on either gives a bar's dimension, birth and death as
`customdata`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from histotopo.figures.style import ACCENT, DECORATION, DIMENSIONS, NEUTRAL, PALETTE, figure, targets

LONGEST = 40
_MOST_POINTS = 1500


def diagram_figure(
    bars: Sequence[np.ndarray], height: int = 330, marked: Sequence[int] | None = None
) -> go.Figure:
    """`bars` holds births and deaths for each dimension. Of very many, the longest-lived are drawn."""
    diagonal = {
        "type": "scatter",
        "mode": "lines",
        "x": [0, 256],
        "y": [0, 256],
        "line": {"color": NEUTRAL, "width": 1},
    }
    traces = [diagonal | {"hoverinfo": "skip", "showlegend": False, "meta": DECORATION}]
    for dimension, ends in enumerate(bars):
        ends = _longest(np.unique(ends, axis=0), _MOST_POINTS)
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": DIMENSIONS[dimension],
                "x": ends[:, 0],
                "y": ends[:, 1],
                "customdata": [[dimension, *bar] for bar in ends.tolist()],
                "marker": {"color": PALETTE[dimension], "size": 5},
                "hovertemplate": "born at %{x}, dies at %{y}<extra></extra>",
            }
        )
    if marked:
        traces.append(_ring([marked[1]], [marked[2]]))
    return figure(traces, "Birth", "Death", height, xaxis={"range": [0, 260]}, yaxis={"range": [0, 262]})


def barcode_figure(
    bars: Sequence[np.ndarray], height: int = 330, marked: Sequence[int] | None = None
) -> go.Figure:
    traces, first, rings = [], 1, []
    for dimension, ends in enumerate(bars):
        ends = _longest(ends, LONGEST // 2)
        places = first + np.arange(len(ends))
        x, y = np.c_[ends, np.full(len(ends), np.nan)].ravel(), places.repeat(3)
        line = {"color": PALETTE[dimension], "width": 3}
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": DIMENSIONS[dimension],
                "x": x,
                "y": y,
                "line": line,
                "hoverinfo": "skip",
            }
        )
        along = np.linspace(ends[:, 0], ends[:, 1], 12, axis=1).ravel()
        named = [[dimension, *bar] for bar in ends.repeat(12, axis=0).tolist()]
        hover = "born at %{customdata[1]}, dies at %{customdata[2]}<extra></extra>"
        traces.append(
            targets(along, places.repeat(12), 5, customdata=named, hovertemplate=hover, hoverinfo="all")
        )
        if marked and marked[0] == dimension and len(own := places[(ends == marked[1:]).all(axis=1)]):
            rings = [_ring([marked[1]] * len(own), own)]
        first += len(ends)
    y_axis = {"autorange": "reversed", "showticklabels": False, "showgrid": False, "zeroline": False}
    return figure(
        traces + rings, "Threshold", "The longest bars", height, xaxis={"range": [0, 260]}, yaxis=y_axis
    )


def _ring(x: Any, y: Any) -> dict[str, Any]:
    """Around the bar whose dimension, birth and death are `marked`."""
    marker = {"symbol": "circle-open", "size": 15, "color": ACCENT, "line": {"width": 3}}
    return targets(x, y, 0, marker=marker, hoverinfo="skip", name="chosen")


def _longest(ends: np.ndarray, count: int) -> np.ndarray:
    return ends[np.argsort(ends[:, 0] - ends[:, 1], kind="stable")[:count]]
