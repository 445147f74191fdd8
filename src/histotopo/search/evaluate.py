"""How well a method's search finds images of the query's class."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from histotopo.errors import InputError
from histotopo.evaluation.retrieval import TITLES, Ranking
from histotopo.evaluation.splits import Split, codes, make_split
from histotopo.features.measures import measures_of
from histotopo.features.methods import Blend, Method, recipes_of, to_json, tuned
from histotopo.features.store import Features
from histotopo.progress import Progress, Step, part_of, silent
from histotopo.search.nearest import nearest_to_each
from histotopo.search.space import fit_space
from histotopo.workspace.results import Arrays, Result

MOST_K = 30  # neighbours that are kept, unless more are asked for


def neighbours_result(features: Features, method: Method, split: Split, k: int = MOST_K) -> Result:
    keys = [each.key for each in measures_of(method)]
    return Result("neighbours1", features.labelling, to_json(method), keys, split.fingerprint, max(k, MOST_K))


def neighbours(
    features: Features, method: Method, split: Split, k: int = MOST_K, progress: Progress = silent
) -> Arrays:
    """For `split.scored`: the `rows` found, the `candidates` of each class, and each fold's block
    `weights`."""
    result = neighbours_result(features, method, split, k)
    return result.ensure(lambda: _search(features, method, split, max(k, MOST_K), progress))


def prepare(
    features: Features, methods: Sequence[Method], split_name: str, progress: Progress = silent
) -> None:
    """Put the neighbours of several methods, and of the controls, in the cache."""
    split, methods = split_of(features, split_name), [*methods, *features.controls]
    for index, method in enumerate(methods):
        neighbours(features, method, split, progress=part_of(progress, "Searching", index, len(methods)))


@cached(LRUCache(16), lambda features, name: (features.labelling, name), lock=Lock())
def split_of(features: Features, name: str | None) -> Split:
    return make_split(features.table, name)


def at_resolutions(method: Method) -> dict[int, Method]:
    """The method at its own resolution and at others, where that needs no image to be read."""
    recipes = recipes_of(method)
    if not recipes or any(recipe.summary != "betti" for recipe in recipes):
        return {}
    own = recipes[0].resolution
    usual = (4, 8, 16, 32) if isinstance(method, Blend) else (5, 10, 20, 50, 100, 200)
    return {each: tuned(method, resolution=each) for each in sorted({own, *usual})}


def ranking(features: Features, split: Split, found: Arrays) -> Ranking:
    """A query that had nothing to search is not scored."""
    answered = found["rows"][:, 0] >= 0
    if not answered.any():
        raise InputError("No image has any other to search at its magnification under this split.")
    queries, rows = split.scored[answered], found["rows"][answered]
    table = (
        features.table.iloc[queries]
        .assign(row=queries, fold=split.scored_fold[answered])
        .reset_index(drop=True)
    )
    labels = np.where(rows >= 0, split.labels[rows], -1)
    return Ranking(table, split.labels[queries], labels, found["candidates"][answered], split.classes)


def evaluate_search(
    features: Features, method: Method, split: Split, k: int = 5, progress: Progress = silent
) -> dict[str, Any]:
    """The scores, as JSON, with those of the controls on the same split."""
    found = neighbours(features, method, split, k, progress)
    controls = {}
    for control in features.controls:
        scores = ranking(features, split, neighbours(features, control, split, k, progress)).per_query(k)
        controls[control.title] = scores[list(TITLES)].mean().to_dict()
    report = {
        "split": split.name,
        "split_description": split.description,
        "notes": split.notes,
        **ranking(features, split, found).report(k),
        "controls": controls,
    }
    if isinstance(method, Blend):
        report["weights"] = dict(zip(method.names, found["weights"].mean(axis=0).tolist(), strict=True))
    return report


def _search(features: Features, method: Method, split: Split, k: int, progress: Progress) -> Arrays:
    table, scored = features.table, split.scored
    powers = codes(table["magnification"].fillna(""))
    # What a result must not share with its query.
    apart = [codes(table[column]) for column in ("patient", "digest") if split.name == "patient"]
    rows, candidates = np.full((len(scored), k), -1), np.zeros((len(scored), len(split.classes)), int)

    def search(at: np.ndarray, among: np.ndarray, points: np.ndarray) -> None:
        classes = np.eye(len(split.classes), dtype=np.float32)[split.labels[among]]

        def allowed(part: slice) -> np.ndarray:
            progress(Step("Searching", int(candidates.any(axis=1).sum()), len(scored)))
            mask = np.ones((len(at[part]), len(among)), bool)
            for values in apart:
                mask &= values[scored[at[part]], None] != values[among]
            candidates[at[part]] = mask.astype(np.float32) @ classes
            return mask

        found = nearest_to_each(points[among], points[scored[at]], k, allowed, method.distance)
        rows[at] = np.where(found >= 0, among[found], -1)

    weights = []
    for number, fold in enumerate(split.folds):
        space = fit_space(features, method, fold.train)
        points = space.place(features.vectors(method))
        weights.append(space.weights)
        pool = split.rows if apart else fold.train
        for power in np.intersect1d(powers[fold.test], powers[pool]):
            asked = (split.scored_fold == number) & (powers[scored] == power)
            search(np.flatnonzero(asked), pool[powers[pool] == power], points)
    return {"rows": rows, "candidates": candidates, "weights": np.array(weights)}
