"""A model's or a search's scores as they are reported: with intervals, chance, controls and their basis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd

from histotopo.datasets.patients import patient_noun
from histotopo.evaluation.classification import OF_A_CLASS, TITLES, Predictions
from histotopo.evaluation.intervals import Estimates, Interval, as_json
from histotopo.evaluation.retrieval import search_titles
from histotopo.evaluation.splits import FLATTERED, Basis
from histotopo.words import number, plural, shares_in_words, span

# In the titles of what a run is held against, besides its controls.
BACKBONE_ALONE, WITH_TOPOLOGY = "Backbone alone", " with topology"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Scores:
    """What models and search share. Each score is also an attribute, under its name in `titles`."""

    estimates: Estimates
    chances: dict[str, float]
    basis: Basis
    resampled: str  # such as "23 patients"
    controls: dict[str, Estimates] = field(default_factory=dict)  # by title
    # By the title of a control or of the backbone: its scores, and those with the topology beside it.
    additions: dict[str, tuple[Estimates, Estimates]] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)  # of a blend's blocks
    uncleaned: Estimates | None = None  # without the decisions that were made on predictions

    def __getattr__(self, name: str) -> float | None:
        if name != "estimates" and name in self.estimates.values:
            return self.estimates[name]
        raise AttributeError(f"{type(self).__name__} has no {name!r}")

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self.estimates.values]

    @property
    def intervals(self) -> dict[str, Interval]:
        return self.estimates.intervals

    @property
    def titles(self) -> dict[str, str]:
        """Of the scores that it has. The first is the headline."""
        raise NotImplementedError

    @property
    def table(self) -> pd.DataFrame:
        """Each score as text, beside its interval, chance and the controls."""
        others: dict[str, Any] = {
            "Chance": self.chances,
            **{title: each.values for title, each in self.controls.items()},
        }
        return pd.DataFrame(
            {
                "Score": title,
                "Value": number(self.estimates[name]),
                "95% interval": span(self.intervals[name]),
            }
            | {column: number(values.get(name)) for column, values in others.items()}
            for name, title in self.titles.items()
        )

    @property
    def differences(self) -> dict[str, Estimates]:
        """Its own scores minus each control's, on the same rows."""
        return {title: self.estimates.minus(each) for title, each in self.controls.items()}

    @property
    def topology_adds(self) -> dict[str, Estimates]:
        return {title: after.minus(before) for title, (before, after) in self.additions.items()}

    @property
    def control_table(self) -> pd.DataFrame:
        """The headline score of all that it is held against, as text."""
        name, heading = next(iter(self.titles.items()))
        others = self.controls | {title: before for title, (before, _) in self.additions.items()}
        adds = self.topology_adds
        return pd.DataFrame(
            {
                "Without topology": title,
                heading: f"{number(each[name])} ({span(each.intervals[name])})",
                "This one's lead": _gap(self.estimates.minus(each), name),
            }
            | ({"Topology adds to it": _gap(adds[title], name) if title in adds else ""} if adds else {})
            for title, each in others.items()
        )

    @property
    def verdict(self) -> str:
        """How it came out against the best control, and what topology adds; or nothing, without controls."""
        if not self.controls:
            return ""
        name = next(iter(self.titles))
        best = max(self.controls, key=lambda title: self.controls[title][name] or 0)
        lead = self.estimates.minus(self.controls[best])
        how = _by_side(lead, name, "better than", "worse than", "not clearly better or worse than")
        clauses = [f"It is {how} the best control, {best.lower()}: {_gap(lead, name)}"]
        for title, gain in self.topology_adds.items():
            verb = _by_side(gain, name, "adds to", "takes from", "adds nothing certain to")
            whom = (
                "the backbone"
                if title == BACKBONE_ALONE
                else "that control"
                if title == best
                else title.lower()
            )
            clauses.append(f"topology {verb} {whom}: {_gap(gain, name)}")
        return f"{'; '.join(clauses)}."

    @property
    def sentences(self) -> list[str]:
        """What a reader has to know of the scores."""
        words = [f"Split: {self.basis.description}. The 95% intervals are over {self.resampled}."]
        words += [self.verdict] if self.controls else []
        if self.weights:
            words.append(f"Weights: {shares_in_words(self.weights)}.")
        return [*words, *self.basis.sentences]

    @property
    def cleaning_warning(self) -> str | None:
        if not self.basis.follows_predictions:
            return None
        name, title = next(iter(self.titles.items()))
        if self.uncleaned is None:
            return FLATTERED
        score = f"{number(self.uncleaned[name])} ({span(self.uncleaned.intervals[name])})"
        return f"{FLATTERED} On the cohort without those decisions: {title.lower()} {score}."

    def to_json(self) -> dict[str, Any]:
        return as_json(
            {
                **self.basis.to_json(),
                **self.estimates.to_json(),
                "resampled": self.resampled,
                "chances": self.chances,
                "controls": {
                    title: each.to_json() | {"difference": self.estimates.minus(each)}
                    for title, each in self.controls.items()
                },
                "topology_adds": self.topology_adds,
                "verdict": self.verdict or None,
                **({"weights": self.weights} if self.weights else {}),
                **({"uncleaned": self.uncleaned} if self.basis.follows_predictions else {}),
            }
        )

    def __repr__(self) -> str:
        return "\n".join(
            filter(None, [self.table.to_string(index=False), self.cleaning_warning, *self.sentences])
        )

    def _repr_html_(self) -> str:
        words = " ".join(filter(None, [self.cleaning_warning, *self.sentences]))
        return f"{self.table.to_html(index=False)}<p>{escape(words)}</p>"


