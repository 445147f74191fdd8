"""Finding similar images, and scoring how well that works."""

import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from histotopo.api.exploring import features_for
from histotopo.api.opening import as_dataset
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.side_inputs import SideInputs
from histotopo.evaluation.scores import SearchScores
from histotopo.evaluation.splits import make_split
from histotopo.features.given_images import sample_of, with_side_inputs
from histotopo.features.methods import block_weights
from histotopo.features.presets import get_method
from histotopo.features.store import Features
from histotopo.figures.style import ACCENT, NEUTRAL, PALETTE, UNLABELLED, Colours, colours_for
from histotopo.progress import Progress
from histotopo.search.cautions import cautions
from histotopo.search.evaluate import evaluate_search, split_of, with_uncleaned
from histotopo.search.query import (
    Matches,
    Query,
    query_from_file,
    query_from_outside,
    query_from_unit,
    rank_slides,
    search,
)
from histotopo.topology.blocks import Method
from histotopo.watching import watched

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

MOST_CURVES = 10


@dataclass(frozen=True, eq=False)
class Similar:
    features: Features
    method: Method
    matches: Matches
    k: int
    same_patient: bool

    @property
    def table(self) -> pd.DataFrame:
        first = "path" if self.features.unit == "image" else self.features.unit
        return self.matches.table[
            list(dict.fromkeys([first, "label", "patient", "magnification", "distance"]))
        ]

    @property
    def vote(self) -> str | None:
        return self.matches.vote[0] if self.matches.vote else None

    @property
    def warning(self) -> str:
        return cautions(self.features, self.matches.query, self.method)

    @property
    def weights(self) -> dict[str, float]:
        return block_weights(self.method, self.matches.weights)

    def slides(self) -> pd.DataFrame:
        """The k nearest slides, ranked by their nearest few tiles."""
        return rank_slides(self.features, self.matches.query, self.method, self.k, self.same_patient)

    def plot(self, colours: Colours | None = None, **options: Any) -> "Figure":
        """The query's vector over its results'."""
        from histotopo.figures.curves import Line, stretches_of, vectors_figure

        colours, vectors = (
            colours or colours_for(self.features.dataset.classes),
            self.features.compact(self.method),
        )
        others = [
            Line(
                f"result {rank}",
                vectors[row],
                NEUTRAL if self.features.dataset.classes else PALETTE[rank - 1],
            )
            if pd.isna(label)
            else Line(f"{rank}. {label}", vectors[row], colours[label])
            for rank, (row, label) in enumerate(self.table["label"][:MOST_CURVES].items(), 1)
        ]
        stretches = stretches_of(self.method, self.features.widths(self.method))
        return vectors_figure(Line("query", self.matches.vector, ACCENT), others, stretches, **options)

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\n{self.warning}".strip()

    def _repr_html_(self) -> str:
        from histotopo.features.previews import thumbnails
        from histotopo.images.thumbnail import data_url

        rows = self.matches.table.fillna({"label": UNLABELLED})
        cards = (
            f'<figure style="margin:0"><img width="140" src="{data_url(jpeg or b"")}">'
            f"<figcaption>{escape(label)}<br>distance {distance:,.4g}</figcaption></figure>"
            for jpeg, label, distance in zip(thumbnails(rows), rows["label"], rows["distance"], strict=True)
        )
        return (
            "<div "
            f'style="display:flex;flex-wrap:wrap;gap:8px">{"".join(cards)}</div><p>{escape(self.warning)}</p>'
        )


def find_similar(
    data: Dataset,
    image: Any,
    recipe: str | Method = "thir",
    k: int = 5,
    *,
    same_patient: bool = False,
    patient: str | None = None,
    progress: Progress | None = None,
    **side: Any,
) -> Similar:
    """The images most like a query, at its magnification and from other patients.

    Parameters
    ----------
    data : Dataset
    image : path, array or Pillow image
        One of the dataset's images, or any other. Where the unit is the slide or the patient, also one's
        name.
    recipe : str or Recipe
    k : int
        How many to find.
    same_patient : bool
        Allow the query's own patient, and its copies.
    patient : str, optional
        Whose the query is, if it is from outside the dataset but its patient is in it.
    progress : callable, optional
    **side
        For a query from outside, its `masks`, `cells`, `microns` or `embeddings`, as `Run.predict` takes
        them.

    Returns
    -------
    Similar
        `table` has the results, nearest first, and `vote` their commonest label. `warning` says if the query
        is unlike the whole dataset. `plot()` lays their vectors over the query's.

    Examples
    --------
    >>> import histotopo as ht
    >>> data = ht.open_dataset("demo")
    >>> query = data.table.iloc[0]
    >>> query["patient"] in ht.find_similar(data, query["path"], "robust").table["patient"].tolist()
    False
    """
    data, method = as_dataset(data), get_method(recipe)
    if data.selection.unit != "image" and isinstance(image, str | os.PathLike):
        image = query_from_unit(features_for(data, method, progress), os.fspath(image)) or image
    if not isinstance(image, Query):
        given = with_side_inputs(image, SideInputs(**side), data if data.side_inputs else None)
        sample = sample_of(given, bits=data.selection.source.bits)  # a bad query fails before the extraction
    features = features_for(data, method, progress)
    if isinstance(image, str | os.PathLike):
        image = query_from_file(features, sample, Path(image), patient)
    elif not isinstance(image, Query):
        image = query_from_outside(features, sample, "query", patient)
    return Similar(features, method, search(features, image, method, k, same_patient), k, same_patient)


def evaluate(
    data: Dataset,
    recipe: str | Method = "thir",
    k: int = 5,
    *,
    split: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> SearchScores:
    """Score the search: how often an image's neighbours share its class.

    Parameters
    ----------
    data : Dataset
    recipe : str or Recipe
    k : int
        How many neighbours count.
    split : str, optional
        "patient", which is the default where there are ids; "image"; or "given".
    seed : int
    progress : callable, optional

    Returns
    -------
    SearchScores
        `precision_at_k`, `majority_accuracy`, `map_at_k` and `hit_at_k`, with `intervals`, `chance` and
        `controls`. `table` shows them all, and `queries` has each query's.

    Examples
    --------
    >>> import histotopo as ht
    >>> scores = ht.evaluate(ht.open_dataset("demo"), "robust")
    >>> scores.precision_at_k > scores.chance
    True
    """
    data, method = as_dataset(data), get_method(recipe)
    if "features" not in data.memo:
        make_split(data.table, split)  # what the labels rule out is refused before any image is read
    features = features_for(data, method, progress)
    with watched(progress) as report:
        scores = evaluate_search(features, method, split_of(features, split, seed), k, report)
        return with_uncleaned(scores, features, method, seed, report)
