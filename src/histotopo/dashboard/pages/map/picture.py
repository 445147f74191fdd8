"""The Map page's picture, and what a lasso or a click in it shows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import streamlit as st

from histotopo.api.exploring import Map, embed
from histotopo.dashboard.pages.map import lasso
from histotopo.dashboard.widgets import address, controls, gallery, job_panels
from histotopo.dashboard.widgets.charts import chart
from histotopo.dashboard.widgets.chooser import show_image, show_query
from histotopo.dashboard.widgets.cleaning import Origin
from histotopo.dashboard.widgets.run_choice import choose_run
from histotopo.dashboard.widgets.view import View
from histotopo.datasets.dataset import natural_order
from histotopo.datasets.patients import patient_noun
from histotopo.features.store import Features
from histotopo.figures.maps import Marks, groups_of, with_marks
from histotopo.figures.style import ACCENT, NEUTRAL, UNLABELLED, WRONG, Colours
from histotopo.files import short_hash
from histotopo.jobs.requests import map_job
from histotopo.models.run_store import runs_of
from histotopo.search.layout import FEWEST_FOR_UMAP, Umap, umap_result
from histotopo.search.neighbourhoods import NEIGHBOURS
from histotopo.search.query import Query, search
from histotopo.topology.blocks import Method

_MISTAKES = "A run's mistakes"
_OUTCOMES = {"right": "#56B4E9", "wrong": WRONG, "not scored": NEUTRAL}
_NOWHERE = np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class Colouring:
    title: str
    values: pd.Series
    colours: Colours
    hidden: tuple[str, ...] = ()

    @property
    def visible(self) -> pd.Series:
        groups = groups_of(self.values) if self.hidden else None
        return pd.Series(True, self.values.index) if groups is None else ~groups.isin(self.hidden)


def choose_colouring(view: View, features: Features) -> Colouring:
    dataset, runs = features.rows, runs_of(view.entry)
    usual = {"label": "Class", "patient": patient_noun(dataset.table).capitalize()}
    own = {
        usual.get(name, name.capitalize()): name
        for name in ("label", *dataset.columns)
        if name not in dataset.extras
    }
    columns = own | {name: name for name in dataset.extras if name not in own}
    title = controls.choice(
        "Colour by", "colour", [*columns, _MISTAKES] if runs else list(columns), also={"hide": None}
    )
    if title == _MISTAKES:
        scored = choose_run(runs).matched(dataset.table).drop_duplicates("row").set_index("row")
        outcomes = (scored["predicted"] == scored["label"]).map({True: "right", False: "wrong"})
        chosen = Colouring(
            title, outcomes.reindex(dataset.table.index, fill_value="not scored").astype("str"), _OUTCOMES
        )
    elif title == "Class":
        chosen = Colouring(title, dataset.table["label"].fillna(UNLABELLED), view.colours)
    else:
        chosen = Colouring(title, dataset.column(columns[title]), {})
    if (groups := groups_of(chosen.values)) is None:
        return chosen
    hidden = controls.several(
        "Hide", "hide", sorted(groups.unique(), key=natural_order), placeholder="Nothing"
    )
    return replace(chosen, hidden=tuple(hidden))


def layouts(view: View, features: Features, method: Method, settings: Umap) -> dict[int, Map]:
    """By their ids: PCA, and then UMAP if its job is done."""

    def id(settings: Umap | None) -> int:
        return int(short_hash([features.fingerprint, method.to_json(), str(settings)])[:5], 16)

    found = {id(None): embed(view.dataset, method, layout="pca")}
    if stored := umap_result(features, method, settings).get():
        found[id(settings)] = Map(features, stored["layout"], "UMAP")
    return found


def await_umap(view: View, features: Features, method: Method, settings: Umap) -> None:
    if len(features.table) >= FEWEST_FOR_UMAP:
        job = map_job(view.selection, features, method, settings)
        if job_panels.awaited(job, umap_result(features, method, settings).get, "Run UMAP"):
            st.rerun()


def explore(
    view: View,
    method: Method,
    maps: dict[int, Map],
    id: int,
    colouring: Colouring,
    query: Query | None,
    lassoing: bool,
) -> None:
    shown, drawn = maps[id], lasso.from_address(maps)
    visible = colouring.visible.iloc[shown.rows.index].to_numpy()
    near, marks = shown.rows[:0], Marks(_NOWHERE, _NOWHERE, _NOWHERE)
    if drawn:
        outlined = drawn.layout == id
        marks = (
            replace(marks, lasso=drawn.corners)
            if outlined
            else replace(marks, near=shown.layout[drawn.within & visible])
        )
    elif query and len(shown.rows) > 1:
        found = search(shown.features, query, method, NEIGHBOURS, True).table.index
        near = shown.rows.loc[found.intersection(shown.rows.index, sort=False)]
        own = shown.rows.loc[[query.row]] if query.row in shown.rows.index else near[:5]
        marks = Marks(
            own[["map_x", "map_y"]].median().to_numpy()[None], near[["map_x", "map_y"]].to_numpy(), _NOWHERE
        )
    with st.container(horizontal=True, wrap=False, key="map-row"):
        with st.container():
            _chart(shown, id, colouring, marks, visible, lassoing)
        if drawn or query:
            with st.container(width=340 if drawn else 170, gap="xsmall"):
                if drawn:
                    origin = Origin("the map", colouring.title == _MISTAKES)
                    lasso.images(view, shown, drawn.within & visible, origin)
                elif query:
                    show_query(view, shown.features, query, on="map")
    if drawn:
        lasso.against_the_rest(shown, method, drawn.within & visible)
    elif query:
        st.markdown("**Its nearest**, from any patient")
        gallery.grid(view, near[: gallery.COLUMNS], "near")


def _chart(
    shown: Map, id: int, colouring: Colouring, marks: Marks, visible: np.ndarray, lassoing: bool
) -> None:
    """Any change to a figure resets its zoom. So the browser itself marks what is clicked or lassoed on it,
    and the figure keeps the marks that it had, until something else changes."""
    state = address.current()
    basis = id, colouring.title, colouring.hidden, lassoing, state.run, shown.features.labelling
    chosen = state.image, state.borrowed, state.upload, state.lasso
    earlier = st.session_state.get("map-drawn")
    fresh = (
        st.session_state.get("save-map")
        or st.session_state.get("map-run") != st.session_state["page-runs"] - 1
    )
    if fresh or not earlier or (earlier["basis"], earlier["chosen"]) != (basis, chosen):
        earlier = {
            "basis": basis,
            "chosen": chosen,
            "marks": marks,
            "widget": f"-{st.session_state['page-runs']}",
        }
    st.session_state.update({"map-drawn": earlier, "map-run": st.session_state["page-runs"]})

    def selected() -> None:
        selection = st.session_state[f"chart-map{earlier['widget']}"].selection
        if lassoing:
            address.change(lasso=lasso.for_address(id, selection))
        elif selection.points:
            point = selection.points[-1]
            distances = np.abs(shown.layout - [point["x"], point["y"]]).sum(axis=1)
            show_image(shown.rows["name"].iloc[np.where(visible, distances, np.inf).argmin()], lasso=None)
        else:
            show_image(None)
        if not len(earlier["marks"].lasso) and (selection.points or not len(earlier["marks"].near)):
            now = address.current()
            earlier["chosen"] = now.image, now.borrowed, now.upload, now.lasso

    figure = shown.plot(colouring.values, colouring.colours, height=600, hidden=colouring.hidden)
    if not lassoing:
        figure.update_traces(selected={"marker": {"size": 18, "color": ACCENT}})
    figure = with_marks(figure, earlier["marks"]).update_layout(dragmode="lasso" if lassoing else "pan")
    words = [f"Each point is one {shown.features.unit}, and near points have similar curves."]
    words.append(
        "Draw a lasso around some to see them." if lassoing else "Click one to see it; scroll to zoom."
    )
    if len(shown.rows) < len(shown.features.table):
        words.append(f"It shows a sample of {len(shown.rows):,}.")
    chart(
        figure,
        "map",
        " ".join(words),
        lambda: shown.table[visible],
        widget=earlier["widget"],
        on_select=selected,
        selection_mode=("lasso", "box") if lassoing else "points",
        config={"scrollZoom": True, "plotGlPixelRatio": 1},  # the default of 2 is slower to draw
    )
