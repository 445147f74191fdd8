"""A dataset's vectors, bands, map and audit, and one image's persistence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from histotopo.api.opening import as_dataset
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.decisions import Decision
from histotopo.datasets.patients import patient_noun
from histotopo.datasets.side_inputs import SideInputs
from histotopo.errors import require_choice
from histotopo.features.bands import Band, class_bands
from histotopo.features.controls import Control
from histotopo.features.export import feature_table
from histotopo.features.given_images import sample_of, with_side_inputs
from histotopo.features.presets import get_method
from histotopo.features.store import Features, load_features
from histotopo.figures.style import MOST_CLASSES, UNLABELLED, Colours, Plotted, colours_for
from histotopo.progress import Progress
from histotopo.search.layout import FEWEST_FOR_UMAP, Umap, map_table, pca_layout, umap_layout
from histotopo.studies import audit as auditing
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import LEVELS_PER_PIXEL, Filtration, Kind, Recipe, usual_channel
from histotopo.topology.sample import Sample
from histotopo.topology.vectors import grid_points, length_unit, on_axis
from histotopo.watching import watched

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def features_for(data: Dataset, method: Method, progress: Progress | None = None) -> Features:
    with watched(progress) as report:
        return load_features(as_dataset(data), method, report)


def extract(
    data: Dataset, recipe: str | Method = "topoc", *, metadata: bool = False, progress: Progress | None = None
) -> pd.DataFrame:
    """Each image's vector, through the cache.

    Parameters
    ----------
    data : Dataset
    recipe : str or Recipe
        Such as "topoc", "thir" or "robust", or the name of a saved one.
    metadata : bool
        Add each image's size, a tile's slide and position, and the other columns of the dataset's tables.
    progress : callable, optional
        Called as the work goes on. Without it, a notebook shows a bar.

    Returns
    -------
    pandas.DataFrame
        `path`, `label`, `patient` and `magnification`, then a column for each feature. Unreadable files
        have no row, and `attrs["left_out"]` counts them.

    Examples
    --------
    >>> import histotopo as ht
    >>> ht.extract(ht.open_dataset("demo"), "topoc").columns[3:6].tolist()
    ['magnification', 'red_b0_000', 'red_b0_001']
    """
    features = features_for(data, method := get_method(recipe), progress)
    table = feature_table(features, method, metadata)
    table.attrs["left_out"] = features.dataset.left_out
    return table


def audit(data: Dataset, *, progress: Progress | None = None) -> auditing.Audit:
    """Look for what can make a score untrustworthy: copies, leaks, and blank, blurred or padded images.

    Parameters
    ----------
    data : Dataset
    progress : callable, optional

    Returns
    -------
    Audit
        `table` has a row for each check. `copies`, `blank` and `blurred` are names to give to
        `Dataset.without`; `copies` names all but one of each group.

    Examples
    --------
    >>> import histotopo as ht
    >>> data = ht.open_dataset("demo")
    >>> len(data.without(ht.audit(data).copies)) == len(data)
    True
    """
    return auditing.audit(features_for(as_dataset(data).unpooled, Control("colour"), progress))


def without_findings(data: Dataset, findings: Sequence[str], progress: Progress | None = None) -> Dataset:
    for name in findings:
        require_choice("finding to leave out", name, auditing.REMOVABLE)
    found = audit(data, progress=progress)
    return data.deciding(
        *(Decision(tuple(found.names(name)), origin=f"the audit ({name})") for name in findings)
    )


@dataclass(frozen=True, eq=False, repr=False)
class Bands(Plotted):
    bands: list[Band]
    recipe: Recipe  # of one curve
    colours: Colours
    in_microns: bool = False

    @property
    def table(self) -> pd.DataFrame:
        x = (
            "position"
            if self.recipe.grid != "fixed"
            else "radius"
            if self.recipe.filtration in LEVELS_PER_PIXEL
            else "threshold"
        )
        rows = [
            pd.DataFrame(
                {
                    "label": band.name,
                    x: grid_points(self.recipe, self.in_microns),
                    "low": band.low,
                    "median": band.median,
                    "high": band.high,
                }
            )
            for band in self.bands
        ]
        return pd.concat(rows, ignore_index=True)

    def plot(self, **options: Any) -> "Figure":
        from histotopo.figures.curves import bands_figure

        return bands_figure(self.bands, self.recipe, self.colours, in_microns=self.in_microns, **options)


def bands(
    data: Dataset,
    channel: str | None = None,
    dimension: int = 0,
    *,
    share: float = 0.4,
    by_patient: bool = False,
    classes: Sequence[str] | None = None,
    progress: Progress | None = None,
    **curve: Any,
) -> Bands:
    """For each class, the median Betti curve and the band around it.

    Parameters
    ----------
    data : Dataset
    channel : str
        Such as "gray", which is the default, "red" or "haematoxylin".
    dimension : {0, 1}
        Count patches (b0), or holes (b1).
    share : float
        The central share of each class that its band holds.
    by_patient : bool
        Weigh patients equally, however many images each has.
    classes : list of str, optional
        The default is the first twelve.
    progress : callable, optional
    **curve
        Other fields of `Recipe`, such as `filtration`, `resolution` or `threshold_range`.

    Returns
    -------
    Bands
        `table` has the numbers, and `plot()` gives a Plotly figure.

    Examples
    --------
    >>> import histotopo as ht
    >>> ht.bands(ht.open_dataset("demo"), channel="gray", dimension=1).table.columns.tolist()
    ['label', 'threshold', 'low', 'median', 'high']
    """
    recipe = Recipe((channel or usual_channel(curve.get("filtration", "intensity")),), (dimension,), **curve)
    require_choice("number of curves in a band", len(recipe.curves), [1])
    features = features_for(data, recipe, progress)
    offered = classes_with_unlabelled(features.rows)
    for name in classes or ():
        require_choice("class", name, offered)
    table = features.table[["label", "patient"]].fillna({"label": UNLABELLED})
    chosen = classes or offered[:MOST_CLASSES]
    found = class_bands(
        features.compact(recipe), table, chosen, share, by_patient, patient_noun(features.table)
    )
    found = [replace(band, unit=features.unit) for band in found]
    return Bands(found, recipe, colours_for(features.dataset.classes), features.dataset.in_microns)


def classes_with_unlabelled(data: Dataset) -> list[str]:
    return list(dict.fromkeys([*data.classes, UNLABELLED])) if data.table["label"].hasnans else data.classes


@dataclass(frozen=True, eq=False, repr=False)
class Persistence(Plotted):
    sample: Sample
    filtration: Filtration
    lifespan: int = 1

    @cached_property
    def image(self) -> np.ndarray:
        """The 8-bit image that is swept."""
        from histotopo.topology.sweeps import swept_image

        return swept_image(self.sample, self.filtration)

    @cached_property
    def curves(self) -> np.ndarray:
        """(2, 256): b0 and b1 at every threshold."""
        return self.filtration.compute(self.sample)[:2]

    @property
    def bars(self) -> list[np.ndarray]:
        """For each dimension, births and deaths. The patch that never dies has 256."""
        from histotopo.topology.counts import filtration_bars

        found = filtration_bars(self.sample, self.filtration)
        return [ends[ends[:, 1] - ends[:, 0] >= self.lifespan] for ends in found]

    @property
    def table(self) -> pd.DataFrame:
        rows = [(dimension, *bar) for dimension, ends in enumerate(self.bars) for bar in ends.tolist()]
        table = pd.DataFrame(rows, columns=["dimension", "birth", "death"])
        if not self.unit:
            return table
        return table.assign(
            birth=self.on_axis(table["birth"]),
            death=self.on_axis(table["death"]).mask(table["death"] > 255, np.inf),
        )

    @property
    def unit(self) -> str | None:
        """Of its thresholds, where they are radii."""
        return (
            length_unit("microns" in self.sample.side) if self.filtration.kind in LEVELS_PER_PIXEL else None
        )

    def on_axis(self, levels: Any) -> Any:
        return on_axis(levels, self.filtration.kind, "microns" in self.sample.side)

    def plot(self, barcode: bool = False, **options: Any) -> "Figure":
        from histotopo.figures.bars import barcode_figure, diagram_figure

        drawn, levels = (
            (barcode_figure if barcode else diagram_figure)(self.bars, **options),
            np.arange(0, 257, 32),
        )
        for axis in (
            ([drawn.layout.xaxis] if barcode else [drawn.layout.xaxis, drawn.layout.yaxis])
            if self.unit
            else ()
        ):
            axis.update(
                tickvals=levels,
                ticktext=[f"{each:g}" for each in self.on_axis(levels)],
                title_text=f"{axis.title.text}, in {self.unit}",
            )
        return drawn.update_traces(hovertemplate=None, hoverinfo="none") if self.unit else drawn


def persistence(
    image: Any,
    channel: str | None = None,
    *,
    filtration: Kind = "intensity",
    superlevel: bool = False,
    scale: int = 0,
    lifespan: int = 1,
    **side: Any,
) -> Persistence:
    """One image's persistence diagram: the thresholds at which each patch and hole is born and dies.

    Parameters
    ----------
    image : path, array or Pillow image
    channel : str
        The default is "gray"; or for shape and cells, the nuclei.
    filtration : {"intensity", "contrast", "edges", "shape", "cells"}
    superlevel : bool
        Let bright pixels enter first.
    scale : int
        Smooth first, with this sigma in pixels.
    lifespan : int
        Leave out what lasts for fewer thresholds.
    **side
        `masks`, `cells` or `microns`, as `Run.predict` takes them.

    Returns
    -------
    Persistence
        `table` has a row for each bar, `curves` the Betti curves, and `plot()` gives the diagram, or with
        `barcode=True` the barcode.

    Examples
    --------
    >>> persistence(np.uint8([[1, 1, 1], [1, 9, 1], [1, 1, 1]])).table.to_numpy().tolist()
    [[0, 1, 256], [1, 1, 9]]
    """
    recipe = Recipe(
        (channel or usual_channel(filtration),), superlevel=superlevel, scales=(scale,), filtration=filtration
    )
    return Persistence(
        sample_of(with_side_inputs(image, SideInputs(**side))), recipe.filtrations[0], lifespan
    )


@dataclass(frozen=True, eq=False, repr=False)
class Map(Plotted):
    features: Features
    layout: np.ndarray  # (points, 2), from 0 to 1
    axes: str

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The dataset's own, with `map_x` and `map_y`."""
        return map_table(self.features, self.layout)

    @property
    def table(self) -> pd.DataFrame:
        return self.rows[["name", "label", "patient", "magnification", "map_x", "map_y"]]

    def plot(
        self, colour: str | pd.Series = "label", colours: Colours | None = None, **options: Any
    ) -> "Figure":
        """`colour` is a column's name, or a value for each image."""
        from histotopo.figures.maps import map_figure

        data = self.features.rows
        if isinstance(colour, str) and colour == "label":
            colour, colours = data.table["label"].fillna(UNLABELLED), colours or colours_for(data.classes)
        values = data.column(colour) if isinstance(colour, str) else colour
        return map_figure(self.layout, values.iloc[self.rows.index], colours or {}, self.axes, **options)


