"""The sections of the Datasets page that describe a dataset."""

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import access, gallery, jobs, scores
from histotopo.dashboard.charts import chart
from histotopo.dashboard.controls import csv_button
from histotopo.dashboard.extraction import cached_features
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import View
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.labels import Matching
from histotopo.features.methods import Control
from histotopo.figures.counts import counts_figure
from histotopo.jobs.requests import extraction_job
from histotopo.studies.audit import FINDINGS, audit


def counts(view: View, table: pd.DataFrame) -> None:
    left, right = st.columns(2)
    with left:
        chart(counts_figure(table, "label", "Class", view.colours), "classes")
    with right:
        if view.whole.magnifications:
            everything = view.whole.select(task=view.selection.task).table
            chart(
                counts_figure(everything, "magnification", "Magnification (all files)", view.colours),
                "magnifications",
            )
        elif table["split"].count():
            chart(counts_figure(table, "split", "Given split", view.colours), "splits")
    if table["patient"].count():
        about = "One bar per patient. A few tall bars mean that a few people make up much of the dataset."
        chart(counts_figure(table, "patient", "Patient", view.colours), "patients", about)


def findings(view: View) -> None:
    if (features := cached_features(view, Control("colour"))) is None:
        st.write("The audit looks for copies, leaks and blank images. It has to read each image first.")
        jobs.offer(extraction_job(view.selection, []), "Read the images")
        return
    with st.spinner("Auditing"):
        found = audit(features)
    if not (counts := found.counts):
        st.success("No copies, leaks, blank images or thin classes were found.")
        return
    left, right = st.columns([1, 3], gap="medium")
    absent = "; ".join(title.lower() for key, (title, _) in FINDINGS.items() if key not in counts)
    with left:
        name = st.radio("Found", counts, format_func=lambda name: f"{FINDINGS[name][0]} ({counts[name]:,})")
        if absent:
            st.caption(f"Not found: {absent}.")
    with right:
        st.write(FINDINGS[name][1])
        if name in found.facts:
            scores.show_table(
                pd.DataFrame(found.facts[name]).rename(
                    columns=lambda each: each.replace("_", " ").capitalize()
                )
            )
            return
        groups = found.groups[name]
        rows = features.table.iloc[np.concatenate(groups)].assign(
            group=np.repeat(np.arange(len(groups)) + 1, list(map(len, groups)))
        )
        gallery.gallery(
            view,
            rows if name == "blank" else rows.assign(note=rows["group"].map("group {}".format)),
            "audit",
            lines=2,
        )
        csv_button("These images", lambda: rows[["group", "name", "label", "patient", "split"]], "audit")


def skipped(dataset: Dataset, read: bool) -> None:
    if dataset.skipped:
        scores.show_table(pd.DataFrame(dataset.skipped, columns=["File", "Reason"]))
    else:
        st.write("No file was skipped.")
    if not read:
        st.caption("Corrupt and truncated images are found during extraction.")


def label_table(matching: Matching, listed: bool = True) -> None:
    st.caption(
        "Columns: " + " · ".join(f"{role} is **{plain(name)}**" for role, name in matching.columns.items())
    )
    if not matching.problems:
        st.caption("Every row has its file, and every file its row.")
    for title, problems in matching.problems.items():
        with st.expander(f"{title}: {len(problems):,}", expanded=listed):
            scores.show_table(pd.DataFrame({title: access.all_told(problems[:5000])}))
