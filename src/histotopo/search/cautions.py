"""What a reader should know before trusting a query's results."""

from histotopo.features.methods import Method
from histotopo.features.store import Features
from histotopo.search.nearest import nearest
from histotopo.search.query import Matches, Query, query_from_row
from histotopo.search.space import placed

_REMOTE = 2


def remoteness(features: Features, matches: Matches, method: Method, same_patient: bool) -> float:
    """How many times farther the query lies from its results than its nearest result does from its own."""
    row = matches.table.index[0]
    nearest_result, table = query_from_row(features, row), features.table
    eligible = (
        nearest_result.eligible(table, same_patient) & (table["digest"] != nearest_result.digest).to_numpy()
    )
    if not eligible.any():
        return 1.0
    space, points = placed(features, method, matches.query.row)
    ours = matches.table["distance"].mean()
    usual = nearest(points, points[row], len(matches.table), eligible, space.distance)[1].mean()
    # Cosine distance grows as the square of the others.
    return (ours / usual) ** (0.5 if method.distance == "cosine" else 1) if usual else 1.0


def magnification_caution(features: Features, query: Query) -> str:
    offered = features.dataset.magnifications
    if query.magnification is None:
        return "The query's magnification is unknown, so all are searched." * (len(offered) > 1)
    if offered and query.magnification not in offered:
        return f"The query is at {query.magnification}, but these images are at {', '.join(offered)}."
    return ""


def cautions(features: Features, matches: Matches, method: Method, same_patient: bool) -> str:
    """Why the results may mean little; or nothing."""
    words = magnification_caution(features, matches.query)
    if (times := remoteness(features, matches, method, same_patient)) >= _REMOTE:
        words += (
            f" No image is close: the query lies {times:.1f} times as far from its results as the nearest "
            "of them does from its own. Treat them with caution."
        )
    return words.strip()
