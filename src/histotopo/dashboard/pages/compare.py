"""The sections of the Compare page."""

import re
from typing import Any

import pandas as pd
import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls, job_panels, navigation, run_choice, score_panels
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.text import for_page, plain, shown_errors
from histotopo.dashboard.widgets.view import View, part
from histotopo.errors import InputError
from histotopo.features.methods import from_json
from histotopo.features.presets import COMPARED, all_methods, save_method, suggested_name
from histotopo.figures.scores import intervals_figure
from histotopo.jobs.job import Job, finished_jobs
from histotopo.jobs.requests import comparison_job, reproduction_job, selection_of
from histotopo.studies.compare import candidates
from histotopo.studies.reproduce import as_text, stored_tables
from histotopo.topology.blocks import Method
from histotopo.words import number, span


def recipes(view: View) -> None:
    main, side = controls.main_and_side()
    with side:
        methods, own = all_methods(), "Each recipe's own"
        names = controls.several("Recipes", "recipes", list(methods), COMPARED)
        resolutions = controls.several(
            "Resolutions", "resolutions", (8, 16, 25, 50, 100, 200), placeholder=own
        )
        ranges = controls.typed_text(
            "Threshold ranges", "ranges", placeholder=own, help="Such as 0-255, 50-200"
        )
        split = controls.split_choice(view.dataset.table)
    with main, shown_errors():
        chosen = candidates([methods[name] for name in names], resolutions, _ranges(ranges))
        job = comparison_job(view.selection, view.dataset.version, chosen, split)
        if found := job.status().result:
            job.mark_seen()
            _scores(found)
        else:
            view.planned_split(split)
            st.write(
                f"One job extracts what these {len(chosen)} need, then scores each one's search beside the "
                "controls."
            )
            job_panels.offer(job, "Compare")
        _earlier(view, job)


def _scores(found: dict[str, Any]) -> None:
    rows = found["rows"]
    reading = "Where intervals overlap widely, the data cannot tell. Gray ones use no topology."
    chart(intervals_figure(rows, f"Precision@{found['k']}", found["chance"]), "comparison", reading)
    basis = f"Split: {found['split_description']}. The 95% intervals are over {found['resampled']}."
    st.caption(plain(for_page(" ".join([basis, *found["notes"]]))))
    for index, row in enumerate(rows):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**{number(row['score'])}** :gray[({span(row['interval'])})] {plain(row['name'])}",
                width="stretch",
            )
            if (
                "method" in row
                and access.is_owner()
                and st.button("Adopt", key=f"adopt-{index}", size="small")
            ):
                _adopt(from_json(row["method"]))
        if row.get("nested"):
            picks = plain(", ".join(dict.fromkeys(row["picks"])))
            st.caption(
                "The top score is flattered by having been picked. Here each fold picked on its "
                f"training rows alone ({picks}): this is what to expect of the winner."
            )


def _earlier(view: View, current: Job) -> None:
    """The way back to this dataset's other comparisons."""
    jobs = [
        job
        for job in finished_jobs("compare")
        if job.id != current.id
        and job.origin
        and (about := selection_of(job))
        and about.source == view.entry.source
    ]
    if jobs:
        st.markdown("**Earlier comparisons**")
    for job in jobs[:5]:
        names = [row["name"] for row in job.status().result["rows"] if "method" in row]
        words = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")
        navigation.link_to("compare", job.origin["address"], f":primary[{plain(words)}]")


@dialog("Adopt this recipe")
def _adopt(method: Method) -> None:
    access.require_owner()
    methods = all_methods()
    own = next((name for name, each in methods.items() if each == method), None)
    st.write(
        "It becomes the current recipe, exactly as it was scored. Commands and Python take its name too."
    )
    name = st.text_input("Name", own or suggested_name(method)).strip()
    if st.button("Adopt", type="primary", key="confirm-adopt"):
        name = name if methods.get(name) == method else save_method(name, method)
        navigation.go("search", **address.untuned(name), recipe=name)


def papers_tables(view: View) -> None:
    tables, running = (
        stored_tables(view.entry.source),
        job_panels.running_for("reproduce", view.entry.source.path),
    )
    if tables and tables["data"] != part(view.entry.selection).version:
        st.warning("The dataset has changed since these tables were built. Build them again.")
        tables = None
    if running:
        job_panels.watch(running)
    elif access.is_owner():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            positive = run_choice.choose_positive(part(view.entry.selection).classes, width=200)
            about = "It trains dozens of networks, which is slow without a GPU."
            networks = controls.toggle("With TopOC-CNN", "networks", help=about)
            job_panels.offer(
                reproduction_job(view.selection, networks, positive), "Build the tables", primary=not tables
            )
    if not tables:
        st.write(
            "The tables of TopOC and THIR, for this dataset: the paper's figure, ours on the paper's "
            "split, and ours on unseen patients."
        )
        return
    shown = as_text(tables)
    about, cells = shown[controls.switch("Table", "table", list(shown))]
    st.caption(
        plain(for_page(" ".join([about, *tables["notes"], *([] if tables["complete"] else ["Unfinished."])])))
    )
    score_panels.show_table(cells, height=min(420, 38 + 35 * len(cells)))
    controls.csv_button("All tables", lambda: pd.DataFrame(tables["rows"]), "papers-tables")


def _ranges(text: str) -> list[tuple[int, int]]:
    ranges = []
    for each in filter(str.strip, re.split("[,;]", text)):
        if not (ends := re.fullmatch(r"\s*([0-9]{1,3})\s*(?:[-–:]|to)\s*([0-9]{1,3})\s*", each)):
            raise InputError(f"Write threshold ranges as 0-255, 50-200; got {each.strip()}.")
        ranges.append((int(ends[1]), int(ends[2])))
    return ranges
