"""Several recipes' search on the same held-out rows, and what picking the best of them is worth."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from histotopo.errors import InputError
from histotopo.evaluation.intervals import Estimates, as_json
from histotopo.evaluation.retrieval import Ranking
from histotopo.evaluation.splits import FLATTERED, Fold, Split, make_split
from histotopo.features.extraction import extract
from histotopo.features.methods import recipes_of, tuned
from histotopo.features.presets import describe
from histotopo.features.store import Features
from histotopo.progress import Progress, part_of, silent
from histotopo.search.evaluate import neighbours, ranking
from histotopo.topology.blocks import Method

MOST_CANDIDATES = 40
_INNER_QUERIES = 1500


def candidates(
    methods: Sequence[Method], resolutions: Sequence[int] = (), ranges: Sequence[tuple[int, int]] = ()
) -> list[Method]:
    """Each method at each resolution and range; where none are given, at its own."""
    found: dict[Method, None] = {}
    own: list[Any] = [None]
    for method, resolution, ends in product(methods, resolutions or own, ranges or own):
        tunable = bool(recipes_of(method))
        found[tuned(method, resolution=resolution, threshold_range=ends) if tunable else method] = None
    if not 0 < len(found) <= MOST_CANDIDATES:
        raise InputError(
            f"A comparison takes 1 to {MOST_CANDIDATES} candidates; these choices make {len(found)}."
        )
    return list(found)


def compare(
    features: Features,
    methods: Sequence[Method],
    split_name: str | None = None,
    k: int = 5,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Precision@K of each method and control, as JSON.

    The best of many scores is partly luck. For the `nested` score, each fold picks a method by
    searching among its training rows alone, and only that method is scored on the fold's own rows.
    """
    split = make_split(features.with_copies, split_name)
    inner = [_within(split, fold) for fold in split.folds]
    everything = [*methods, *features.controls.values()]
    extract(features.dataset, everything, progress)
    scores, trials = {}, []
    for index, method in enumerate(everything):

        def ranked(split: Split, part: int, index: int = index, method: Method = method) -> Ranking:
            report = part_of(part_of(progress, "Comparing", index, len(everything)), "", part, len(inner) + 1)
            return ranking(features, split, neighbours(features, method, split, k, report))

        outer = ranked(split, 0)
        scores[index] = outer.per_query(k)["precision_at_k"]
        if index < len(methods) > 1:
            trials.append([ranked(each, part).precision(k) for part, each in enumerate(inner, 1)])
    table = pd.DataFrame(scores)
    rows: list[dict[str, Any]] = [{"name": describe(each), "method": each.to_json()} for each in methods]
    rows += [{"name": title, "control": True} for title in features.controls]
    if trials:
        picks = np.argmax(trials, axis=0)
        table[len(rows)] = table.to_numpy()[np.arange(len(table)), picks[outer.table["fold"]]]
        rows.append(
            {
                "name": "Picking the best (nested)",
                "nested": True,
                "picks": [rows[each]["name"] for each in picks],
            }
        )
    chance = outer.chance(k)["precision_at_k"].mean()
    intervals = Estimates.of_means(table, outer.resampling, dict.fromkeys(table, chance)).intervals
    rows = [
        row | {"score": score, "interval": interval}
        for row, score, interval in zip(rows, table.mean(), intervals.values(), strict=True)
    ]
    basis = split.basis(features.dataset)
    return as_json(
        {
            "k": k,
            **basis.to_json(),
            "notes": [FLATTERED, *basis.sentences] if basis.follows_predictions else basis.sentences,
            "resampled": outer.resampling.in_words,
            "chance": chance,
            "rows": sorted(
                rows, key=lambda row: (bool(row.get("control")), bool(row.get("nested")), -row["score"])
            ),
        }
    )


def _within(split: Split, fold: Fold) -> Split:
    """A split of one fold's training rows. With patients held out, each query searches the other patients."""
    shuffled = np.random.default_rng(0).permutation(fold.train)
    if split.name == "patient":
        return replace(split, folds=[Fold(fold.train, np.sort(shuffled[:_INNER_QUERIES]))])
    asked, rest = np.split(shuffled, [min(_INNER_QUERIES, len(shuffled) // 3 + 1)])
    return replace(split, folds=[Fold(np.sort(rest), np.sort(asked))])
