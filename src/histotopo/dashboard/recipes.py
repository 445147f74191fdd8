"""The controls that choose and tune a recipe. The choice holds on every page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from histotopo.dashboard import access, navigation
from histotopo.dashboard.controls import bound, carried_choice
from histotopo.dashboard.text import shown_errors
from histotopo.features.methods import Blend, Method, backbone_of, recipes_of, tuned, with_backbone
from histotopo.features.presets import ABOUT, PRESETS, THIR, all_methods, delete_method, save_method
from histotopo.figures.style import DIMENSIONS
from histotopo.topology.recipe import CHANNELS, MAX_SCALE, Channel, Recipe

CHANNEL_HELP = (
    "Gray is the mean of red, green and blue; luma weighs them as the eye does. "
    "Haematoxylin and eosin are the two stains, unmixed."
)
# For each field of a recipe: its label, and the title of each value.
_CHOICES: dict[str, tuple[str, Mapping[Any, str]]] = {
    "dimensions": ("Count", {(0, 1): "Both", **{(each,): title for each, title in DIMENSIONS.items()}}),
    "superlevel": (
        "Fill in",
        {False: "Dark first (sublevel)", True: "Bright first (superlevel)", "both": "Both ways"},
    ),
    "grid": (
        "Thresholds",
        {
            "fixed": "Same for every image",
            "image": "Each image's range",
            "image-closed": "Each image's range, closed",
            "quantile": "Each image's quantiles",
        },
    ),
    "size": ("Size", {None: "As stored", THIR.size: f"{THIR.size} × {THIR.size}"}),
    "scaling": (
        "Scaling",
        {"counts": "Counts", "area": "Counts per area", "sqrt": "Root of counts per area"},
    ),
    "summary": (
        "Summary",
        {"betti": "Betti curves", "persistence-image": "Persistence images", "landscape": "Landscapes"},
    ),
    "standardise": ("Features", {False: "As they are", True: "Standardised"}),
    "distance": ("Distance", {"euclidean": "Euclidean", "l1": "L1", "cosine": "Cosine"}),
}


def choose_recipe(default: str) -> Method:
    """A preset or a saved recipe, and what can be changed of it. Each remembers its own changes."""
    methods = all_methods()
    name = carried_choice("Recipe", "recipe", {name: name for name in methods}, default)
    st.caption(ABOUT.get(name, "A saved recipe."))
    method = methods[name]
    if isinstance(method, Recipe):
        channels = st.multiselect(
            "Channels",
            CHANNELS,
            method.channels,
            help=CHANNEL_HELP,
            placeholder="The recipe's own",
            wrap=True,
            **bound(f"{name}-channels"),
        )
        if channels and set(channels) != set(method.channels):
            method = replace(method, channels=tuple(channels))
    if recipes := recipes_of(method):
        method = tuned(method, **sampling(recipes[0], name))
    with st.expander("More"):
        method = _more(choose_backbone(method, name), name)
        if access.is_owner():
            _keep(method, name, method != methods[name])
    return method


def sampling(recipe: Recipe, prefix: str) -> dict[str, Any]:
    """Resolution and threshold range, which need no image to be read."""
    most, about = max(256, recipe.resolution), "Thresholds per curve."
    resolution = st.slider(
        "Resolution", 2, most, recipe.resolution, help=about, **bound(f"{prefix}-resolution")
    )
    ends = st.slider("Threshold range", 0, 255, recipe.threshold_range, **bound(f"{prefix}-range"))
    return {"resolution": resolution, "threshold_range": usable_range(*ends)}


def usable_range(low: int, high: int) -> tuple[int, int]:
    return min(low, 254), max(high, min(low, 254) + 1)


def field_choice(field: str, current: Any, prefix: str, without: Any = ()) -> Any:
    label, titles = _CHOICES[field]
    values = {title: value for value, title in {current: str(current), **titles}.items() if value != without}
    order = sorted(values, key=[*titles.values(), str(current)].index)
    index = [values[title] for title in order].index(current)
    return values[st.selectbox(label, order, index, **bound(f"{prefix}-{field}"))]


def set_field(field: str, value: Any, prefix: str) -> None:
    """From a callback."""
    st.session_state[f"{prefix}-{field}"] = _CHOICES[field][1][value]


def choose_channel() -> Channel:
    return st.selectbox(
        "Channel", CHANNELS, CHANNELS.index("gray"), help=CHANNEL_HELP, width=170, **bound("channel")
    )


def smoothing(prefix: str) -> int:
    about = "Blur first, by this many pixels, to count larger structures."
    return st.slider("Smoothing", 0, MAX_SCALE, help=about, **bound(f"{prefix}-smoothing"))


def least_lifespan(current: int, prefix: str) -> int:
    about = "Leave out what lasts for fewer thresholds than this: it is mostly noise."
    return st.slider(
        "Least lifespan", 1, max(100, current), current, help=about, **bound(f"{prefix}-lifespan")
    )


def choose_backbone(method: Method, prefix: str) -> Method:
    if (backbone := backbone_of(method)) is None:
        return method
    if isinstance(method, Blend) and not st.toggle(
        "Use a backbone", True, **bound(f"{prefix}-with-backbone")
    ):
        return with_backbone(method, "none")
    name = st.text_input("Backbone", backbone.name, help="Any timm model.", **bound(f"{prefix}-backbone"))
    return with_backbone(method, name.strip() or backbone.name, weights_file(prefix) or backbone.weights)


def weights_file(prefix: str) -> str | None:
    """A path of the host, so it is for the owner alone and stays out of the URL."""
    if not access.is_owner():
        return None
    about = "On the computer that runs histotopo. Left empty, the weights come from the model hub."
    return (
        st.text_input(
            "File of weights", placeholder="From the model hub", help=about, key=f"{prefix}-weights"
        ).strip()
        or None
    )


def _more(method: Method, prefix: str) -> Method:
    fields = _CHOICES if isinstance(method, Recipe) else ["distance"]
    changes = {field: field_choice(field, getattr(method, field), prefix) for field in fields}
    if isinstance(method, Recipe):
        offered = sorted({0, 1, 2, 4, 8, *method.scales})
        scales = st.multiselect("Smoothing", offered, method.scales, wrap=True, **bound(f"{prefix}-scales"))
        changes |= {"scales": tuple(scales) or (0,), "lifespan": least_lifespan(method.lifespan, prefix)}
        if changes["summary"] != "betti" and changes["grid"] != "fixed":
            st.caption("This summary uses the same thresholds for every image.")
            changes["grid"] = "fixed"
    return replace(method, **changes)


def _keep(method: Method, name: str, changed: bool) -> None:
    if changed:
        wanted = st.text_input(
            "Save it as", placeholder="my-recipe", help="The CLI takes this name as --preset."
        )
        if st.button("Save the recipe", disabled=not wanted, size="small"):
            with shown_errors():
                navigation.set_parameters(recipe=save_method(wanted, method))
                st.rerun()
    elif name not in PRESETS and st.button("Delete the recipe", size="small"):
        delete_method(name)
        navigation.set_parameters(recipe=None)
        st.rerun()
