"""The Results page's section that scores a run on another dataset."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls, job_panels, score_panels
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.text import for_page, plain
from histotopo.dashboard.widgets.view import part
from histotopo.datasets.dataset import ALL, Dataset
from histotopo.errors import InputError
from histotopo.figures.scores import CALIBRATION, calibration_figure, confusion_figure
from histotopo.jobs.requests import scoring_job
from histotopo.models.other_cohort import class_map, cohort_key, matched_classes
from histotopo.models.run import Run
from histotopo.models.run_store import OtherCohort, other_cohorts
from histotopo.workspace.registry import DEMO_ID, ensure_demo

_MOST_CLASSES = 24


def show(run: Run) -> None:
    entries = {each.id: each for each in access.visible_entries()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = {id: each.name for id, each in entries.items()}
        chosen = controls.optional_choice(
            "Score the frozen run on", "cohort", names, "Choose a dataset", width=240
        )
        if chosen is None:
            st.caption("Nothing is trained again. The controls are trained on the run's own images.")
            return
        if chosen == DEMO_ID:
            ensure_demo()
        data = part(selection := entries[chosen].selection)
        if len(powers := data.magnifications) > 1:
            power = controls.choice(
                "Its magnification", "cohort_at", [*powers, ALL], run.selection.magnification, width=140
            )
            data = part(replace(selection, magnification=power))
        stated = _choose_classes(run, data)
        same_ids = bool(data.table["patient"].count()) and controls.toggle(
            "Equal patient ids are one person", "same_ids"
        )
    try:
        key = cohort_key(data, classes := matched_classes(run, data, stated), same_ids)
    except InputError as error:  # the user is still choosing
        st.info(plain(for_page(str(error))))
        return
    if found := next((each for each in other_cohorts(run) if each.key == key), None):
        _scores(run, found)
    else:
        job_panels.offer(scoring_job(run, data, classes, same_ids), "Score")


def _choose_classes(run: Run, data: Dataset) -> dict[str, str]:
    pairs = {
        f"{theirs}={ours}": (theirs, ours) for theirs in data.classes[:_MOST_CLASSES] for ours in run.classes
    }
    if set(data.classes) <= set(run.classes) and not address.current().matches:
        return {}
    titles = {key: "{} is {}".format(*pair) for key, pair in pairs.items()}
    chosen = controls.several("Its classes", "matches", titles, placeholder="Say which is which", width=420)
    return class_map(pairs[each] for each in chosen)


def _scores(run: Run, found: OtherCohort) -> None:
    lead, *rest = found.sentences
    st.markdown(f"**{plain(lead)}**")
    st.caption(plain(for_page(" ".join(rest))))
    left, right = st.columns(2, gap="medium")
    with left:
        chart(
            confusion_figure(np.array(found.confusion), run.classes, height=370),
            "cohort-confusion",
            "The diagonal is right.",
        )
    with right:
        chart(calibration_figure(pd.DataFrame(found.calibration), found.positive), "calibration", CALIBRATION)
    for table in filter(None, (found.control_table, found.table)):
        score_panels.show_table(pd.DataFrame(table))
