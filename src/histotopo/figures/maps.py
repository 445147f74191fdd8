"""The map, with a point for each image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from pandas.api.types import is_numeric_dtype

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
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "triangle-down", "star")
_MOST_GROUPS = 48  # in a legend
_MOST_NUMBERS = 6  # that are taken for categories
_WEBGL_FROM = 1500


def groups_of(values: pd.Series) -> pd.Series | None:
    """Each point's entry in the legend; or None where a colour scale serves, or there are too many."""
    if is_numeric_dtype(values):
        if values.nunique() > _MOST_NUMBERS:
            return None
        values = values.map("{:g}".format, na_action="ignore").astype("str")
    return values.fillna(UNKNOWN) if values.nunique() <= _MOST_GROUPS else None


def map_figure(
    layout: np.ndarray,
    values: pd.Series,
    colours: Colours,
    axes: str,
    height: int = 480,
    hidden: Sequence[str] = (),
) -> go.Figure:
    """`values` has one for each point: text to group by, or numbers. `layout` runs from 0 to 1."""
    marker = {"size": float(np.clip(150 / len(layout) ** 0.5, 3, 10)), "opacity": 0.85}

    def points(rows: Any, look: dict[str, Any], **more: Any) -> dict[str, Any]:
        kind = "scattergl" if len(layout) >= _WEBGL_FROM else "scatter"
        trace = {
            "type": kind,
            "mode": "markers",
            "x": layout[rows, 0],
            "y": layout[rows, 1],
            "marker": marker | look,
        }
        return trace | {"unselected": {"marker": {"opacity": 0.85}}} | more

    known = values.notna().to_numpy()
    if (named := groups_of(values)) is not None:
        groups = sorted(named.unique(), key=lambda group: (group == UNKNOWN, natural_order(group)))
        colours = colours_for(groups) | {UNKNOWN: NEUTRAL} | colours
        alike = Counter[str]()
        traces = []
        for group in groups:  # those that have to share a colour differ in shape
            look: dict[str, Any] = {
                "color": colours[group],
                "symbol": _SYMBOLS[alike[colours[group]] % len(_SYMBOLS)],
            }
            alike[colours[group]] += 1
            if group not in hidden:
                traces.append(
                    points(
                        (named == group).to_numpy(),
                        look,
                        name=literal(group),
                        hoverinfo="name",
                        showlegend=True,
                    )
                )
    else:
        if is_numeric_dtype(values):
            bar = {"title": {"text": literal(values.name), "side": "right"}, "thickness": 12}
            look = {
                "color": values[known].to_numpy(float),
                "colorscale": "Viridis",
                "showscale": True,
                "colorbar": bar,
            }
        else:  # too many for a legend; like marks then still show which belong together
            turn, place = np.divmod(pd.factorize(values[known])[0], len(PALETTE))
            look = {
                "color": np.take(PALETTE, place).tolist(),
                "symbol": np.take(_SYMBOLS, turn, mode="wrap").tolist(),
            }
        traces = [
            points(known, look, text=values[known].map(literal).tolist(), hoverinfo="text", showlegend=False)
        ]
        if not known.all():
            traces.insert(0, points(~known, {"color": NEUTRAL}, name=UNKNOWN, hoverinfo="name"))
    axis = {"range": [-0.04, 1.04], "showticklabels": False, "showgrid": False, "zeroline": False}
    legend: dict[str, Any] = {"itemsizing": "constant"}
    if len(traces) > len(PALETTE):
        legend |= {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"}
    return figure(traces, f"{axes} 1", f"{axes} 2", height, xaxis=axis, yaxis=axis, legend=legend)


@dataclass(frozen=True, eq=False)
class Marks:
    """Each is (points, 2), and may be empty."""

    image: np.ndarray  # a star
    near: np.ndarray  # rings on its nearest neighbours, or on what a lasso took in on another layout
    lasso: np.ndarray


def with_marks(drawn: go.Figure, marks: Marks) -> go.Figure:
    """A click on the chart hides the star and the rings, and marks the clicked point in their place."""
    shared: dict[str, Any] = {
        "type": drawn.data[0].type if drawn.data else "scatter",
        "mode": "markers",
        "hoverinfo": "skip",
    }
    shared |= {"meta": DECORATION, "showlegend": False, "unselected": {"marker": {"opacity": 0}}}
    looks = (
        (
            marks.near,
            {"marker": {"symbol": "circle-open", "size": 13, "color": ACCENT, "line": {"width": 2}}},
        ),
        (
            marks.image,
            {
                "marker": {
                    "symbol": "star",
                    "size": 20,
                    "color": ACCENT,
                    "line": {"width": 1, "color": "white"},
                }
            },
        ),
        (np.r_[marks.lasso, marks.lasso[:1]], {"mode": "lines", "line": {"color": ACCENT, "dash": "dot"}}),
    )
    return drawn.add_traces([shared | {"x": at[:, 0], "y": at[:, 1]} | look for at, look in looks if len(at)])
