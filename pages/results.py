"""How a run scored, where it fails, and what it says of new images."""

import streamlit as st

from histotopo.dashboard import access, navigation, results, runs, scores
from histotopo.dashboard.controls import csv_button, sections
from histotopo.evaluation.classification import TITLES
from histotopo.figures.style import colours_for
from histotopo.workspace.runs import list_runs

entry = st.session_state["entry"]
stored, damaged = list_runs()
found = runs.own_runs(entry, stored)
with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Results", width="content")
    if found:
        model = runs.choose_run(found, label_visibility="collapsed")
        csv_button("Predictions", lambda: model.prediction_table().drop(columns="digest"), "predictions")
        if access.is_owner() and st.button("Rename or delete", icon=":material/edit:", size="small"):
            runs.edit_run(model.run)
runs.damaged_runs(damaged)
if not found:
    st.info("No model has been trained on this dataset yet.")
    navigation.link("train")
    st.stop()

record, images = model.run.record, runs.images_of(entry, model.run)
colours = colours_for(model.classes) | (images[0].colours if images else {})
notes = [*record["split"]["notes"], f"Trained on the {record['refit']['device']}."]
if images and images[1].labelling != record["data"]["fingerprint"]:
    st.warning("The dataset's images or labels have changed since. These scores are of the data as it was.")
scores.headline(
    record["scores"], dict(list(TITLES.items())[:3]), record["scores"]["chance"], record["controls"]
)
scores.basis(record["split"]["description"], record["scores"]["resampled"], notes, model.block_weights)
sections(
    "result",
    {
        "Confusion matrix": lambda: results.matrix(model, images),
        "All scores": lambda: results.all_scores(model),
        "ROC and precision": lambda: results.tradeoffs(model, colours),
        "Importance and loss": lambda: results.learning(model),
        "Mistakes": lambda: results.mistakes(model, images),
        "Other runs": lambda: results.side_by_side(model, found),
        "New images": lambda: results.new_images(model, colours),
    },
)
