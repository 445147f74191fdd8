"""Do the classes differ? The test of curves on a dataset, and its answer in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from threading import Condition
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached
from pandas.api.types import is_numeric_dtype

from histotopo.datasets.conditions import require_one_kind
from histotopo.datasets.dataset import natural_order
from histotopo.datasets.patients import patient_noun
from histotopo.errors import InputError, require_choice
from histotopo.evaluation.curve_test import LEVEL, CurveTest, curve_test
from histotopo.evaluation.groups import images_in, independent_groups
from histotopo.evaluation.intervals import Interval, as_json
from histotopo.features.means import group_means
from histotopo.features.measures import features_in_words, place_of
from histotopo.features.store import Features
from histotopo.progress import blas_threads
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import Curve
from histotopo.topology.vectors import grid_points
from histotopo.words import left_out_in_words, plural

FEWEST_PATIENTS = 6  # with fewer, too few signs can be drawn for any p under 0.05
_MOST_CLASSES = 50
_RANGE_COLUMNS = ["curve", "from", "to", "of", "direction"]
_FLATTERED = "Images were left out or relabelled after looking at predictions, which flatters this test."


@dataclass(frozen=True, eq=False, repr=False)
class Differences:
    sentence: str
    p: float | None = None
    effect: float | None = None
    interval: Interval = None
    effect_at: str | None = None
    curve: Curve | None = None  # that `effect_at` is on
    patients: int = 0
    ranges: list[dict[str, Any]] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.ranges, columns=_RANGE_COLUMNS)

    @property
    def notes(self) -> list[str]:
        return [*left_out_in_words(self.left_out), *self.remarks]

    def to_json(self) -> dict[str, Any]:
        names = ("p", "effect", "effect_at", "ranges", "patients", "sentence", "left_out", "notes")
        return as_json(
            {name: getattr(self, name) for name in names} | {"intervals": {"effect": self.interval}}
        )

    def __repr__(self) -> str:
        return " ".join([self.sentence, *self.notes])

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.table.to_html(index=False) if self.ranges else ''}"


TESTED: LRUCache[Any, Differences] = LRUCache(64)


def key_of(features: Features, method: Method, by: str = "label", classes: Sequence[str] = ()) -> Any:
    return features.labelling, features.dataset.selection, method, by, tuple(classes)


@cached(TESTED, key_of, condition=Condition())
def differences(
    features: Features, method: Method, by: str = "label", classes: Sequence[str] = ()
) -> Differences:
    """`by` is a column of classes or of numbers. `classes` keeps only some."""
    dataset, table, noun = features.dataset, features.with_copies, patient_noun(features.table)
    values = table["label"] if by == "label" else features.rows.column(by)
    if by != "label" and not (classes or is_numeric_dtype(values)):
        require_one_kind(values)
    if classes:
        for name in classes:
            require_choice("class", name, values.dropna().unique())
    numeric = is_numeric_dtype(values)
    if values[values.isin(classes) | (not classes)].nunique() < 2:
        raise InputError(
            f"A test needs two classes, or a column that varies, and {by} has no two values here."
        )
    if not table["patient"].count():
        return Differences(
            "No conclusion can be drawn, because patients are unknown: the images of one person look alike, "
            "and would count as separate evidence. "
            "A table with patient or slide ids makes the test possible.",
            left_out=dataset.left_out,
        )

    cells, left_out = _cells(table, values, classes)
    count = cells["patient"].nunique()
    notes = [*dataset.notes, *([_FLATTERED] if dataset.selection.follows_predictions else [])]
    about: dict[str, Any] = {"patients": count, "left_out": dataset.left_out | left_out, "remarks": notes}
    if count < FEWEST_PATIENTS or cells["value"].nunique() < 2:
        why = f"the test needs {FEWEST_PATIENTS} {noun}s, and two in each of two classes"
        return Differences(f"No conclusion can be drawn from {plural(count, noun)}: {why}.", **about)

    numbers, distinct = pd.MultiIndex.from_frame(cells).factorize()
    rows = np.full(len(table), -1)
    rows[cells.index] = numbers
    means = group_means(rows, features.compact(method))
    if table["magnification"].nunique(dropna=False) > 1:
        means = _without_magnification(means, features.compact(method), rows, table["magnification"])
        notes.append("Each image is measured against the mean of its own magnification.")
    x = distinct.get_level_values(1).to_numpy()
    if numeric:
        names, contrasts = [by], x[None].astype(float) / x.astype(float).std()
    else:
        names = sorted(set(x), key=natural_order)
        names = names[1:] if len(names) == 2 else names
        contrasts = np.array([x == name for name in names], float)
    with blas_threads(1):  # more would spin on, and slow the page down
        test = curve_test(means, distinct.get_level_values(0).to_numpy(), contrasts)
    if not test.t.any():
        return Differences("No conclusion can be drawn: nearly all the images have the same curves.", **about)

    widths, place = features.widths(method), test.largest
    where, effect = (
        features_in_words(method, widths, dataset.in_microns)[place[1]],
        float(abs(test.effects[place])),
    )
    (low, high), side = test.interval(place), "higher" if test.effects[place] > 0 else "lower"
    amount = f"by {effect:.1f} standard deviations between {noun}s (95% interval {low:z.1f} to {high:z.1f})"
    basis = f"{_p_in_words(test.p)}, {plural(count, noun)}" + (
        ", patients unknown" if noun == "slide" else ""
    )
    claim = (
        f"curves change with {by}"
        if numeric
        else "classes differ"
        if by == "label"
        else f"groups of {by} differ"
    )
    who = f"with each standard deviation of {by} the curve is" if numeric else f"{names[place[0]]} is"
    if test.p <= LEVEL:
        sentence = f"The {claim} ({basis}), most in {where}, where {who} {side} {amount}."
    else:
        sentence = (
            f"There is no clear evidence that the {claim} ({basis}): the largest gap, {amount}, may be luck."
        )
    return Differences(
        sentence,
        test.p,
        effect,
        (low, high),
        where,
        located[1] if (located := place_of(method, widths, place[1])) else None,
        ranges=_ranges(test, names, method, widths, dataset.in_microns),
        **about,
    )


def _p_in_words(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.0995 else f"p = {p:.2f}"


def _cells(
    table: pd.DataFrame, values: pd.Series, classes: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The `patient` and `value` of each row that is tested; and how many are not, for each reason."""
    cells, noun = pd.DataFrame({"patient": independent_groups(table), "value": values}), patient_noun(table)
    known = values.notna() & table["patient"].notna()
    left_out = {
        f"no {values.name}": images_in(table, values.isna()),
        f"no {noun} id": images_in(table, values.notna() & ~known),
    }
    cells = cells[known & (values.isin(classes) | (not classes))]
    if not is_numeric_dtype(values):
        patients = cells.groupby("value")["patient"].nunique()
        lone = patients.index[patients == 1]
        if len(patients) - len(lone) > _MOST_CLASSES:
            raise InputError(
                f"A test takes up to {_MOST_CLASSES} classes; {values.name} has {len(patients):,}."
            )
        left_out[f"of a class with one {noun}"] = images_in(table.loc[cells.index], cells["value"].isin(lone))
        cells = cells[~cells["value"].isin(lone)]
    return cells, {why: count for why, count in left_out.items() if count}


