"""What a run is held against: controls with the run's own learner and folds, and its backbone alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from histotopo.errors import InputError
from histotopo.evaluation.scores import BACKBONE_ALONE, WITH_TOPOLOGY
from histotopo.evaluation.splits import make_split
from histotopo.features.backbone import Backbone
from histotopo.features.embeddings import Embeddings
from histotopo.features.extraction import extract
from histotopo.features.methods import with_topology
from histotopo.features.store import Features
from histotopo.models.run import CONTROLS, Run
from histotopo.models.run_store import add_file
from histotopo.models.settings import Training
from histotopo.models.trial import Trial
from histotopo.progress import Progress, silent, titled
from histotopo.topology.blocks import Method


def add_controls(run: Run, features: Features, progress: Progress = silent) -> Run:
    """`features` are of the dataset that the run was trained on."""
    if features.labelling != run.fingerprint:
        raise InputError(
            "The dataset has changed since this run was trained. Train again to get its controls."
        )
    extract(
        features.dataset, features.controls.values(), titled(progress, "Reading the images for the controls")
    )
    split, found = make_split(features.with_copies, run.split, run.settings.seed), dict[str, np.ndarray]()

    def tried(title: str, settings: Training) -> float:
        predictions = Trial(features, settings, split).held_out(titled(progress, f"Control: {title.lower()}"))
        found[title] = predictions.probabilities
        return predictions.scores()["balanced_accuracy"] or 0

    controls = features.controls
    best = max(controls, key=lambda title: tried(title, with_same_learner(run.settings, controls[title])))
    for title, settings in additions(run.settings, best, controls[best]).items():
        tried(title, settings)
    columns = {
        f"{index}:{title}": column for title, each in found.items() for index, column in enumerate(each.T)
    }
    return add_file(run, CONTROLS, pd.DataFrame(columns).to_parquet(index=False))


def additions(settings: Training, title: str, control: Method) -> dict[str, Training]:
    """The models that tell what a run's topology adds to a control, and to its own backbone."""
    cnn = settings.model == "topoc-cnn"
    if not any(part.block.topological for part in settings.method.parts) or (cnn and not settings.branch):
        return {}
    found = {title + WITH_TOPOLOGY: with_same_learner(settings, with_topology(control, settings.method))}
    if cnn:
        found[BACKBONE_ALONE] = replace(settings, branch=0)
    elif backbone := next(
        (part.block for part in settings.method.parts if isinstance(part.block, Backbone | Embeddings)), None
    ):
        found[BACKBONE_ALONE] = with_same_learner(settings, backbone)
    return found


def with_same_learner(settings: Training, method: Method) -> Training:
    """TopOC-CNN's network takes no plain vectors, so its controls get the regression."""
    if settings.model == "topoc-1":
        return Training(
            "topoc-1",
            method,
            seed=settings.seed,
            features=settings.features,
            bins=settings.bins,
            unit=settings.unit,
        )
    return Training("auto", method, seed=settings.seed, unit=settings.unit)