def _gap(difference: Estimates, name: str) -> str:
    gap, ends = difference[name], difference.intervals[name]
    return "–" if gap is None else f"{gap:+.3f}" + (f" ({ends[0]:+.2f} to {ends[1]:+.2f})" if ends else "")


def _by_side(difference: Estimates, name: str, above: str, below: str, unclear: str) -> str:
    low, high = difference.intervals[name] or (0, 0)
    return above if low > 0 else below if high < 0 else unclear


@dataclass(frozen=True)
class Votes:
    """Patients or slides, each given one class by its images. Only those with one true class are scored."""

    unit: str
    estimates: Estimates
    scored: int
    left_out: int

    @classmethod
    def of(cls, predictions: Predictions, unit: str, labelled: pd.DataFrame) -> Self | None:
        """`labelled` holds all that is known of the units' labels, which can be more than was scored."""
        table = predictions.table
        if (
            unit not in table
            or ("images" in table and table[unit].is_unique)  # each row is one already
            or not table[unit].count()
            or (unit, patient_noun(table)) == ("patient", "slide")
        ):
            return None
        pooled, labels = predictions.pooled(unit), labelled.groupby(unit)["label"].nunique()
        rows = np.flatnonzero(pooled.table["label"].notna() & pooled.table[unit].map(labels).eq(1))
        estimates = (
            pooled.take(rows).estimates
            if len(rows)
            else Estimates(dict.fromkeys(TITLES), dict.fromkeys(TITLES))
        )
        if pooled.table["label"].iloc[rows].nunique() < 2:  # a mean over one class would pass for both's
            estimates.values["balanced_accuracy"] = estimates.intervals["balanced_accuracy"] = None
        return cls(unit, estimates, len(rows), len(pooled.table) - len(rows))

    @property
    def sentence(self) -> str:
        if not self.scored:
            return f"No {self.unit} has one true class, so no vote by {self.unit} is scored."
        name = "accuracy" if self.estimates["balanced_accuracy"] is None else "balanced_accuracy"
        score = (
            f"{TITLES[name].lower()} {number(self.estimates[name])} ({span(self.estimates.intervals[name])})"
        )
        rest = f"; {self.left_out:,} with several true classes left out" if self.left_out else ""
        return (
            f"By the vote of each {self.unit}'s images: {score}, on {plural(self.scored, self.unit)}{rest}."
        )

    def to_json(self) -> dict[str, Any]:
        return self.estimates.to_json() | {"votes": self.scored, "left_out": self.left_out}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ModelScores(Scores):
    """`balanced_accuracy`, `accuracy` and `auc`; and `sensitivity`, `specificity`, `precision` and `f1`."""

    predictions: Predictions
    votes: list[Votes]

    @classmethod
    def of(
        cls, predictions: Predictions, labelled: pd.DataFrame, compared: Mapping[str, np.ndarray], **more: Any
    ) -> Self:
        """`compared` has the probabilities of all that the model is held against, by title."""
        others = {
            title: replace(predictions, probabilities=each).estimates for title, each in compared.items()
        }
        additions = {}
        for title in [each for each in others if each.endswith(WITH_TOPOLOGY)]:
            control = title.removesuffix(WITH_TOPOLOGY)
            additions[control] = others[control], others.pop(title)
        if BACKBONE_ALONE in others:
            additions[BACKBONE_ALONE] = others.pop(BACKBONE_ALONE), predictions.estimates
        votes = (Votes.of(predictions, unit, labelled) for unit in ("patient", "slide"))
        return cls(
            predictions=predictions,
            estimates=predictions.estimates,
            chances=predictions.chance(predictions.positive),
            resampled=predictions.resampling.in_words,
            votes=list(filter(None, votes)),
            additions=additions,
            controls=more.pop("controls", others),
            **more,
        )

    @property
    def positive(self) -> str | None:
        index = self.predictions.positive
        return None if index is None else self.predictions.classes[index]

    @property
    def titles(self) -> dict[str, str]:
        return model_titles(self.predictions.classes, self.predictions.positive)

    @property
    def per_class(self) -> dict[str, dict[str, Any]]:
        table = self.predictions.table
        return {
            name: self.predictions.of_class(index).to_json()
            | {
                "images": (own := table[table["label"] == name])["name"].nunique(),
                "patients": own["patient"].nunique(),
            }
            for index, name in enumerate(self.predictions.classes)
        }

    @property
    def class_table(self) -> pd.DataFrame:
        """Each class against the rest, as text."""
        people = f"{patient_noun(self.predictions.table).capitalize()}s"
        return pd.DataFrame(
            {
                "Class": name,
                "Rows" if "images" in self.predictions.table else "Images": each["images"],
                people: each["patients"],
            }
            | {
                TITLES[key]: f"{number(each[key])} ({span(each['intervals'][key])})"
                for key in (*OF_A_CLASS, "auc")
            }
            for name, each in self.per_class.items()
        )

    @property
    def auc_fold_mean(self) -> float | None:
        """Pooling the folds can push a useless model below 0.5; this cannot."""
        folds = self.predictions.table.groupby("fold").indices.values()
        return as_json(
            pd.Series([self.predictions.take(rows).scores()["auc"] for rows in folds], dtype=float).mean()
        )

    @property
    def sentences(self) -> list[str]:
        return [*super().sentences, *(each.sentence for each in self.votes)]

    def to_json(self) -> dict[str, Any]:
        votes = {f"{each.unit}_vote": each for each in self.votes}
        more = {
            "chance": self.chances,
            "auc_fold_mean": self.auc_fold_mean,
            "positive": self.positive,
            "classes": self.predictions.classes,
            "per_class": self.per_class,
            "confusion": self.predictions.matrix(),
        }
        return super().to_json() | as_json(more | {"patient_vote": None, "slide_vote": None} | votes)


