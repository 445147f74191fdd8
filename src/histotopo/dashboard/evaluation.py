"""The Search page's evaluation: every held-out image as a query."""

from functools import cache

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import gallery, jobs, scores
from histotopo.dashboard.charts import chart
from histotopo.dashboard.controls import csv_button
from histotopo.dashboard.text import plain
from histotopo.dashboard.view import View
from histotopo.evaluation.intervals import score_table
from histotopo.evaluation.retrieval import TITLES, Ranking
from histotopo.features.methods import Method
from histotopo.features.presets import describe
from histotopo.features.store import Features
from histotopo.figures.scores import trend_figure
from histotopo.jobs.requests import evaluation_job
from histotopo.search.evaluate import (
    at_resolutions,
    evaluate_search,
    neighbours,
    neighbours_result,
    ranking,
    split_of,
)

_KS = (1, 2, 3, 5, 10, 20, 30)


def show(view: View, features: Features, method: Method, split_name: str, k: int) -> None:
    split = split_of(features, split_name)

    def ready(*methods: Method) -> bool | None:
        wanted = (*methods, *features.controls)
        job = evaluation_job(view.selection, features, methods, split_name)
        return jobs.awaited(
            job,
            lambda: all(neighbours_result(features, each, split).exists() for each in wanted) or None,
            "Evaluate",
        )

    @cache
    def ranked(each: Method) -> Ranking:
        return ranking(features, split, neighbours(features, each, split))

    if not ready(method):
        return
    report, own = evaluate_search(features, method, split, k), ranked(method)
    titles = {name: title.replace("@K", f"@{k}") for name, title in TITLES.items()}
    scores.headline(
        report,
        {name: titles[name] for name in ("precision_at_k", "majority_accuracy", "hit_at_k")},
        report["chances"],
        report["controls"],
    )
    scores.basis(split.description, report["resampled"], split.notes, report.get("weights"))

    left, right = st.columns(2)
    with left:
        lines = {describe(method): own, **{control.title: ranked(control) for control in features.controls}}
        by_k = pd.DataFrame(
            {name: [each.precision(size) for size in _KS] for name, each in lines.items()}, _KS
        )
        reading = "The share of results with the query's class. Topology adds what lies above the histograms."
        chart(
            trend_figure(by_k.assign(Chance=report["chance"]), "Results (K)", "Precision@K"),
            "against-k",
            reading,
        )
    with right:
        if (variants := at_resolutions(method)) and ready(*variants.values()):
            by_resolution = pd.DataFrame(
                {describe(method): {size: ranked(each).precision(k) for size, each in variants.items()}}
            )
            figure = trend_figure(
                by_resolution.assign(Chance=report["chance"]), "Resolution", f"Precision@{k}", log=True
            )
            chart(
                figure,
                "against-resolution",
                "The same, with fewer or more thresholds. To choose among them fairly, use Compare.",
            )

    left, right = st.columns(2)
    with left:
        cell = scores.confusion_panel(own.matrix(k), split.classes, "The results' vote")
    with right:
        if cell:
            true, voted = (plain(split.classes[index]) for index in cell)
            st.markdown(f"Queries of **{true}** whose results vote **{voted}**")
            gallery.gallery(
                view, own.table[(own.truth == cell[0]) & (own.votes(k) == cell[1])], "cell", 3, lines=2
            )
    with st.expander("All scores"):
        scores.show_table(score_table(report, titles, report["chances"], report["controls"]))
        for key, name in (("per_class", "Class"), ("per_magnification", "Magnification")):
            if report[key]:
                scores.show_table(scores.by_group(report[key], name, titles))
        queries = own.table[["name", "label", "patient", "magnification"]]
        csv_button(
            "Each query's scores",
            lambda: queries.assign(vote=np.take(split.classes, own.votes(k)), **own.per_query(k)),
            "queries",
        )
