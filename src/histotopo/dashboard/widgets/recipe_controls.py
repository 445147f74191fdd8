"""The controls that choose and tune a recipe. The choice holds on every page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import address, controls
from histotopo.dashboard.widgets.text import plain, shown_errors
from histotopo.dashboard.widgets.view import current_view
from histotopo.features.backbone import LOCAL
from histotopo.features.methods import altered, backbone_of, recipes_of, tuned, with_backbone
from histotopo.features.presets import ABOUT, PRESETS, THIR, all_methods, delete_method, save_method
from histotopo.figures.style import DIMENSIONS
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import (
    CHANNELS,
    LEVELS_PER_PIXEL,
    MAX_SCALE,
    MIDDLE,
    SOURCES,
    Channel,
    Recipe,
    usual_channel,
)
from histotopo.topology.sample import MASK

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
    "trim": ("Padding", {False: "Counted", True: "Left out"}),
    "standardise": ("Features", {False: "As they are", True: "Standardised"}),
    "distance": ("Distance", {"euclidean": "Euclidean", "l1": "L1", "cosine": "Cosine"}),
}


def choose_recipe(default: str) -> Method:
    """One of ours or a saved one, and what can be changed of it. Each remembers its own changes."""
    methods = all_methods()
    if address.current().recipe not in (None, *methods):
        st.toast("The recipe in this link is not here, so another is shown.", duration="long")
        address.change(recipe=None)
    name = controls.choice("Recipe", "recipe", list(methods), default, also={"curve": None})
    st.caption(ABOUT.get(name, "A saved recipe."))
    method = methods[name]
    if isinstance(method, Recipe):
        label, offered = _sources(method.filtration)
        about = CHANNEL_HELP if label == "Channel" else None
        channels = controls.several(
            f"{label}s",
            f"{name}.channels",
            dict.fromkeys([*offered, *method.channels]).keys(),
            method.channels,
            help=about,
        )
        if channels and set(channels) != set(method.channels):
            method = replace(method, channels=tuple(channels))
    if recipes := recipes_of(method):
        own = {field: getattr(recipes[0], field) for field in ("resolution", "threshold_range")}
        method = tuned(method, **dict(sampling(recipes[0], name).items() - own.items()))
    with st.expander("More"):
        method = _more(choose_backbone(method, name), name)
        if access.is_owner():
            _keep(method, name, method != methods[name])
    if method != methods[name]:  # below the sliders, which must not move while they are dragged
        label = f":orange-badge[Changed] Back to {plain(name)}"
        controls.setter(label, address.untuned(name), key="untune", type="tertiary")
    return method


def sampling(recipe: Recipe, owner: str) -> dict[str, Any]:
    """Resolution and threshold range, which need no image to be read."""
    most, about = max(256, recipe.resolution), "Thresholds per curve."
    resolution = controls.slider("Resolution", f"{owner}.resolution", 2, most, recipe.resolution, help=about)
    steps = LEVELS_PER_PIXEL.get(recipe.filtration)
    about = f"In steps of 1/{steps} of a pixel." + (
        f" The outline is at {MIDDLE}." if recipe.filtration == "shape" else ""
    )
    ends = controls.slider(
        "Threshold range", f"{owner}.range", 0, 255, recipe.threshold_range, help=about if steps else None
    )
    return {"resolution": resolution, "threshold_range": usable_range(*ends)}


def usable_range(low: int, high: int) -> tuple[int, int]:
    return min(low, 254), max(high, min(low, 254) + 1)


def field_choice(field: str, current: Any, owner: str, without: Any = (), **options: Any) -> Any:
    label, titles = _CHOICES[field]
    offered = {value: title for value, title in titles.items() if value != without}
    offered.setdefault(current, str(current))
    values = {spelt(value): value for value in offered}
    shown = {spelt(value): title for value, title in offered.items()}
    return values[controls.choice(label, f"{owner}.{field}", shown, spelt(current), **options)]


def spelt(value: Any) -> str:
    """A value of a recipe's field, as the address has it."""
    return "_".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


def choose_channel() -> Channel:
    return controls.choice("Channel", "channel", CHANNELS, "gray", help=CHANNEL_HELP, width=160)


def _sources(kind: str) -> tuple[str, list[str]]:
    """What a filtration can be of in this dataset, under its label."""
    data = current_view().dataset
    if kind == "cells":
        return "Cell type", [*SOURCES[kind], *data.cell_types]
    offered = [name for name in SOURCES[kind] if name != "mask" or MASK in data.side_inputs]
    return "Shape" if kind == "shape" else "Channel", offered


