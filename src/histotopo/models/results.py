"""Reading a run: its predictions, and its models applied to images."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from histotopo.errors import InputError
from histotopo.evaluation.classification import Predictions
from histotopo.features.entries import pixel_digest
from histotopo.features.measures import INPUT_SIDE, image_blocks
from histotopo.features.methods import Blend
from histotopo.images.decode import read_image
from histotopo.models.settings import Inputs, Training
from histotopo.models.training import backbone_keys, implementation, model_file
from histotopo.progress import Progress, Step, silent
from histotopo.workspace.results import Arrays, Result
from histotopo.workspace.runs import Run

HELD_OUT, SEEN, NEW = "held out", "seen in training", "new"
_PIXELS_AT_ONCE = 100_000_000


@dataclass(frozen=True)
class Verdict:
    label: str
    probabilities: dict[str, float]
    standing: str  # HELD_OUT, SEEN or NEW
    fold: int | None  # whose model made it; None for the refit on all rows


class Trained:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = Training.from_json(run.record["settings"])
        self.classes: list[str] = run.record["classes"]

    @cached_property
    def predictions(self) -> Predictions:
        table = self._table("predictions.parquet")
        probabilities = table.filter(like="probability_")
        return Predictions(table.drop(columns=probabilities.columns), probabilities.to_numpy(), self.classes)

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self._table("rows.parquet")

    def _table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self.run.read(name)))

    def prediction_table(self, guesses: np.ndarray | None = None) -> pd.DataFrame:
        """Every scored row, with its prediction and how sure the model was of it."""
        predictions = self.predictions
        guesses = predictions.likeliest if guesses is None else guesses
        each = {
            f"probability of {name}": predictions.probabilities[:, i] for i, name in enumerate(self.classes)
        }
        return predictions.table.assign(
            fold=predictions.table["fold"] + 1,
            predicted=np.take(self.classes, guesses),
            confidence=predictions.probabilities[np.arange(len(guesses)), guesses],
            **each,
        )

    def matched(self, table: pd.DataFrame, guesses: np.ndarray | None = None) -> pd.DataFrame:
        """The scored rows whose pictures are still in a dataset's `table`, with their `row` there."""
        scored = self.prediction_table(guesses)
        rows = table[["name", "digest", "path", "stamp"]].assign(row=table.index)
        same_name = scored[["name", "digest"]].merge(rows, how="left")["row"]
        moved = scored["digest"].map(rows.drop_duplicates("digest").set_index("digest")["row"])
        found = same_name.fillna(moved).dropna().astype(int)
        return scored.loc[found.index].assign(**rows.loc[found].set_index(found.index))

    @cached_property
    def _folds(self) -> pd.DataFrame:
        """For each picture, whether each fold trained on it."""
        return self.rows.filter(like="trained_").groupby(self.rows["digest"]).any()

    @cached_property
    def _scored_by(self) -> dict[str, int]:
        first = self.predictions.table.drop_duplicates("digest")
        return dict(zip(first["digest"], first["fold"].tolist(), strict=True))

    def model_for(self, digest: str) -> tuple[int | None, str]:
        """One of the run's own images goes to the model that scored it. Only new ones go to the refit."""
        if digest not in self._folds.index:
            return None, NEW
        fold = self._scored_by.get(digest, 0)
        return fold, SEEN if self._folds.loc[digest].iloc[fold] else HELD_OUT

    def model(self, fold: int | None) -> bytes:
        return self.run.read(model_file(self.settings, fold))

    def inputs(self, images: Sequence[np.ndarray]) -> Inputs:
        from histotopo.topology.channels import resized

        if backbone_keys(self.settings) != self.run.record["backbones"]:
            raise InputError("The backbone's weights file has changed since this run was trained.")
        blocks = image_blocks(images, self.settings.method, self.run.record["data"]["median_area"])
        pixels = (
            np.stack([resized(rgb, INPUT_SIDE) for rgb in images])
            if self.settings.model == "topoc-cnn"
            else None
        )
        digests = np.array([pixel_digest(rgb) for rgb in images])
        return Inputs(np.hstack(blocks), [block.shape[1] for block in blocks], digests, pixels)

    def judge(self, images: Sequence[np.ndarray]) -> list[Verdict]:
        return self._judge(self.inputs(images))

    def _judge(self, inputs: Inputs) -> list[Verdict]:
        chosen = [self.model_for(digest) for digest in inputs.digests.tolist()]
        probabilities = np.empty((len(chosen), len(self.classes)))
        for fold in {fold for fold, _ in chosen}:
            rows = np.flatnonzero([each == fold for each, _ in chosen])
            probabilities[rows] = implementation(self.settings).predict(
                self.model(fold), inputs.take(rows), self.settings
            )
        return [
            Verdict(
                self.classes[row.argmax()], dict(zip(self.classes, row.tolist(), strict=True)), standing, fold
            )
            for row, (fold, standing) in zip(probabilities, chosen, strict=True)
        ]

    def explain(self, image: np.ndarray) -> tuple[Verdict, np.ndarray]:
        """For TopOC-1: the verdict, and what each feature added to it, both from the same model."""
        inputs = self.inputs([image])
        (verdict,) = self._judge(inputs)
        vector, target = inputs.vectors[0], self.classes.index(verdict.label)
        return verdict, implementation(self.settings).contributions(self.model(verdict.fold), vector, target)

    def judge_files(
        self, paths: Sequence[Path], progress: Progress = silent, unreadable: dict[Path, str] | None = None
    ) -> list[Verdict]:
        """Given `unreadable`, a file that cannot be read goes there with its reason, and gets no verdict."""
        verdicts: list[Verdict] = []
        batch: list[np.ndarray] = []
        for count, path in enumerate(paths, 1):
            try:
                batch.append(read_image(path))
            except InputError as error:
                if unreadable is None:
                    raise
                unreadable[path] = str(error.__cause__)
            full = len(batch) == 256 or sum(rgb.size for rgb in batch) > _PIXELS_AT_ONCE
            if batch and (full or count == len(paths)):
                verdicts += self.judge(batch)
                batch = []
                progress(Step("Predicting", count, len(paths)))
        return verdicts

    def verdicts_result(self, rows: pd.DataFrame) -> Result:
        return Result("verdicts1", self.run.id, rows["digest"].tolist())

    def verdicts(self, rows: pd.DataFrame, progress: Progress = silent) -> Arrays:
        """For rows of any dataset's table, through the cache: `probabilities` and `standing`."""

        def judged() -> Arrays:
            found = self.judge_files(list(map(Path, rows["path"])), progress)
            return {
                "probabilities": np.array([list(each.probabilities.values()) for each in found]),
                "standing": np.array([each.standing for each in found]),
            }

        return self.verdicts_result(rows).ensure(judged)

    @property
    def block_weights(self) -> dict[str, float]:
        weights, method = self.mean_of_folds("weights"), self.settings.method
        if weights is None or not isinstance(method, Blend):
            return {}
        return dict(zip(method.names, weights.tolist(), strict=True))

    def mean_of_folds(self, detail: str) -> np.ndarray | None:
        folds = self.run.record["folds"]
        return np.mean([fold[detail] for fold in folds], axis=0) if detail in folds[0] else None


@cached(LRUCache(8), key=lambda run: (run.folder, run.name), lock=Lock())
def trained(run: Run) -> Trained:
    """Its tables are read once: they never change."""
    return Trained(run)
