"""Persistence diagrams and barcodes. A click on either gives a bar's dimension, birth and death as
`customdata`."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from histotopo.figures.style import DECORATION, DIMENSIONS, NEUTRAL, PALETTE, figure, targets

LONGEST = 40
_MOST_POINTS = 1500


def diagram_figure(bars: Sequence[np.ndarray], height: int = 330) -> go.Figure:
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
    return figure(traces, "Birth", "Death", height, xaxis={"range": [0, 260]}, yaxis={"range": [0, 262]})


def barcode_figure(bars: Sequence[np.ndarray], height: int = 330) -> go.Figure:
    traces, first = [], 1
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
        first += len(ends)
    y_axis = {"autorange": "reversed", "showticklabels": False, "showgrid": False, "zeroline": False}
    return figure(traces, "Threshold", "The longest bars", height, xaxis={"range": [0, 260]}, yaxis=y_axis)


def _longest(ends: np.ndarray, count: int) -> np.ndarray:
    return ends[np.argsort(ends[:, 0] - ends[:, 1], kind="stable")[:count]]
