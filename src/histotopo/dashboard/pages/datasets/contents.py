"""The sections of the Datasets page that describe a dataset."""

from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.api.exploring import audit
from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import cleaning, controls, gallery, job_panels, score_panels
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.needs import cached_features
from histotopo.dashboard.widgets.pickers import COPY_NOTICE
from histotopo.dashboard.widgets.text import for_page, plain
from histotopo.dashboard.widgets.view import View, listed
from histotopo.datasets import sheets
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.decisions import decisions_table, read_decisions
from histotopo.datasets.labels import Matching
from histotopo.datasets.patients import patient_noun
from histotopo.features.controls import Control
from histotopo.figures.counts import counts_figure
from histotopo.jobs.requests import extraction_job
from histotopo.studies.audit import FINDINGS, Audit
from histotopo.workspace.imports import is_upload, store_table


def counts(view: View, table: pd.DataFrame) -> None:
    left, right = st.columns(2)
    with left:
        chart(counts_figure(table, "label", "Class", view.colours), "classes")
    with right:
        if view.whole.magnifications:
            chart(
                counts_figure(view.whole.table, "magnification", "Magnification (all files)", view.colours),
                "magnifications",
            )
        elif table["split"].count():
            chart(counts_figure(table, "split", "Given split", view.colours), "splits")
    if table["patient"].count():
        noun = patient_noun(table)
        about = f"One bar per {noun}. A few tall bars mean that a few people make up much of the dataset."
        chart(counts_figure(table, "patient", noun.capitalize(), view.colours), "patients", about)


def findings(view: View) -> None:
    if cached_features(view, Control("colour")) is None:
        st.write(
            "The audit looks for copies, leaks, and blank or blurred images. It has to read each image first."
        )
        job_panels.offer(
            job_panels.running_for("extract", view.entry.source.path) or extraction_job(view.selection, []),
            "Read the images",
        )
        return
    with st.spinner("Auditing"):
        found = audit(view.dataset)
    counts = found.counts
    absent = "; ".join(
        title.lower() for key, (title, _) in FINDINGS.items() if key not in counts | found.unchecked
    )
    rest = [f"Not found: {absent}."] if absent else []
    rest += [f"Not checked, since {why}: {FINDINGS[key][0].lower()}." for key, why in found.unchecked.items()]
    if not counts:
        st.success("The audit found nothing.")
        st.caption(" ".join(rest))
        return
    left, right = st.columns([1, 3], gap="medium")
    with left:
        name = controls.radio(
            "Found", "finding", {key: f"{FINDINGS[key][0]} ({count:,})" for key, count in counts.items()}
        )
        if (
            found.copies
            and access.is_owner()
            and st.button(f"Keep one of each group of copies, and leave out {len(found.copies):,}")
        ):
            cleaning.decide(view, found.copies, Origin("the audit (copies)"))
            st.rerun()
        st.caption(" ".join(rest))
    with right:
        st.write(FINDINGS[name][1])
        _finding(view, found, name)


def _finding(view: View, found: Audit, name: str) -> None:
    if name == "size_gives_label_away":
        (leak,) = found.facts[name]
        st.caption(
            f"From size alone, balanced accuracy is {leak['balanced_accuracy']:.2f}; chance is "
            f"{leak['chance']:.2f}."
        )
        score_panels.show_table(pd.DataFrame(leak["sizes"].items(), columns=["Class", "Its commonest sizes"]))
    elif name in found.facts:
        score_panels.show_table(pd.DataFrame(found.facts[name]).rename(columns=str.capitalize))
    else:
        groups = found.groups[name]
        rows = found.dataset.table.iloc[np.concatenate(groups)].assign(
            group=np.repeat(np.arange(len(groups)) + 1, list(map(len, groups))), named=True
        )
        shown = rows.assign(note=rows["group"].map("group {}".format)) if len(rows) > len(groups) else rows
        gallery.gallery(view, shown, "audit", Origin(f"the audit ({name.replace('_', ' ')})"), lines=2)
        controls.csv_button(
            "These images", lambda: rows[["group", "name", "label", "patient", "split"]], "audit"
        )


def decisions(view: View) -> None:
    entry = view.entry
    if not entry.decisions:
        st.write("No image has been left out or relabelled. The owner can do that under any gallery.")
    for index, decision in reversed(list(enumerate(entry.decisions))):
        with st.container(horizontal=True, vertical_alignment="center"):
            names = ", ".join(decision.names[:3]) + (" and more" if decision.names[3:] else "")
            badge = " :orange-badge[after predictions]" if decision.after_predictions else ""
            st.markdown(
                f"{plain(f'{cleaning.in_words(decision)}, in {decision.origin}')}{badge} "
                f":gray[{plain(names)}]",
                width="stretch",
            )
            if access.is_owner():
                cleaning.undo_button(entry, decision, str(index))
    if entry.decisions:
        controls.csv_button("Save the decisions", lambda: decisions_table(entry.decisions), "decisions")
    if access.is_owner():
        file = st.file_uploader(
            "Load decisions that were saved", sheets.SUFFIXES, key=f"decisions-{hash(entry.decisions)}"
        )
        if file:
            loaded = read_decisions(
                store_table(file.name, file.getvalue()), listed(entry.source).table["name"].tolist()
            )
            cleaning.change_decisions(entry, lambda earlier: tuple(dict.fromkeys(earlier + loaded)))
            if set(loaded) <= set(entry.decisions):
                st.info("Those decisions are all here already.")
            else:
                st.rerun()


def skipped(dataset: Dataset, read: bool) -> None:
    if dataset.skipped:
        rows = [(name, for_page(reason)) for name, reason in dataset.skipped[:5000]]
        score_panels.show_table(pd.DataFrame(rows, columns=["File", "Reason"]))
    else:
        st.write("No file was skipped.")
    if not read:
        st.caption("Corrupt and truncated images are found during extraction.")


def label_table(dataset: Dataset) -> None:
    assert dataset.matching
    if access.is_owner() and is_upload(path := dataset.selection.source.labels):
        st.info(f"{plain(Path(path or '').name)}: {COPY_NOTICE} You can do that under **Rename or change**.")
    matching_panel(dataset.matching)


def matching_panel(matching: Matching, listed: bool = True) -> None:
    st.caption(
        "Columns: " + " · ".join(f"{role} is **{plain(name)}**" for role, name in matching.columns.items())
    )
    if not matching.problems:
        st.caption("Every row has its file, and every file its row.")
    for title, problems in matching.problems.items():
        with st.expander(f"{title}: {len(problems):,}", expanded=listed):
            score_panels.show_table(pd.DataFrame({title: access.all_told(problems[:5000])}))
