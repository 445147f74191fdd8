"""TopOC-CNN, from this side of the process boundary. The network is in `network.py`."""

import numpy as np

from histotopo import torch_process
from histotopo.models.settings import Examples, Fitted, Inputs, OnLoss, Training
from histotopo.progress import Step


def at_once(rows: int) -> int:
    return 1


def fit(examples: Examples, settings: Training, on_loss: OnLoss) -> Fitted:
    def relay(step: Step) -> None:
        on_loss(step.stage, step.losses["training"], step.done / step.total)

    return torch_process.call("histotopo.models.network:fit", examples, settings, progress=relay)


def predict(model: bytes, inputs: Inputs, settings: Training) -> np.ndarray:
    return torch_process.call("histotopo.models.network:predict", model, inputs, settings)
