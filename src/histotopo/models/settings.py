"""What to train, and what every model is given."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from histotopo.errors import InputError, require_choice
from histotopo.features.backbone import Backbone, Precision
from histotopo.features.entries import identities
from histotopo.features.methods import backbone_of, from_json, with_backbone
from histotopo.features.pooled import PooledFeatures
from histotopo.features.presets import AUTO, TOPOC, describe
from histotopo.features.store import Features
from histotopo.topology.blocks import Method

MODELS = {"topoc-1": "TopOC-1", "topoc-cnn": "TopOC-CNN", "auto": "Auto"}
ABOUT = {
    "topoc-1": "The paper's XGBoost on Betti curves. It can say which thresholds it relies on.",
    "topoc-cnn": "The paper's frozen image network with a topological branch. Choose it to compare with "
    "the paper.",
    "auto": "Stains, architecture and a backbone, weighed on your training patients. Suits unseen patients.",
}
BACKBONES = {
    "densenet121.tv_in1k": "DenseNet121",
    "efficientnet_b0.ra_in1k": "EfficientNet-B0",
    "vgg16.tv_in1k": "VGG16",
}
BEST_FEATURES = (50, 100, 200, 400)
BRANCHES = (0, 64, 128, 256)

# Given the device, the losses so far, and the share that is done.
OnLoss = Callable[[str, list[float], float], None]


def usual_model(unit: str) -> str:
    """A cohort has few slides or patients, which suits a linear model better than trees."""
    return "topoc-1" if unit == "image" else "auto"


def usual_method(model: str | None, unit: str, names_backbone: bool) -> Method:
    """A backbone takes long on every tile of a cohort, so it is used only if it or its model is asked for."""
    if (model or usual_model(unit)).lower() != "auto":
        return TOPOC
    return AUTO if model or names_backbone else with_backbone(AUTO, "none")


@dataclass(frozen=True)
class Training:
    model: str = "topoc-1"
    method: Method = TOPOC
    split: str | None = None
    seed: int = 0
    features: int = 200  # TopOC-1: how many of the best it keeps
    bins: int = 32  # TopOC-1: the values of a feature that a tree can split at
    backbone: str = next(iter(BACKBONES))  # this and the rest: TopOC-CNN
    checkpoint: str | None = None
    precision: Precision | None = None
    branch: int = 256
    epochs: int = 100
    positive: str | None = None  # the class that sensitivity is of
    unit: str = "image"  # its dataset's

    def __post_init__(self) -> None:
        require_choice("model", self.model, MODELS)
        require_choice("branch", self.branch, BRANCHES)
        if self.model == "topoc-cnn" and self.unit != "image":
            raise InputError(
                "TopOC-CNN takes single images, and then gives each "
                f"{self.unit}'s vote. Choose another model."
            )
        if min(self.features, self.epochs) < 1 or not 0 <= self.seed < 2**31:
            raise InputError("Features and epochs must be at least 1, and the seed from 0 to 2,147,483,647.")
        typed = self.backbone.lower().replace("-", "").replace("_", "")
        named = (name for name, title in BACKBONES.items() if typed == title.lower().replace("-", ""))
        object.__setattr__(self, "backbone", next(named, self.backbone))
        require_choice("backbone", self.backbone, BACKBONES)
        object.__setattr__(self, "checkpoint", self.maps.checkpoint)

    @property
    def maps(self) -> Backbone:
        return Backbone(self.backbone, self.checkpoint, pooled=False, precision=self.precision)

    @property
    def methods(self) -> list[Method]:
        """All that has to be extracted."""
        return [self.method, self.maps] if self.model == "topoc-cnn" else [self.method]

    @property
    def title(self) -> str:
        if self.model == "topoc-cnn" and not self.branch:
            return f"Vanilla-CNN, {BACKBONES[self.backbone]}"
        detail = {
            "topoc-1": f", best {self.features}",
            "topoc-cnn": f", {BACKBONES[self.backbone]} + {self.branch}",
        }
        recipe = describe(self.method)
        title = MODELS[self.model] + detail.get(self.model, "")
        title += "" if self.unit == "image" else f", by {self.unit}"
        if self.model == "auto" and recipe.startswith("auto "):
            return title + recipe.removeprefix("auto")
        return title if recipe in ("topoc", "auto") else f"{title}, {recipe}"

    def pinned(self) -> Self:
        """With the precision that this computer would choose, so that a run keeps to it on any other."""
        precision = self.maps.pinned().precision if self.model == "topoc-cnn" else None
        return replace(
            self, method=self.method.with_blocks(lambda block: block.pinned()), precision=precision
        )

    @property
    def weights_ids(self) -> list[str]:
        """Of its backbones."""
        return [backbone.weights_id for backbone in map(backbone_of, self.methods) if backbone]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"method": self.method.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        stored = stored | {"method": from_json(stored["method"])}
        return cls(**stored)


@dataclass(frozen=True, eq=False)
class Inputs:
    """Images as a model sees them. TopOC-CNN finds their maps in the cache by digest, or makes them from
    `pixels`."""

    vectors: np.ndarray
    widths: Sequence[int]
    digests: np.ndarray
    pixels: np.ndarray | None = None
    bags: Sequence[np.ndarray] = ()  # where a row is a slide or a patient, the vectors of its images

    @classmethod
    def of(cls, features: Features, method: Method, median_area: float, rows: slice = slice(None)) -> Self:
        def vectors(of: Features, rows: slice) -> np.ndarray:
            whole = median_area == of.median_area and rows == slice(None)
            return of.vectors(method) if whole else of.scaled_to(method, median_area, rows)

        bags = []
        if isinstance(features, PooledFeatures):
            each = vectors(features.images, slice(None))
            # A slide's tiles lie together, and a slice of them needs no copy.
            bags = [
                each[own[0] : own[-1] + 1] if np.ptp(own) < len(own) else each[own]
                for own in features.members[rows]
            ]
        return cls(
            vectors(features, rows),
            features.widths(method),
            np.array(identities(features.table[rows], Backbone())),
            bags=bags,
        )

    def take(self, rows: np.ndarray) -> "Inputs":
        pixels = None if self.pixels is None else self.pixels[rows]
        bags = [self.bags[row] for row in rows] if self.bags else ()
        return replace(self, vectors=self.vectors[rows], digests=self.digests[rows], pixels=pixels, bags=bags)


@dataclass(frozen=True, eq=False)
class Examples:
    """Training rows, and nothing else: a model cannot see a scored row."""

    inputs: Inputs
    labels: np.ndarray
    groups: np.ndarray  # rows that share one are a patient's, or copies
    classes: int
    threads: int = 1  # that the fit may use


@dataclass(frozen=True)
class Details:
    """Of one fit."""

    device: str
    losses: list[float] = field(default_factory=list)
    importance: list[float] = field(default_factory=list)  # of each feature
    weights: list[float] = field(default_factory=list)  # of each block


@dataclass(frozen=True)
class Fitted:
    model: bytes  # in the model's own format
    details: Details
