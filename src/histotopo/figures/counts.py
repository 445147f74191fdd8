"""How a dataset's images are spread over classes, patients and magnifications."""

import pandas as pd
import plotly.graph_objects as go

from histotopo.datasets.dataset import natural_order
from histotopo.figures.style import UNLABELLED, Colours, figure, literal

MOST_BARS = 150


def counts_figure(table: pd.DataFrame, by: str, title: str, colours: Colours, height: int = 260) -> go.Figure:
    """Images for each value of the column `by`, stacked by class. Of very many, the largest only."""
    labels = table["label"].fillna(UNLABELLED)
    groups = labels if by == "label" else table[by].fillna("unknown")
    shown = groups.value_counts().index[:MOST_BARS]
    counts = pd.DataFrame({"label": labels, "group": groups})[groups.isin(shown)].value_counts()
    traces = [
        {
            "type": "bar",
            "name": literal(label),
            "x": [literal(group) for group in counts[label].index],
            "y": counts[label].to_numpy(),
            "marker": {"color": colours[label]},
            "showlegend": by != "label",
        }
        for label in sorted(counts.index.unique("label"), key=natural_order)
    ]
    order = [literal(group) for group in sorted(shown, key=natural_order)]
    axis = {"type": "category", "categoryorder": "array", "categoryarray": order}
    return figure(
        traces, title, "Images", height, barmode="stack", xaxis=axis, legend={"traceorder": "normal"}
    )