def embed(
    data: Dataset,
    recipe: str | Method = "topoc",
    *,
    layout: Literal["umap", "pca"] = "umap",
    neighbours: int = Umap.neighbours,
    min_distance: float = Umap.min_distance,
    progress: Progress | None = None,
) -> Map:
    """The map: each image as a point, near those with similar vectors. Labels have no say in it.

    Parameters
    ----------
    data : Dataset
    recipe : str or Recipe
    layout : {"umap", "pca"}
        PCA is there at once. UMAP takes some seconds, and is cached.
    neighbours, min_distance
        UMAP's.
    progress : callable, optional

    Returns
    -------
    Map
        `table` has the positions, and `plot(colour="patient")` gives a figure coloured by any column.

    Examples
    --------
    >>> import histotopo as ht
    >>> ht.embed(ht.open_dataset("demo"), layout="pca").plot().layout.xaxis.title.text
    'PCA 1'
    """
    require_choice("layout", layout, ("umap", "pca"))
    features = features_for(data, method := get_method(recipe), progress)
    if layout == "pca" or len(features.table) < FEWEST_FOR_UMAP:
        return Map(features, pca_layout(features, method), "PCA")
    with watched(progress) as report:
        return Map(features, umap_layout(features, method, Umap(neighbours, min_distance), report), "UMAP")
