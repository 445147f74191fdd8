"""The slide viewer: pan and zoom down to the slide's own pixels, under a heat map.

Its pictures travel with the page itself, so they are behind the gate like all else.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from PIL import Image
from plotly.colors import hex_to_rgb, sequential

from histotopo.api.heat import Heat
from histotopo.dashboard.widgets import address
from histotopo.dashboard.widgets.canvas import viewer
from histotopo.datasets.locations import locations
from histotopo.datasets.tiles import THUMBNAIL, Slide
from histotopo.figures.style import ACCENT, Colours
from histotopo.images.thumbnail import data_url, png, thumbnail
from histotopo.progress import threaded
from histotopo.slides import annotations, fields
from histotopo.slides.reading import Box
from histotopo.slides.survey import survey
from histotopo.topology.channels import smoothed_channel
from histotopo.topology.recipe import Channel
from histotopo.topology.sample import Sample

_USUAL_SIZE, _MOST_SIDE = (620, 500), 2400  # of the canvas
_MOST_SWEPT = 1_500_000  # pixels, at the tiles' scale, on which patches and holes are drawn
_MOST_PASTED = 150  # tiles


@dataclass(frozen=True, eq=False)
class Scene:
    slide: Slide
    heat: Heat
    opacity: float
    colours: Colours  # of the annotations' classes

    @cached_property
    def folder_or_file(self) -> Path:
        return Path(self.slide.file or "")

    @cached_property
    def side(self) -> int:
        return self.slide.side or len(locations(self.heat.tiles[:1])[0].read().rgb)

    @cached_property
    def thumbnail(self) -> bytes:
        path = self.folder_or_file
        return (
            (path / THUMBNAIL).read_bytes()
            if path.is_dir()
            else survey(path, self.slide.span, self.side).thumbnail
        )

    @cached_property
    def places(self) -> np.ndarray:
        return self.heat.tiles[["x", "y"]].to_numpy()

    @cached_property
    def data(self) -> dict[str, Any]:
        slide, values = self.slide, self.heat.tiles["value"].to_numpy(float)
        corner, known = self.places.min(axis=0), ~np.isnan(values)
        columns, rows = ((self.places - corner) // slide.span).T
        low, high = self.heat.ends
        ramp = np.array(list(map(hex_to_rgb, sequential.Viridis)))
        steps = np.linspace(low, max(high, low + 1e-9), len(ramp))
        grid = np.zeros((rows.max() + 1, columns.max() + 1, 4), np.uint8)
        grid[rows[known], columns[known]] = np.transpose(
            [np.interp(values[known], steps, each) for each in (*ramp.T, [255] * len(ramp))]
        )
        regions = (
            annotations.read_annotations(Path(slide.annotations), slide.origin) if slide.annotations else []
        )
        return {
            "size": [slide.width, slide.height],
            "span": slide.span,
            "microns": 10 / float(slide.magnification.removesuffix("X")) * self.side / slide.span,
            "thumbnail": data_url(self.thumbnail),
            "opacity": self.opacity,
            "hatched": self.places[~known].tolist(),
            "outlines": [
                [self.colours.get(each.label or "", ACCENT), ring]
                for each in regions
                for ring in annotations.outlines(each)
            ],
            "heat": {
                "picture": data_url(png(grid)),
                "box": [*corner.tolist(), grid.shape[1] * slide.span, grid.shape[0] * slide.span],
                "title": f"{self.heat.title}:",
                "low": f"{low:,.3g}" if abs(low) < 100 else f"{low:,.0f}",
                "high": f"{high:,.3g}" if abs(high) < 100 else f"{high:,.0f}",
                "colours": ",".join(sequential.Viridis),
            },
        }

    @property
    def whole(self) -> tuple[int, ...]:
        """The view that holds every tile."""
        x, y, width, height = self.data["heat"]["box"]
        return x + width // 2, y + height // 2, round(1.06 * max(width, 1.35 * height))

    def field(
        self, view: tuple[int, ...], canvas: tuple[int, int], channel: Channel | None
    ) -> dict[str, Any] | None:
        """With a channel, and close enough, it comes at the tiles' own scale, so that its patches are
        theirs."""
        reach = np.array([view[2], view[2] * canvas[1] / canvas[0]]) / 2
        (left, top), (right, bottom) = (
            np.clip([view[:2] - reach, view[:2] + reach + 1], 0, self.data["size"]).astype(int).tolist()
        )
        box, scale = Box(left, top, right - left, bottom - top), self.side / self.slide.span
        if not (swept := channel and box.width * box.height * scale**2 <= _MOST_SWEPT):
            scale = min(1, canvas[0] / view[2])
        size = round(box.width * scale), round(box.height * scale)
        if min(size) < 1 or (pixels := self._pixels(box, size)) is None:
            return None
        found = {"view": view, "box": box, "tissue": data_url(thumbnail(pixels, max(size)))}
        return found | (
            {"channel": data_url(png(smoothed_channel(Sample(pixels), channel)))} if swept and channel else {}
        )

    def _pixels(self, box: Box, size: tuple[int, int]) -> np.ndarray | None:
        whole = Image.open(io.BytesIO(self.thumbnail))
        scale, span = whole.width / self.slide.width, self.slide.span
        if size[0] / box.width < 1.1 * scale:
            return None
        if not self.folder_or_file.is_dir():
            return fields.field(self.folder_or_file, box, size)
        ends = np.add(box[:2], box[2:])
        inside = ((self.places + span > box[:2]) & (self.places < ends)).all(axis=1)
        if inside.sum() > _MOST_PASTED:
            return None
        ground = whole.transform(
            size, Image.Transform.EXTENT, tuple(scale * np.r_[box[:2], ends]), Image.Resampling.BILINEAR
        )
        pixels = threaded(lambda each: each.read().rgb, locations(self.heat.tiles[inside]))
        tiles = [
            (Box(x, y, span, span), each)
            for (x, y), each in zip(self.places[inside].tolist(), pixels, strict=True)
        ]
        return fields.pasted(np.asarray(ground), tiles, box)

    def close_up(self, name: str) -> dict[str, Any]:
        """The changes that show one tile at the slide's full resolution."""
        (place,) = self.places[self.heat.tiles["name"] == name] + self.slide.span // 2
        return {"tile": name, "field": (*place.tolist(), max(_USUAL_SIZE[0], 2 * self.slide.span))}


