"""How well a method's search finds images of the query's class."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Lock

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.datasets.dataset import Dataset
from histotopo.datasets.opening import open_selection
from histotopo.errors import InputError
from histotopo.evaluation.retrieval import Ranking
from histotopo.evaluation.scores import SearchScores
from histotopo.evaluation.splits import Split, make_split
from histotopo.features.extraction import NotExtracted, extract
from histotopo.features.measures import measures_of
from histotopo.features.methods import block_weights, recipes_of, tuned
from histotopo.features.store import Features, features_of, load_features
from histotopo.progress import Progress, Step, blas_threads, part_of, silent, threaded
from histotopo.search.eligibility import counts_by_class, identities, may_be_neighbours
from histotopo.search.nearest_to_each import nearest_to_each
from histotopo.search.space import fit_space
from histotopo.storage.cached_arrays import Arrays, CachedArrays
from histotopo.topology.blocks import Method

MOST_K = 30  # neighbours that are kept, unless more are asked for
_PAIRS_AT_ONCE = 1_000_000
_KS = (1, 2, 3, 5, 10, 20, MOST_K)


def neighbours_result(features: Features, method: Method, split: Split, k: int = MOST_K) -> CachedArrays:
    keys = [each.key for each in method.measures]
    return CachedArrays(
        "neighbours2", features.labelling, method.to_json(), keys, split.fingerprint, max(k, MOST_K)
    )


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
    searches = [
        (each, method) for each in _cohorts(features) for method in (*methods, *features.controls.values())
    ]
    for index, (cohort, method) in enumerate(searches):
        report = part_of(progress, "Searching", index, len(searches))
        neighbours(
            load_features(cohort, method, report),
            method,
            split_of(features_of(cohort), split_name),
            progress=report,
        )


def is_prepared(features: Features, methods: Sequence[Method], split_name: str) -> bool:
    try:
        return all(
            neighbours_result(each, method, split_of(each, split_name)).exists()
            for each in map(features_of, _cohorts(features))
            for method in (*methods, *features.controls.values())
        )
    except NotExtracted:
        return False


def _cohorts(features: Features) -> list[Dataset]:
    """The dataset; and where it was cleaned after looking at predictions, the one without that."""
    dataset = features.dataset
    if not dataset.selection.follows_predictions:
        return [dataset]
    if "uncleaned" not in dataset.memo:
        dataset.memo["uncleaned"] = open_selection(dataset.selection.uncleaned)
    return [dataset, dataset.memo["uncleaned"]]


@cached(LRUCache(16), lambda features, name, seed=0: (features.labelling, name, seed), lock=Lock())
def split_of(features: Features, name: str | None, seed: int = 0) -> Split:
    return make_split(features.with_copies, name, seed)


def at_resolutions(method: Method) -> dict[int, Method]:
    """The method at its own resolution and at others, where that needs no image to be read."""
    recipes = recipes_of(method)
    if not recipes or any(recipe.summary != "betti" for recipe in recipes):
        return {}
    own = recipes[0].resolution
    usual = (4, 8, 16, 32) if len(recipes) > 1 else (5, 10, 20, 50, 100, 200)
    return {each: tuned(method, resolution=each) for each in sorted({own, *usual})}


def ranking(features: Features, split: Split, found: Arrays) -> Ranking:
    """A query that had nothing to search is not scored."""
    answered = found["rows"][:, 0] >= 0
    if not answered.any():
        raise InputError("No image has any other to search at its magnification under this split.")
    queries, rows = split.scored[answered], found["rows"][answered]
    table = (
        features.with_copies.iloc[queries]
        .assign(row=queries, fold=split.scored_fold[answered])
        .reset_index(drop=True)
    )
    labels = np.where(rows >= 0, split.labels[rows], -1)
    return Ranking(table, split.labels[queries], labels, found["candidates"][answered], split.classes)


def evaluate_search(
    features: Features, method: Method, split: Split, k: int = 5, progress: Progress = silent
) -> SearchScores:
    """The scores, with those of the controls on the same split."""
    found = neighbours(features, method, split, k, progress)
    if not features.has(measures_of(*features.controls.values())):
        extract(features.dataset, features.controls.values(), progress)
    ranked = ranking(features, split, found)
    chance, basis = ranked.chance(k), split.basis(features.dataset)
    chances = chance.mean().to_dict()
    if unanswered := len(split.scored) - len(ranked.table):
        basis = replace(
            basis, left_out=basis.left_out | {"nothing to search at its magnification": unanswered}
        )
    return SearchScores(
        k=k,
        estimates=ranked.estimates(k, chances),
        chances=chances,
        basis=basis,
        resampled=ranked.resampling.in_words,
        controls={
            title: ranking(features, split, neighbours(features, each, split, k, progress)).estimates(
                k, chances
            )
            for title, each in features.controls.items()
        },
        weights=block_weights(method, found["weights"].mean(axis=0)),
        queries=ranked.table[["name", "label", "patient", "magnification"]].assign(
            vote=np.take(split.classes, ranked.votes(k)),
            **ranked.per_query(k),
            chance=chance["precision_at_k"],
        ),
    )


def with_uncleaned(
    scores: SearchScores, features: Features, method: Method, seed: int = 0, progress: Progress = silent
) -> SearchScores:
    """Where the cohort was cleaned after looking at predictions, add the scores without that."""
    if not scores.basis.follows_predictions:
        return scores
    before = load_features(_cohorts(features)[1], method, progress)
    split = split_of(before, scores.basis.split, seed)
    ranked = ranking(before, split, neighbours(before, method, split, scores.k, progress))
    return replace(scores, uncleaned=ranked.estimates(scores.k, scores.chances))


def precision_by_k(features: Features, method: Method, split: Split, name: str) -> pd.DataFrame:
    """Precision@K of the method, under `name`, and of the controls: a row for each of several K."""
    methods = {name: method, **features.controls}
    ranked = {
        title: ranking(features, split, neighbours(features, each, split)) for title, each in methods.items()
    }
    return pd.DataFrame({title: {k: each.precision(k) for k in _KS} for title, each in ranked.items()})


def precision_by_resolution(features: Features, method: Method, split: Split, k: int) -> pd.Series:
    variants = at_resolutions(method).items()
    return pd.Series(
        {
            size: ranking(features, split, neighbours(features, each, split)).precision(k)
            for size, each in variants
        }
    )


def _pools(features: Features, split: Split, folds: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each magnification: some folds' queries, as places in `split.scored`, and the rows they search."""
    powers, asked = identities(features).magnification, np.flatnonzero(np.isin(split.scored_fold, folds))
    pool = split.rows if split.name == "patient" else split.folds[folds[0]].train
    for power in np.intersect1d(own := powers[split.scored[asked]], powers[pool]):
        yield asked[own == power], pool[powers[pool] == power]


