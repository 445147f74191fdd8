"""Confusion matrices, ROC curves, losses, and scores with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from histotopo.evaluation.classification import Predictions
from histotopo.figures.curves import ALONG_CURVES, Stretches, curves_axis
from histotopo.figures.style import (
    ACCENT,
    DECORATION,
    NEUTRAL,
    PALETTE,
    WRONG,
    Colours,
    faded,
    figure,
    literal,
    targets,
)

_MOST_POINTS = 400
CALIBRATION = "On the dotted line, the model is right as often as it says. A larger point holds more images."


def confusion_figure(
    matrix: np.ndarray,
    classes: Sequence[str],
    shares: bool = False,
    guess: str = "Predicted class",
    cell: Sequence[int] | None = None,
    height: int = 400,
) -> go.Figure:
    """A click gives the cell's column as `x` and its row as `y`."""
    names, places = [literal(name) for name in classes], np.arange(len(classes))
    fractions = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
    text = [
        [f"{value:.0%}" if shares else f"{value:,.0f}" for value in row]
        for row in (fractions if shares else matrix)
    ]
    heat = {
        "type": "heatmap",
        "x": places,
        "y": places,
        "z": fractions,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#F7F1F6"], [1, "#C46FB4"]],
        "showscale": False,
        "text": text,
        "texttemplate": "%{text}",
        "textfont": {"size": 16 if len(classes) < 6 else 11, "color": "black"},
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
        "meta": {"x": list(classes), "y": list(classes), "z": (fractions if shares else matrix).tolist()},
    }
    rows, columns = np.divmod(np.arange(matrix.size), len(classes))
    hover = [
        f"{names[row]} taken for {names[column]}: {matrix[row, column]:,.0f}"
        for row, column in zip(rows, columns, strict=True)
    ]
    axis = {
        "tickvals": places.tolist(),
        "ticktext": names,
        "fixedrange": True,
        "showgrid": False,
        "zeroline": False,
    }
    ends = [-0.5, len(classes) - 0.5]
    outline = [
        {
            "type": "rect",
            "name": DECORATION,
            "y0": row - 0.5,
            "y1": row + 0.5,
            "x0": column - 0.5,
            "x1": column + 0.5,
            "line": {"color": PALETTE[1], "width": 3},
        }
        for row, column in ([cell] if cell else [])
    ]
    return figure(
        [heat, targets(columns, rows, 6, text=hover, hoverinfo="text")],
        guess,
        "True class",
        height,
        xaxis=axis | {"range": ends} | ({"tickangle": -30} if len(classes) > 4 else {}),
        yaxis=axis | {"range": ends[::-1]},
        shapes=outline,
        hoverdistance=-1,
    )


def tradeoff_figure(predictions: Predictions, colours: Colours, roc: bool) -> go.Figure:
    """The ROC curve, or precision against recall: of the positive class, or of each against the rest."""
    traces, positive = [], predictions.positive
    for index, name in enumerate(predictions.classes):
        own = predictions.truth == index
        if positive not in (None, index) or own.all() or not own.any():
            continue
        order = np.argsort(-predictions.probabilities[:, index], kind="stable")
        cuts = np.flatnonzero(np.diff(predictions.probabilities[order, index], append=-1))
        cuts = cuts[np.unique(np.linspace(0, len(cuts) - 1, _MOST_POINTS).astype(int))]
        found, called = own[order].cumsum()[cuts], cuts + 1
        recall = found / own.sum()
        x, y = (
            (np.r_[0, (called - found) / (~own).sum()], np.r_[0, recall]) if roc else (recall, found / called)
        )
        traces.append(_line(literal(name), x, y, colours.get(name, NEUTRAL)))
        if not roc and positive is not None:
            traces.append(_line("chance", [0, 1], [own.mean()] * 2, NEUTRAL, "dot"))
    if roc:
        traces.append(_line("chance", [0, 1], [0, 1], NEUTRAL, "dot"))
    titles = (
        ("False alarms (1 − specificity)", "Sensitivity") if roc else ("Sensitivity (recall)", "Precision")
    )
    return figure(traces, *titles, 400, xaxis={"range": [-0.01, 1.01]}, yaxis={"range": [0, 1.02]})


