"""Add and manage datasets, see what is in them, and extract their topology."""

from functools import partial

import streamlit as st

from histotopo.dashboard import access, adding, contents, gallery, manage, navigation
from histotopo.dashboard.controls import sections
from histotopo.dashboard.extraction import cached_features, extraction_panel
from histotopo.dashboard.text import plain, shown_errors
from histotopo.dashboard.view import current_view
from histotopo.features.measures import measures_of
from histotopo.features.presets import USUAL
from histotopo.workspace.registry import DEMO_ID

entry = st.session_state["entry"]
with st.container(horizontal=True, vertical_alignment="center"):
    st.title(plain(entry.name), width="stretch")
    if access.is_owner() and st.button(
        "Add a dataset", type="primary" if entry.id == DEMO_ID else "secondary", icon=":material/add:"
    ):
        adding.add_dataset()
    if access.is_owner() and entry.id != DEMO_ID:
        if st.button("Rename or change", icon=":material/edit:"):
            adding.edit_dataset(entry)
        if st.button("Remove", icon=":material/delete:"):
            manage.remove_dataset(entry)

body = st.container()
if access.is_owner():
    manage.cache_panel()  # first, so that a damaged cache can be cleared whatever it breaks

with body, shown_errors():
    view = current_view()
    features = cached_features(view)
    dataset = features.dataset if features else view.dataset
    table = dataset.table
    levels = [str(level.role) for level in dataset.levels if not dataset.tasks]
    how = f", with folders read as {' / '.join(levels)}" * any(role != "ignore" for role in levels)
    st.caption(
        f"{dataset.layout}{how}." + f" In {plain(dataset.root)}" * (access.is_owner() and not view.is_demo)
    )

    numbers, status = st.columns([5, 4], vertical_alignment="center")
    with numbers, st.container(horizontal=True):
        part = len(view.dataset) < len(view.whole)
        about = "The sidebar's magnification or filter leaves out the rest." if part else None
        st.metric("Images", f"{len(dataset):,}" + f" of {len(view.whole):,}" * part, help=about)
        st.metric("Classes", len(dataset.classes))
        st.metric("Patients", f"{table['patient'].nunique():,}" if table["patient"].count() else "unknown")
        st.metric("Skipped files", f"{len(dataset.skipped):,}")
    with status, st.container(border=True):
        if features and features.has(measures_of(*USUAL)):
            st.write(":green[:material/check_circle:] The topology is extracted.")
            with st.container(horizontal=True):
                navigation.link("curves")
                navigation.link("search")
        else:
            extraction_panel(view)

    drawers = {
        "Gallery": lambda: gallery.browse(view, table, "gallery"),
        "Counts": lambda: contents.counts(view, table),
        "Audit": lambda: contents.findings(view),
        "Skipped files": lambda: contents.skipped(dataset, features is not None),
    }
    if matching := dataset.matching:
        drawers["Label table"] = partial(contents.label_table, matching)
    if access.is_owner():
        drawers["Report"] = lambda: manage.report_panel(view)
    sections("section", drawers)
