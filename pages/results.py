"""How a run scored, where it fails, and what it says of new images."""

import streamlit as st

from histotopo.dashboard.pages.results import manage, other_cohort, tabs
from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import controls, navigation, score_panels
from histotopo.dashboard.widgets.run_choice import choose_positive, choose_run, visible_runs
from histotopo.models.run_store import list_runs

entry = st.session_state["entry"]
runs = visible_runs(entry)
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Results", width="content")
    if runs:
        run = choose_run(runs, label_visibility="collapsed")
        controls.csv_button(
            "Predictions", lambda: run.prediction_table().drop(columns="digest"), "predictions"
        )
        if access.is_owner() and st.button("Rename or delete", icon=":material/edit:", size="small"):
            manage.edit_run(run)
manage.damaged_runs(list_runs()[1])
if not runs:
    st.info("No model has been trained on this dataset yet.")
    navigation.link("train")
    st.stop()

main, side = controls.main_and_side()
with side:
    shown = tabs.Shown(entry, run, run.scores_for(choose_positive(run.classes, run.settings.positive)))
with main:
    score_panels.headline(shown.scores, ("balanced_accuracy", "accuracy", "auc"))
with st.container():
    tabs.state_of(shown)
controls.sections(
    "result",
    {
        "Confusion matrix": lambda: tabs.matrix(shown),
        "All scores": lambda: tabs.all_scores(shown),
        "ROC and precision": lambda: tabs.tradeoffs(shown),
        "Importance and loss": lambda: tabs.learning(shown),
        "Mistakes": lambda: tabs.mistakes(shown),
        "Other runs": lambda: tabs.other_runs(shown, runs),
        "New images": lambda: tabs.new_images(shown),
        "Another cohort": lambda: other_cohort.show(run),
        "Methods": lambda: manage.hand_over(run),
    },
)
