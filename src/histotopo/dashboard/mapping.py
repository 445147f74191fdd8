"""The Map page's picture, and what a lasso or a click in it shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import gallery, jobs, navigation, runs
from histotopo.dashboard.chooser import show_query
from histotopo.dashboard.controls import bound, chart, csv_button
from histotopo.dashboard.text import plain, shown_errors
from histotopo.dashboard.view import View
from histotopo.datasets.labels import EXTRA
from histotopo.features.bands import class_bands
from histotopo.features.methods import Method, recipes_of, to_json
from histotopo.features.store import Features
from histotopo.figures.curves import bands_figure
from histotopo.figures.maps import map_figure, with_marks
from histotopo.figures.style import ACCENT, NEUTRAL, UNLABELLED, WRONG, Colours, plural
from histotopo.files import short_hash
from histotopo.jobs.requests import map_job
from histotopo.search.layout import (
    FEWEST_FOR_UMAP,
    MIXING_NEIGHBOURS,
    Umap,
    inside,
    map_table,
    pca_layout,
    umap_result,
)
from histotopo.search.query import Query, search

_MISTAKES = "A run's mistakes"
_MOST_CORNERS = 40
_UNITS = 10_000  # in a link, positions on the map are whole numbers of these


@dataclass(frozen=True, eq=False)
class Map:
    view: View
    features: Features
    method: Method
    layout: np.ndarray
    axes: str
    id: str  # a lasso belongs to one layout


def laid_out(view: View, features: Features, method: Method, settings: Umap | None) -> Map:
    """UMAP once its job is done, and PCA until then."""
    found = settings and umap_result(features, method, settings).get()
    layout = found["layout"] if found else pca_layout(features, method)
    id = short_hash([features.fingerprint, to_json(method), str(settings if found else None)])[:6]
    return Map(view, features, method, layout, "UMAP" if found else "PCA", id)


def await_umap(shown: Map, settings: Umap) -> None:
    features, method = shown.features, shown.method
    if shown.axes != "UMAP" and len(features.table) >= FEWEST_FOR_UMAP:
        job = map_job(shown.view.selection, features, method, settings)
        if jobs.awaited(job, umap_result(features, method, settings).get, "Run UMAP"):
            st.rerun()


def choose_colouring(view: View, features: Features) -> tuple[pd.Series, Colours]:
    table = features.table
    usual = {"Class": "label", "Patient": "patient", "Magnification": "magnification", "Split": "split"}
    columns = {title: name for title, name in usual.items() if name == "label" or table[name].count()}
    columns = {**columns, **{name: EXTRA + name for name in view.dataset.extras if name not in columns}}
    found = runs.runs_of(view.entry)
    chosen = st.selectbox("Colour by", [*columns, *[_MISTAKES] * bool(found)], **bound("colour"))
    if chosen in columns:
        return (
            (table["label"].fillna(UNLABELLED), view.colours)
            if chosen == "Class"
            else (table[columns[chosen]], {})
        )
    scored = runs.choose_run(found).matched(table).drop_duplicates("row").set_index("row")
    verdicts = (scored["predicted"] == scored["label"]).map({True: "right", False: "wrong"})
    return verdicts.reindex(table.index, fill_value="not scored"), {
        "right": "#56B4E9",
        "wrong": WRONG,
        "not scored": NEUTRAL,
    }


@st.fragment
def explore(shown: Map, values: pd.Series, colours: Colours, query: Query | None, lasso: bool) -> None:
    """A lasso runs only this part of the page again."""
    with shown_errors():
        table, features = map_table(shown.features, shown.layout), shown.features
        polygon = _polygon(shown)
        figure = map_figure(shown.layout, values.loc[table.index], colours, shown.axes, 500)
        # A lasso that is still on the chart is not drawn twice: that would draw every point again.
        drawn = st.session_state.get("lasso-drawn") == (
            st.query_params.get("lasso"),
            st.session_state["page-runs"],
        )
        near, place = table.iloc[:0], None
        if query and len(table) > 1:
            near = search(features, query, shown.method, MIXING_NEIGHBOURS, True).table
            near = table.loc[near.index.intersection(table.index, sort=False)]
            own = table.loc[[query.row]] if query.row in table.index else near[:5]
            place = own[["map_x", "map_y"]].median().to_numpy()
        figure = with_marks(
            figure, place, near[["map_x", "map_y"]].to_numpy(), polygon[:0] if drawn else polygon
        )

        def selected() -> None:
            selection = st.session_state["chart-map"].selection
            if lasso:
                _keep_lasso(shown, selection)
            elif selection.points:
                point = selection.points[0]
                row = np.abs(shown.layout - [point["x"], point["y"]]).sum(axis=1).argmin()
                navigation.set_parameters(image=table["name"].iloc[row], lasso=None)
                st.session_state["clicked"] = True

        if st.session_state.pop("clicked", False):
            st.rerun()
        picture, beside = st.columns([5, 3])
        with picture:
            sample = f" It shows a sample of {len(table):,}." * (len(table) < len(features.table))
            reading = f"Each point is an image, and near points have similar curves.{sample}"
            figure.update_layout(dragmode="lasso" if lasso else "pan")
            modes = ("lasso", "box") if lasso else "points"
            chart(
                figure,
                "map",
                reading,
                on_select=selected,
                selection_mode=modes,
                config={"scrollZoom": True, "plotGlPixelRatio": 1},
            )
        if len(polygon):
            _selection(shown, table, inside(shown.layout, polygon), beside)
        elif query:
            with beside:
                show_query(shown.view, features, query, on="map")
            st.markdown("**Its nearest**, from any patient")
            gallery.grid(shown.view, near[: gallery.COLUMNS], "near")
        else:
            beside.info(
                "Draw a lasso around some points to see their images."
                if lasso
                else "Click a point to see its image."
            )


def _polygon(shown: Map) -> np.ndarray:
    id, _, numbers = st.query_params.get("lasso", "").partition("_")
    if (
        id == shown.id
        and len(parts := numbers.split("_")) % 2 == 0
        and all(each.isdecimal() and len(each) < 7 for each in parts)
    ):
        return np.array(list(map(int, parts))).reshape(-1, 2) / _UNITS - 1
    if id:
        st.caption("The lasso in this link belongs to another layout, and is not shown on this one.")
    return np.empty((0, 2))


def _keep_lasso(shown: Map, selection: Any) -> None:
    outlines = [np.c_[each["x"], each["y"]] for each in selection.lasso]
    outlines += [np.c_[np.repeat(box["x"], 2), np.take(box["y"], [0, 1, 1, 0])] for box in selection.box]
    text = None
    if outlines:
        corners = outlines[-1][:: -(-len(outlines[-1]) // _MOST_CORNERS)]
        text = "_".join(
            [shown.id, *map(str, np.rint((corners.clip(-1, 2) + 1) * _UNITS).astype(int).ravel())]
        )
    navigation.set_parameters(lasso=text)
    st.session_state["lasso-drawn"] = text, st.session_state["page-runs"]


def _selection(shown: Map, table: pd.DataFrame, within: np.ndarray, beside: Any) -> None:
    chosen = table[within]
    with beside:
        counts = chosen["label"].fillna(UNLABELLED).value_counts()
        st.markdown(
            f"**{plural(len(chosen), 'image')}** in the lasso"
            + f", of {plural(chosen['patient'].nunique(), 'patient')}" * bool(chosen["patient"].count())
        )
        st.caption(" · ".join(f"{plain(label)} {count:,}" for label, count in counts[:12].items()))
        gallery.gallery(shown.view, chosen.sample(frac=1, random_state=0), "lasso", 3, lines=2)
    columns = ["name", "label", "patient", "magnification", "map_x", "map_y"]
    with st.container(horizontal=True, vertical_alignment="center"):
        csv_button("The selection", lambda: chosen[columns], "selection")
        recipes = [recipe for recipe in recipes_of(shown.method) if recipe.summary == "betti"]
        if not recipes or chosen.empty:
            return
        curves = {curve.name.replace("_", " "): curve for curve in recipes[0].curves}
        name = st.selectbox("Curve", curves, label_visibility="collapsed", width=240)
    recipe, first = recipes[0].only(curves[name]), list(curves).index(name) * recipes[0].resolution
    values = shown.features.vectors(recipes[0])[table.index, first : first + recipe.resolution]
    sides = table.assign(label=np.where(within, "in the lasso", "the rest"))
    colours = {"in the lasso": ACCENT, "the rest": NEUTRAL}
    figure = bands_figure(class_bands(values, sides, list(colours)), recipe, colours, height=300)
    chart(figure, "selection-bands", "Where the two bands part is what sets the selection apart.")
