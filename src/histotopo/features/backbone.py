"""A frozen pretrained network as a block. The torch side of it is in `networks.py`."""

import hashlib
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np

from histotopo import torch_process
from histotopo.errors import InputError, require_choice
from histotopo.files import short_hash, stamp
from histotopo.storage.cached_arrays import CachedArrays
from histotopo.topology.blocks import Block, Distance, Measure
from histotopo.topology.recipe import DISTANCES
from histotopo.topology.sample import Sample

EMBEDDING = "vit_small_patch14_dinov2.lvd142m"
INPUT_SIDE = 224
HUB = "hub"  # in place of the digest of weights that are named
LOCAL = "local-dir:"

Precision = Literal["float32", "bfloat16", "float16"]


@dataclass(frozen=True)
class Backbone(Block, Measure):
    """A network by its timm name, with weights from the hub or from the file `checkpoint`."""

    name: str = EMBEDDING
    checkpoint: str | None = None
    pooled: bool = True  # else its spatial map, which only TopOC-CNN uses
    standardise: bool = True
    distance: Distance = "cosine"
    trim: bool = False
    precision: Precision | None = None  # None: the quickest that this computer has
    options: str = ""  # JSON: arguments for timm, and the `mean` and `std` of its inputs
    flatten: bool = False  # format 1 did not pool a network's tokens
    batched = True
    side_inputs = ("mask",)

    def __post_init__(self) -> None:
        require_choice("distance", self.distance, DISTANCES)
        require_choice("precision", self.precision, (None, *get_args(Precision)))
        if self.checkpoint is not None:
            if ":" in self.name:  # timm would load the name's own weights, and ignore the file
                raise InputError(f"{self.name} brings its own weights. With a file, give a plain timm name.")
            object.__setattr__(self, "checkpoint", str(Path(self.checkpoint).expanduser().absolute()))

    @property
    def measures(self) -> Sequence[Measure]:
        return [replace(self, standardise=Backbone.standardise, distance=Backbone.distance)]

    @property
    def title(self) -> str:
        """Its name, without any path of this computer."""
        return f"{LOCAL}{Path(self.name).name}" if self.name.startswith(LOCAL) else self.name

    @property
    def weights_id(self) -> str:
        if self.name.startswith(LOCAL):
            if not (files := sorted(filter(Path.is_file, Path(self.name.removeprefix(LOCAL)).glob("[!.]*")))):
                raise InputError(f"The folder of {self.name} does not exist, or is empty.")
            model = [
                each for each in files if each.suffix in (".json", ".safetensors", ".bin", ".pth", ".pt")
            ]
            return short_hash([_file_digest(str(each), stamp(each.stat())) for each in model])
        if self.checkpoint is None:
            return HUB
        if not Path(self.checkpoint).is_file():
            raise InputError(f"The weights file {self.checkpoint} does not exist.")
        return _file_digest(self.checkpoint, stamp(Path(self.checkpoint).stat()))

    @property
    def key(self) -> str:
        output = "embedding" if self.pooled else "map"
        return (
            f"{output}2:{self.name}:{self.weights_id}:{self.trim}:{self.pinned().precision}{self.options}"
            + ":flat" * self.flatten
        )

    def pinned(self) -> Self:
        if self.precision:
            return self
        usual, of_transformers = _best_precisions(_this_computer())
        return replace(self, precision=of_transformers if self.name.startswith("vit_") else usual)

    def compute(self, sample: Sample) -> np.ndarray:
        from histotopo.topology.channels import resized

        return resized(sample.trimmed(self.trim).rgb, INPUT_SIDE)

    def finish(self, batch: np.ndarray) -> np.ndarray:
        return torch_process.call("histotopo.features.networks:outputs", self.pinned(), batch)


def _this_computer() -> tuple[str | None, ...]:
    return platform.node(), *map(os.environ.get, ("HISTOTOPO_DEVICE", "CUDA_VISIBLE_DEVICES"))


@lru_cache
def _best_precisions(computer: tuple[str | None, ...]) -> list[Precision]:
    """Only torch can tell, and it takes seconds to start, so its answer is kept in the cache."""
    from importlib.metadata import version

    found = CachedArrays("precision2", computer, version("torch")).ensure(
        lambda: {"name": np.array(torch_process.call("histotopo.features.devices:best_precisions"))}
    )
    return found["name"].tolist()


@lru_cache(maxsize=16)
def _file_digest(path: str, stamp: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