def choose_filtration() -> Recipe:
    """One kind, of one channel, shape or set of cell types; with the range and scale that suit it."""
    about = (
        "What is filled in step by step: the stain itself, what stands out, "
        "outlines, a shape, or discs about cells."
    )
    kind = controls.choice(
        "Filtration",
        "filtration",
        {each: each.capitalize() for each in SOURCES},
        also={"channel": None, "threshold": None, "bar": None},
        help=about,
        width=130,
    )
    label, offered = _sources(kind)
    if kind == "cells":
        types = (
            controls.several(f"{label}s", "types", offered[1:], placeholder="All", width=200)
            if offered[1:]
            else []
        )
        source = "+".join(types) or offered[0]
    else:
        source = controls.choice(
            label,
            "channel",
            offered,
            usual_channel(kind),
            help=CHANNEL_HELP if label == "Channel" else None,
            width=150,
        )
    if kind == "intensity":
        return Recipe((source,))
    (usual,) = recipes_of(PRESETS[kind])
    return Recipe(
        (source,),
        threshold_range=usual.threshold_range,
        scales=usual.scales[:1],
        lifespan=usual.lifespan,
        trim=True,
        filtration=usual.filtration,
    )


def smoothing(owner: str, default: int = 0, **options: Any) -> int:
    about = "Blur first, by this many pixels, to count larger structures."
    return controls.slider(
        "Smoothing", f"{owner}.smoothing", min(1, default), MAX_SCALE, default, help=about, **options
    )


def least_lifespan(current: int, owner: str) -> int:
    about = "Leave out what lasts for fewer thresholds than this: it is mostly noise."
    return controls.slider("Least lifespan", f"{owner}.lifespan", 1, max(100, current), current, help=about)


def choose_backbone(method: Method, owner: str, usually: bool = True) -> Method:
    if (backbone := backbone_of(method)) is None:
        return method
    if len(method.parts) > 1 and not controls.toggle("Use a backbone", f"{owner}.use_backbone", usually):
        return with_backbone(method, "none")
    about = (
        "Any timm model; uni, virchow, virchow2 or h-optimus-0; or embeddings, for the dataset's own table."
    )
    name = controls.typed_text("Backbone", f"{owner}.backbone", backbone.name, help=about)
    if name.startswith(LOCAL) and name != backbone.name:
        access.require_owner()  # it is a folder of the host
    return with_backbone(method, name, weights_file(owner) or backbone.checkpoint)


def weights_file(owner: str) -> str | None:
    """A path of the host, so it is for the owner alone and stays out of the address."""
    if not access.is_owner():
        return None
    about = "On the computer that runs histotopo. Left empty, the weights come from the model hub."
    typed = st.text_input(
        "File of weights",
        placeholder="From the model hub",
        help=about,
        key=f"{owner}-weights",
        persist_state="session",
    )
    return typed.strip() or None


def applies(field: str, recipe: Recipe) -> bool:
    if recipe.filtration == "cells":
        return field not in ("size", "superlevel", "grid", "summary", "scales")
    return field != "size" or recipe.filtration == "intensity"


def _more(method: Method, owner: str) -> Method:
    fields = (
        [name for name in _CHOICES if applies(name, method)] if isinstance(method, Recipe) else ["distance"]
    )
    changes = {field: field_choice(field, getattr(method, field), owner) for field in fields}
    if isinstance(method, Recipe) and applies("scales", method):
        scales = controls.several(
            "Smoothing", f"{owner}.scales", sorted({0, 1, 2, 4, 8, *method.scales}), method.scales
        )
        changes |= {
            "scales": tuple(scales) or method.scales,
            "lifespan": least_lifespan(method.lifespan, owner),
        }
        if changes["summary"] != "betti" and changes["grid"] != "fixed":
            st.caption("This summary uses the same thresholds for every image.")
            changes["grid"] = "fixed"
    return altered(method, **changes)


def _keep(method: Method, name: str, changed: bool) -> None:
    if changed:
        wanted = st.text_input(
            "Save it as", placeholder="my-recipe", help="Commands and Python take this name too."
        )
        if st.button("Save the recipe", size="small"):
            with shown_errors():
                saved = save_method(wanted, method)
                address.change(**address.untuned(name) | address.untuned(saved), recipe=saved)
                st.rerun()
    elif name not in PRESETS and st.button("Delete the recipe", size="small"):
        delete_method(name)
        address.change(**address.untuned(name), recipe=None)
        st.rerun()
