"""The threshold viewer: one or two images, with the shape drawn over them in the browser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import streamlit as st

from histotopo.api.exploring import Persistence
from histotopo.dashboard.widgets import address
from histotopo.dashboard.widgets.canvas import viewer
from histotopo.errors import InputError
from histotopo.figures.pictures import under_evidence
from histotopo.images.thumbnail import BOX_COLOUR, data_url, png, thumbnail
from histotopo.models.evidence import Evidence
from histotopo.topology.outlines import bar_regions
from histotopo.topology.sweeps import region_of
from histotopo.topology.vectors import UNIT_AREA

MAX_PIXELS = 16_000_000
_WHOLE = (100, 0, 0)  # the zoom in per cent, and the centre's shift in thousandths of the image


@dataclass(frozen=True, eq=False)
class Pane:
    caption: str
    persistence: Persistence

    def __post_init__(self) -> None:
        if self.pixels.size > 3 * MAX_PIXELS:
            raise InputError(
                f"The Inspector shows images of up to {MAX_PIXELS // 10**6} megapixels. Cut this one into "
                "tiles."
            )

    @property
    def pixels(self) -> np.ndarray:
        return self.persistence.sample.rgb

    @property
    def curves_per_area(self) -> np.ndarray:
        return self.persistence.curves * UNIT_AREA / self.persistence.image.size

    @cached_property
    def data(self) -> dict[str, Any]:
        found = self.persistence
        tissue = region_of(found.sample, found.filtration).rgb
        return {
            "name": self.caption,
            "tissue": data_url(thumbnail(tissue, max(tissue.shape))),
            "radii": found.unit and [f"{each:g} {found.unit}" for each in found.on_axis(np.arange(256))],
            "drawn_roughly": found.filtration.kind == "cells",  # so the counts are not those of its pixels
            "channel": data_url(png(self.persistence.image)),
            "curves": self.persistence.curves.tolist(),
        }

    def outline(self, bar: Sequence[int]) -> str:
        from PIL import ImageColor
        from scipy.ndimage import maximum_filter

        region = bar_regions(self.persistence.image, *bar) > 0
        reach = 1 + max(region.shape) // 300
        marks = np.zeros((*region.shape, 4), np.uint8)
        marks[~region] = (0, 0, 0, 110)
        marks[maximum_filter(region, 2 * reach + 1) & ~region] = (*ImageColor.getrgb(BOX_COLOUR), 255)
        return data_url(png(marks))


def show(panes: Sequence[Pane], bar: Sequence[int] | None, evidence: Evidence | None = None) -> None:
    """`bar` is a dimension, birth and death, to outline on the first image."""

    def keep() -> None:
        if told := st.session_state["viewer"].view:
            zoom = tuple(map(int, told["zoom"]))
            address.change(threshold=int(told["threshold"]), zoom=None if zoom == _WHOLE else zoom)

    state = address.current()
    threshold = (
        int(np.quantile(panes[0].persistence.image[::4, ::4], 0.25))
        if state.threshold is None
        else state.threshold
    )
    sent = [pane.data for pane in panes]
    if bar and not sent[0]["drawn_roughly"]:
        sent[0] = sent[0] | {"outline": panes[0].outline(bar)}
    if evidence:
        tinted = under_evidence(panes[0].pixels, evidence.map)
        sent[0] = sent[0] | {"evidence": data_url(thumbnail(tinted, max(tinted.shape)))}
    view = {
        "threshold": min(max(threshold, 0), 255),
        "zoom": state.zoom if len(state.zoom or ()) == 3 else _WHOLE,
    }
    viewer(__file__, "viewer", data={"panes": sent, "view": view}, on_view_change=keep)
