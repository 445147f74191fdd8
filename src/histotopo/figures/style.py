"""What every figure shares: colours, words, margins, and escaping."""

import html
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from histotopo.topology.recipe import Recipe

# Okabe and Ito's colour-blind-safe set, less its black and yellow, each of which vanishes on one
# background; then the mid-tones of Paul Tol's muted set.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#7B68C8", "#999933", "#AA4499", "#44AA99", "#CC6677", "#A6761D"),
)
NEUTRAL = "#8A8F98"
ACCENT = "#A23B8F"
WRONG = "#E5382E"
DECORATION = "decoration"  # a trace's `meta`, where it holds no data
UNLABELLED = "unlabelled"
DIMENSIONS = {0: "Components (b0)", 1: "Holes (b1)"}

Colours = dict[str, str]


def colours_for(names: Iterable[str]) -> Colours:
    return {UNLABELLED: NEUTRAL, **dict(zip(names, cycle(PALETTE)))}


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def literal(text: object) -> str:
    """Users' text for a legend, axis or hover, where Plotly would read tags, templates and TeX."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def plural(count: int, noun: str, many: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def grid_title(recipe: Recipe) -> str:
    if recipe.grid == "quantile":
        return "Share of the image filled in"
    if recipe.grid != "fixed":
        return "Position in the image's range"
    return "Threshold on 255 − value (bright first)" if recipe.superlevel else "Threshold (dark pixels first)"


def figure(traces: Sequence[dict[str, Any]], x: str, y: str, height: int, **layout: Any) -> go.Figure:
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


def for_print(drawn: go.Figure, font_size: int) -> go.Figure:
    """Black on white, in a font that every computer has: a saved file cannot bring the page's along."""
    from plotly.io import templates

    return go.Figure(drawn).update_layout(
        template=templates["plotly_white"],
        font={"family": "Arial, Helvetica, sans-serif", "size": font_size, "color": "black"},
        margin_pad=6,
        paper_bgcolor="white",
        plot_bgcolor="white",
    )


def figure_table(drawn: go.Figure) -> pd.DataFrame:
    """What a figure shows, with a row for each point or cell. A line's `meta` can name its `customdata`."""
    parts = []
    for trace in drawn.data:
        if trace.meta == DECORATION:
            continue
        points = {"series": trace.name or None, "x": trace.x, "y": trace.y}
        if trace.type == "heatmap":
            # A matrix is drawn as places and shares, and keeps its names and counts in `meta`.
            cells = trace.meta or trace
            x, y = np.meshgrid(cells["x"], cells["y"])
            points |= {"x": x.ravel(), "y": y.ravel(), "value": np.ravel(cells["z"])}
        elif trace.meta:
            points |= zip(trace.meta, np.transpose(trace.customdata), strict=True)
        parts.append(pd.DataFrame(points))
    table = pd.concat(parts, ignore_index=True).map(lambda v: html.unescape(v) if isinstance(v, str) else v)
    titles = {axis: drawn.layout[f"{axis}axis"].title.text for axis in "xy"}
    table = table.rename(columns={axis: html.unescape(title) for axis, title in titles.items() if title})
    return table.dropna(axis=1, how="all") if len(table) else table


def targets(x: Any, y: Any, size: int, **more: Any) -> dict[str, Any]:
    """Unseen markers that take clicks, which heat maps and lines do not."""
    marker = {"size": size, "symbol": "square", "color": "rgba(0,0,0,0)"}
    trace = {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, "showlegend": False}
    return trace | {"hoverinfo": "none", "meta": DECORATION} | more
