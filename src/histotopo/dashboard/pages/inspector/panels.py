"""What the Inspector shows around the viewer: how two images agree, the bars, and a model's reasons."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from histotopo.api.exploring import Persistence
from histotopo.dashboard.pages.inspector.viewer import Pane
from histotopo.dashboard.widgets import address, controls, navigation
from histotopo.dashboard.widgets.charts import clickable
from histotopo.dashboard.widgets.chooser import query_tile
from histotopo.dashboard.widgets.recipe_controls import least_lifespan, spelt
from histotopo.dashboard.widgets.run_choice import choose_run, evidence_link, visible_runs
from histotopo.dashboard.widgets.text import plain
from histotopo.dashboard.widgets.view import View
from histotopo.features.extraction import NotExtracted
from histotopo.features.measures import place_of
from histotopo.features.store import Features
from histotopo.figures.curves import stretches_of
from histotopo.figures.scores import along_curves_figure
from histotopo.models import predicting
from histotopo.models.evidence import Evidence
from histotopo.search.curve_agreement import agreement_in_words
from histotopo.search.query import Query
from histotopo.topology.recipe import Filtration, Recipe
from histotopo.topology.sample import Sample
from histotopo.topology.vectors import grid_level

_ENOUGH_IMAGES = 1000
_STANDING = {
    predicting.HELD_OUT: "By the model that did not train on this image.",
    predicting.SEEN: "This image was **seen in training**, so the prediction proves nothing.",
    predicting.PATIENT_SEEN: "Its **patient was in training**, so the prediction proves little.",
    predicting.NEW: "The image is new to this run, so this is the model of all its rows.",
}


def pane_of(view: View, features: Features, image: Query, filtration: Filtration, slot: int) -> Pane:
    """Kept with the visitor, never shared: it may be an upload."""
    crop, kept = address.current().crop or (), st.session_state.setdefault("panes", {})
    key = image.name, image.digest, image.label, image.patient, filtration, crop
    if kept.get(slot, [None])[0] != key:
        sample = image.read(features)
        if len(crop) == 5:
            side, x, y = crop[0], *crop[1 + 2 * slot : 3 + 2 * slot]
            sample = Sample(region) if (region := sample.rgb[y : y + side, x : x + side]).size else sample
        tile = query_tile(view, features, image)
        kept[slot] = (
            key,
            Pane(" · ".join(filter(None, (tile.label, *tile.notes))), Persistence(sample, filtration)),
        )
    return kept[slot][1]


def agreement(features: Features, left: Pane, right: Pane) -> None:
    """What the two images share on the channel in view, beside the dataset's if that is extracted."""
    sweep = left.persistence.filtration
    recipe = Recipe(
        (sweep.channel,),
        superlevel=sweep.superlevel,
        scales=(sweep.scale,),
        resolution=256,
        scaling="area",
        filtration=sweep.kind,
    )
    dataset = None
    with suppress(NotExtracted):
        dataset = features.sample(recipe, _ENOUGH_IMAGES).reshape(-1, 2, 256)
    words = agreement_in_words(left.curves_per_area, right.curves_per_area, dataset)
    swept = f"the {sweep.channel} channel" if sweep.kind == "intensity" else plain(recipe.swept)
    st.markdown(f"**On {swept}.** {words}")


def chosen_bar(pane: Pane) -> Sequence[int] | None:
    """The one in the address, if this image has it."""
    bar = address.current().bar
    if (
        bar
        and len(bar) == 3
        and bar[0] in (0, 1)
        and (pane.persistence.bars[bar[0]] == bar[1:]).all(axis=1).any()
    ):
        return bar
    return None


def bars(pane: Pane) -> None:
    def choose(point: dict[str, Any]) -> None:
        if bar := point.get("customdata"):
            dimension, birth, death = map(int, bar.values() if isinstance(bar, dict) else bar)
            address.change(bar=(dimension, birth, death), threshold=birth if dimension else death - 1)

    drawn = st.container()
    kept = replace(pane.persistence, lifespan=least_lifespan(8, "inspector"))
    with drawn:
        if barcode := controls.toggle("As a barcode", "barcode"):
            reading = "A bar spans the thresholds at which one patch or hole exists. Click to outline it."
        else:
            reading = "A point is one patch or hole; the higher, the longer it lasts. Click to outline it."
        figure = kept.plot(barcode, marked=chosen_bar(pane))
        clickable(figure, "barcode" if barcode else "diagram", reading, choose, table=lambda: kept.table)


def reasons(view: View, pane: Pane, key: object) -> Evidence | None:
    """Returns the evidence, if it is to be laid over the image, which `key` names."""
    if address.current().crop:
        st.caption("Predictions are of whole images.")
        return None
    runs = visible_runs(view.entry)
    if not (found := [run for run in runs if run.is_explained]):
        if pooled := next((run for run in runs if run.settings.unit != "image"), None):
            st.caption(f"The run judges whole {pooled.settings.unit}s, and not single images.")
            evidence_link(view, pooled)
        else:
            st.caption("Train TopOC-1 or Auto on this dataset, and its reasons for this image appear here.")
            navigation.link("train")
        return None
    run, sample = choose_run(found), pane.persistence.sample
    if st.session_state.get("explained", [None])[0] != (key, run.id):
        st.session_state["explained"] = (key, run.id), run.explain(sample)
    evidence, method = st.session_state["explained"][1], run.settings.method
    if evidence.reason:
        st.warning(f"This image is unfamiliar, so it gets no class. {evidence.reason}")
        return None
    st.markdown(
        f"**{plain(evidence.target)}**, probability {evidence.probability:.2f}. "
        f"{_STANDING[evidence.standing]}"
    )
    overlaid = controls.toggle("Lay the evidence over the image", "evidence", True)

    def move_there(point: dict[str, Any]) -> None:
        if place := place_of(method, run.widths, int(point["x"])):
            sweep = place[1].filtration
            changes = {"inspector.smoothing": sweep.scale, "inspector.superlevel": spelt(sweep.superlevel)}
            address.change(
                **changes,
                evidence=False,
                filtration=sweep.kind,
                channel=sweep.channel,
                threshold=grid_level(sweep.compute(sample), *place),
            )

    stretches, names = stretches_of(method, run.widths), run.feature_words
    figure = along_curves_figure(evidence.contributions, stretches, names, "Push toward that class", 280)
    clickable(
        figure,
        "contributions",
        "Bars above zero speak for the prediction. Click one to see its threshold.",
        move_there,
    )
    return evidence if overlaid else None
