"""A run's models applied to images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histotopo.datasets.dataset import Dataset
from histotopo.datasets.patients import public_id
from histotopo.datasets.side_inputs import NO_SIDE_INPUTS, SideInputs
from histotopo.errors import InputError, UnreadableImage, require_choice
from histotopo.evaluation.classification import Predictions, decided
from histotopo.features.backbone import HUB
from histotopo.features.copies import sketches_of
from histotopo.features.entries import pixel_digest
from histotopo.features.given_images import as_list, require_side_inputs, sample_of, with_side_inputs
from histotopo.features.measures import image_vectors
from histotopo.features.overview import APPEARANCE, Overview
from histotopo.features.store import Features, extracted
from histotopo.models.overlap import Known, known_rows, may_be_known, named_patients
from histotopo.models.run import Run
from histotopo.models.settings import Inputs
from histotopo.models.trial import learner
from histotopo.progress import Progress, Step, silent, slices
from histotopo.storage.cached_arrays import CachedArrays
from histotopo.topology.sample import Sample
from histotopo.words import plural

HELD_OUT, SEEN, PATIENT_SEEN, NEW, UNFAMILIAR = (
    "held out",
    "seen in training",
    "patient seen in training",
    "new",
    "unfamiliar",
)
CANNOT_CHECK = (
    "This run cannot check whether an image is unfamiliar: it did not keep what its training "
    "images look like. Train it again for that."
)
_MAY_KNOW = "The run may know its patient: it was trained on the same collection, and came without ids."
_PIXELS_AT_ONCE = 100_000_000
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Predicted:
    table: pd.DataFrame  # `path`, `standing`, `reason`, and the `fold` whose model was used: -1 for the refit
    probabilities: np.ndarray
    classes: list[str]
    unreadable: dict[str, str] = field(default_factory=dict)  # files, with their reasons
    unit: str = "image"  # what a row is
    together: np.ndarray | None = None  # where rows hold evidence: the probabilities of them all as one

    def guesses(self, threshold: float | None = None, target: int | None = None) -> np.ndarray:
        if threshold is None or target is None:
            return self.probabilities.argmax(axis=1)
        return decided(self.probabilities, threshold, target)

    def labels(self, anyway: bool = False, guesses: np.ndarray | None = None) -> pd.Series:
        guesses = self.guesses() if guesses is None else guesses
        labels = pd.Series(np.take(self.classes, guesses), self.table.index, "str")
        return labels if anyway else labels.mask(self.table["standing"] == UNFAMILIAR)

    def to_table(self, anyway: bool = False, guesses: np.ndarray | None = None) -> pd.DataFrame:
        each = {f"probability of {name}": self.probabilities[:, i] for i, name in enumerate(self.classes)}
        named = ["path"] if self.unit == "image" else [self.unit, "images"]
        table = self.table.filter([*named, "standing", "reason"]).assign(**each)
        table.insert(1, "label", self.labels(anyway, guesses))
        return table


def pooled(predicted: Predicted, unit: str, anyway: bool = False) -> pd.DataFrame:
    """A row for each patient or slide, with the share of its images that each class got.

    Unfamiliar images are counted, and have no vote unless `anyway`. Where they are the most, there is no
    label.
    """
    require_choice("unit", unit, ("patient", "slide"))
    table = predicted.table
    if unit not in table or not table[unit].count():
        raise InputError(
            f"These images have no {unit} ids. Give their folder, with a table of ids (--labels)."
        )
    strange = table["standing"] == UNFAMILIAR
    counts = pd.DataFrame({"images": table.get("images", 1), "unfamiliar": strange * table.get("images", 1)})
    found = counts.groupby(table[unit], dropna=False).sum()
    voters = Predictions(table[[unit]].assign(label=None), predicted.probabilities, predicted.classes)
    votes = voters.take(np.flatnonzero(anyway | ~strange)).pooled(unit)
    shares = pd.DataFrame(votes.probabilities, votes.table[unit], votes.classes)
    order = [SEEN, PATIENT_SEEN, HELD_OUT, NEW, UNFAMILIAR]
    worst = table["standing"].map(order.index).groupby(table[unit], dropna=False).min().map(order.__getitem__)
    found.insert(0, "standing", worst.mask(2 * found["unfamiliar"] > found["images"], UNFAMILIAR))
    found.insert(0, "label", shares.idxmax(axis=1).astype("str"))
    found["label"] = found["label"].where(anyway | (found["standing"] != UNFAMILIAR))
    return found.join(shares.round(4).add_prefix("share of ")).rename_axis(unit).reset_index()


def joined(parts: Sequence[Predicted]) -> Predicted:
    return Predicted(
        pd.concat([each.table for each in parts if len(each.table)] or [parts[0].table], ignore_index=True),
        np.concatenate([each.probabilities for each in parts]),
        parts[0].classes,
        {path: reason for each in parts for path, reason in each.unreadable.items()},
        parts[0].unit,
    )


def predict(
    run: Run,
    images: Any,
    same_ids: bool = False,
    progress: Progress = silent,
    bits: int | None = None,
    skip: bool = False,
    given: SideInputs = NO_SIDE_INPUTS,
) -> Predicted:
    """A dataset goes through the cache. With `skip`, so does a list go on past a file that cannot be read."""
    require_same_weights(run)
    if isinstance(images, Dataset):
        features = extracted(images.select(unit=run.settings.unit), run.settings.methods, progress)
        return predict_features(run, features, known_rows(run, features, same_ids), progress)
    images, parts, unreadable = as_list(images), [], {}
    batch: list[tuple[str | None, Sample]] = []
    for count, image in enumerate(images, 1):
        path = os.fspath(image) if isinstance(image, str | os.PathLike) else getattr(image, "path", None)
        try:
            image = with_side_inputs(image, given, run.own_dataset if run.side_inputs else None, count - 1)
            batch.append((path, sample_of(image, f"Image {count - 1}", bits or run.selection.source.bits)))
        except InputError as error:
            if not (skip and path and isinstance(error.__cause__, UnreadableImage)):
                raise
            unreadable[path] = str(error.__cause__)
        full = len(batch) == 256 or sum(sample.rgb.size for _, sample in batch) > _PIXELS_AT_ONCE
        if batch and (full or count == len(images)):
            parts.append(predict_samples(run, *zip(*batch, strict=True)))
            batch = []
            progress(Step("Predicting", count, len(images)))
    if not images:
        raise InputError("Expected at least one image.")
    parts = parts or [Predicted(pd.DataFrame(), np.empty((0, len(run.classes))), run.classes)]
    return replace(joined(parts), unreadable=unreadable)


def require_same_weights(run: Run) -> None:
    if any(
        then not in (now, HUB) for now, then in zip(run.settings.weights_ids, run.weights_ids, strict=True)
    ):
        raise InputError("The backbone's weights have changed since this run was trained.")


def inputs_of(run: Run, samples: Sequence[Sample]) -> Inputs:
    settings = run.settings
    pixels = np.stack(list(map(settings.maps.compute, samples))) if settings.model == "topoc-cnn" else None
    return Inputs(
        image_vectors(samples, settings.method, run.median_area),
        run.widths,
        np.full(len(samples), ""),
        pixels,
    )


def predict_samples(run: Run, paths: Sequence[str | None], samples: Sequence[Sample]) -> Predicted:
    if (unit := run.settings.unit) != "image":
        raise InputError(f"This run classifies whole {unit}s, not single images. Give it a dataset of them.")
    table = pd.DataFrame(
        {"path": paths, "name": [Path(path or "").name for path in paths], "patient": None}, dtype="str"
    )
    for sample in samples:
        require_side_inputs(run.settings.methods, run.side_inputs, sample.side)
    table["digest"] = [pixel_digest(each.rgb) for each in samples]
    table["patient"] = pd.Series(map(public_id, table["name"]), dtype="str")
    overviews = np.array([Overview().compute(each) for each in samples])
    appearances = overviews[:, APPEARANCE].astype(np.float32)
    copies = run.pictures.copies_among(table["digest"], lambda: sketches_of(overviews))
    known = Known(copies, named_patients(run, table, False))
    return _predicted(run, table, inputs_of(run, samples), appearances, known)


def predict_features(run: Run, features: Features, known: Known, progress: Progress = silent) -> Predicted:
    require_side_inputs(run.settings.methods, run.side_inputs, features.rows.side_inputs)
    table, appearances, parts = features.table, features.appearances, []
    for rows in slices(len(table), _ROWS_AT_ONCE):
        progress(Step("Predicting", rows.start, len(table)))
        inputs = Inputs.of(features, run.settings.method, run.median_area, rows)
        of_rows = Known(known.copies[rows], known.patients[rows])
        parts.append(_predicted(run, table.iloc[rows], inputs, appearances[rows], of_rows))
    return replace(
        joined(parts),
        unreadable={each["path"]: each["reason"] for each in features.dataset.unreadable_files()},
    )


def _predicted(
    run: Run, table: pd.DataFrame, inputs: Inputs, appearances: np.ndarray, known: Known
) -> Predicted:
    """One of the run's own images goes to the model that scored it. Only others go to the refit."""
    if (extra := inputs.vectors.shape[1] - sum(run.widths)) != 0:  # only embeddings can differ
        how = f"{plural(abs(extra), 'number')} {'more' if extra > 0 else 'fewer'}"
        raise InputError(f"These embeddings have {how} for each image than the run's.")
    trained = run.rows.filter(like="trained_").groupby(run.rows["digest"]).any()
    places = trained.index.get_indexer(table["digest"])
    own = places >= 0
    scored_by = run.predictions.table.drop_duplicates("digest").set_index("digest")["fold"]
    folds = np.where(own, scored_by.reindex(table["digest"], fill_value=0), -1)
    probabilities = np.empty((len(folds), len(run.classes)))
    for fold in np.unique(folds).tolist():
        rows = np.flatnonzero(folds == fold)
        model = run.model(None if fold < 0 else fold)
        probabilities[rows] = learner(run.settings).predict(model, inputs.take(rows), run.settings)
    objections = pd.Series(run.familiar.objections(appearances) if run.familiar else None, table.index, "str")
    reasons = ("Beside the training images, it " + objections + ".").where(~own & ~known.copies)
    standings = np.select(
        [own & trained.to_numpy()[places, folds], own, known.copies, reasons.notna(), known.patients],
        [SEEN, HELD_OUT, SEEN, UNFAMILIAR, PATIENT_SEEN],
        NEW,
    )
    reasons = reasons.mask((standings == NEW) & may_be_known(run, table), _MAY_KNOW)
    return Predicted(
        table.assign(standing=standings, reason=reasons, fold=folds),
        probabilities,
        run.classes,
        unit=run.settings.unit,
    )


