"""A frozen run scored on another cohort, beside controls that were trained on the run's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histotopo.datasets.dataset import Dataset
from histotopo.datasets.opening import open_selection
from histotopo.datasets.patients import patient_noun
from histotopo.datasets.slide_folder import SLIDES
from histotopo.errors import InputError, require_choice
from histotopo.evaluation.calibration import calibration, calibration_in_words
from histotopo.evaluation.classification import Predictions
from histotopo.evaluation.groups import images_in, independent_groups
from histotopo.evaluation.intervals import as_json
from histotopo.evaluation.positive import positive_class
from histotopo.evaluation.scores import ModelScores
from histotopo.evaluation.splits import Basis
from histotopo.features.extraction import extract
from histotopo.features.given_images import require_side_inputs
from histotopo.features.methods import SIZE_CONTROL
from histotopo.features.store import Features, extracted
from histotopo.files import short_hash
from histotopo.models.comparisons import additions, with_same_learner
from histotopo.models.overlap import known_rows, may_be_known
from histotopo.models.predicting import (
    CANNOT_CHECK,
    UNFAMILIAR,
    predict_features,
    require_same_weights,
)
from histotopo.models.run import Run
from histotopo.models.run_store import OtherCohort, keep_cohort
from histotopo.models.settings import Examples, Inputs, Training
from histotopo.models.trial import IDENTITY, learner
from histotopo.progress import Progress, Step, cores, silent
from histotopo.storage.cached_arrays import CachedArrays
from histotopo.workspace.registry import entry_for

_SHARED, _SAME_PATIENT = "also in the run's own cohort", "of a patient who is in the run's own cohort"
_MAY_BE_KNOWN = "of a collection that the run was trained on, and came without the ids of"
_NO_IDS = "The run came without patient ids, so make sure yourself that none of its patients are here."
_NO_CONTROLS = "There are no controls, because the run's own images are not here as they were trained on."


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CohortScores(ModelScores):
    unfamiliar: float | None  # the share of the scored images
    unmatched: list[str]  # the cohort's classes that are none of the run's

    @property
    def shared(self) -> int:
        return sum(self.basis.left_out.get(why, 0) for why in (_SHARED, _SAME_PATIENT, _MAY_BE_KNOWN))

    @property
    def calibration(self) -> pd.DataFrame:
        return calibration(self.predictions)

    def plot(self) -> Any:
        """The calibration plot."""
        from histotopo.figures.scores import calibration_figure

        return calibration_figure(self.calibration, self.positive)

    @property
    def sentence(self) -> str:
        """Whether the run holds on this cohort."""
        score, ends = self.estimates["balanced_accuracy"], self.intervals["balanced_accuracy"]
        chance = self.chances["balanced_accuracy"]
        how = (
            "cannot be told from"
            if not ends or ends[0] <= chance <= ends[1]
            else "is above"
            if ends[0] > chance
            else "is below"
        )
        between = f" ({ends[0]:.2f} to {ends[1]:.2f})" if ends else ""
        words = (
            f"On this cohort, the run's balanced accuracy of {score:.2f}{between} {how} chance, {chance:.2f}"
        )
        return words + (
            f"; {self.unfamiliar:.0%} of the images are unfamiliar to it."
            if self.unfamiliar is not None
            else "."
        )

    @property
    def sentences(self) -> list[str]:
        return [self.sentence, *super().sentences, calibration_in_words(self.predictions)]

    def to_json(self) -> dict[str, Any]:
        more = {name: getattr(self, name) for name in ("unfamiliar", "unmatched", "shared", "sentence")}
        return super().to_json() | as_json(more | {"calibration": self.calibration.to_dict("records")})


def class_map(pairs: Iterable[Sequence[str]]) -> dict[str, str]:
    """From pairs of a cohort's class and the run's."""
    found: dict[str, str] = {}
    for theirs, ours in pairs:
        if found.setdefault(theirs, ours) != ours:
            raise InputError(f"{theirs} cannot be both {found[theirs]} and {ours}. Keep one of the two.")
    return found


def matched_classes(run: Run, dataset: Dataset, stated: Mapping[str, str]) -> dict[str, str]:
    """The run's class for each of the cohort's that has one: as stated, or else of the same name."""
    ours, theirs = ({name.casefold(): name for name in each} for each in (run.classes, dataset.classes))
    found = {name: ours[name.casefold()] for name in dataset.classes if name.casefold() in ours}
    for pair in stated.items():
        old, new = (
            known.get(str(name).strip().casefold(), name)
            for known, name in zip((theirs, ours), pair, strict=True)
        )
        require_choice("class of this cohort", old, dataset.classes)
        require_choice("class of the run", new, run.classes)
        found[old] = new
    if len(set(found.values())) < 2:
        raise InputError(
            f"Scoring needs two of the run's classes ({', '.join(run.classes)}), and this cohort's are "
            f"{', '.join(dataset.classes) or 'unknown'}. Say which is which, as in --map THEIRS=OURS"
        )
    return found


def cut_alike(run: Run, dataset: Dataset, progress: Progress = silent) -> Dataset:
    """Whole slides, cut as the run's were. It would misjudge tiles of another size or scale."""
    if dataset.layout != SLIDES or run.tiling in ({}, dataset.tiling):
        return dataset
    chosen = dataset.selection
    if chosen.decisions:
        raise InputError(
            f"The run takes tiles of {_tiles_in_words(run)}, and this cohort was cleaned on other tiles. "
            "Add its folder again, with the run's size and magnification."
        )
    cut = open_selection(
        replace(chosen, source=replace(chosen.source, **run.tiling), magnification=None), progress
    )
    return replace(cut, remarks=(*cut.remarks, f"The slides were cut as the run's: {_tiles_in_words(run)}."))


