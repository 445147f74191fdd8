"""What the map's neighbourhoods are made of: one patient, or one class."""

from threading import Condition

import numpy as np
from cachetools import LRUCache, cached

from histotopo.evaluation.splits import codes
from histotopo.features.methods import Method
from histotopo.features.store import Features
from histotopo.search.layout import mapped_points, mapped_rows
from histotopo.search.nearest import nearest_to_each

MIXING_NEIGHBOURS = 10

_MIXING_QUERIES = 400


@cached(LRUCache(16), lambda features, method: (features.labelling, method), condition=Condition())
def mixing(features: Features, method: Method) -> dict[str, tuple[float, float]]:
    """For `patient` and `label`: how often an image's nearest neighbours share it, and how often
    any two do."""
    points, table = mapped_points(features, method), features.table.iloc[mapped_rows(features)]
    if len(points) < 2:
        return {}
    asked = np.random.default_rng(0).permutation(len(points))[:_MIXING_QUERIES]
    k = min(MIXING_NEIGHBOURS, len(points) - 1)
    found = nearest_to_each(
        points, points[asked], k, lambda part: asked[part, None] != np.arange(len(points)), method.distance
    )
    shares = {}
    for column in ("patient", "label"):
        values, known = codes(table[column]), table[column].notna().to_numpy()[asked]
        if table[column].nunique() > 1 and known.any():
            own = values[asked[known]]
            chance = (np.bincount(values)[own] - 1) / (len(points) - 1)
            shares[column] = float((values[found[known]] == own[:, None]).mean()), float(chance.mean())
    return shares


def mixing_in_words(features: Features, method: Method) -> str:
    shares = mixing(features, method)
    words = [
        f"{name.replace('label', 'class')} {share:.0%} of the time (chance {chance:.0%})"
        for name, (share, chance) in shares.items()
    ]
    hint = " Where the patient stands out more, clusters are slides, not diseases." * (len(words) == 2)
    return (
        f"An image's {MIXING_NEIGHBOURS} nearest share its {', and its '.join(words)}.{hint}" if words else ""
    )
