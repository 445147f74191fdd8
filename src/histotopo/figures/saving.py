"""A figure as it is saved: for print, or as a table."""

import html

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from histotopo.figures.style import DECORATION


def for_print(drawn: go.Figure, font_size: int, caption: str = "") -> go.Figure:
    """Black on white, in a font that every computer has: a saved file cannot bring the page's along."""
    from plotly.io import templates

    printed = go.Figure(drawn)
    printed.layout.shapes = [shape for shape in printed.layout.shapes if shape.name != DECORATION]
    if caption:
        place = {
            "x": 0.01,
            "y": 0.01,
            "yref": "container",
            "yanchor": "bottom",
            "font": {"size": font_size - 3},
        }
        printed.update_layout(title={"text": caption, **place}, margin_b=7 * font_size)
    return printed.update_layout(
        template=templates["plotly_white"],
        font={"family": "Arial, Helvetica, sans-serif", "size": font_size, "color": "black"},
        showlegend=None,  # a small figure leans on its page's
        margin_pad=6,
        paper_bgcolor="white",
        plot_bgcolor="white",
    )


def figure_table(drawn: go.Figure) -> pd.DataFrame:
    """What a figure shows, with a row for each point or cell. A trace's `meta` can name its `customdata`."""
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
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts, ignore_index=True).map(lambda v: html.unescape(v) if isinstance(v, str) else v)
    if drawn.layout.meta:  # the axis runs through a whole vector, whose stretches these are
        names, sizes = zip(*drawn.layout.meta, strict=True)
        places = table.pop("x").to_numpy()
        table.insert(1, "Curve", np.repeat(names, sizes)[places])
        table.insert(2, "Step", np.concatenate(list(map(np.arange, sizes)))[places])
    titles = {axis: drawn.layout[f"{axis}axis"].title.text or "Name" for axis in "xy"}
    table = table.rename(columns={axis: html.unescape(title) for axis, title in titles.items()})
    return table.dropna(axis=1, how="all")
