"""Add and manage datasets, see what is in them, and extract their topology."""

import pandas as pd
import streamlit as st

from histotopo.dashboard import gallery, manage, navigation
from histotopo.dashboard.controls import bound, chart
from histotopo.dashboard.extraction import cached_features, extraction_panel
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import current_view
from histotopo.features.presets import PRESETS
from histotopo.figures.counts import counts_figure
from histotopo.workspace.registry import DEMO_ID

entry = st.session_state["entry"]
with st.container(horizontal=True, vertical_alignment="center"):
    st.title(plain(entry.name), width="stretch")
    if st.button(
        "Add a dataset", type="primary" if entry.id == DEMO_ID else "secondary", icon=":material/add:"
    ):
        manage.add_dataset()
    if entry.id != DEMO_ID:
        if st.button("Rename or change", icon=":material/edit:"):
            manage.edit_dataset(entry)
        if st.button("Remove", icon=":material/delete:"):
            manage.remove_dataset(entry)

view = current_view()
features = cached_features(view)
dataset = features.dataset if features else view.dataset
table = dataset.table
reading = " / ".join(str(level.role) for level in dataset.levels)
how = (
    "labels and patients from the file names"
    if dataset.tasks
    else f"folders read as {reading or 'one level'}"
)
st.caption(f"{dataset.layout}, {how}." + ("" if view.is_demo else f" In {plain(dataset.root)}"))

numbers, status = st.columns([5, 4], vertical_alignment="center")
with numbers, st.container(horizontal=True):
    st.metric("Images", f"{len(dataset):,}")
    st.metric("Classes", len(dataset.classes))
    st.metric("Patients", f"{table['patient'].nunique():,}" if table["patient"].count() else "unknown")
    st.metric("Skipped files", f"{len(dataset.skipped):,}")
with status, st.container(border=True):
    if features and all(features.has(preset) for preset in PRESETS.values()):
        st.write(":green[:material/check_circle:] The topology is extracted.")
        with st.container(horizontal=True):
            navigation.link("curves")
            navigation.link("search")
    else:
        extraction_panel(view)

images, counts, skipped = st.tabs(
    ["Gallery", "Counts", "Skipped files"], on_change="rerun", **bound("section")
)
if images.open:
    with images:
        gallery.browse(view, table, "gallery")
if counts.open:
    with counts:
        left, right = st.columns(2)
        with left:
            chart(counts_figure(table, "label", "Class", view.colours))
        with right:
            if view.whole.magnifications:
                everything = view.whole.select(task=view.selection.task).table
                chart(counts_figure(everything, "magnification", "Magnification (all files)", view.colours))
            elif table["split"].count():
                chart(counts_figure(table, "split", "Given split", view.colours))
        if table["patient"].count():
            about = "One bar per patient. A few tall bars mean that a few people make up much of the dataset."
            chart(counts_figure(table, "patient", "Patient", view.colours), about)
if skipped.open:
    with skipped:
        if dataset.skipped:
            st.dataframe(pd.DataFrame(dataset.skipped, columns=["File", "Reason"]), hide_index=True)
        else:
            st.write("No file was skipped.")
        if not features:
            st.caption("Corrupt and truncated images are found during extraction.")

manage.cache_panel()
