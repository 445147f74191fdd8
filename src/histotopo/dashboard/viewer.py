"""The threshold viewer: one or two images, with the shape drawn over them in the browser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from histotopo.dashboard import navigation
from histotopo.errors import InputError
from histotopo.images.thumbnail import BOX_COLOUR, data_url, png, thumbnail
from histotopo.topology.channels import filtered_channels
from histotopo.topology.counts import betti_curves
from histotopo.topology.diagrams import finite_bars
from histotopo.topology.outlines import NEVER, bar_regions
from histotopo.topology.recipe import Filtration
from histotopo.topology.vectors import UNIT_AREA

MAX_PIXELS = 16_000_000
_HERE = Path(__file__).parent
_FILES = {kind: (_HERE / f"viewer.{kind}").read_text("utf-8") for kind in ("html", "js")}


@dataclass(frozen=True, eq=False)
class Pane:
    caption: str
    pixels: np.ndarray
    filtration: Filtration

    def __post_init__(self) -> None:
        if self.pixels.size > 3 * MAX_PIXELS:
            raise InputError(
                f"The Inspector shows images of up to {MAX_PIXELS // 10**6} megapixels. Cut this one into "
                "tiles."
            )

    @cached_property
    def channel(self) -> np.ndarray:
        return next(filtered_channels(self.pixels, [self.filtration]))

    @cached_property
    def curves(self) -> np.ndarray:
        return betti_curves(self.channel)

    @property
    def curves_per_area(self) -> np.ndarray:
        return self.curves * UNIT_AREA / self.channel.size

    @cached_property
    def bars(self) -> list[np.ndarray]:
        """Births and deaths, for each dimension."""
        components, holes = (finite_bars(self.channel, dimension).astype(int) for dimension in (0, 1))
        return [np.r_[components, [[self.channel.min(), NEVER]]], holes]

    @cached_property
    def data(self) -> dict[str, Any]:
        return {
            "name": self.caption,
            "tissue": data_url(thumbnail(self.pixels, max(self.pixels.shape))),
            "channel": data_url(png(self.channel)),
            "curves": self.curves.tolist(),
        }

    def outline(self, bar: Sequence[int]) -> str:
        from PIL import ImageColor
        from scipy.ndimage import maximum_filter

        region = bar_regions(self.channel, *bar) > 0
        reach = 1 + max(region.shape) // 300
        marks = np.zeros((*region.shape, 4), np.uint8)
        marks[~region] = (0, 0, 0, 110)
        marks[maximum_filter(region, 2 * reach + 1) & ~region] = (*ImageColor.getrgb(BOX_COLOUR), 255)
        return data_url(png(marks))


def show(panes: Sequence[Pane], bar: Sequence[int] | None) -> None:
    """`bar` is a dimension, birth and death, to outline on the first image."""

    def keep() -> None:
        if isinstance(level := st.session_state["viewer"].threshold, int):
            navigation.set_numbers(threshold=[level])

    (threshold,) = navigation.numbers("threshold", 1) or [int(np.quantile(panes[0].channel[::4, ::4], 0.25))]
    sent = [pane.data for pane in panes]
    if bar:
        sent[0] = sent[0] | {"outline": panes[0].outline(bar)}
    viewer = st.components.v2.component("threshold_viewer", html=_FILES["html"], js=_FILES["js"])
    viewer(key="viewer", data={"panes": sent, "threshold": min(threshold, 255)}, on_threshold_change=keep)
