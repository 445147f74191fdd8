"""The sections of the Results page."""

from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import gallery, scores
from histotopo.dashboard.charts import chart
from histotopo.dashboard.controls import bound, carried_choice, csv_button
from histotopo.dashboard.runs import title_of
from histotopo.dashboard.text import plain, shown_errors
from histotopo.dashboard.view import View
from histotopo.evaluation.classification import TITLES, difference, matrix_scores
from histotopo.evaluation.intervals import number, score_table, span
from histotopo.features.store import Features
from histotopo.figures.curves import stretches_of
from histotopo.figures.scores import along_curves_figure, loss_figure, tradeoff_figure
from histotopo.figures.style import NEUTRAL, Colours, plural
from histotopo.images.decode import decode_upload
from histotopo.images.limits import MAX_UPLOAD_MB, SUFFIXES
from histotopo.images.thumbnail import thumbnail
from histotopo.models.results import Trained, trained
from histotopo.workspace.runs import Run

Images = tuple[View, Features] | None
_MOST_UPLOADS = 60


@st.fragment
def matrix(model: Trained, images: Images) -> None:
    with shown_errors():
        predictions, classes = model.predictions, model.classes
        left, right = st.columns([5, 4], gap="medium")
        with right:
            target = predictions.positive
            if target is None:
                name = st.selectbox(
                    "Set a threshold for",
                    classes,
                    None,
                    placeholder="No class: take the most probable",
                    **bound("target"),
                )
                target = None if name is None else classes.index(name)
            guesses = predictions.likeliest
            if target is not None:
                about = (
                    "The headline scores stay, because a threshold tuned on these rows would flatter them."
                )
                label = f"Decision threshold for {plain(classes[target])}"
                guesses = predictions.guesses(
                    st.slider(label, 0.0, 1.0, 0.5, 0.01, help=about, **bound("decision")), target
                )
            counts = predictions.matrix(guesses)
            live = matrix_scores(counts, target)
            st.caption(
                "In this matrix: "
                + " · ".join(f"{TITLES[name]} **{value:.3f}**" for name, value in live.items())
            )
        with left:
            cell = scores.confusion_panel(counts, classes, "Predicted class")
        with right:
            if cell:
                true, guessed = (classes[index] for index in cell)
                st.markdown(f"**{plain(true)}** taken for **{plain(guessed)}**: {counts[*cell]:,}")
                _gallery(
                    model, images, "cell", 4, guesses, (predictions.truth == cell[0]) & (guesses == cell[1])
                )


def all_scores(model: Trained) -> None:
    record = model.run.record
    found = record["scores"]
    scores.show_table(score_table(found, TITLES, found["chance"], record["controls"]))
    whose = f"of {plain(found['positive'])}" if found["positive"] else "means over the classes"
    st.caption(
        f"Sensitivity, specificity, precision and F1 are {whose}. AUC is pooled; the mean of the folds is "
        f"{number(found['auc_fold_mean'])}. The controls are XGBoost on the same split, with no topology."
    )
    scores.show_table(scores.by_group(found["per_class"], "Class", TITLES))
    votes = {
        title: found[key]
        for key, title in (("patient_vote", "Patient"), ("slide_vote", "Slide"))
        if found.get(key)
    }
    if votes:
        scores.show_table(scores.by_group(votes, "By vote per", TITLES))
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    st.caption(plain(f"{model.settings.title}, seed {model.settings.seed}. {versions}."))


def tradeoffs(model: Trained, colours: Colours) -> None:
    left, right = st.columns(2)
    with left:
        reading = "Each point is one threshold. The nearer the top left corner, the better."
        chart(tradeoff_figure(model.predictions, colours, True), "roc", reading)
    with right:
        reading = "As more of a class is found, how many of the calls are still right."
        chart(tradeoff_figure(model.predictions, colours, False), "precision-recall", reading)


def learning(model: Trained) -> None:
    record = model.run.record
    if (importance := model.mean_of_folds("importance")) is not None:
        stretches = stretches_of(model.settings.method, record["data"]["widths"])
        reading = (
            "The taller a bar, the more the model gained from the count at that threshold, over all folds."
        )
        chart(along_curves_figure(importance, stretches, "Share of the gain", 330), "importance", reading)
    losses = {
        f"Fold {number}": fold["losses"] for number, fold in enumerate(record["folds"], 1) if "losses" in fold
    }
    if losses:
        reading = (
            "A falling loss shows only that the model fits its training rows. The scores come from others."
        )
        chart(loss_figure(losses, model.settings.model), "loss", reading)
    else:
        st.write(
            "This model is a regression on the weighted blocks above. It has no importance or loss to draw."
        )