def _without_magnification(
    means: np.ndarray, vectors: np.ndarray, rows: np.ndarray, powers: pd.Series
) -> np.ndarray:
    """Or a class that was photographed more often at one magnification would differ for that reason."""
    codes = pd.factorize(powers, use_na_sentinel=False)[0]
    shares = group_means(rows, np.eye(codes.max() + 1)[codes])
    return means - shares @ group_means(codes, vectors)


def _ranges(
    test: CurveTest, names: Sequence[str], method: Method, widths: Sequence[int], in_microns: bool
) -> list[dict[str, Any]]:
    """The unbroken stretches of a curve over which one class lies on one side of the others."""
    found, blocks = [], np.repeat([part.name for part in method.parts], widths)
    for name, signs in zip(names, np.sign(test.t) * test.significant, strict=True):
        places = [
            ((blocks[at], place[0], place[1], signs[at], at - rank), place[2])
            for rank, at in enumerate(np.flatnonzero(signs).tolist())
            if (place := place_of(method, widths, at))
        ]
        for (block, recipe, curve, sign, _), stretch in groupby(places, lambda each: each[0]):
            ends = grid_points(recipe, in_microns)[[step for _, step in stretch]][[0, -1]].round(3)
            row = (
                curve.name if curve.name.startswith(block) else f"{block}_{curve.name}",
                *ends.tolist(),
                name,
                "higher" if sign > 0 else "lower",
            )
            found.append(dict(zip(_RANGE_COLUMNS, row, strict=True)))
    return found
