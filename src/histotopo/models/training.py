"""Train a model on each fold, keep it all as a run, and score the controls beside it."""

from dataclasses import asdict, replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from histotopo.datasets.dataset import ALL, Dataset
from histotopo.datasets.opening import open_selection
from histotopo.errors import InputError
from histotopo.evaluation.positive import positive_class
from histotopo.evaluation.splits import make_split
from histotopo.features.given_images import used_side_inputs
from histotopo.features.methods import cell_types_of
from histotopo.features.pictures import Pictures
from histotopo.features.store import Features, extracted
from histotopo.models import run as stored
from histotopo.models.comparisons import add_controls
from histotopo.models.run import Run, model_file, predictions_table
from histotopo.models.run_store import new_run, open_run
from histotopo.models.settings import Training
from histotopo.models.trial import IDENTITY, Trial
from histotopo.progress import Progress, Step, silent, titled
from histotopo.workspace.registry import MAX_NAME

_PACKAGES = ("histotopo", "numpy", "pillow", "scikit-learn", "timm", "torch", "xgboost")


def train(dataset: Dataset, settings: Training, name: str | None = None, progress: Progress = silent) -> Run:
    """The run is there to be opened as soon as it is fitted. Its controls are added after that."""
    settings = replace(settings, unit=dataset.selection.unit)
    check_training(dataset, settings)
    dataset.require_cell_types(cell_types_of(settings.method))
    with new_run(name) as draft:
        settings = settings.pinned()
        features = extracted(dataset, settings.methods, progress)
        split = make_split(features.with_copies, settings.split, settings.seed)
        trial, details, probabilities = Trial(features, settings, split), [], []
        for index, (fitted, scored) in enumerate(trial.fits(progress, refit=True)):
            (draft.folder / model_file(settings, index if len(scored) else None)).write_bytes(fitted.model)
            details.append(asdict(fitted.details))
            probabilities.append(scored)
        predictions, familiar = (
            trial.predictions(np.concatenate(probabilities[:-1])),
            features.familiar(split.rows),
        )
        sides = {
            f"trained_{index}": features.table.index.isin(fold.train)
            for index, fold in enumerate(split.folds)
        }
        tables = {
            stored.PREDICTIONS: predictions_table(predictions),
            stored.ROWS: features.with_copies.filter(IDENTITY).assign(**sides).iloc[split.rows],
            stored.APPEARANCES: pd.DataFrame(familiar.appearances).rename(columns=str),
        }
        used = features.table.index.isin(split.rows)
        if (pictures := Pictures.of(features, used)).sketches is not None:
            tables[stored.SKETCHES] = pictures.to_table()
        if dataset.selection.follows_predictions:
            tables[stored.UNCLEANED] = _uncleaned(dataset, settings, progress)
        for file, table in tables.items():
            table.to_parquet(draft.folder / file, index=False)
        basis = split.basis(features.dataset)
        draft.record.update(
            name=(name or "").strip() or settings.title[:MAX_NAME],
            selection=asdict(dataset.selection),
            settings=settings.to_json(),
            backbones=settings.weights_ids,
            data={
                "images": len(split.rows),
                "fingerprint": features.labelling,
                "median_area": features.median_area,
                "side_inputs": used_side_inputs(settings.methods, dataset.side_inputs),
                "widths": features.widths(settings.method),
                "tiling": dataset.tiling,
                "slides": _slides(features, used),
                "unfamiliar_beyond": familiar.limit,
            },
            split={"name": split.name, "notes": basis.notes, "left_out": basis.left_out},
            classes=split.classes,
            versions={package: version(package) for package in _PACKAGES},
            folds=details[:-1],
            refit=details[-1],
            scores=predictions.scores(),
        )
    progress(Step("Scoring the controls", 0, 1, made={"run": draft.id}))
    return add_controls(open_run(draft.id), features, progress)


def _slides(features: Features, rows: np.ndarray) -> list[str]:
    if not (slides := features.dataset.slides):
        return []
    names = features.images.table["slide"][features.on_images(rows)].unique()
    return sorted(filter(None, (slides[name].content for name in names)))


def check_training(dataset: Dataset, settings: Training) -> None:
    """Refuse what the labels alone rule out, before any image is read."""
    if dataset.selection.magnification is None and len(found := dataset.magnifications) > 1:
        raise InputError(
            f"This dataset has several magnifications. Choose {', '.join(found)} or {ALL}, with "
            "--magnification."
        )
    positive_class(make_split(dataset.table, settings.split).classes, settings.positive)


def _uncleaned(dataset: Dataset, settings: Training, progress: Progress) -> pd.DataFrame:
    """The same model's predictions, on the cohort without the decisions that were made on predictions."""
    features = extracted(open_selection(dataset.selection.uncleaned), settings.methods, progress)
    split = make_split(features.with_copies, settings.split, settings.seed)
    trial = Trial(features, replace(settings, positive=None), split)
    return predictions_table(trial.held_out(titled(progress, "Training on the uncleaned cohort")))
