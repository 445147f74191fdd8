"""The papers' tables for any dataset: their figure, ours on their split, and ours on unseen patients."""

from dataclasses import asdict
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histotopo.datasets import public_names
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.opening import open_source
from histotopo.datasets.patients import patient_noun
from histotopo.datasets.selection import Selection, Source
from histotopo.errors import InputError
from histotopo.evaluation import classification, retrieval
from histotopo.evaluation.classification import confusion, matrix_scores
from histotopo.evaluation.intervals import as_json
from histotopo.evaluation.positive import positive_class
from histotopo.evaluation.scores import model_titles
from histotopo.evaluation.splits import SPLITS, Split, available_splits, make_split
from histotopo.features.extraction import extract
from histotopo.features.presets import THIR, TOPOC
from histotopo.features.store import extracted
from histotopo.files import read_json, short_hash, write_json
from histotopo.models.settings import Training
from histotopo.models.trial import Trial
from histotopo.progress import Progress, part_of, silent
from histotopo.search.evaluate import neighbours, ranking
from histotopo.storage.home import workspace_folder
from histotopo.studies import papers
from histotopo.words import left_out_in_words, number

FORMAT = 1
_TITLES = {**classification.TITLES, **retrieval.TITLES, "chance_hit": "Hit@K by chance"}

Tables = dict[str, Any]


def reproduce(
    dataset: Dataset,
    networks: bool = True,
    epochs: int = Training.epochs,
    positive: str | None = None,
    progress: Progress = silent,
) -> Tables:
    """Every fit goes through the cache, so a second call resumes. The rows so far are stored as they come."""
    selection = dataset.selection
    positive_class(make_split(dataset.table, "image").classes, positive)
    lines = [
        line for line in papers.lines(len(dataset.classes) == 2) if networks or line.model != "topoc-cnn"
    ]
    tables: Tables = {"format": FORMAT, "data": version_of(selection), "selection": asdict(selection)}
    tables |= {"complete": False, "notes": [], "rows": []}
    powers: list[str | None] = [*dataset.magnifications] or [None]
    parts = [_Part(dataset, power, positive, tables["notes"], progress) for power in powers]
    # The quick models first, so that most of the tables are there early.
    work = sorted(
        ((part, line) for part in parts for line in lines), key=lambda both: both[1].model == "topoc-cnn"
    )
    if not networks:
        tables["notes"].append("TopOC-CNN's rows were left out.")
    for index, (part, line) in enumerate(work):
        tables["rows"] += part.rows(line, epochs, part_of(progress, "Building the tables", index, len(work)))
        tables["complete"] = index + 1 == len(work)
        write_json(_path(selection.source), tables)
    return tables


def version_of(selection: Selection) -> str:
    """Changes with the dataset's files, labels and decisions."""
    return open_source(selection.source).deciding(*selection.decisions).version


def stored_tables(source: Source) -> Tables | None:
    """The latest for a dataset. They are current if `data` is still its version."""
    try:
        tables = read_json(_path(source))
        return tables if tables["format"] == FORMAT else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


class Shown(NamedTuple):
    about: str
    cells: pd.DataFrame


def as_text(tables: Tables) -> dict[str, Shown]:
    """Each table as it is shown, by its title. Those that have figures from the paper come first."""
    rows: dict[str, list[dict[str, Any]]] = {}
    for row in sorted(tables["rows"], key=lambda row: row["table"].replace("THIR", "Z")):
        rows.setdefault(row["table"], []).append(row)
    shown = {}
    for name in sorted(rows, key=lambda name: all(row["paper"] is None for row in rows[name])):
        cells, words = pd.DataFrame(map(_cells, rows[name])), [papers.ABOUT[name]]
        if any("*" in each for each in cells["Paper"]):
            words.append("* Not comparable: the images or the epochs differ.")
        if any(row["paper"] is None for row in rows[name]):
            words.append("A dash: the paper has no figure here.")
        shown[name.replace(" ", ", table ")] = Shown(" ".join(words), cells)
    return shown


def _cells(row: dict[str, Any]) -> dict[str, str]:
    return ({"Magnification": row["magnification"]} if row["magnification"] else {}) | {
        "Model": row["model"],
        "Score": row.get("title") or _TITLES[row["score"]],
        "Paper": number(row["paper"]) + ("" if row["paper"] is None or row["comparable"] else "*"),
        "Ours, paper's split": number(row["paper_split"]),
        "Ours, unseen patients": number(row["unseen_patients"]),
    }


