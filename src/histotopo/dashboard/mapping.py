"""The Map page's picture, and what a lasso or a click in it shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.dashboard import gallery, jobs, lasso, navigation, runs
from histotopo.dashboard.charts import chart
from histotopo.dashboard.chooser import show_query
from histotopo.dashboard.controls import bound
from histotopo.dashboard.text import shown_errors
from histotopo.dashboard.view import View
from histotopo.datasets.labels import EXTRA
from histotopo.features.methods import Method, to_json
from histotopo.features.store import Features
from histotopo.figures.maps import map_figure, with_marks
from histotopo.figures.style import NEUTRAL, UNLABELLED, WRONG, Colours
from histotopo.files import short_hash
from histotopo.jobs.requests import map_job
from histotopo.search.layout import (
    FEWEST_FOR_UMAP,
    Umap,
    map_table,
    pca_layout,
    umap_result,
)
from histotopo.search.mixing import MIXING_NEIGHBOURS
from histotopo.search.query import Query, search

_MISTAKES = "A run's mistakes"


@dataclass(frozen=True, eq=False)
class Map:
    view: View
    features: Features
    method: Method
    layout: np.ndarray
    axes: str
    id: str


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
def explore(shown: Map, values: pd.Series, colours: Colours, query: Query | None, lassoing: bool) -> None:
    """A lasso runs only this part of the page again."""
    with shown_errors():
        table, features = map_table(shown.features, shown.layout), shown.features
        polygon = lasso.outline(shown.id)
        figure = map_figure(shown.layout, values.loc[table.index], colours, shown.axes, 580)
        # A lasso that is still on the chart is not drawn twice: that would draw every point again.
        drawn = lasso.is_on_chart() and not st.session_state.get("save-map")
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
            if lassoing:
                lasso.keep(shown.id, selection)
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
            figure.update_layout(dragmode="lasso" if lassoing else "pan")
            modes = ("lasso", "box") if lassoing else "points"
            config = {"scrollZoom": True, "plotGlPixelRatio": 1}  # the default of 2 is slower to draw
            chart(
                figure,
                "map",
                reading,
                lambda: table[lasso.COLUMNS],
                on_select=selected,
                selection_mode=modes,
                config=config,
            )
        if len(polygon):
            lasso.contents(shown.view, shown.method, table, polygon, beside)
        elif query:
            with beside:
                show_query(shown.view, features, query, on="map")
            st.markdown("**Its nearest**, from any patient")
            gallery.grid(shown.view, near[: gallery.COLUMNS], "near")
        else:
            beside.info(
                "Draw a lasso around some points to see their images."
                if lassoing
                else "Click a point to see its image."
            )
