"""Where in an image a model's reasons lie."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from histotopo.errors import InputError, require_choice
from histotopo.figures.style import Plotted
from histotopo.files import atomically
from histotopo.images.thumbnail import png
from histotopo.models.predicting import UNFAMILIAR, inputs_of, predict
from histotopo.models.run import Run
from histotopo.models.trial import learner
from histotopo.topology.recipe import Curve, Recipe
from histotopo.topology.sample import Sample
from histotopo.topology.vectors import grid_level

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_NUDGE = 1.25  # the factor by which a count is raised and lowered, to see which way the model leans


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Plotted):
    """For the class `target`, in log-odds. As an array, it is `map`."""

    run: Run
    sample: Sample
    target: str
    probability: float
    standing: str
    reason: str | None  # why the image is unfamiliar
    contributions: np.ndarray  # of each feature
    leanings: np.ndarray  # of each feature: what the log-odds gain for each unit of its logarithm

    @cached_property
    def _placed(self) -> list[tuple[Recipe, Curve, slice]]:
        starts = np.cumsum([0, *self.run.widths])
        return [
            (block, curve, slice(start + index * block.points, start + (index + 1) * block.points))
            for (_, block, _), start in zip(self.run.settings.method.parts, starts, strict=False)
            if isinstance(block, Recipe) and block.summary == "betti"
            for index, curve in enumerate(block.curves)
        ]

    @property
    def unplaced(self) -> float:
        """The share of the evidence that has no place in the image, such as a backbone's."""
        sizes = np.abs(self.contributions)
        placed = sum(sizes[features].sum() for _, _, features in self._placed)
        return float(max(0, 1 - placed / sizes.sum())) if sizes.any() else 0.0

    @cached_property
    def map(self) -> np.ndarray:
        """(height, width). It adds up to the contributions that can be placed.

        Each patch or hole gets what the model would lose without it. The rest of a feature's contribution
        comes of what the image lacks, and lies evenly over it.
        """
        from scipy.ndimage import gaussian_filter

        found = np.zeros(self.sample.rgb.shape[:2])
        for recipe, curve, features in self._placed:
            if self.leanings[features].any() or self.contributions[features].any():
                region = self.sample.trimmed(recipe.trim) if curve.filtration.is_masked else self.sample
                (top, left), (height, width) = region.corner, region.rgb.shape[:2]
                area, mask = found[top : top + height, left : left + width], region.mask
                inside = np.ones(area.shape, bool) if mask is None or not curve.filtration.is_masked else mask
                leanings = self.leanings[features] / (2 if recipe.scaling == "sqrt" else 1)
                traced = _traced(self.sample, recipe, curve, leanings, area.shape)
                traced *= inside
                area += traced + inside * (self.contributions[features].sum() - traced.sum()) / inside.sum()
        return gaussian_filter(found, max(1.5, max(found.shape) / 90)).astype(np.float32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.map, dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.map.shape

    @property
    def table(self) -> pd.DataFrame:
        names = self.run.feature_words
        return pd.DataFrame({"feature": names, "contribution": self.contributions})

    @property
    def sentence(self) -> str:
        words = (
            f"Orange tissue speaks for {self.target} (probability {self.probability:.2f}), and blue against"
        )
        words += (
            f"; {self.unplaced:.0%} of the evidence has no place in the image."
            if self.unplaced > 0.005
            else "."
        )
        if self.standing == UNFAMILIAR:
            return f"This image is unfamiliar, so its evidence means little. {self.reason} {words}"
        return words

    def plot(self) -> "Figure":
        from histotopo.figures.pictures import evidence_figure

        return evidence_figure(self.sample.rgb, self.map, self.sentence)

    def save(self, path: Path, *inputs: Path) -> None:
        """The image under its evidence as PNG, or the map as NumPy's .npy."""
        from histotopo.figures.pictures import under_evidence

        if path.suffix.lower() not in (".png", ".npy") or (path.exists() and any(map(path.samefile, inputs))):
            raise InputError(
                f"Cannot write {path}: the name must end in .png or .npy, and not be the image's."
            )
        if path.exists() and path.resolve().is_relative_to(self.run.source.path):
            raise InputError(f"Cannot write {path}: it is a file of the run's dataset.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomically(path) as draft, draft.open("wb") as file:
            np.save(file, self.map) if path.suffix.lower() == ".npy" else file.write(
                png(under_evidence(self.sample.rgb, self.map))
            )

    def __repr__(self) -> str:
        return self.sentence


def explain(run: Run, sample: Sample, target: str | None = None) -> Evidence:
    """By the model that `predict` gives the image to."""
    if not run.is_explained:
        raise InputError(
            "This run's model cannot be traced back to the tissue. TopOC-1 and auto can, on single images."
        )
    predicted = predict(run, [sample])
    row = predicted.table.iloc[0]
    if target is not None:
        require_choice("class", target, run.classes)
    index = int(predicted.guesses()[0]) if target is None else run.classes.index(target)
    model, vectors = (
        run.model(None if row["fold"] < 0 else int(row["fold"])),
        inputs_of(run, [sample]).vectors,
    )
    fitter = learner(run.settings)
    more, fewer = (
        fitter.margins(model, vectors + np.diag(vectors[0] * (factor - 1)), index)
        for factor in (_NUDGE, 1 / _NUDGE)
    )
    return Evidence(
        run,
        sample,
        run.classes[index],
        float(predicted.probabilities[0, index]),
        row["standing"],
        row["reason"] if row["standing"] == UNFAMILIAR else None,
        fitter.contributions(model, vectors, index)[0],
        (more - fewer) / (_NUDGE - 1 / _NUDGE),
    )


def _traced(
    sample: Sample, recipe: Recipe, curve: Curve, leanings: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Each step's leaning, shared among the bars that it counted, and each bar's among its pixels."""
    from histotopo.topology.sweeps import swept_image
    from histotopo.topology.territories import territories

    sweep = curve.filtration
    births, deaths, owners = sample.once(
        ("territories", sweep, curve.dimension),
        lambda: territories(swept_image(sample, sweep), curve.dimension),
    )
    counts, weights = sweep.compute(sample), np.zeros(len(births))
    for step in np.flatnonzero(leanings):
        level = grid_level(counts, recipe, curve, int(step))
        counted = (births <= level) & (level < deaths) & (deaths - births >= sweep.lifespan)
        weights += counted * leanings[step] / max(1, counted.sum())
    traced = (weights / np.bincount(owners.ravel(), minlength=len(weights)).clip(1))[owners]
    if traced.shape == shape:
        return traced
    enlarged = np.asarray(
        Image.fromarray(traced.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BOX)
    )
    return enlarged * traced.size / enlarged.size
