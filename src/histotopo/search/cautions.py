"""What a reader should know before trusting a query's results."""

from histotopo.features.appearance import appearance
from histotopo.features.store import Features
from histotopo.search.query import Query


def magnification_caution(features: Features, query: Query) -> str:
    offered = features.dataset.magnifications
    if query.magnification is None:
        return "The query's magnification is unknown, so all are searched." if len(offered) > 1 else ""
    if offered and query.magnification not in offered:
        return f"The query is at {query.magnification}, but these images are at {', '.join(offered)}."
    return ""


def cautions(features: Features, query: Query) -> str:
    """Why the results may mean little; or nothing."""
    words = magnification_caution(features, query)
    if query.sample is not None:
        (objection,) = features.familiar().objections(appearance(query.sample.unpadded().rgb)[None])
        if objection:
            words += (
                " No image is close: the query is unfamiliar, and beside this dataset's images it "
                f"{objection}."
            )
    return words.strip()
