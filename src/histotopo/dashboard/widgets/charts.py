"""Figures on a page, and saving them."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from histotopo.dashboard.widgets.controls import csv_button
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.figures.saving import figure_table, for_print
from histotopo.figures.style import literal

_PRINT_WIDTH, _PRINT_HEIGHT = 900, 540


def chart(
    figure: go.Figure,
    key: str,
    reading: str = "",
    table: Callable[[], pd.DataFrame] | None = None,
    facts: dict[str, str] | None = None,
    widget: str = "",
    **options: Any,
) -> None:
    """A figure, over the sentence that says how to read it.

    `table` is its data, where its points are not. A saved copy states `facts`, after what is in view.
    """
    # The server never learns of a click on the legend, so what is saved or selected would not follow it.
    figure.update_layout(legend={"itemclick": False, "itemdoubleclick": False})
    config = {"displaylogo": False, "modeBarButtons": [["resetScale2d"]]} | options.pop("config", {})
    with st.container(gap="xxsmall"):
        st.plotly_chart(figure, config=config, key=f"chart-{key}{widget}", **options)
        with st.container(horizontal=True, horizontal_alignment="right", wrap=False, key=f"under-{key}"):
            st.caption(reading, width="stretch")
            save_button(lambda: figure, key, table or (lambda: figure_table(figure)), facts)


def save_button(
    figure: Callable[[], go.Figure],
    key: str,
    table: Callable[[], pd.DataFrame],
    facts: dict[str, str] | None = None,
) -> None:
    if st.button("Save", type="tertiary", icon=":material/download:", key=f"save-{key}"):
        _save(figure(), f"{st.session_state['entry'].id}-{key}", table, _in_view() | (facts or {}))


def _in_view() -> dict[str, str]:
    facts = {"Dataset": st.session_state["entry"].name}
    if view := st.session_state["view"]:
        facts |= {"Magnification": view.selection.magnification, "Filter": ", ".join(view.selection.where)}
    return {name: value for name, value in facts.items() if value}


def clickable(
    figure: go.Figure, key: str, reading: str, chosen: Callable[[dict[str, Any]], None], **options: Any
) -> None:
    """`chosen` gets the point that was clicked, before the page runs again."""

    clicks = st.session_state.setdefault("clicks", {})
    widget = f"-{clicks.get(key, 0)}"  # a fresh one after each click, or a second on one point would undo it

    def on_select() -> None:
        if points := st.session_state[f"chart-{key}{widget}"].selection.points:
            clicks[key] = clicks.get(key, 0) + 1
            chosen(points[0])

    unfaded = {"marker": {"opacity": 1}}
    figure.update_traces(unselected=unfaded, selector=lambda trace: trace.type in ("scatter", "bar"))
    chart(figure, key, reading, widget=widget, on_select=on_select, selection_mode="points", **options)


@dialog("Save this figure", "large")
def _save(figure: go.Figure, name: str, table: Callable[[], pd.DataFrame], facts: dict[str, str]) -> None:
    """Only the browser can draw the file, so Plotly's own button makes it; style.css gives that a label."""
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = st.segmented_control(
            "Format", ["PNG", "SVG"], default="PNG", required=True, label_visibility="collapsed"
        )
        csv_button("Its data, as CSV", lambda: table().assign(**facts), name)
    config = {
        "displayModeBar": True,
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {
            "format": kind.lower(),
            "filename": name,
            "scale": 3 if kind == "PNG" else 1,
        },
        "plotGlPixelRatio": 3,
    }
    with st.container(key=f"print-{kind}"):
        st.plotly_chart(
            for_print(figure, 15, literal(" · ".join(f"{name}: {value}" for name, value in facts.items()))),
            width=_PRINT_WIDTH,
            height=_PRINT_HEIGHT,
            theme=None,
            config=config,
        )
