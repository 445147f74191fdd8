"""What the map's neighbourhoods are made of: one patient, or one class."""

from threading import Condition

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.datasets.patients import patient_noun
from histotopo.evaluation.groups import codes
from histotopo.features.store import Features
from histotopo.search.layout import mapped_points, mapped_rows
from histotopo.search.nearest_to_each import nearest_to_each, other_rows
from histotopo.topology.blocks import Method

NEIGHBOURS = 10

_QUERIES = 400


@cached(LRUCache(16), lambda features, method: (features.labelling, method), condition=Condition())
def neighbour_shares(features: Features, method: Method) -> dict[str, tuple[float, float]]:
    """For `patient` and `label`: how often an image's nearest neighbours share it, and how often
    any two do."""
    points, table = mapped_points(features, method), features.table.iloc[mapped_rows(features)]
    if len(points) < 2:
        return {}
    asked = np.random.default_rng(0).permutation(len(points))[:_QUERIES]
    k = _neighbours(features.table)
    found = nearest_to_each(
        points, points[asked], k, lambda some, among: other_rows(asked[some], among), method.distance
    )
    shares = {}
    for column in ("patient", "label"):
        values, known = codes(table[column]), table[column].notna().to_numpy()[asked]
        if table[column].nunique() > 1 and known.any():
            own = values[asked[known]]
            chance = (np.bincount(values)[own] - 1) / (len(points) - 1)
            shares[column] = float((values[found[known]] == own[:, None]).mean()), float(chance.mean())
    return shares


def _neighbours(table: pd.DataFrame) -> int:
    """No more than a usual class can supply, or classes that lie fully apart would seem mixed."""
    sizes = table["label"].value_counts(dropna=False)
    return int(np.clip(np.median(sizes.repeat(sizes)) - 1, 1, NEIGHBOURS))


def neighbourhoods_in_words(features: Features, method: Method) -> str:
    shares = neighbour_shares(features, method)
    words = [
        f"{'class' if name == 'label' else patient_noun(features.table)} {share:.0%} of the time (chance "
        f"{chance:.0%})"
        for name, (share, chance) in shares.items()
    ]
    hint = " Where the patient stands out more, clusters are slides, not diseases." if len(words) == 2 else ""
    k = _neighbours(features.table)
    return f"Each {features.unit}'s {k} nearest share its {', and its '.join(words)}.{hint}" if words else ""
