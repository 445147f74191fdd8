"""The sections of the Results page."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard.widgets import address, controls, gallery, job_panels, score_panels
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.needs import cached_features
from histotopo.dashboard.widgets.run_choice import evidence_link
from histotopo.dashboard.widgets.text import plain, shown_errors
from histotopo.dashboard.widgets.view import View, open_view
from histotopo.datasets.patients import patient_noun
from histotopo.datasets.side_inputs import OPTIONS
from histotopo.errors import InputError
from histotopo.evaluation.classification import TITLES, difference, matrix_scores
from histotopo.evaluation.scores import ModelScores, model_titles
from histotopo.figures.curves import stretches_of
from histotopo.figures.scores import along_curves_figure, loss_figure, tradeoff_figure
from histotopo.figures.style import NEUTRAL, Colours, colours_for
from histotopo.images.decode import decode_upload
from histotopo.images.limits import MAX_UPLOAD_MB, SUFFIXES
from histotopo.images.thumbnail import thumbnail
from histotopo.jobs.requests import controls_job
from histotopo.models.predicting import CANNOT_CHECK, joined, predict_samples
from histotopo.models.run import Run
from histotopo.topology.sample import MICRONS, Sample
from histotopo.words import number, plural, span
from histotopo.workspace.registry import Entry

_MOST_UPLOADS = 60
_MOST_NAMED = 10


@dataclass(frozen=True, eq=False)
class Shown:
    entry: Entry
    run: Run
    scores: ModelScores

    @cached_property
    def view(self) -> View | None:
        """The run's own images as they are on disk now, whatever the sidebar says; if they can be found."""
        try:
            return (
                None
                if self.run.imported
                else open_view(self.entry, replace(self.run.selection, source=self.entry.source))
            )
        except InputError:
            return None

    @cached_property
    def table(self) -> pd.DataFrame | None:
        if self.view and (features := cached_features(self.view)):
            return features.table
        return self.view.dataset.table if self.view and self.run.settings.unit == "image" else None

    @property
    def colours(self) -> Colours:
        return colours_for(self.run.classes) | (self.view.colours if self.view else {})


def state_of(shown: Shown) -> None:
    """What has changed since the run was trained, and whether its controls are still to come."""
    run = shown.run
    if shown.table is not None and (changed := run.changes(shown.table)):
        st.warning(
            f"Of its {plural(run.images, run.settings.unit)}, {changed:,} have changed since, in pixels or "
            "label, or are gone. These scores are of the data as it was."
        )
        return
    if not run.imported and run.selection.decisions != shown.entry.selection.decisions:
        st.warning("Other images are now left out or relabelled than when this run was trained. Train again.")
    elif set(address.current().only) - set(run.selection.where):
        st.caption("The sidebar's filter does not apply here. A run's scores are of the images that it had.")
    if run.awaits_controls and shown.view:
        job = job_panels.running_for("train", shown.entry.source.path)
        own = (
            job
            if job and job.status().result.get("run") == run.id
            else controls_job(run, shown.view.selection)
        )
        job_panels.offer(own, "Score its controls")


def decision(scores: ModelScores) -> tuple[float | None, int | None]:
    """The threshold that the user has set, and the class that it is for."""
    classes, target = scores.predictions.classes, scores.predictions.positive
    if target is None and len(classes) > 2:
        st.caption("Choose a positive class above to set a decision threshold for it.")
        return None, None
    target = 1 if target is None else target
    about = "The headline scores stay, because a threshold tuned on these rows would flatter them."
    return controls.slider(
        f"Decision threshold for {plain(classes[target])}", "decision", 0.0, 1.0, 0.5, step=0.01, help=about
    ), target


def matrix(shown: Shown) -> None:
    predictions, classes = shown.scores.predictions, shown.run.classes
    left, right = st.columns([5, 4], gap="medium")
    with right:
        threshold, target = decision(shown.scores)
        counts = predictions.matrix(guesses := predictions.guesses(threshold, target))
        live, titles = matrix_scores(counts, target), model_titles(classes, target)
        words = (f"{plain(titles[name])} **{number(value)}**" for name, value in live.items())
        st.caption(f"In this matrix: {' · '.join(words)}")
    with left:
        cell = score_panels.confusion_panel(counts, classes, "Predicted class")
    if cell:
        with right:
            true, guessed = (classes[index] for index in cell)
            st.markdown(f"**{plain(true)}** taken for **{plain(guessed)}**: {counts[*cell]:,}")
            _gallery(shown, "cell", 4, guesses, (predictions.truth == cell[0]) & (guesses == cell[1]))