@dataclass(frozen=True, eq=False)
class SlidePredictions:
    """A run's predictions for one slide's tiles. A job makes them, and leaves them in the cache for its page.

    A run of slides or patients gives each tile its evidence, in place of probabilities.
    """

    run: Run
    tiles: Dataset

    @property
    def _stored(self) -> CachedArrays:
        return CachedArrays(
            "predicted3", self.run.id, self.tiles.table["path"].tolist(), self.tiles.table["stamp"].tolist()
        )

    def get(self) -> Predicted | None:
        if (found := self._stored.get()) is None:
            return None
        table = self.tiles.table[self.tiles.table["name"].isin(found["names"])]
        table = table.assign(standing=found["standing"])
        return Predicted(table, found["probabilities"], self.run.classes, together=found.get("together"))

    def ensure(self, progress: Progress) -> Predicted:
        def made() -> dict[str, np.ndarray]:
            found = predict(self.run, self.tiles, progress=progress)
            if found.unit != "image":
                found = self._evidence(found)
            table = found.table
            return {
                "probabilities": found.probabilities,
                "standing": table["standing"].to_numpy(str),
                "names": table["name"].to_numpy(str),
                **({} if found.together is None else {"together": found.together}),
            }

        self._stored.ensure(made)
        return self.get()  # type: ignore[return-value]

    def _evidence(self, whole: Predicted) -> Predicted:
        from histotopo.models.pooling import tile_evidence

        run, settings = self.run, self.run.settings
        pooled = extracted(self.tiles.select(unit=settings.unit), settings.methods)
        # A slide of one of the run's patients goes to the model that held that patient out.
        folds = run.predictions.table.drop_duplicates("patient").set_index("patient")["fold"]
        fold, standing, patient = whole.table[["fold", "standing", "patient"]].iloc[0]
        own = run.split == "patient" and self.tiles.root == Path(run.source.path)
        if own and standing == PATIENT_SEEN and patient in folds:
            fold, standing = folds[patient], HELD_OUT
        model = run.model(None if fold < 0 else int(fold))
        inputs = Inputs.of(pooled, settings.method, run.median_area)
        return Predicted(
            pooled.images.table.assign(standing=standing),
            tile_evidence(model, inputs.bags[0], settings, len(run.classes)),
            run.classes,
            together=learner(settings).predict(model, inputs, settings)[0],
        )
