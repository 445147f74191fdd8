"""Train a model on each fold, score it beside the controls, and keep it all as a run."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy as np

from histotopo.datasets.dataset import ALL, Dataset
from histotopo.errors import InputError
from histotopo.evaluation.classification import Predictions, as_json
from histotopo.evaluation.splits import Split, check_split, codes, make_split
from histotopo.features.extraction import extract
from histotopo.features.measures import measures_of
from histotopo.features.methods import Backbone
from histotopo.features.store import Features
from histotopo.models.settings import Examples, Fitted, Inputs, Training
from histotopo.progress import Progress, Step, silent, titled
from histotopo.workspace.registry import MAX_NAME, Selection
from histotopo.workspace.results import Result
from histotopo.workspace.runs import Run, checked_name, new_run, open_run

_MODULES = {"topoc-1": "boosting", "topoc-cnn": "cnn", "auto": "linear"}
_PACKAGES = ("histotopo", "numpy", "pillow", "scikit-learn", "timm", "torch", "xgboost")
IDENTITY = ["name", "digest", "label", "patient", "magnification", "slide"]


def implementation(settings: Training) -> Any:
    """The module with the model's `fit`, `predict` and file `SUFFIX`."""
    return import_module(f"histotopo.models.{_MODULES[settings.model]}")


def model_file(settings: Training, fold: int | None) -> str:
    return f"{'all' if fold is None else f'fold-{fold + 1}'}.{implementation(settings).SUFFIX}"


def backbone_keys(settings: Training) -> list[str]:
    return [each.key for each in measures_of(*settings.methods) if isinstance(each, Backbone)]


@dataclass(frozen=True, eq=False)
class Trial:
    """One model on one split."""

    features: Features
    settings: Training
    split: Split

    def fits(self, progress: Progress, refit: bool = False) -> Iterator[tuple[Fitted, np.ndarray]]:
        """Each fold's model with its probabilities for the fold's scored rows; then the refit on all rows."""
        features, settings, split = self.features, self.settings, self.split
        table, model = features.table, implementation(settings)
        inputs = Inputs(
            features.vectors(settings.method), features.widths(settings.method), table["digest"].to_numpy()
        )
        work = [(f"Fold {number}", *fold) for number, fold in enumerate(split.folds, 1)]
        work += [("All rows", split.rows, split.rows[:0])] * refit
        patients, curves = codes(table["patient"]), {}

        def on_loss(index: int, device: str, losses: list[float], share: float) -> None:
            curves[work[index][0]] = losses
            progress(Step(f"Training on the {device}", int(100 * (index + share) / len(work)), 100, curves))

        for index, (_, train, test) in enumerate(work):
            examples = Examples(inputs.take(train), split.labels[train], patients[train], len(split.classes))
            fitted = model.fit(examples, settings, partial(on_loss, index))
            yield (
                fitted,
                model.predict(fitted.model, inputs.take(test), settings) if len(test) else np.empty(0),
            )

    def predictions(self, probabilities: np.ndarray) -> Predictions:
        table = (
            self.features.table.filter(IDENTITY).iloc[self.split.scored].assign(fold=self.split.scored_fold)
        )
        return Predictions(table.reset_index(drop=True), probabilities, self.split.classes)

    def held_out(self, progress: Progress = silent) -> Predictions:
        """Its predictions alone, through the cache. No model is kept."""
        depends = (
            self.features.labelling,
            self.settings.to_json(),
            backbone_keys(self.settings),
            self.split.fingerprint,
        )
        found = Result("probabilities2", *depends).ensure(
            lambda: {"probabilities": np.concatenate([each for _, each in self.fits(progress)])}
        )
        return self.predictions(found["probabilities"])


def require_one_magnification(dataset: Dataset, selection: Selection) -> None:
    if selection.magnification is None and len(found := dataset.magnifications) > 1:
        raise InputError(
            f"This dataset has several magnifications. Choose {', '.join(found)} or {ALL}, with "
            "--magnification."
        )


def train(
    selection: Selection, settings: Training, name: str | None = None, progress: Progress = silent
) -> Run:
    dataset = selection.open()
    require_one_magnification(dataset, selection)
    name = checked_name(name) if name else settings.title[:MAX_NAME]
    check_split(dataset.table, settings.split)
    features = Features(extract(dataset, settings.methods, progress))
    split = make_split(features.table, settings.split, settings.seed)
    trial = Trial(features, settings, split)
    with new_run() as draft:
        details, probabilities = [], []
        for index, (fitted, scored) in enumerate(trial.fits(progress, refit=True)):
            (draft.folder / model_file(settings, index if len(scored) else None)).write_bytes(fitted.model)
            details.append(fitted.details)
            probabilities.append(scored)
        predictions = trial.predictions(np.concatenate(probabilities[:-1]))
        columns = {f"probability_{index}": column for index, column in enumerate(predictions.probabilities.T)}
        predictions.table.assign(**columns).to_parquet(draft.folder / "predictions.parquet", index=False)
        trained = {
            f"trained_{index}": features.table.index.isin(fold.train)
            for index, fold in enumerate(split.folds)
        }
        rows = features.table.filter(IDENTITY).assign(**trained).iloc[split.rows]
        rows.to_parquet(draft.folder / "rows.parquet", index=False)
        draft.record.update(
            name=name,
            selection=asdict(selection),
            settings=settings.to_json(),
            backbones=backbone_keys(settings),
            data={
                "images": len(rows),
                "fingerprint": features.labelling,
                "median_area": features.median_area,
                "widths": features.widths(settings.method),
            },
            split={"name": split.name, "description": split.description, "notes": split.notes},
            classes=split.classes,
            versions={package: version(package) for package in _PACKAGES},
            folds=details[:-1],
            refit=details[-1],
            controls=control_scores(features, split, progress),
            scores=predictions.report(),
        )
    return open_run(draft.id)


def control_scores(features: Features, split: Split, progress: Progress = silent) -> dict[str, Any]:
    """XGBoost on each control, on the same folds."""
    scores = {}
    for control in features.controls:
        trial = Trial(features, Training(method=control, quick=True), split)
        scores[control.title] = as_json(
            trial.held_out(titled(progress, f"Control: {control.title.lower()}")).scores()
        )
    return scores