def model_titles(classes: list[str], positive: int | None) -> dict[str, str]:
    """A score of one class names it."""
    titles = {name: title for name, title in TITLES.items() if name not in OF_A_CLASS}
    if positive is None and len(classes) == 2:
        return titles
    whose = ", mean of the classes" if positive is None else f" for {classes[positive]}"
    return titles | {name: TITLES[name] + whose for name in OF_A_CLASS}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SearchScores(Scores):
    """`precision_at_k`, `majority_accuracy`, `map_at_k` and `hit_at_k`."""

    k: int
    queries: (
        pd.DataFrame
    )  # each query's `name`, `label`, `patient`, `magnification`, `vote`, scores and `chance`

    @property
    def titles(self) -> dict[str, str]:
        return search_titles(self.k)

    @property
    def chance(self) -> float:
        return self.chances["precision_at_k"]

    def by(self, column: str) -> pd.DataFrame:
        groups = self.queries.groupby(column)[[*self.titles, "chance"]]
        return groups.mean().assign(queries=groups.size())

    def to_json(self) -> dict[str, Any]:
        groups = {"per_class": self.by("label"), "per_magnification": self.by("magnification")}
        more = {"k": self.k, "queries": len(self.queries), "chance": self.chance}
        return super().to_json() | as_json(
            more | {name: each.to_dict("index") for name, each in groups.items()}
        )
