"""The sections of the Compare page."""

import re

import pandas as pd
import streamlit as st

from histotopo.dashboard import access, jobs, navigation, scores
from histotopo.dashboard.charts import chart
from histotopo.dashboard.controls import bound, csv_button, split_choice, switch
from histotopo.dashboard.text import plain, shown_errors
from histotopo.dashboard.view import View
from histotopo.errors import InputError
from histotopo.evaluation.intervals import number, span
from histotopo.features.methods import Method, from_json
from histotopo.features.presets import COMPARED, all_methods, name_for
from histotopo.figures.scores import intervals_figure
from histotopo.jobs.requests import comparison_job, reproduction_job
from histotopo.studies.compare import candidates
from histotopo.studies.reproduce import as_text, stored_tables


def recipes(view: View) -> None:
    main, side = st.columns([7, 2], gap="medium")
    with side:
        methods, own = all_methods(), "Each recipe's own"
        names = st.multiselect("Recipes", methods, COMPARED, wrap=True, **bound("recipes"))
        resolutions = st.multiselect(
            "Resolutions", (8, 16, 25, 50, 100, 200), placeholder=own, wrap=True, **bound("resolutions")
        )
        ranges = st.text_input(
            "Threshold ranges", placeholder=own, help="Such as 0-255, 50-200", **bound("ranges")
        )
        split = split_choice(view.dataset.table)
    with main, shown_errors():
        chosen = candidates([methods[name] for name in names], resolutions, _ranges(ranges))
        job = comparison_job(view.selection, view.dataset.version, chosen, split)
        if not (found := job.status().result):
            view.part.planned_split(split)
            st.write(
                f"One job extracts what these {len(chosen)} need, then scores each one's search beside the "
                "controls."
            )
            jobs.offer(job, "Compare")
            return
        rows = found["rows"]
        reading = "Where intervals overlap widely, the data cannot tell. Gray ones use no topology."
        chart(intervals_figure(rows, f"Precision@{found['k']}", found["chance"]), "comparison", reading)
        scores.basis(found["split_description"], found["resampled"], found["notes"])
        for row in rows:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(
                    f"**{number(row['score'])}** :gray[({span(row['interval'])})] {plain(row['name'])}",
                    width="stretch",
                )
                if (
                    "method" in row
                    and access.is_owner()
                    and st.button("Adopt", key=f"adopt-{row['name']}", size="small")
                ):
                    _adopt(from_json(row["method"]))
            if row.get("nested"):
                picks = plain(", ".join(dict.fromkeys(row["picks"])))
                st.caption(
                    "The top score is flattered by having been picked. Here each fold picked on its "
                    f"training rows alone ({picks}): this is what to expect of the winner."
                )


def papers_tables(view: View) -> None:
    tables, running = stored_tables(view.entry.source), jobs.running_for("reproduce", view.entry.source.path)
    if tables and tables["data"] != view.whole.version:
        st.warning("The dataset has changed since these tables were built. Build them again.")
        tables = None
    if running:
        jobs.watch(running)
    elif access.is_owner():
        with st.container(horizontal=True, vertical_alignment="center"):
            about = "It trains dozens of networks, which is slow without a GPU."
            networks = st.toggle("With TopOC-CNN", help=about)
            jobs.offer(reproduction_job(view.selection, networks), "Build the tables", primary=not tables)
    if not tables:
        st.write(
            "The tables of TopOC and THIR, for this dataset: the paper's figure, ours on the paper's "
            "split, and ours on unseen patients."
        )
        return
    shown = as_text(tables)
    about, cells = shown[switch("Table", "table", list(shown))]
    st.caption(
        plain(access.told(" ".join([about, *tables["notes"], *["Unfinished."] * (not tables["complete"])])))
    )
    scores.show_table(cells, height=min(420, 38 + 35 * len(cells)))
    csv_button("All tables", lambda: pd.DataFrame(tables["rows"]), "papers-tables")


def _adopt(method: Method) -> None:
    navigation.go("search", recipe=name_for(method))


def _ranges(text: str) -> list[tuple[int, int]]:
    ranges = []
    for part in filter(str.strip, re.split("[,;]", text)):
        if not (ends := re.fullmatch(r"\s*([0-9]{1,3})\s*(?:[-–:]|to)\s*([0-9]{1,3})\s*", part)):
            raise InputError(f"Write threshold ranges as 0-255, 50-200; got {part.strip()}.")
        ranges.append((int(ends[1]), int(ends[2])))
    return ranges
