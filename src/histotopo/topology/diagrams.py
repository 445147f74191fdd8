"""Whole persistence diagrams, from gudhi, and the summaries that need them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from histotopo.topology.blocks import Measure
from histotopo.topology.recipe import LANDSCAPES, Filtration, Recipe, Summary
from histotopo.topology.sample import Sample

Pixels = NDArray[np.uint8]
NEVER = 256  # the death of the one patch that never dies


@dataclass(frozen=True)
class Diagram(Measure):
    """A persistence image or the landscapes of one filtration, in one dimension."""

    filtration: Filtration
    summary: Summary
    points: int
    threshold_range: tuple[int, int]

    @property
    def key(self) -> str:
        low, high = self.threshold_range
        return f"{self.summary}1.{self.points}.{low}.{high}:{self.filtration.key}"

    @property
    def side_inputs(self) -> tuple[str, ...]:
        return self.filtration.side_inputs

    def compute(self, sample: Sample) -> np.ndarray:
        from histotopo.topology.sweeps import swept_image

        return summarise(swept_image(sample, self.filtration), self)


def diagrams_of(recipe: Recipe) -> list[Diagram]:
    sampling = recipe.summary, recipe.points, recipe.threshold_range
    return [Diagram(replace(each.filtration, dimension=each.dimension), *sampling) for each in recipe.curves]


def finite_bars(channel: Pixels, dimension: int, lifespan: int = 1) -> NDArray[np.float64]:
    """(bars, 2): births and deaths."""
    from gudhi.sklearn.cubical_persistence import CubicalPersistence

    (bars,) = CubicalPersistence(dimension, n_jobs=1).fit_transform([channel.astype(np.float32, order="C")])
    return bars[np.isfinite(bars[:, 1]) & (bars[:, 1] - bars[:, 0] >= lifespan)].astype(float)


def all_bars(channel: Pixels) -> list[NDArray[np.int64]]:
    """Births and deaths for each dimension, with the patch that never dies."""
    patches, holes = (finite_bars(channel, dimension).astype(int) for dimension in (0, 1))
    return [np.r_[patches, [[channel.min(), NEVER]]], holes]


def summarise(channel: Pixels, diagram: Diagram) -> NDArray[np.float32]:
    from gudhi.representations import Landscape, PersistenceImage

    bars = finite_bars(channel, diagram.filtration.dimension or 0, diagram.filtration.lifespan)
    if not len(bars):
        return np.zeros(diagram.points, np.float32)
    low, high = diagram.threshold_range
    if diagram.summary == "landscape":
        summary = Landscape(LANDSCAPES, diagram.points // LANDSCAPES, [low, high], keep_endpoints=True)
    else:
        # gudhi weighs points one by one in Python, so equal bars go in once, with their number.
        bars, repeats = np.unique(bars, axis=0, return_counts=True)
        weights = {(b, d - b): (d - b) * count for (b, d), count in zip(bars.tolist(), repeats, strict=True)}
        side = round(diagram.points**0.5)
        summary = PersistenceImage(
            (high - low) / side / 2,
            lambda point: weights[tuple(point)],
            [side, side],
            [low, high, 0, (high - low) / 2],
        )
    return summary.fit_transform([bars])[0].astype(np.float32)
