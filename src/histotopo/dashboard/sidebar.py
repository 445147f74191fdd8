"""The sidebar of every page: where to go, what to look at, and what is running."""

import os

import streamlit as st

from histotopo.dashboard import jobs, navigation
from histotopo.dashboard.launch import FIRST_DATASET
from histotopo.dashboard.view import View, listed, open_view
from histotopo.datasets.dataset import ALL, TASKS
from histotopo.errors import InputError
from histotopo.workspace.registry import DEMO_ID, Entry, demo_entry, ensure_demo, list_entries


def show() -> None:
    """Draw the sidebar, and leave its choice for `current_view`."""
    entries = {entry.id: entry for entry in [*list_entries(), demo_entry()]}
    entry = st.session_state["entry"] = entries[_dataset_id(entries)]
    with st.sidebar:
        with st.container(gap=None):
            for page in navigation.PAGES:
                navigation.link(page)
        st.session_state["dataset-choice"] = entry.id
        st.selectbox(
            "Dataset",
            entries,
            format_func=lambda id: entries[id].name,
            key="dataset-choice",
            on_change=_choose,
        )
        try:
            st.session_state["view"] = _selection(entry)
        except InputError as error:
            st.session_state.update(view=None, problem=error)
        if entry.id == DEMO_ID:
            st.caption(":orange-badge[Synthetic] These images are generated. They show no real tissue.")
        jobs.running_in_sidebar()
        st.caption("For research, not diagnosis.")


def _dataset_id(entries: dict[str, Entry]) -> str:
    wanted = st.query_params.get("dataset")
    if wanted in entries:
        return wanted
    if wanted is not None:
        st.toast("The dataset in this link is not here any more, so another is shown.", duration="long")
    first = os.environ.get(FIRST_DATASET, "")
    chosen = first if first in entries else DEMO_ID
    navigation.set_parameters(dataset=chosen, image=None)
    return chosen


def _choose() -> None:
    navigation.set_parameters(dataset=st.session_state["dataset-choice"], image=None)


def _selection(entry: Entry) -> View:
    if entry.id == DEMO_ID:
        with st.spinner("Drawing the demo"):
            ensure_demo()
    whole = listed(entry.source)
    magnification = task = None
    if magnifications := whole.magnifications:
        several = len(magnifications) > 1 or whole.table["magnification"].hasnans
        magnification = st.selectbox(
            "Magnification",
            [*magnifications, ALL] if several else magnifications,
            key="magnification",
            bind="query-params",
            on_change=navigation.set_parameters,
            kwargs={"image": None},
        )
    if whole.tasks:
        task = st.selectbox(
            "Task", whole.tasks, format_func=TASKS.__getitem__, key="task", bind="query-params"
        )
    return open_view(entry, magnification, task)
