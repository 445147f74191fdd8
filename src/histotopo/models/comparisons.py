"""What a run is held against: controls with the run's own learner and folds."""

from typing import Any

import pandas as pd

from histotopo.errors import InputError
from histotopo.evaluation.splits import make_split
from histotopo.features.extraction import extract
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
    extract(features.dataset, features.controls.values(), progress)
    split, columns = make_split(features.with_copies, run.split, run.settings.seed), dict[str, Any]()
    for title, control in features.controls.items():
        trial = Trial(features, with_same_learner(run.settings, control), split)
        found = trial.held_out(titled(progress, f"Control: {title.lower()}")).probabilities
        columns |= {f"{index}:{title}": column for index, column in enumerate(found.T)}
    return add_file(run, CONTROLS, pd.DataFrame(columns).to_parquet(index=False))


def with_same_learner(settings: Training, method: Method) -> Training:
    """TopOC-CNN's network takes no plain vectors, so its controls get the regression."""
    if settings.model == "topoc-1":
        return Training("topoc-1", method, seed=settings.seed, features=settings.features, bins=settings.bins)
    return Training("auto", method, seed=settings.seed)
