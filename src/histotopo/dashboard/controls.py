"""Controls that several pages share. Each is kept in the URL."""

from dataclasses import replace
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from histotopo.features.presets import ABOUT, PRESETS
from histotopo.figures.style import DIMENSIONS
from histotopo.topology.recipe import CHANNELS, Recipe

GRIDS = {
    "fixed": "Same for every image",
    "image": "Each image's range",
    "image-closed": "Each image's range, closed",
}
CHANNEL_HELP = "Gray is the mean of red, green and blue. Luma weighs them as the eye does."


def bound(key: str) -> dict[str, Any]:
    return {"key": key, "bind": "query-params"}


def chart(figure: go.Figure, reading: str = "", key: str | None = None, **options: Any) -> Any:
    """A figure, over the sentence that says how to read it."""
    config = {"displaylogo": False, "toImageButtonOptions": {"scale": 3}} | options.pop("config", {})
    event = st.plotly_chart(figure, config=config, key=key, **options)
    if reading:
        st.caption(reading)
    return event


def sampling(recipe: Recipe, prefix: str) -> Recipe:
    """Resolution and threshold range, which need no image to be read."""
    resolution = st.slider(
        "Resolution", 2, 256, recipe.resolution, help="Thresholds per curve.", **bound(f"{prefix}-resolution")
    )
    low, high = st.slider("Threshold range", 0, 255, recipe.threshold_range, **bound(f"{prefix}-range"))
    low = min(low, 254)
    return replace(recipe, resolution=resolution, threshold_range=(low, max(high, low + 1)))


def direction(recipe: Recipe, prefix: str) -> Recipe:
    about = "Let the bright pixels enter first, instead of the dark ones."
    return replace(
        recipe,
        superlevel=st.toggle("Superlevel", recipe.superlevel, help=about, **bound(f"{prefix}-superlevel")),
    )


def recipe_controls(page: str, default: str) -> Recipe:
    """A preset, and what can be changed of it. Each preset remembers its own changes."""
    names = list(PRESETS)
    preset = st.selectbox(
        "Recipe",
        names,
        names.index(default),
        help="\n\n".join(f"**{name}**: {ABOUT[name]}" for name in names),
        **bound(f"{page}-recipe"),
    )
    recipe, prefix = PRESETS[preset], f"{page}-{preset}"
    channels = st.pills(
        "Channels",
        CHANNELS,
        selection_mode="multi",
        default=recipe.channels,
        help=CHANNEL_HELP,
        size="small",
        **bound(f"{prefix}-channels"),
    )
    if not channels:
        st.caption("With none chosen, the recipe's own channels are used.")
    elif set(channels) != set(recipe.channels):
        recipe = replace(recipe, channels=tuple(channel for channel in CHANNELS if channel in channels))
    recipe = sampling(recipe, prefix)
    with st.expander("More"):
        dimensions = st.pills(
            "Count",
            DIMENSIONS,
            selection_mode="multi",
            default=recipe.dimensions,
            format_func=DIMENSIONS.__getitem__,
            size="small",
            **bound(f"{prefix}-count"),
        )
        grid = st.selectbox(
            "Thresholds",
            GRIDS,
            list(GRIDS).index(recipe.grid),
            format_func=GRIDS.__getitem__,
            **bound(f"{prefix}-grid"),
        )
        resize = st.toggle("Resize to 240 × 240", recipe.size is not None, **bound(f"{prefix}-resize"))
        recipe = direction(recipe, prefix)
    return replace(
        recipe,
        dimensions=tuple(sorted(dimensions or recipe.dimensions)),
        grid=grid,
        size=PRESETS["thir"].size if resize else None,
    )