@cached(LRUCache(4), lambda features, split: (features.labelling, split.fingerprint), lock=Lock())
def _candidates(features: Features, split: Split) -> np.ndarray:
    """(queries, classes): how many images of each class a query may find."""
    known, counts = identities(features), np.zeros((len(split.scored), len(split.classes)), int)

    def count(number: int) -> None:
        for at, among in _pools(features, split, [number]):
            members, pool = split.labels[among] == np.arange(len(split.classes))[:, None], known.take(among)
            for some in np.array_split(at, 1 + len(at) * len(among) // _PAIRS_AT_ONCE):
                mask = may_be_neighbours(known.take(split.scored[some]), pool, split.name != "patient")
                counts[some] = counts_by_class(mask, members)

    list(threaded(count, range(len(split.folds))))
    return counts


def _search(features: Features, method: Method, split: Split, k: int, progress: Progress) -> Arrays:
    known, scored, done, turn = identities(features), split.scored, list[int](), Lock()
    rows = np.full((len(scored), k), -1)

    def answered(count: int) -> None:
        with turn:
            done.append(count)
            progress(Step("Searching", sum(done), len(scored)))

    def search(at: np.ndarray, among: np.ndarray, points: np.ndarray) -> None:
        asking, pool = known.take(scored[at]), known.take(among)

        def allowed(some: np.ndarray, others: np.ndarray) -> np.ndarray:
            return may_be_neighbours(asking.take(some), pool.take(others), split.name != "patient")

        found = nearest_to_each(points[among], points[scored[at]], k, allowed, method.distance, answered)
        rows[at] = np.where(found >= 0, among[found], -1)

    def in_folds(folds: Sequence[int]) -> list[tuple[float, ...]]:
        space = fit_space(features, method, split.folds[folds[0]].train)
        points = space.place(features.vectors(method))
        for at, among in _pools(features, split, folds):
            search(at, among, points)
        return [space.weights] * len(folds)

    folds, alike = range(len(split.folds)), split.name == "patient" and not method.standardise
    with blas_threads(1):  # two folds, so that one searches while the other's space is fitted
        weights = list(threaded(in_folds, [folds] if alike else [[each] for each in folds], 2))
    return {"rows": rows, "candidates": _candidates(features, split), "weights": np.vstack(weights)}
