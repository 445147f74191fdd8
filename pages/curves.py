"""Per class, the median Betti curve and its band."""

from dataclasses import replace

import streamlit as st

from histotopo.dashboard import gallery, navigation, recipes
from histotopo.dashboard.chooser import pick_from_gallery
from histotopo.dashboard.controls import bound, chart
from histotopo.dashboard.extraction import require_features
from histotopo.dashboard.view import current_view
from histotopo.features.bands import class_bands
from histotopo.figures.curves import Line, bands_figure
from histotopo.figures.style import DIMENSIONS, UNLABELLED
from histotopo.topology.recipe import Recipe

MOST_CLASSES = 12

st.title("Betti curves")
view = current_view()
main, side = st.columns([7, 2], gap="medium")

with main, st.container(horizontal=True):
    channel = recipes.choose_channel()
    dimension = st.segmented_control(
        "Count", DIMENSIONS, default=0, required=True, format_func=DIMENSIONS.__getitem__, **bound("count")
    )
with side:
    recipe = Recipe((channel,), (dimension,), **recipes.sampling(Recipe(), "curves"))
    share = (
        st.slider("Band", 0, 100, 40, 5, "%d%%", help="The central share of each class.", **bound("band"))
        / 100
    )
    available = view.dataset.classes + [UNLABELLED] * view.dataset.table["label"].hasnans
    available = list(dict.fromkeys(available))
    everything = "All classes" if len(available) <= MOST_CLASSES else f"The first {MOST_CLASSES}"
    classes = (
        st.multiselect("Classes", available, placeholder=everything, **bound("classes"))
        or available[:MOST_CLASSES]
    )
    by_patient = (
        view.dataset.table["patient"].count() > 0
        and st.segmented_control(
            "Weigh equally",
            ["Images", "Patients"],
            default="Images",
            required=True,
            help="By patients, someone with many images counts no more than someone with few.",
            **bound("weigh"),
        )
        == "Patients"
    )
    with st.expander("More"):
        for field in ("superlevel", "grid", "scaling"):
            value = recipes.field_choice(field, getattr(recipe, field), "curves", without="both")
            recipe = replace(recipe, **{field: value})
        recipe = replace(
            recipe, scales=(recipes.smoothing("curves"),), lifespan=recipes.least_lifespan(1, "curves")
        )
        small_multiples = st.toggle("Show every channel too", **bound("all-channels"))

with main:
    features = require_features(view, recipe)
table = features.table.fillna({"label": UNLABELLED})
overlaid = table[table["name"].isin(st.query_params.get_all("overlay"))]


def draw(recipe: Recipe, height: int, reading: str = "") -> None:
    curves = require_features(view, recipe).vectors(recipe)
    bands = class_bands(curves, table, classes, share, by_patient)
    singles = [
        Line(name.rpartition("/")[2], curves[row], view.colours[label])
        for row, name, label in overlaid[["name", "label"]].itertuples()
    ]
    figure = bands_figure(bands, recipe, view.colours, singles, height)
    key = "bands" if reading else f"bands-{recipe.curves[0].name}"
    chart(figure if reading else figure.update_layout(showlegend=False), key, reading)


def overlay(name: str) -> None:
    st.query_params["overlay"] = [*overlaid["name"], name]


with main:
    pixels = "bright" if recipe.superlevel else "dark"
    counted = "holes that they enclose" if dimension else "separate patches that they form"
    draw(
        recipe,
        440,
        f"From left to right, ever more of the image is filled in, {pixels} pixels first; the curve counts "
        f"the {counted}. "
        f"A line is a class's median and its band the central {share:.0%}: where bands part, the classes "
        "differ.",
    )
    with st.container(horizontal=True):
        if st.button("Lay an image over it", icon=":material/add:"):
            pick_from_gallery(view, features, overlay)
        if len(overlaid):
            st.button("Clear images", on_click=navigation.set_parameters, kwargs={"overlay": None})
    gallery.grid(view, overlaid, "overlay")

if small_multiples:
    for each in DIMENSIONS:
        for cell, other in zip(st.columns(4), Recipe.channels, strict=True):
            with cell:
                draw(replace(recipe, channels=(other,), dimensions=(each,)), 250)
