"""Models of slides and patients. A mean hides a small tumour, so a unit is described by its kinds of tile.

The kinds are k-means clusters of the training units' tiles. The run's own learner then gets each kind's
share.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.numpy

from histotopo.features.presets import TOPOC
from histotopo.features.scaling import Scaling
from histotopo.models.settings import Details, Examples, Fitted, Inputs, OnLoss, Training
from histotopo.models.trial import learner
from histotopo.progress import cores
from histotopo.topology.recipe import Recipe

KINDS = (4, 8, 16, 32)  # several groupings side by side, so that no one border between kinds decides
_MOST_TILES = 12_000  # that the kinds are fitted on
_DIRECTIONS = 24


def at_once(rows: int) -> int:
    return cores()


def fit(examples: Examples, settings: Training, on_loss: OnLoss) -> Fitted:
    from scipy.linalg import eigh
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    rng, bags = np.random.default_rng(settings.seed), examples.inputs.bags
    sample = np.vstack([bag[rng.permutation(len(bag))[: -(-_MOST_TILES // len(bags))]] for bag in bags])
    # Plain counts are lopsided, and their few large values would take most of the kinds.
    counted = [isinstance(block, Recipe) and block.scaling != "sqrt" for _, block, _ in settings.method.parts]
    roots = np.repeat(counted, examples.inputs.widths)
    scaling = Scaling.fit(_rooted(sample, roots), examples.inputs.widths).weighted(
        [part.weight for part in settings.method.parts]
    )
    scaled = scaling(_rooted(sample, roots))
    width = scaled.shape[1]
    axes = eigh(scaled.T @ scaled, subset_by_index=(max(0, width - _DIRECTIONS), width - 1))[1]
    kinds = {
        "roots": roots,
        "centre": scaling.centre,
        "axes": np.ascontiguousarray(scaling.factor[:, None] * axes),
    }
    points = np.unique(_placed(kinds, sample), axis=0)
    with threadpool_limits(1, "openmp"):
        for index, count in enumerate(KINDS):
            found = KMeans(min(count, len(points)), n_init=1, random_state=settings.seed + index).fit(points)
            kinds[f"kinds {index}"] = found.cluster_centers_
    inner = _inner(settings)
    fitted = learner(inner).fit(replace(examples, inputs=_shares(kinds, examples.inputs)), inner, on_loss)
    model = safetensors.numpy.save(kinds | {"model": np.frombuffer(fitted.model, np.uint8)})
    return Fitted(model, Details(fitted.details.device, fitted.details.losses))


def predict(model: bytes, inputs: Inputs, settings: Training) -> np.ndarray:
    kinds, inner = safetensors.numpy.load(model), _inner(settings)
    return learner(inner).predict(kinds["model"].tobytes(), _shares(kinds, inputs), inner)


def tile_evidence(model: bytes, bag: np.ndarray, settings: Training, classes: int) -> np.ndarray:
    """(tiles, classes): the log-odds that the unit would lose without the tiles of that tile's kind.

    It is the mean over the groupings.
    """
    kinds, margins = safetensors.numpy.load(model), learner(_inner(settings)).margins
    members = _memberships(kinds, bag)
    counts = members.sum(axis=0)
    others = (counts - members.T @ members) / (len(bag) - counts).clip(1)[:, None]
    rows = np.sqrt(np.vstack([others, counts / len(bag)]))
    found = np.transpose([margins(kinds["model"].tobytes(), rows, target) for target in range(classes)])
    return members @ (found[-1] - found[:-1]) / len(KINDS)


def _inner(settings: Training) -> Training:
    return replace(settings, unit="image", method=TOPOC)  # any recipe of one block


def _rooted(tiles: np.ndarray, roots: np.ndarray) -> np.ndarray:
    return np.sqrt(tiles, out=tiles.copy(), where=roots)


def _placed(kinds: dict[str, Any], tiles: np.ndarray) -> np.ndarray:
    return ((_rooted(tiles, kinds["roots"]) - kinds["centre"]) @ kinds["axes"]).astype(np.float32)


def _memberships(kinds: dict[str, Any], tiles: np.ndarray) -> np.ndarray:
    """(tiles, kinds): in each grouping, 1 for the nearest kind."""
    points, found = _placed(kinds, tiles), []
    for centres in (kinds[f"kinds {index}"] for index in range(len(KINDS))):
        found.append(
            np.eye(len(centres), dtype=np.float32)[
                ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
            ]
        )
    return np.hstack(found)


def _shares(kinds: dict[str, Any], inputs: Inputs) -> Inputs:
    """Their roots, so that a small share counts."""
    shares = np.sqrt([_memberships(kinds, bag).mean(axis=0) for bag in inputs.bags])
    return Inputs(shares, [shares.shape[1]], inputs.digests)
