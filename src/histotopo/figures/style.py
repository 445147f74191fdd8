"""What every figure shares: colours, words, margins, and escaping."""

import html
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

from histotopo.topology.recipe import LEVELS_PER_PIXEL, Recipe
from histotopo.topology.vectors import length_unit

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

# Okabe and Ito's colour-blind-safe set, less its black and yellow, each of which vanishes on one
# background; then the mid-tones of Paul Tol's muted set.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#7B68C8", "#999933", "#AA4499", "#44AA99", "#CC6677", "#A6761D"),
)
MOST_CLASSES = len(PALETTE)  # that have a colour of their own
NEUTRAL = "#8A8F98"
ACCENT = "#A23B8F"
WRONG = "#E5382E"
DECORATION = "decoration"  # a trace's `meta`, where it holds no data
UNLABELLED = "unlabelled"
DIMENSIONS = {0: "Components (b0)", 1: "Holes (b1)"}

Colours = dict[str, str]


class Plotted:
    """A result with a `table` and a `plot()`. A notebook shows the figure, and a terminal the table."""

    @property
    def table(self) -> "pd.DataFrame":
        raise NotImplementedError

    def plot(self) -> "go.Figure":
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.table)

    def _ipython_display_(self) -> None:
        self.plot().show()


def colours_for(names: Iterable[str]) -> Colours:
    return {UNLABELLED: NEUTRAL, **dict(zip(names, cycle(PALETTE)))}


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def literal(text: object) -> str:
    """Users' text for a legend, axis or hover, where Plotly would read tags, templates and TeX."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def grid_title(recipe: Recipe, in_microns: bool = False) -> str:
    if recipe.grid == "quantile":
        return "Share of the image filled in"
    if recipe.grid != "fixed":
        return "Position in the image's range"
    if recipe.filtration in LEVELS_PER_PIXEL:
        what = "Discs' radius" if recipe.filtration == "cells" else "Radius by which the shape is grown"
        return f"{what}, in {length_unit(in_microns)}".replace(
            "the shape", "the rest" if recipe.superlevel else "the shape"
        )
    if recipe.filtration != "intensity":
        return f"Threshold on the {recipe.filtration} ({'high' if recipe.superlevel else 'low'} values first)"
    return "Threshold on 255 − value (bright first)" if recipe.superlevel else "Threshold (dark pixels first)"


def figure(traces: Sequence[dict[str, Any]], x: str, y: str, height: int, **layout: Any) -> "go.Figure":
    import plotly.graph_objects as go

    base: dict[str, Any] = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "tracegroupgap": 0},
        "hoverlabel": {"namelength": -1},
        "xaxis": {"title": {"text": x}, "automargin": True},
        "yaxis": {"title": {"text": y}, "automargin": True},
    }
    for name, value in layout.items():
        base[name] = {**base[name], **value} if isinstance(base.get(name), dict) else value
    # Plotly's validation takes longer than the rest of a page; tests/test_figures.py does it instead.
    return go.Figure({"data": list(traces), "layout": base}, _validate=False)


def targets(x: Any, y: Any, size: int, **more: Any) -> dict[str, Any]:
    """Unseen markers that take clicks, which heat maps and lines do not."""
    marker = {"size": size, "symbol": "square", "color": "rgba(0,0,0,0)"}
    trace = {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, "showlegend": False}
    return trace | {"hoverinfo": "none", "meta": DECORATION} | more