def _tiles_in_words(run: Run) -> str:
    return f"{run.tiling['size']} pixels at {run.tiling['power']:g}X"


def score(
    run: Run, dataset: Dataset, stated: Mapping[str, str], same_ids: bool = False, progress: Progress = silent
) -> CohortScores:
    classes = matched_classes(run, dataset, stated)
    require_same_weights(run)
    require_side_inputs(run.settings.methods, run.side_inputs, dataset.side_inputs)
    cohort = cut_alike(run, dataset, progress).select(unit=run.settings.unit)
    features, own = extracted(cohort, run.settings.methods, progress), _own_cohort(run, progress)
    table = features.with_copies.assign(label=features.table["label"].map(classes).astype("str"), fold=0)
    unmatched = [name for name in dataset.classes if name not in classes]
    known = known_rows(run, features, same_ids or dataset.root == Path(run.source.path), own)
    reasons = {
        "no label": features.table["label"].isna(),
        f"of a class that is none of the run's: {', '.join(unmatched)}": table["label"].isna(),
        _SHARED: known.copies,
        _SAME_PATIENT: known.patients,
        _MAY_BE_KNOWN: may_be_known(run, table),
    }
    why = np.select(list(reasons.values()), list(reasons), "")
    left_out = {each: count for each in reasons if (count := images_in(table, why == each))}
    if table["label"].iloc[rows := np.flatnonzero(why == "")].nunique() < 2:
        raise InputError(
            "Too little is left to score: the run was trained on this collection, and came without the ids "
            "that tell which patients it has seen. Ask for an export with patient ids."
            if _MAY_BE_KNOWN in left_out
            else "Too little is left to score: these images, or their patients, are in the run's own cohort."
        )

    predicted = predict_features(run, features, known, progress)
    scored = table.filter([*IDENTITY, "fold"]).assign(standing=predicted.table["standing"].to_numpy())
    positive = positive_class(run.classes, run.settings.positive)
    predictions = Predictions(scored, predicted.probabilities, run.classes, positive, frozen=True).take(rows)
    notes = [*features.dataset.notes, *_scale_notes(run, features, rows)]
    if renamed := [f"{old} as {new}" for old, new in classes.items() if old.casefold() != new.casefold()]:
        notes.append(f"Its classes were taken so: {', '.join(renamed)}.")
    if absent := [name for name in run.classes if name not in set(predictions.table["label"])]:
        notes.append(f"This cohort has no image of the run's {', '.join(absent)}.")
    cautions = {_NO_CONTROLS: not own, CANNOT_CHECK: not run.familiar, _NO_IDS: run.withheld is not None}
    notes += [text for text, holds in cautions.items() if holds]
    description = "another cohort, with the run frozen"
    if patient_noun(table) == "slide" or not table["patient"].count():
        description += "; patients unknown"
    compared = _controls(run, own, features, predictions, rows, progress) if own else {}
    found = CohortScores.of(
        predictions,
        table[why != "no label"].fillna({"label": ""}),
        compared,
        basis=Basis(
            "external",
            description,
            notes,
            features.dataset.left_out | left_out,
            dataset.selection.follows_predictions,
        ),
        unfamiliar=float((predictions.table["standing"] == UNFAMILIAR).mean()) if run.familiar else None,
        unmatched=unmatched,
        weights=run.scores.weights,
    )
    kept = OtherCohort(
        cohort_key(dataset, classes, same_ids),
        " · ".join([entry_for(dataset.selection.source).name, *dataset.selection.where]),
        list(filter(None, [found.cleaning_warning, *found.sentences])),
        found.table.to_dict("list"),
        found.control_table.to_dict("list"),
        found.calibration.to_dict("list"),
        predictions.matrix().tolist(),
        found.positive,
    )
    keep_cohort(run, kept)
    return found


