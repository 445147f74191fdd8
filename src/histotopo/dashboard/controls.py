"""Controls that several pages share. Each is kept in the URL."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from histotopo.dashboard import navigation
from histotopo.dashboard.text import shown_errors
from histotopo.evaluation.splits import SPLITS, available_splits
from histotopo.features.export import csv_bytes


def bound(key: str) -> dict[str, Any]:
    navigation.remember(key)
    return {"key": key, "bind": "query-params"}


def carried_choice(
    label: str, parameter: str, titles: Mapping[str, str], default: str | None = None, **options: Any
) -> str:
    """A select box whose value, not its title, is in the URL, where links and other pages can set it."""
    wanted, key = st.query_params.get(parameter), f"{parameter}-choice"
    if wanted is not None and wanted not in titles:
        st.toast(f"The {parameter} in this link is not here, so another is shown.", duration="long")
        navigation.set_parameters(**{parameter: None})
    st.session_state[key] = wanted if wanted in titles else default or next(iter(titles))
    return st.selectbox(
        label,
        titles,
        format_func=titles.__getitem__,
        key=key,
        on_change=lambda: navigation.set_parameters(**{parameter: st.session_state[key]}),
        **options,
    )


def switch(label: str, key: str, choices: Sequence[str], **options: Any) -> str:
    """One of a few choices, all in sight. It starts on the first."""
    return st.segmented_control(label, choices, default=choices[0], required=True, **bound(key), **options)


def header_switch(label: str, choices: Sequence[str]) -> str:
    """Beside a page's title, where its choices speak for themselves."""
    return switch(label, label.lower(), choices, label_visibility="collapsed")


def split_choice(table: pd.DataFrame, **options: Any) -> str:
    about = (
        "Split by image, one patient's images are on both sides, and scores are flattered. "
        "With patients held out, they show what to expect of someone new. The dataset's own is its train and "
        "test folders, its table's split column, or BreaKHis's official folds."
    )
    choices = available_splits(table)
    return st.selectbox(
        "Split", choices, format_func=SPLITS.__getitem__, help=about, **bound("split"), **options
    )


def clear_button(label: str, parameter: str, **options: Any) -> None:
    st.button(label, on_click=navigation.set_parameters, kwargs={parameter: None}, **options)


def csv_button(label: str, table: Callable[[], pd.DataFrame], name: str) -> None:
    """The table is made only when the button is pressed."""
    st.download_button(
        label,
        lambda: csv_bytes(table()),
        f"{name}.csv",
        "text/csv",
        key=f"csv-{name}",
        on_click="ignore",
        icon=":material/download:",
        size="small",
    )


def sections(key: str, drawers: Mapping[str, Callable[[], object]]) -> None:
    """Tabs, of which only the open one is drawn."""
    for tab, draw in zip(
        st.tabs(list(drawers), on_change="rerun", **bound(key)), drawers.values(), strict=True
    ):
        if tab.open:
            with tab, shown_errors():
                draw()