def calibration_figure(bins: pd.DataFrame, positive: str | None) -> go.Figure:
    points = _line("this run", bins["predicted"].to_numpy(), bins["observed"].to_numpy(), ACCENT) | {
        "mode": "lines+markers",
        "marker": {"size": (5 + 15 * np.sqrt(bins["images"] / bins["images"].max())).tolist()},
        "customdata": bins[["images"]].to_numpy(),
        "meta": ["Images"],
        "hovertemplate": "%{customdata[0]} images: %{y:.2f} at %{x:.2f}<extra></extra>",
    }
    x = "Probability of its answer" if positive is None else f"Probability of {literal(positive)}"
    y = "Share that is right" if positive is None else f"Share that is {literal(positive)}"
    ends = {"range": [-0.03, 1.03]}
    return figure(
        [points, _line("calibrated", [0, 1], [0, 1], NEUTRAL, "dot")], x, y, 370, xaxis=ends, yaxis=ends
    )


def loss_figure(losses: Mapping[str, Sequence[float]], model: str) -> go.Figure:
    traces = [
        _line(name, np.arange(1, len(values) + 1), np.array(values), PALETTE[index % len(PALETTE)])
        for index, (name, values) in enumerate(losses.items())
    ]
    step = "Epoch" if model == "topoc-cnn" else "Trees"
    return figure(
        traces, step, "Loss on the training rows", 300, showlegend=True, yaxis={"rangemode": "tozero"}
    )


def along_curves_figure(
    values: np.ndarray, stretches: Stretches, names: pd.Series, title: str, height: int = 380
) -> go.Figure:
    """A bar for each feature that counts. A click gives the feature's place in the vector as `x`."""
    used = np.flatnonzero(values)
    bars = {
        "type": "bar",
        "name": title,
        "x": used,
        "y": values[used],
        "width": 1,
        "marker": {"color": np.where(values[used] > 0, ACCENT, PALETTE[0]).tolist(), "line": {"width": 0}},
        "customdata": names.to_numpy()[used, None].tolist(),
        "meta": ["Feature"],
        "hovertemplate": "%{customdata[0]}: %{y:.3f}<extra></extra>",
    }
    return figure([bars], ALONG_CURVES, title, height, hovermode="x", **curves_axis(stretches))


def trend_figure(scores: pd.DataFrame, x: str, y: str, log: bool = False) -> go.Figure:
    """A line for each column: the first is the method, and the last is chance."""
    traces = [
        _line(
            str(name),
            scores.index.to_numpy(),
            values.to_numpy(),
            ACCENT if index == 0 else PALETTE[index - 1],
        )
        for index, (name, values) in enumerate(scores.items())
    ]
    traces[0] |= {"mode": "lines+markers"}
    traces[-1]["line"] = {"color": NEUTRAL, "dash": "dot"}
    axis = {"type": "log", "tickvals": scores.index.tolist()} if log else {}
    return figure(traces, x, y, 330, xaxis=axis, hovermode="x unified")


def intervals_figure(rows: Sequence[Mapping[str, Any]], title: str, chance: float) -> go.Figure:
    """Each row has a `name`, a `score`, an `interval` or None, and perhaps `control` or `nested` set."""
    scores = np.array([row["score"] for row in rows])
    low, high = np.array([row["interval"] or [row["score"]] * 2 for row in rows]).T
    points = {
        "type": "scatter",
        "mode": "markers",
        "name": title,
        "x": scores,
        "y": [literal(row["name"]) for row in rows],
        "marker": {
            "size": 11,
            "color": [
                NEUTRAL if row.get("control") else PALETTE[1] if row.get("nested") else ACCENT for row in rows
            ],
        },
        "error_x": {
            "array": high - scores,
            "arrayminus": scores - low,
            "color": faded(NEUTRAL, 0.8),
            "thickness": 1.5,
        },
        "customdata": np.c_[low, high],
        "meta": ["Interval's low end", "Interval's high end"],
        "hovertemplate": "%{y}: %{x:.3f}<extra></extra>",
    }
    line = {"type": "line", "x0": chance, "x1": chance, "yref": "paper", "y0": 0, "y1": 1}
    line |= {"line": {"color": WRONG, "dash": "dot", "width": 1}}
    label = {"x": chance, "yref": "paper", "y": 1, "yanchor": "bottom", "text": "chance", "showarrow": False}
    layout = {
        "xaxis": {"range": [0, 1], "showgrid": True},
        "yaxis": {"autorange": "reversed", "type": "category"},
    }
    return figure([points], title, "", 110 + 32 * len(rows), shapes=[line], annotations=[label], **layout)


def _line(name: str, x: Any, y: Any, colour: str, dash: str = "solid") -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": {"color": colour, "dash": dash},
    }
