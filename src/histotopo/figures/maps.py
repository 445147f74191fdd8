"""The map, with a point for each image."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from histotopo.datasets.dataset import natural_order
from histotopo.figures.style import (
    ACCENT,
    DECORATION,
    NEUTRAL,
    PALETTE,
    Colours,
    colours_for,
    figure,
    literal,
)

UNKNOWN = "unknown"
_MOST_GROUPS = 24
_WEBGL_FROM = 1500


def map_figure(
    layout: np.ndarray, values: pd.Series, colours: Colours, axes: str, height: int = 480
) -> go.Figure:
    """`values` has one for each point: text to group by, or numbers. `layout` runs from 0 to 1."""
    points = {"type": "scattergl" if len(layout) >= _WEBGL_FROM else "scatter", "mode": "markers"}
    marker = {"size": float(np.clip(150 / len(layout) ** 0.5, 3, 10)), "opacity": 0.85}
    points |= {"unselected": {"marker": {"opacity": 0.85}}}  # type: ignore[dict-item]
    traces: list[dict[str, Any]] = []
    groups = sorted(values.dropna().unique(), key=natural_order)
    if len(groups) > _MOST_GROUPS:
        numbers = pd.to_numeric(values, errors="coerce")
        if values.name != "patient" and numbers.count() == values.count():
            scale = {"color": numbers.to_numpy(float), "colorscale": "Viridis", "showscale": True}
        else:  # too many for a legend; near colours then still show which belong together
            steps = [
                [place / len(PALETTE), colour]
                for index, colour in enumerate(PALETTE)
                for place in (index, index + 1)
            ]
            scale = {
                "color": pd.factorize(values)[0] % len(PALETTE) + 0.5,
                "colorscale": steps,
                "cmin": 0,
                "cmax": len(PALETTE),
            }
        text = values.fillna(UNKNOWN).map(literal).tolist()
        traces.append(
            points
            | {
                "x": layout[:, 0],
                "y": layout[:, 1],
                "marker": marker | scale,
                "text": text,
                "hoverinfo": "text",
                "showlegend": False,
            }
        )
    else:
        colours, named = colours_for(groups) | {UNKNOWN: NEUTRAL} | colours, values.fillna(UNKNOWN)
        for group in dict.fromkeys([*groups, *[UNKNOWN] * values.hasnans]):
            x, y = layout[(named == group).to_numpy()].T
            traces.append(
                points
                | {
                    "x": x,
                    "y": y,
                    "name": literal(group),
                    "marker": marker | {"color": colours[group]},
                    "hoverinfo": "name",
                }
            )
    axis = {"range": [-0.04, 1.04], "showticklabels": False, "showgrid": False, "zeroline": False}
    legend = {"itemsizing": "constant"}
    return figure(
        traces, f"{axes} 1", f"{axes} 2", height, xaxis=axis, yaxis=axis, legend=legend, uirevision=axes
    )


def with_marks(
    drawn: go.Figure, query: np.ndarray | None, near: np.ndarray, polygon: np.ndarray
) -> go.Figure:
    """A star for the chosen image, rings on its nearest neighbours, and the lasso."""
    marks = []
    shared = {"type": drawn.data[0].type, "mode": "markers", "hoverinfo": "skip", "meta": DECORATION}
    if query is not None:
        ring = {"symbol": "circle-open", "size": 13, "color": ACCENT, "line": {"width": 2}}
        star = {"symbol": "star", "size": 20, "color": ACCENT, "line": {"width": 1, "color": "white"}}
        marks.append(shared | {"x": near[:, 0], "y": near[:, 1], "name": "its nearest", "marker": ring})
        marks.append(shared | {"x": query[:1], "y": query[1:], "name": "this image", "marker": star})
    if len(polygon):
        x, y = np.array([*polygon, polygon[0]]).T
        marks.append(
            shared
            | {"x": x, "y": y, "mode": "lines", "line": {"color": ACCENT, "dash": "dot"}, "showlegend": False}
        )
    return drawn.add_traces(marks)
