"""A run: a trained model, with what it was trained on and what it predicted for the rows that it held out."""

import hashlib
import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from histotopo.datasets.dataset import Dataset, natural_order
from histotopo.datasets.opening import open_selection
from histotopo.datasets.patients import STAND_IN, with_one_id_each
from histotopo.datasets.selection import Selection, Source
from histotopo.datasets.side_inputs import SideInputs
from histotopo.errors import InputError
from histotopo.evaluation.classification import Predictions
from histotopo.evaluation.intervals import Estimates
from histotopo.evaluation.positive import positive_class
from histotopo.evaluation.scores import ModelScores
from histotopo.evaluation.splits import Basis, Fold, describe_split
from histotopo.features.familiarity import Familiar
from histotopo.features.measures import features_in_words
from histotopo.features.methods import block_weights
from histotopo.features.pictures import Pictures
from histotopo.models.settings import Details, Training
from histotopo.progress import Progress
from histotopo.workspace.registry import all_entries, entry_for

if TYPE_CHECKING:
    from histotopo.models.evidence import Evidence
    from histotopo.models.other_cohort import CohortScores

PREDICTIONS, ROWS, CONTROLS = "predictions.parquet", "rows.parquet", "controls.parquet"
APPEARANCES, SKETCHES, UNCLEANED = "appearances.parquet", "sketches.parquet", "uncleaned.parquet"


def model_file(settings: Training, fold: int | None) -> str:
    stem = "all" if fold is None else f"fold-{fold + 1}"
    return f"{stem}.ubj" if (settings.model, settings.unit) == ("topoc-1", "image") else f"{stem}.safetensors"