def all_scores(shown: Shown) -> None:
    scores, run = shown.scores, shown.run
    if scores.controls:
        score_panels.show_table(scores.control_table)
        st.caption("Each has this run's folds. A difference whose 95% interval spans 0 may be luck.")
    score_panels.show_table(scores.table)
    st.caption(f"AUC is pooled; the mean of the folds is {number(scores.auc_fold_mean)}.")
    score_panels.show_table(scores.class_table)
    st.caption(plain(f"{run.settings.title}, seed {run.settings.seed}, on the {run.refit.device}."))


def tradeoffs(shown: Shown) -> None:
    left, right = st.columns(2)
    with left:
        reading = "Each point is one threshold. The nearer the top left corner, the better."
        chart(tradeoff_figure(shown.scores.predictions, shown.colours, True), "roc", reading)
    with right:
        reading = "As more of a class is found, how many of the calls are still right."
        chart(tradeoff_figure(shown.scores.predictions, shown.colours, False), "precision-recall", reading)


def _along_curves(run: Run, values: np.ndarray, title: str, key: str, reading: str) -> None:
    method = run.settings.method
    names = run.feature_words
    left, right = st.columns([2, 1])
    with left:
        chart(along_curves_figure(values, stretches_of(method, run.widths), names, title, 330), key, reading)
    with right:
        strongest = np.argsort(-np.abs(values))[:_MOST_NAMED]
        score_panels.show_table(pd.DataFrame({"Feature": names, title: values}).iloc[strongest])


def learning(shown: Shown) -> None:
    run = shown.run
    if (unit := run.settings.unit) != "image":
        st.info(f"This run judges whole {unit}s, by the kinds of tile in them, so no one threshold decides.")
        evidence_link(shown.view, run)
    if len(importance := run.mean_of_folds("importance")):
        reading = (
            "The taller a bar, the more the model gained from the count at that threshold, over all folds."
        )
        _along_curves(run, importance, "Share of the gain", "importance", reading)
    if run.has_coefficients:
        target = controls.choice("For the class", "of", run.classes, shown.scores.positive, width=220)
        reading = (
            f"Where a bar is above zero, a higher count speaks for {plain(target)}. "
            "The Inspector's Prediction "
            "tab shows where that evidence lies in an image."
        )
        _along_curves(run, run.coefficients()[target].to_numpy(), "Coefficient", "coefficients", reading)
    if losses := {f"Fold {number}": fold.losses for number, fold in enumerate(run.folds, 1) if fold.losses}:
        reading = (
            "A falling loss shows only that the model fits its training rows. The scores come from others."
        )
        chart(loss_figure(losses, run.settings.model), "loss", reading)


def mistakes(shown: Shown) -> None:
    predictions, patient = shown.run.predictions, None
    table, rows = predictions.table, predictions.likeliest != predictions.truth
    noun = patient_noun(table)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        if table["patient"].count():
            worst = shown.run.by_patient()
            patient = controls.optional_choice(
                f"All the images of one {noun}", "patient", worst["patient"].tolist(), "The worst come first"
            )
            score_panels.show_table(worst.rename(columns={"patient": noun}).rename(columns=str.capitalize))
        else:
            st.caption("Patients are unknown, so they cannot be ranked.")
    with right:
        if patient:
            rows = (table["patient"] == patient).to_numpy()
            st.markdown(f"**{plain(gallery.patient_title(patient, table))}**")
        else:
            st.markdown(f"**{plural(rows.sum(), 'mistake')}**, the most confident first")
        _gallery(shown, "mistakes", 4, predictions.likeliest, rows)


