"""Add and manage datasets, see what is in them, and extract their topology."""

from functools import partial

import streamlit as st

from histotopo.dashboard.pages.datasets import adding, contents, manage
from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import gallery, navigation
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.controls import sections
from histotopo.dashboard.widgets.needs import cached_features, extraction_panel
from histotopo.dashboard.widgets.text import for_page, plain, shown_errors
from histotopo.dashboard.widgets.view import current_view
from histotopo.datasets.patients import patient_noun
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
    how = f", with folders read as {' / '.join(levels)}" if set(levels) - {"ignore"} else ""
    where = f" In {dataset.root}" if access.is_owner() and not view.is_demo else ""
    st.caption(plain(" ".join([f"{dataset.layout}{how}.", *map(for_page, dataset.remarks)]) + where))

    numbers, status = st.columns([5, 4], vertical_alignment="center")
    with numbers, st.container(horizontal=True):
        part = len(view.dataset) < len(view.whole)
        about = "The sidebar's magnification or filter leaves out the rest." if part else None
        st.metric(
            "Tiles" if dataset.is_tiles else "Images",
            f"{len(dataset):,} of {len(view.whole):,}" if part else f"{len(dataset):,}",
            help=about,
        )
        st.metric("Classes", len(dataset.classes))
        people = f"{table['patient'].nunique():,}" if table["patient"].count() else "unknown"
        if dataset.is_tiles or patient_noun(table) == "slide":
            st.metric("Slides", f"{table['slide'].nunique():,}" if dataset.is_tiles else people)
        st.metric("Patients", people if patient_noun(table) == "patient" else "unknown")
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
        "Gallery": lambda: gallery.gallery(view, gallery.filtered(table), "gallery", Origin("the gallery")),
        "Counts": lambda: contents.counts(view, table),
        "Audit": lambda: contents.findings(view),
        "Decisions": lambda: contents.decisions(view),
        "Skipped files": lambda: contents.skipped(dataset, features is not None),
    }
    if dataset.matching:
        drawers["Label table"] = partial(contents.label_table, dataset)
    if access.is_owner():
        drawers["Report"] = lambda: manage.report_panel(view)
    sections("section", drawers)