def show(scene: Scene, outlined: Mapping[str, str], channel: Channel | None) -> None:
    """`outlined` has the colours of some tiles, by name."""
    span, names = scene.slide.span, scene.heat.tiles["name"]

    def keep() -> None:
        if told := st.session_state["slide-viewer"].view:
            st.session_state["canvas"] = tuple(np.clip(told["size"], 50, _MOST_SIDE).tolist())
            changes: dict[str, Any] = {"field": tuple(map(int, told["view"]))}
            if "threshold" in told:
                changes["threshold"] = int(told["threshold"])
            if "click" in told:
                under = ((scene.places <= told["click"]) & (scene.places + span > told["click"])).all(axis=1)
                changes["tile"] = next(iter(names[under]), None)
            address.change(**changes)

    state, square = address.current(), span * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    view = state.field if state.field and len(state.field) == 3 and state.field[2] > 0 else scene.whole
    marks = [
        [colour, (place + square).tolist()]
        for name, colour in outlined.items()
        for place in scene.places[names == name]
    ]
    data = scene.data | {
        "view": view,
        "whole": scene.whole,
        "field": scene.field(view, st.session_state.get("canvas", _USUAL_SIZE), channel),
        "threshold": 100 if state.threshold is None else state.threshold,
        "outlines": scene.data["outlines"] + marks,
    }
    viewer(__file__, "slide-viewer", data=data, on_view_change=keep)