def other_runs(shown: Shown, runs: list[Run]) -> None:
    run = shown.run
    rows = [
        {"Run": each.title, **{TITLES[name]: score for name, score in each.headline.items()}} for each in runs
    ]
    score_panels.show_table(pd.DataFrame(rows))
    if not (others := {each.id: each for each in runs if each.id != run.id}):
        st.caption("Train another model to compare this one with.")
        return
    other = others[controls.choice("Compare with", "other", {id: each.title for id, each in others.items()})]
    if (found := difference(other.predictions, shown.scores.predictions)) is None:
        st.info("These two runs scored no image in common, or label them differently.")
        return
    if other.split != run.split:
        st.warning("These runs have different splits, so the difference is not the models' alone.")
    gap, shared = found
    st.caption(
        f"Only on the {plural(len(shared.table), run.settings.unit)} that both scored, so the scores can "
        f"differ from those above. The interval is over {shared.resampling.in_words}; where it spans 0, "
        "the difference may be luck."
    )
    table = [
        (title, number(gap[name]), span(gap.intervals[name])) for name, title in shown.scores.titles.items()
    ]
    score_panels.show_table(
        pd.DataFrame(table, columns=["Score", "This run minus the other", "95% interval"])
    )


def new_images(shown: Shown) -> None:
    run = shown.run
    if needed := [OPTIONS[name] for name in run.side_inputs if name != "microns"] or (
        run.settings.unit != "image" and [f"whole {run.settings.unit}s"]
    ):
        st.info(
            f"This run needs {' and '.join(needed)}. Add those as a dataset, "
            "and score it under Another cohort."
        )
        return
    left, right = st.columns([3, 2], gap="medium")
    label = f"Up to {_MOST_UPLOADS} images of your own. They are not stored."
    files = left.file_uploader(label, SUFFIXES, accept_multiple_files=True, max_upload_size=MAX_UPLOAD_MB)
    with right:
        threshold, target = decision(shown.scores)
        anyway = run.familiar is not None and controls.toggle(
            "Name a class for unfamiliar images too", "anyway"
        )
        microns = "microns" in run.side_inputs and st.number_input(
            "Microns a pixel", 0.05, 10.0, run.selection.source.microns or MICRONS
        )
    if run.familiar is None:
        st.caption(CANNOT_CHECK)
    if len(files) > _MOST_UPLOADS:
        st.warning(f"Only the first {_MOST_UPLOADS} are shown. For more, add them as a dataset.")
    earlier = st.session_state.get("predicted", {})
    kept = st.session_state["predicted"] = {}
    for file in files[:_MOST_UPLOADS]:
        with shown_errors():
            if (key := (run.id, file.file_id)) not in earlier:
                sample = Sample(decode_upload(file.getvalue(), file.name, run.selection.source.bits))
                sample = Sample(sample.rgb, {"microns": microns} if microns else {})
                earlier[key] = thumbnail(sample.rgb), predict_samples(run, [file.name], [sample])
            kept[key] = earlier[key]
    if not kept:
        return
    jpegs, predicted = [jpeg for jpeg, _ in kept.values()], joined([each for _, each in kept.values()])
    table = predicted.to_table(anyway, predicted.guesses(threshold, target))
    for cell, jpeg, row in zip(
        gallery.cells(len(kept)), jpegs, table.fillna("").to_dict("records"), strict=True
    ):
        with cell:
            name = row["label"]
            how = (
                f"probability {row[f'probability of {name}']:.2f} · {row['standing']}" if name else "no class"
            )
            gallery.Tile(
                row["path"],
                jpeg,
                name or row["standing"],
                shown.colours.get(name, NEUTRAL),
                (how, Path(row["path"]).name),
            ).show()
            if row["reason"]:
                st.caption(row["reason"])
    controls.csv_button("These predictions", lambda: table, "new-images")


def _gallery(shown: Shown, key: str, columns: int, guesses: np.ndarray, chosen: np.ndarray) -> None:
    if shown.view is None or shown.table is None:
        st.info("To see the images, the dataset has to be in its place.")
        return
    rows = shown.run.matched(shown.table, guesses)
    rows = rows[chosen[rows.index]].sort_values("confidence", ascending=False)
    if gone := int(chosen.sum()) - len(rows):
        st.caption(f"{gone:,} of these cannot be shown: their files have changed or are gone.")
    note = rows["confidence"].map("{:.0%} ".format).astype("str") + rows["predicted"]
    rows = rows.assign(note=note, wrong=rows["predicted"] != rows["label"])
    gallery.gallery(shown.view, rows, key, Origin("a run's results", True), columns, lines=2)