def predictions_table(predictions: Predictions) -> pd.DataFrame:
    return predictions.table.assign(
        **{f"probability_{i}": each for i, each in enumerate(predictions.probabilities.T)}
    )


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A trained model, as `train` and `open_run` give it.

    Its scores are worked out from its stored predictions whenever it is opened.

    Attributes
    ----------
    id, name : str
    classes : list of str
    settings : Training
        The model, its recipe, split and seed.
    scores : ModelScores
        `balanced_accuracy`, `accuracy`, `auc` and more, with `intervals`, `chances` and `controls`.

    Examples
    --------
    >>> import histotopo as ht
    >>> data = ht.open_dataset("demo", magnification="20X")
    >>> run = ht.train(data, "auto", backbone="none")
    >>> run.scores.balanced_accuracy > 0.6
    True
    >>> run.predict(data.table["path"][:2])["standing"].tolist()
    ['held out', 'held out']
    """

    folder: Path
    name: str
    created: datetime
    selection: Selection
    settings: Training
    classes: list[str]
    split: str
    notes: list[str]
    left_out: dict[str, int]
    images: int
    fingerprint: str  # `Features.labelling` of its dataset
    median_area: float
    widths: list[int]  # of its method's blocks
    side_inputs: list[str]  # those that its images had and its method used
    tiling: dict[str, Any]  # `Dataset.tiling` of its dataset
    slides: list[str]  # the `content` of those that it used
    unfamiliar_beyond: float | None
    weights_ids: list[str]
    folds: list[Details]
    refit: Details
    versions: dict[str, str]
    headline: dict[str, float | None]  # the scores that no choice of a positive class changes
    files: dict[str, str]  # with their checksums
    bare_controls: dict[str, Estimates]  # format 1 kept their scores, and not their predictions
    imported: bool  # from a colleague's file, so that its dataset is not here
    withheld: list[str] | None  # if it came without ids: the public collections that had patients in it
    _scores: dict[str | None, ModelScores] = field(default_factory=dict, init=False)

    @classmethod
    def from_record(cls, folder: Path, record: dict[str, Any]) -> Self:
        data, split = record["data"], record["split"]

        def headline(scores: dict[str, Any]) -> dict[str, float | None]:
            return {name: scores[name] for name in ("balanced_accuracy", "accuracy", "auc")}

        return cls(
            folder=folder,
            name=record["name"],
            created=datetime.fromisoformat(record["created"]),
            selection=Selection.from_json(record["selection"]),
            settings=Training.from_json(record["settings"]),
            classes=record["classes"],
            split=split["name"],
            notes=split["notes"],
            left_out=split["left_out"],
            images=data["images"],
            fingerprint=data["fingerprint"],
            median_area=data["median_area"],
            widths=data["widths"],
            side_inputs=data.get("side_inputs", []),
            tiling=data.get("tiling", {}),
            slides=data.get("slides", []),
            unfamiliar_beyond=data["unfamiliar_beyond"],
            weights_ids=record["backbones"],
            folds=[Details(**each) for each in record["folds"]],
            refit=Details(**record["refit"]),
            versions=record["versions"],
            headline=headline(record["scores"]),
            files=record["files"],
            imported=record.get("imported", False),
            withheld=record.get("withheld"),
            bare_controls={
                title: Estimates(headline(scores), dict.fromkeys(headline(scores)))
                for title, scores in record.get("controls", {}).items()
            },
        )

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.name}>"

    def _repr_html_(self) -> str:
        return f"<p><b>{escape(self.name)}</b> (run {self.id})</p>{self.scores._repr_html_()}"

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        """Whatever tells it from the other runs of its dataset."""
        selection, settings = self.selection, self.settings
        parts = (
            self.name,
            f"{self.split} split",
            selection.magnification,
            selection.task == "subtype" and "8 subtypes",
            settings.model == "topoc-cnn" and f"{settings.epochs} epochs",
            settings.seed and f"seed {settings.seed}",
            *selection.where,
            selection.decisions and "cleaned",
            self.imported and "imported",
            f"{self.created.astimezone():%d %b %H:%M:%S}",
        )
        return " · ".join(str(part) for part in parts if part)

    @property
    def anonymous_name(self) -> str:
        """Its name, unless that holds an id, its dataset's name, or anything that looks like an id."""
        source = self.selection.source
        known = [*self.rows["patient"].dropna().unique(), Path(source.path).name, entry_for(source).name]
        telling = re.search(r"\d{3}", self.name) or any(
            each.casefold() in self.name.casefold() for each in known
        )
        return self.settings.title if telling else self.name

    def dataset(self) -> Dataset:
        """The images that it was trained on, with the decisions of that time, as they are on disk now."""
        if self.imported:
            raise InputError("This run was imported, so its images are not here.")
        return open_selection(replace(self.selection, source=self.source))

    @cached_property
    def own_dataset(self) -> Dataset | None:
        """For the side inputs of its own images, if they are still there."""
        with suppress(InputError):
            return self.dataset()
        return None

    @property
    def source(self) -> Source:
        """Where its dataset is now."""
        own = self.selection.source
        return next((each.source for each in all_entries() if own.path in each.earlier), own)

    @property
    def is_explained(self) -> bool:
        return self.settings.model != "topoc-cnn" and self.settings.unit == "image"

    @cached_property
    def feature_words(self) -> pd.Series:
        return features_in_words(self.settings.method, self.widths, "microns" in self.side_inputs)

    @property
    def has_coefficients(self) -> bool:
        return self.is_explained and self.settings.model == "auto"

    @property
    def methods(self) -> str:
        """A paragraph for a paper: the cohort, exclusions, recipe, model, split, scores and versions."""
        from histotopo.models.methods_text import run_methods

        return run_methods(self)

    def coefficients(self) -> pd.DataFrame:
        """Of the model `auto`: for each feature, what a standard deviation of it adds to each class's
        log-odds."""
        from histotopo.models.linear import standardised_coefficients

        if not self.has_coefficients:
            raise InputError("Only the model auto has coefficients, where it was trained on single images.")
        names = self.feature_words
        return pd.DataFrame(
            standardised_coefficients(self.model(None)).T, names.rename("feature"), self.classes
        )

    def read(self, name: str) -> bytes:
        """One of its files, exactly as it was written."""
        with suppress(FileNotFoundError):
            data = (self.folder / name).read_bytes()
            if hashlib.sha256(data).hexdigest() == self.files.get(name):
                return data
        raise InputError(
            f"Run {self.id} is damaged: {name} is missing or changed. Delete it and train again."
        )

    def table(self, name: str) -> pd.DataFrame:
        table = pd.read_parquet(io.BytesIO(self.read(name)))
        if "patient" not in table:
            return table
        if "copy" not in table and "slide" in table:  # format 1, which did not mark a slide that stood in
            table[STAND_IN] = table["patient"] == table["slide"]
        return with_one_id_each(table)

    def _predictions(self, name: str, classes: list[str] | None = None) -> Predictions:
        table = self.table(name)
        probabilities = table.filter(like="probability_")
        classes = classes or sorted(table["label"].unique(), key=natural_order)
        return Predictions(table.drop(columns=probabilities.columns), probabilities.to_numpy(), classes)

    @cached_property
    def predictions(self) -> Predictions:
        positive = positive_class(self.classes, self.settings.positive)
        return replace(self._predictions(PREDICTIONS, self.classes), positive=positive)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every image that it used, with whether each fold trained on it."""
        return self.table(ROWS)

    @cached_property
    def familiar(self) -> Familiar | None:
        """What its training images look like. Runs of format 1 did not keep that."""
        if self.unfamiliar_beyond is None:
            return None
        return Familiar(self.table(APPEARANCES).to_numpy(), self.unfamiliar_beyond)

    @cached_property
    def pictures(self) -> Pictures:
        """Those that it used. Sketches are tiny images, so an export has none."""
        if SKETCHES in self.files:
            return Pictures.from_table(self.table(SKETCHES))
        return Pictures(self.rows["digest"])

    @property
    def awaits_controls(self) -> bool:
        return not (CONTROLS in self.files or self.bare_controls or self.imported)

    @cached_property
    def compared(self) -> dict[str, np.ndarray]:
        """The probabilities of all that it is held against, by title, for the rows of `predictions`."""
        if CONTROLS not in self.files:
            return {}
        table = self.table(CONTROLS)
        titles = dict.fromkeys(column.partition(":")[2] for column in table)
        return {
            title: table[[f"{i}:{title}" for i in range(len(self.classes))]].to_numpy() for title in titles
        }

    @cached_property
    def basis(self) -> Basis:
        rows, scored = self.rows, self.predictions.table
        folds = [
            Fold(
                np.flatnonzero(rows[f"trained_{index}"]),
                np.flatnonzero(rows["name"].isin(scored["name"][scored["fold"] == index])),
            )
            for index in range(len(self.folds))
        ]
        description = describe_split(rows, self.split, folds)
        return Basis(self.split, description, self.notes, self.left_out, self.selection.follows_predictions)

    @property
    def scores(self) -> ModelScores:
        return self.scores_for(self.settings.positive)

    def scores_for(self, positive: str | None) -> ModelScores:
        """Its scores, with sensitivity and the like for another class."""
        if positive not in self._scores:
            own, weights = (
                replace(self.predictions, positive=positive_class(self.classes, positive)),
                self.mean_of_folds("weights"),
            )
            self._scores[positive] = ModelScores.of(
                own,
                self.rows,
                self.compared,
                basis=self.basis,
                **({"controls": self.bare_controls} if self.bare_controls else {}),
                weights=block_weights(self.settings.method, weights) if len(weights) else {},
                uncleaned=self._predictions(UNCLEANED).estimates if UNCLEANED in self.files else None,
            )
        return self._scores[positive]

    def mean_of_folds(self, detail: str) -> np.ndarray:
        return np.mean([getattr(fold, detail) for fold in self.folds], axis=0)

    def model(self, fold: int | None) -> bytes:
        return self.read(model_file(self.settings, fold))

    def prediction_table(self, guesses: np.ndarray | None = None) -> pd.DataFrame:
        """Every scored row, with its prediction and how sure the model was of it."""
        predictions = self.predictions
        guesses = predictions.likeliest if guesses is None else guesses
        each = {
            f"probability of {name}": predictions.probabilities[:, i] for i, name in enumerate(self.classes)
        }
        return predictions.table.drop(columns=["copy", STAND_IN], errors="ignore").assign(
            fold=predictions.table["fold"] + 1,
            predicted=np.take(self.classes, guesses),
            confidence=predictions.probabilities[np.arange(len(guesses)), guesses],
            **each,
        )

    def matched(self, table: pd.DataFrame, guesses: np.ndarray | None = None) -> pd.DataFrame:
        """The scored rows whose pictures are still in a dataset's `table`, with their `row` there.

        Files that have not been read since they changed are matched by their names.
        """
        scored = self.prediction_table(guesses)
        rows = table.assign(row=table.index)
        found = scored[["name"]].merge(rows, how="left")
        if "digest" in rows:
            moved = scored["digest"].map(rows.drop_duplicates("digest").set_index("digest")["row"])
            found["row"] = found["row"].where(found["digest"] == scored["digest"]).fillna(moved)
        places = found["row"].dropna().astype(int)
        there = rows.loc[places].set_index(places.index)
        return scored.loc[places.index].assign(**there.drop(columns=["label", "patient"]))

    def by_patient(self) -> pd.DataFrame:
        """Each patient's true `classes`, number of `images`, share `correct` and `vote`; the worst first."""
        predictions = self.predictions
        pooled, table = (
            predictions.pooled("patient"),
            predictions.table.assign(correct=predictions.likeliest == predictions.truth),
        )
        found = table.groupby("patient").agg(
            classes=("label", lambda labels: ", ".join(sorted(labels.unique()))),
            images=("name", "size"),
            correct=("correct", "mean"),
        )
        found["vote"] = np.take(self.classes, pooled.likeliest)
        return found.sort_values(["correct", "images"], ascending=[True, False]).reset_index()

    def changes(self, table: pd.DataFrame) -> int:
        """How many of its images are no longer in a dataset's `table` with the same pixels and label."""
        named = ["name"] if self.settings.unit == "image" else []  # a pooled row's is only of its thumbnail
        columns = [name for name in (*named, "digest", "label") if name in table]
        return len(self.rows) - len(self.rows[columns].merge(table[columns].drop_duplicates()))

    def predict(
        self,
        images: Any,
        *,
        anyway: bool = False,
        unit: str = "image",
        same_ids: bool = False,
        progress: Progress | None = None,
        **side: Any,
    ) -> pd.DataFrame:
        """Apply the model. One of its own images is given to the model that did not train on it.

        Parameters
        ----------
        images : Dataset, or list of paths, arrays or Pillow images
        anyway : bool
            Name a class even for an image that is unlike the training images.
        unit : {"image", "slide", "patient"}
            Pool each slide's or patient's images into one row, by their votes.
        same_ids : bool
            Take a patient id that the run also has for the same person.
        progress : callable, optional
        **side
            `masks`, `cells`, `microns` or `embeddings`, where the run was trained with them. Each is as for
            `open_dataset`, or a list with an array or a table for each image.

        Returns
        -------
        pandas.DataFrame
            A row for each image: `path`, `label`, `standing`, `reason`, and the probability of each class.
            The standing is "held out", "seen in training", "patient seen in training", "new" or
            "unfamiliar". An unfamiliar image has a `reason`, and no label.
        """
        from histotopo.models.predicting import pooled, predict
        from histotopo.watching import watched

        with watched(progress) as report:
            found = predict(self, images, same_ids, report, given=SideInputs(**side))
        return (
            found.to_table(anyway) if unit in ("image", self.settings.unit) else pooled(found, unit, anyway)
        )

    def explain(self, image: Any, target: str | None = None, **side: Any) -> "Evidence":
        """Trace a prediction back to the patches and holes that were counted.

        Parameters
        ----------
        image : path, array or Pillow image
        target : str, optional
            The class that the evidence is for. The default is the predicted one.
        **side
            As for `predict`.

        Returns
        -------
        Evidence
            `map`, or `numpy.asarray` of it, has the log-odds that each pixel adds, and `plot()` lays that
            over the image. `unplaced` is the share that has no place. `table` has each feature's
            contribution.
        """
        from histotopo.features.given_images import sample_of, with_side_inputs
        from histotopo.models.evidence import explain

        image = with_side_inputs(image, SideInputs(**side), self.own_dataset if self.side_inputs else None)
        return explain(self, sample_of(image, bits=self.selection.source.bits), target)

    def score(
        self,
        data: Dataset,
        map: Mapping[str, str] | None = None,
        *,
        same_ids: bool = False,
        progress: Progress | None = None,
    ) -> "CohortScores":
        """Score the frozen model on another cohort. Images and patients that it knows are left out.

        Parameters
        ----------
        data : Dataset
        map : dict, optional
            The run's class for each of the cohort's, where their names differ.
        same_ids : bool
            Take a patient id that both cohorts have for the same person.
        progress : callable, optional

        Returns
        -------
        CohortScores
            As `scores`, with the share of `unfamiliar` images, and `calibration`, which `plot()` draws.
        """
        from histotopo.models.other_cohort import score
        from histotopo.watching import watched

        if not isinstance(data, Dataset):
            raise InputError(f"Expected a dataset, as open_dataset gives one; got {type(data).__name__}.")
        with watched(progress) as report:
            return score(self, data, map or {}, same_ids, report)

    def export(self, path: str | os.PathLike[str], *, patients: bool = False) -> Path:
        """Write it as one file for `import_run`. It holds no paths; and unless `patients`, no ids or file
        names."""
        from histotopo.models.run_file import write_run

        return write_run(self, Path(path), patients)
