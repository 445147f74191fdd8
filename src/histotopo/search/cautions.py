"""What a reader should know before trusting a query's results."""

import numpy as np

from histotopo.features.appearance import appearance
from histotopo.features.methods import recipes_of
from histotopo.features.store import Features
from histotopo.search.query import Query
from histotopo.topology.blocks import Method


def magnification_caution(features: Features, query: Query) -> str:
    offered = features.dataset.magnifications
    if query.magnification is None:
        return "The query's magnification is unknown, so all are searched." if len(offered) > 1 else ""
    if offered and query.magnification not in offered:
        return f"The query is at {query.magnification}, but these images are at {', '.join(offered)}."
    return ""


def cautions(features: Features, query: Query, method: Method | None = None) -> str:
    """Why the results may mean little; or nothing."""
    words = magnification_caution(features, query)
    if query.sample is not None:
        height, width = query.sample.rgb.shape[:2]
        resizes = method is not None and any(each.size for each in recipes_of(method))
        if resizes and not 1 / 2 < height * width / np.median(features.sizes.prod(axis=1)) < 2:
            words += (
                f" At {width:,} × {height:,} pixels, the query has another size than these images. This "
                "recipe squeezes all to one size, and so changes its scale. Choose one such as robust."
            )
        (objection,) = features.familiar().objections(appearance(query.sample.unpadded().rgb)[None])
        if objection:
            words += (
                " No image is close: the query is unfamiliar, and beside this dataset's images it "
                f"{objection}."
            )
    return words.strip()
