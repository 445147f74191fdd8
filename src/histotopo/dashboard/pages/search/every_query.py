"""The Search page's evaluation: every held-out image as a query."""

import pandas as pd
import streamlit as st

from histotopo.api.searching import evaluate
from histotopo.dashboard.widgets import gallery, job_panels, score_panels
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.controls import csv_button
from histotopo.dashboard.widgets.text import plain
from histotopo.dashboard.widgets.view import View
from histotopo.evaluation.scores import SearchScores
from histotopo.features.presets import describe
from histotopo.features.store import Features
from histotopo.figures.scores import trend_figure
from histotopo.jobs.requests import evaluation_job
from histotopo.search.evaluate import (
    at_resolutions,
    is_prepared,
    precision_by_k,
    precision_by_resolution,
    split_of,
)
from histotopo.topology.blocks import Method


def show(view: View, features: Features, method: Method, split_name: str, k: int) -> None:
    split = split_of(features, split_name)

    def ready(*methods: Method) -> bool | None:
        job = evaluation_job(view.selection, features, methods, split_name)
        return job_panels.awaited(job, lambda: is_prepared(features, methods, split_name) or None, "Evaluate")

    if not ready(method):
        return
    scores = evaluate(view.dataset, method, k, split=split_name)
    score_panels.headline(scores, ("precision_at_k", "majority_accuracy", "hit_at_k"))

    left, right = st.columns(2)
    with left:
        by_k = precision_by_k(features, method, split, describe(method)).assign(Chance=scores.chance)
        reading = "The share of results with the query's class. Topology adds what lies above the controls."
        chart(trend_figure(by_k, "Results (K)", "Precision@K"), "against-k", reading)
    with right:
        if (variants := at_resolutions(method)) and ready(*variants.values()):
            by_size = pd.DataFrame({describe(method): precision_by_resolution(features, method, split, k)})
            figure = trend_figure(
                by_size.assign(Chance=scores.chance), "Resolution", f"Precision@{k}", log=True
            )
            reading = "The same, with fewer or more thresholds. To choose among them fairly, use Compare."
            chart(figure, "against-resolution", reading)
    _votes(view, features, scores, split.classes)
    with st.expander("All scores"):
        score_panels.show_table(scores.table)
        for column, title in (("label", "Class"), ("magnification", "Magnification")):
            if len(table := scores.by(column)):
                names = scores.titles | {"chance": "Chance", "queries": "Queries"}
                score_panels.show_table(table.rename(columns=names).rename_axis(title).reset_index())
        csv_button("Each query's scores", lambda: scores.queries, "queries")


def _votes(view: View, features: Features, scores: SearchScores, classes: list[str]) -> None:
    queries = scores.queries
    matrix = queries.groupby(["label", "vote"]).size().unstack().reindex(index=classes, columns=classes)
    left, right = st.columns(2)
    with left:
        cell = score_panels.confusion_panel(matrix.fillna(0).to_numpy(int), classes, "The results' vote")
    if cell:
        true, voted = (classes[index] for index in cell)
        names = queries["name"][(queries["label"] == true) & (queries["vote"] == voted)]
        with right:
            st.markdown(f"Queries of **{plain(true)}** whose results vote **{plain(voted)}**")
            rows = features.table[features.table["name"].isin(names)]
            gallery.gallery(view, rows, "cell", Origin("a search's matrix", True), 3, lines=2)