def cohort_key(dataset: Dataset, classes: Mapping[str, str], same_ids: bool) -> str:
    return short_hash([dataset.version, classes, same_ids])


def _own_cohort(run: Run, progress: Progress) -> Features | None:
    """The images that the run was trained on, if they are all still there."""
    try:
        found = extracted(run.dataset(), run.settings.methods, progress)
    except InputError:
        return None
    return found if run.rows["digest"].isin(found.table["digest"]).all() else None


def _scale_notes(run: Run, features: Features, rows: np.ndarray) -> list[str]:
    ours, theirs = (set(each["magnification"].dropna()) for each in (run.rows, features.table.iloc[rows]))
    notes, ratio = [], features.median_area / run.median_area
    if ours and theirs and not theirs <= ours:
        notes.append(
            f"The scale differs: the run was trained at {', '.join(sorted(ours))}, "
            f"and this cohort is at {', '.join(sorted(theirs))}."
        )
    if not 1 / 1.5 < ratio < 1.5:
        sides = (
            f"about {features.median_area**0.5:,.0f} pixels a side, and the run's {run.median_area**0.5:,.0f}"
        )
        unknown = "" if ours and theirs else " Counts are corrected for area, but not for a different scale."
        notes.append(f"The sizes differ: these images are {sides}.{unknown}")
    return notes


def _controls(
    run: Run, own: Features, other: Features, scored: Predictions, rows: np.ndarray, progress: Progress
) -> dict[str, np.ndarray]:
    controls = {
        title: each
        for title, each in own.controls.items()
        if title in other.controls or title in SIZE_CONTROL
    }
    for each in (own, other):
        extract(each.dataset, controls.values(), progress)

    def probabilities(title: str, settings: Training) -> np.ndarray:
        progress(Step(f"Control: {title.lower()}", 0, 1))
        stored = CachedArrays("frozen1", run.id, own.labelling, other.fingerprint, settings.to_json())
        return stored.ensure(lambda: {"found": _fitted_and_applied(run, settings, own, other)})["found"][rows]

    found = {
        title: probabilities(title, with_same_learner(run.settings, each)) for title, each in controls.items()
    }
    best = max(
        found,
        key=lambda title: replace(scored, probabilities=found[title]).scores()["balanced_accuracy"] or 0,
    )
    return found | {
        title: probabilities(title, each)
        for title, each in additions(run.settings, best, controls[best]).items()
    }


def _fitted_and_applied(run: Run, settings: Training, own: Features, other: Features) -> np.ndarray:
    trained, asked = (Inputs.of(each, settings.method, run.median_area) for each in (own, other))
    digests = own.table["digest"].drop_duplicates()
    rows = digests.index[pd.Index(digests).get_indexer(run.rows["digest"])].to_numpy()
    labels, model = pd.Index(run.classes).get_indexer(run.rows["label"]), learner(settings)
    examples = Examples(trained.take(rows), labels, independent_groups(run.rows), len(run.classes), cores())
    return model.predict(model.fit(examples, settings, lambda *loss: None).model, asked, settings)