class _Part:
    """One magnification."""

    def __init__(
        self, dataset: Dataset, power: str | None, positive: str | None, notes: list[str], progress: Progress
    ) -> None:
        self.listed, self.power, self.notes = dataset.select(power), power, notes
        self.features = extracted(self.listed, [TOPOC, THIR], progress)
        table, is_ubc = self.features.table, dataset.layout == public_names.UBC_TILES
        is_breakhis = dataset.layout == public_names.BREAKHIS and len(dataset.classes) == 2
        self.source = papers.UBC if is_ubc else power if is_breakhis else None
        self.whole = len(table) == papers.IMAGES.get(self.source or "")
        if self.source is None:
            self._note("The papers give no figures for this dataset and task.")
        elif not self.whole:
            self._note(
                f"{len(table):,} images, where the papers have {papers.IMAGES[self.source]:,}: not "
                "comparable."
            )
        if "patient" not in available_splits(table):
            self._note("Patients are unknown, so none can be held out.")
        elif patient_noun(table) == "slide":
            self._note("Unseen patients here means slides held out, patients unknown.")
        classes = self.features.dataset.classes
        index = positive_class(classes, positive)
        if len(classes) == 2 and index is None:
            index = 1
            self._note(
                f"Neither class is plainly the positive one. These tables' sensitivity is for {classes[1]}."
            )
        self.positive, self.titles = (
            None if index is None else classes[index],
            _TITLES | model_titles(classes, index),
        )
        self.splits = {
            "paper_split": self._split("given" if is_ubc else "image"),
            "unseen_patients": self._split("patient"),
        }
        self.unavailable: set[str] = set()

    def rows(self, line: papers.Line, epochs: int, progress: Progress) -> list[dict[str, Any]]:
        if line.model == "thir":
            title, score_on = f"THIR, K = {line.setting}", partial(self._search, line.setting)
        else:
            setting: dict[str, Any] = {"features": line.setting}
            if line.model == "topoc-cnn":
                setting = {"branch": line.setting, "backbone": line.backbone, "epochs": epochs}
            settings = Training(line.model, bins=256, positive=self.positive, **setting)
            title, score_on = settings.title, partial(self._model, settings)
        ours = {
            name: split and score_on(split, part_of(progress, "", index, len(self.splits)))
            for index, (name, split) in enumerate(self.splits.items())
        }
        comparable = self.whole and (line.model != "topoc-cnn" or epochs == Training.epochs)
        return [
            {
                "table": line.table,
                "magnification": self.power,
                "model": title,
                "score": score,
                "title": self.titles[score],
            }
            | {"paper": printed, "comparable": comparable}
            | {name: as_json((scores or {}).get(score)) for name, scores in ours.items()}
            for score, printed in zip_longest(line.scores, line.figures.get(self.source or "", ()))
        ]

    def _split(self, name: str) -> Split | None:
        if name not in available_splits(self.features.table):
            return None
        try:
            split = make_split(self.features.with_copies, name)
        except InputError as error:
            self._note(str(error))
            return None
        for sentence in left_out_in_words(split.basis(self.features.dataset).left_out):
            self._note(f"{SPLITS[name]}. {sentence}")
        return split

    def _model(self, settings: Training, split: Split, progress: Progress) -> dict[str, float | None] | None:
        if settings.model == "topoc-cnn":
            if settings.backbone in self.unavailable:
                return None
            try:
                extract(self.listed, settings.methods, progress)
            except InputError as error:
                self.unavailable.add(settings.backbone)
                self._note(str(error))
                return None
        return Trial(self.features, settings, split).held_out(progress).scores()

    def _search(self, k: int, split: Split, progress: Progress) -> dict[str, float | None] | None:
        ranked = ranking(self.features, split, neighbours(self.features, THIR, split, k, progress))
        scores = ranked.per_query(k)
        guesses = np.where(scores["hit_at_k"] > 0, ranked.truth, ranked.votes(k))
        lenient = matrix_scores(
            confusion(ranked.truth, guesses, len(split.classes)), positive_class(split.classes, self.positive)
        )
        return lenient | scores.mean().to_dict() | {"chance_hit": ranked.chance(k)["hit_at_k"].mean()}

    def _note(self, text: str) -> None:
        if (note := f"{self.power}: {text}" if self.power else text) not in self.notes:
            self.notes.append(note)


def _path(source: Source) -> Path:
    return workspace_folder("tables") / f"{short_hash(source.path)}.json"
