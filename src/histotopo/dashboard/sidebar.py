"""The sidebar of every page: where to go, what to look at, and what is running."""

import streamlit as st

from histotopo.dashboard import access, jobs, links, navigation
from histotopo.dashboard.controls import bound
from histotopo.dashboard.sharing import SERVING
from histotopo.dashboard.view import View, listed, magnification_choices, open_view
from histotopo.datasets.dataset import TASKS
from histotopo.errors import explain
from histotopo.workspace.registry import DEMO_ID, Entry, ensure_demo


def show() -> None:
    """Draw the sidebar, and leave its choice for `current_view`."""
    entries = {entry.id: entry for entry in access.visible_entries()}
    entry = st.session_state["entry"] = entries[_dataset_id(entries)]
    with st.sidebar, st.container(gap="xsmall"):
        with st.container(gap="xxsmall", key="pages-list"):
            for page in navigation.PAGES:
                navigation.link(page)
        st.session_state["dataset-choice"] = entry.id
        st.selectbox(
            "Dataset",
            entries,
            format_func=lambda id: entries[id].name,
            key="dataset-choice",
            on_change=lambda: navigation.set_dataset(st.session_state["dataset-choice"]),
        )
        try:
            st.session_state["view"] = _selection(entry)
        except Exception as error:
            if (problem := explain(error)) is None:
                raise
            st.session_state.update(view=None, problem=problem)
        if entry.id == DEMO_ID:
            st.caption(":orange-badge[Synthetic] Generated images, with no real tissue.")
        jobs.running_in_sidebar()
        if st.button("Copy link", icon=":material/link:", size="small"):
            links.copy_link(entry)
        st.caption("For research, not diagnosis." + ("" if access.is_owner() else " You are a guest."))


def _dataset_id(entries: dict[str, Entry]) -> str:
    wanted = st.query_params.get("dataset")
    if wanted in entries:
        return wanted
    if wanted is not None:
        st.toast("The dataset in this link is not here, so another is shown.", duration="long")
    chosen = SERVING.entries()[0].id
    if wanted is None:
        navigation.set_parameters(dataset=chosen)
    else:
        navigation.set_dataset(chosen)
    return chosen


def _selection(entry: Entry) -> View:
    if entry.id == DEMO_ID:
        with st.spinner("Drawing the demo"):
            ensure_demo()
    whole = listed(entry.source)
    magnification = task = None
    if offered := magnification_choices(whole):
        magnification = st.selectbox(
            "Magnification",
            offered,
            offered.index(SERVING.first_magnification(offered)),
            on_change=navigation.set_parameters,
            kwargs={"image": None},
            **bound("magnification"),
        )
    if whole.tasks:
        task = st.selectbox("Task", whole.tasks, format_func=TASKS.__getitem__, **bound("task"))
    where = whole.filters and st.multiselect(
        "Filter", whole.filters, placeholder="Every image", wrap=True, **bound("only")
    )
    return open_view(entry, magnification, task, tuple(where))
