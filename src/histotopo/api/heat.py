"""A value for each of a slide's tiles."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from histotopo.api.exploring import features_for
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.tiles import Slide
from histotopo.errors import InputError, require_choice
from histotopo.figures.style import DIMENSIONS
from histotopo.files import atomically
from histotopo.models.predicting import UNFAMILIAR, SlidePredictions
from histotopo.models.run import Run
from histotopo.progress import Progress, silent
from histotopo.slides.geojson import holds_only_tiles, tile_geojson
from histotopo.topology.recipe import Recipe

_LEAST_REACH = 1.0  # in log-odds, so that a slide's weak evidence does not look like another's strong


class Heat(NamedTuple):
    tiles: pd.DataFrame  # with a `value`, which an unfamiliar tile lacks
    title: str
    fixed_ends: tuple[float, float] | None = None

    @property
    def ends(self) -> tuple[float, float]:
        """Of its colour scale."""
        known = self.tiles["value"].dropna()
        return self.fixed_ends or ((known.min(), known.max()) if len(known) else (0, 1))

    def geojson(self, slide: Slide) -> bytes:
        return tile_geojson(self.tiles, slide.span, self.title, slide.origin)


def betti_recipe(channel: Any, dimension: int, threshold: int) -> Recipe:
    low = min(threshold, 254)
    return Recipe((channel,), (dimension,), resolution=2, threshold_range=(low, low + 1))


def betti_heat(
    tiles: Dataset, channel: Any, dimension: int, threshold: int, progress: Progress = silent
) -> Heat:
    features = features_for(tiles, recipe := betti_recipe(channel, dimension, threshold), progress)
    values = features.vectors(recipe)[:, int(threshold == 255)]
    return Heat(features.table.assign(value=values), f"{DIMENSIONS[dimension]} of {channel} at {threshold}")


def run_heat(run: Run, tiles: Dataset, target: str | None = None, progress: Progress = silent) -> Heat:
    """For a run of slides or patients, what each tile did for the class. Otherwise, its probability."""
    target = target or run.scores.positive or run.classes[0]
    require_choice("class", target, run.classes)
    found = SlidePredictions(run, tiles).ensure(progress)
    table = found.table.assign(value=found.probabilities[:, run.classes.index(target)])
    if run.settings.unit != "image":
        reach = max(_LEAST_REACH, float(table["value"].abs().max()))
        return Heat(table, f"Evidence for {target}", (-reach, reach))
    table = table.assign(value=table["value"].mask(table["standing"] == UNFAMILIAR), predicted=found.labels())
    return Heat(table, f"Probability of {target}", (0, 1))


def write_geojson(heat: Heat, slide: Slide, folder: Path) -> Path:
    path = folder / f"{slide.name}.geojson"
    if path.exists() and not holds_only_tiles(path.read_bytes()):
        raise InputError(f"{path} is there already, and may hold your annotations. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with atomically(path) as draft:
        draft.write_bytes(heat.geojson(slide))
    return path
