"""The sidebar of every page: where to go, what to look at, and the jobs."""

from dataclasses import replace

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.server.sharing import SERVING
from histotopo.dashboard.widgets import address, cleaning, controls, job_panels, navigation
from histotopo.dashboard.widgets.copy_link import copy_link
from histotopo.dashboard.widgets.run_choice import visible_runs
from histotopo.dashboard.widgets.view import View, listed, magnification_choices, open_view, part
from histotopo.datasets.dataset import TASKS
from histotopo.datasets.patients import patient_noun
from histotopo.errors import explain
from histotopo.words import plural
from histotopo.workspace.registry import DEMO_ID, Entry, ensure_demo

_POOLING_PAGES = ("curves", "map", "search", "train", "compare")


def show() -> None:
    """Draw the sidebar, and leave its choice for `current_view`."""
    entries = {entry.id: entry for entry in access.visible_entries()}
    entry = st.session_state["entry"] = entries[_dataset_id(entries)]
    with st.sidebar, st.container(gap="xsmall"):
        with st.container(gap="xxsmall", key="pages-list"):
            # The link to Results names its run, so that one that finishes later cannot take its place.
            own = [run.id for run in visible_runs(entry)]
            run = address.current().run if address.current().run in own else next(iter(own), None)
            for page in navigation.PAGES:
                navigation.link(page, **({"run": run} if page == "results" else {}))
        controls.choice(
            "Dataset", "dataset", {id: each.name for id, each in entries.items()}, also=address.NEW_DATASET
        )
        try:
            st.session_state["view"] = _view(entry)
        except Exception as error:
            if (problem := explain(error)) is None:
                raise
            st.session_state.update(view=None, problem=problem)
        if entry.id == DEMO_ID:
            st.caption(
                ":orange-badge[Synthetic] Built to show topology: "
                "the classes have the same stain and as many nuclei, arranged differently."
            )
        cleaning.latest_decision(entry)
        if st.button("Copy link", icon=":material/link:", size="small"):
            copy_link(entry)
        job_panels.in_sidebar()
        st.caption("For research, not diagnosis." + ("" if access.is_owner() else " You are a guest."))


def _dataset_id(entries: dict[str, Entry]) -> str:
    wanted = address.current().dataset
    if wanted in entries:
        return wanted
    if wanted is not None:
        st.toast("The dataset in this link is not here, so another is shown.", duration="long")
    address.change(
        **({} if wanted is None else address.NEW_DATASET), dataset=(first := SERVING.entries()[0].id)
    )
    return first


def _view(entry: Entry) -> View:
    if entry.id == DEMO_ID:
        with st.spinner("Drawing the demo"):
            ensure_demo()
    with st.spinner("Listing the files. On new slides, this finds the tissue first."):
        everything, magnification, task = listed(entry.source), None, None
    if offered := magnification_choices(everything):
        first = SERVING.first_magnification(offered)
        magnification = controls.choice("Magnification", "magnification", offered, first, address.NO_IMAGE)
    if everything.tasks:
        task = controls.choice("Task", "task", TASKS)
    whole, where = part(replace(entry.selection, task=task)), address.current().only
    if whole.extras or where:
        about = "Choose a value, or type a condition such as age>60."
        options = dict.fromkeys([*whole.filters, *where])
        controls.several(
            "Filter", "only", list(options), placeholder="Every image", help=about, accept_new_options=True
        )
    unit = "image"
    if len(whole.units) > 1 and st.session_state["page"] in _POOLING_PAGES:
        titles = {
            name: "Tile" if name == "image" and whole.is_tiles else name.capitalize() for name in whole.units
        }
        if patient_noun(whole.table) == "slide":
            titles.pop("patient", None)
        unit = controls.choice("Unit", "unit", titles, help="Pool each slide's or patient's images into one.")
    view = open_view(entry, replace(whole.selection, magnification=magnification, where=where, unit=unit))
    if mixed := view.dataset.mixed_units:
        st.caption(f":orange[Not scored, for having several labels: {plural(mixed, unit)}.]")
    return view
