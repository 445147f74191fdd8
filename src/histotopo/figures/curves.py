"""Betti curves: bands per class, and whole vectors laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from histotopo.features.bands import Band
from histotopo.figures.style import (
    DECORATION,
    DIMENSIONS,
    NEUTRAL,
    Colours,
    faded,
    figure,
    grid_title,
    literal,
)
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import CHANNELS, Recipe
from histotopo.topology.vectors import grid_points
from histotopo.words import plural

ALONG_CURVES = "Thresholds, low to high in each"
Stretches = Sequence[tuple[str, int]]

_DASHES = ("dot", "dash", "dashdot", "longdash")


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    values: np.ndarray
    colour: str


def bands_figure(
    bands: Sequence[Band],
    recipe: Recipe,
    colours: Colours,
    singles: Sequence[Line] = (),
    height: int = 470,
    in_microns: bool = False,
) -> go.Figure:
    """`recipe` has one channel and one dimension."""
    x = grid_points(recipe, in_microns)
    fills = [_fill(x, band, colours[band.name]) for band in bands]
    lines = [_median(x, band, colours[band.name]) for band in bands]
    lines += [_line(x, single, 1.5, _DASHES[index % len(_DASHES)]) for index, single in enumerate(singles)]
    return figure(
        fills + lines,
        grid_title(recipe, in_microns),
        f"{DIMENSIONS[recipe.dimensions[0]]}, {literal(recipe.channels[0])}"
        + (" channel" if recipe.channels[0] in CHANNELS else ""),
        height,
        hovermode="x unified",
        xaxis={"hoverformat": ".4~r"},
        yaxis={"rangemode": "tozero"},
        # Plotly draws everything twice where a margin has to grow. Three names fill a legend's row.
        margin={"l": 76, "b": 64, "t": 24 + 20 * -(-len(lines) // 3)},
    )


def with_ranges(drawn: go.Figure, recipe: Recipe, ranges: Sequence[dict[str, Any]]) -> go.Figure:
    """Shade the stretches of a band's one curve where a test found that the classes differ."""
    x = np.asarray(drawn.data[-1].x if drawn.data else grid_points(recipe))
    inside, half = np.zeros(len(x), bool), (x[1] - x[0]) / 2
    for each in ranges:
        if each["curve"] == recipe.curves[0].name:
            inside |= (x > each["from"] - half) & (x < each["to"] + half)
    look = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    drawn.layout.shapes = [
        look
        | {
            "x0": max(x[0], x[start] - half),
            "x1": min(x[-1], x[end - 1] + half),
            "fillcolor": faded(NEUTRAL, 0.18),
        }
        for start, end in np.flatnonzero(np.diff(np.r_[False, inside, False])).reshape(-1, 2)
    ]
    return drawn


def _fill(x: np.ndarray, band: Band, colour: str) -> dict[str, Any]:
    name = literal(band.name)
    return {
        "type": "scatter",
        "mode": "none",
        "meta": DECORATION,
        "legendgroup": name,
        "x": np.r_[x, x[::-1]],
        "y": np.r_[band.high, band.low[::-1]],
        "fill": "toself",
        "fillcolor": faded(colour, 0.2),
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _median(x: np.ndarray, band: Band, colour: str) -> dict[str, Any]:
    name = literal(band.name)
    counts = plural(band.images, band.unit)
    if band.patients and band.noun != band.unit:
        counts += f", {plural(band.patients, band.noun)}"
    return _line(x, Line(band.name, band.median, colour), 2.5) | {
        "name": f"{name} ({counts})",
        "legendgroup": name,
        "showlegend": True,
        "customdata": np.c_[band.low, band.high],
        "meta": ["Band's low edge", "Band's high edge"],
        "hovertemplate": name
        + ": %{y:,.4~r} (%{customdata[0]:,.4~r} to %{customdata[1]:,.4~r})<extra></extra>",
    }


def vectors_figure(query: Line, others: Sequence[Line], stretches: Stretches, height: int = 300) -> go.Figure:
    """A query's vector over its neighbours', as in THIR's figures 5 and 6."""
    x = np.arange(len(query.values))
    traces = [_line(x, other, 1.2) | {"opacity": 0.75} for other in others] + [_line(x, query, 3)]
    return figure(traces, ALONG_CURVES, "Value", height, **curves_axis(stretches))


def stretches_of(method: Method, widths: Sequence[int]) -> Stretches:
    """The parts of a vector, with their lengths: a recipe's curves, or a blend's blocks."""
    if isinstance(method, Recipe):
        return [(curve.name.replace("_", " "), method.points) for curve in method.curves]
    return [(part.name or "embedding", width) for part, width in zip(method.parts, widths, strict=True)]


def curves_axis(stretches: Stretches) -> dict[str, Any]:
    """Layout for an x axis that runs through a whole vector: a named stretch for each curve."""
    names, sizes = zip(*stretches, strict=True)
    ends = np.cumsum(sizes)
    starts = ends - sizes
    divider = {
        "type": "line",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": faded(NEUTRAL, 0.5), "width": 1},
    }
    return {
        "xaxis": {
            "tickvals": ((starts + ends - 1) / 2).tolist(),
            "ticktext": names,
            "range": [-0.5, int(ends[-1]) - 0.5],
        },
        "meta": list(stretches),
        "shapes": [divider | {"x0": start - 0.5, "x1": start - 0.5} for start in starts[1:].tolist()],
    }


def _line(x: np.ndarray, line: Line, width: float, dash: str = "solid") -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": line.values,
        "name": literal(line.name),
        "line": {"color": line.colour, "width": width, "dash": dash},
        "hovertemplate": literal(line.name) + ": %{y:,.4~r}<extra></extra>",
    }
