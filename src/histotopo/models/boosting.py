"""TopOC-1: XGBoost on the features that a first fit finds most useful."""

import json
import os
import warnings
from functools import cache
from typing import Any

import numpy as np
import xgboost

from histotopo.models.settings import Details, Examples, Fitted, Inputs, OnLoss, Training
from histotopo.progress import cores

TREES = 300
LEAST_ROWS_FOR_GPU = 10_000  # with fewer, the folds side by side on the cores are as quick
_PAPER = {"max_depth": 5, "learning_rate": 0.05, "subsample": 0.9, "colsample_bytree": 0.9}


@cache
def best_device() -> str:
    """XGBoost warns and falls back to the CPU where it finds no GPU, so a tiny fit tells."""
    if os.environ.get("HISTOTOPO_DEVICE") == "cpu" or not xgboost.build_info()["USE_CUDA"]:
        return "cpu"
    with warnings.catch_warnings(action="ignore"):
        booster = xgboost.train({"device": "cuda"}, xgboost.DMatrix(np.eye(2), [0, 1]), 1)
    return json.loads(booster.save_config())["learner"]["generic_param"]["device"]


def _device(rows: int) -> str:
    return best_device() if rows >= LEAST_ROWS_FOR_GPU else "cpu"


def at_once(rows: int) -> int:
    """A fold to a core: within one fit, threads mostly wait for each other."""
    return cores() if _device(rows) == "cpu" else 1


class _Watcher(xgboost.callback.TrainingCallback):
    """It keeps the losses of the latest fit, and counts the trees of all."""

    def __init__(self, on_loss: OnLoss, device: str, total: int) -> None:
        self.losses: list[float] = []
        self.trees = 0
        self.report = lambda: on_loss(device, self.losses, self.trees / total)

    def after_iteration(self, model: xgboost.Booster, epoch: int, evals_log: Any) -> bool:
        self.losses = list(next(iter(evals_log["train"].values()))) if evals_log else []
        self.trees += 1
        self.report()
        return False


def fit(examples: Examples, settings: Training, on_loss: OnLoss) -> Fitted:
    vectors, chosen = examples.inputs.vectors, _device(len(examples.labels))
    device = "CPU" if chosen == "cpu" else "GPU (CUDA)"
    kept, threads = np.arange(vectors.shape[1]), examples.threads
    selects = settings.features < len(kept)
    watcher = _Watcher(on_loss, device, TREES * (1 + selects))
    parameters: dict[str, Any] = {
        **_PAPER,
        "max_bin": settings.bins,
        "seed": settings.seed,
        "device": chosen,
        "nthread": threads,
    }
    if examples.classes > 2:
        parameters |= {"objective": "multi:softprob", "num_class": examples.classes}
    else:
        parameters["objective"] = "binary:logistic"
    if len(np.unique(examples.labels)) < examples.classes:
        parameters["base_score"] = 0.5  # the default comes from the classes' shares, and one of them is 0

    def boost() -> tuple[xgboost.Booster, np.ndarray]:
        data = xgboost.QuantileDMatrix(
            vectors[:, kept], examples.labels, nthread=threads, max_bin=parameters["max_bin"]
        )
        booster = xgboost.train(
            parameters, data, TREES, evals=[(data, "train")], verbose_eval=False, callbacks=[watcher]
        )
        gains = np.zeros(vectors.shape[1])
        for feature, gain in booster.get_score(importance_type="gain").items():
            gains[kept[int(feature[1:])]] = gain
        return booster, gains

    booster, gains = boost()
    if selects:
        kept = np.sort(np.argsort(-gains, kind="stable")[: settings.features])
        booster, gains = boost()
    booster.set_attr(kept=json.dumps(kept.tolist()))
    booster.set_param({"device": "cpu"})
    details = Details(device, watcher.losses, (gains / (gains.sum() or 1)).tolist())
    return Fitted(bytes(booster.save_raw("ubj")), details)


def predict(model: bytes, inputs: Inputs, settings: Training) -> np.ndarray:
    booster, kept = _load(model)
    found = booster.predict(xgboost.DMatrix(inputs.vectors[:, kept], nthread=1))
    return found if found.ndim == 2 else np.c_[1 - found, found]


def contributions(model: bytes, vectors: np.ndarray, target: int) -> np.ndarray:
    """What each feature adds to the log-odds of one class: XGBoost's own SHAP values."""
    booster, kept = _load(model)
    shares = booster.predict(xgboost.DMatrix(vectors[:, kept], nthread=1), pred_contribs=True)
    out = np.zeros(vectors.shape)
    out[:, kept] = (shares[:, target] if shares.ndim == 3 else shares * (1 if target else -1))[:, :-1]
    return out


def margins(model: bytes, vectors: np.ndarray, target: int) -> np.ndarray:
    """The sums of `contributions`, but for a constant."""
    booster, kept = _load(model)
    found = booster.predict(xgboost.DMatrix(vectors[:, kept], nthread=1), output_margin=True)
    return found[:, target] if found.ndim == 2 else found * (1 if target else -1)


def _load(model: bytes) -> tuple[xgboost.Booster, list[int]]:
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model))
    return booster, json.loads(booster.attributes()["kept"] or "")