def mistakes(model: Trained, images: Images) -> None:
    predictions = model.predictions
    rows, patient = predictions.likeliest != predictions.truth, None
    left, right = st.columns([2, 3], gap="medium")
    with left:
        if predictions.table["patient"].count():
            st.markdown("**Worst patients.** Tick one to see all their images.")
            worst = predictions.votes_per("patient").sort_values(
                ["correct", "images"], ascending=[True, False]
            )
            shown = worst.rename(columns={"label": "class"}).rename(columns=str.capitalize)
            if chosen := scores.show_table(
                shown, on_select="rerun", selection_mode="single-row"
            ).selection.rows:
                patient = worst["patient"].iloc[chosen[0]]
                rows = (predictions.table["patient"] == patient).to_numpy()
        else:
            st.caption("Patients are unknown, so they cannot be ranked.")
    with right:
        st.markdown(
            f"**Patient {plain(patient)}**"
            if patient
            else f"**{plural(rows.sum(), 'mistake')}**, the most confident first"
        )
        _gallery(model, images, "mistakes", 5, predictions.likeliest, rows)


def side_by_side(model: Trained, runs: list[Run]) -> None:
    rows = [
        {"Run": title_of(run), **{TITLES[name]: run.record["scores"][name] for name in list(TITLES)[:3]}}
        for run in runs
    ]
    scores.show_table(pd.DataFrame(rows))
    if not (others := {run.id: run for run in runs if run.id != model.run.id}):
        st.caption("Train another model to compare this one with.")
        return
    other = trained(
        others[carried_choice("Compare with", "other", {id: title_of(run) for id, run in others.items()})]
    )
    if (gap := difference(other.predictions, model.predictions)) is None:
        st.info("These two runs scored no image in common, or label them differently.")
        return
    if other.run.record["split"]["name"] != model.run.record["split"]["name"]:
        st.warning("These runs have different splits, so the difference is not the models' alone.")
    table = [(title, number(gap[name]), span(gap["intervals"][name])) for name, title in TITLES.items()]
    st.caption(
        f"Only on the {plural(gap['images'], 'image')} that both scored, so the scores can differ from those "
        f"above. The interval resamples {gap['resampled']}; where it spans 0, the difference may be luck."
    )
    scores.show_table(pd.DataFrame(table, columns=["Score", "This run minus the other", "95% interval"]))


def new_images(model: Trained, colours: Colours) -> None:
    label = f"Up to {_MOST_UPLOADS} images of your own. They are not stored."
    files = st.file_uploader(label, SUFFIXES, accept_multiple_files=True, max_upload_size=MAX_UPLOAD_MB)
    if len(files) > _MOST_UPLOADS:
        st.warning(f"Only the first {_MOST_UPLOADS} are judged. For more, use `histotopo predict`.")
    judged = st.session_state.get("judged", {})
    kept = st.session_state["judged"] = {}
    for file in files[:_MOST_UPLOADS]:
        with shown_errors():
            if (key := (model.run.id, file.file_id)) not in judged:
                pixels = decode_upload(file.getvalue(), file.name)
                judged[key] = file.name, thumbnail(pixels), model.judge([pixels])[0]
            kept[key] = judged[key]
    for cell, (name, jpeg, verdict) in zip(gallery.cells(len(kept)), kept.values(), strict=True):
        with cell:
            notes = (
                f"probability {verdict.probabilities[verdict.label]:.2f} · {verdict.standing}",
                Path(name).name,
            )
            gallery.Tile(name, jpeg, verdict.label, colours.get(verdict.label, NEUTRAL), notes).show()
    if kept:
        rows = [
            {"file": name, "predicted": verdict.label, "image is": verdict.standing}
            | {f"probability of {label}": value for label, value in verdict.probabilities.items()}
            for name, _, verdict in kept.values()
        ]
        csv_button("These predictions", lambda: pd.DataFrame(rows), "new-images")


def _gallery(
    model: Trained, images: Images, key: str, columns: int, guesses: np.ndarray, chosen: np.ndarray
) -> None:
    if images is None:
        st.info("To see the images, the dataset has to be in its place and extracted.")
        return
    view, features = images
    rows = model.matched(features.table, guesses)
    rows = rows[chosen[rows.index]].sort_values("confidence", ascending=False)
    note = rows["confidence"].map("{:.0%} ".format).astype("str") + rows["predicted"]
    gallery.gallery(
        view, rows.assign(note=note, wrong=rows["predicted"] != rows["label"]), key, columns, lines=2
    )
