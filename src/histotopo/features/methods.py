"""The ways to turn an image into a vector: a recipe, an embedding, a control, or a blend of blocks."""

import hashlib
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from histotopo.datasets.listing import stamp
from histotopo.errors import InputError, require_choice
from histotopo.topology.recipe import DISTANCES, Distance, Recipe

EMBEDDING = "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Backbone:
    """A frozen pretrained network, by its timm name, with weights from the hub or from a file."""

    name: str = EMBEDDING
    weights: str | None = None
    pooled: bool = True  # else its spatial map, which only TopOC-CNN uses
    standardise: bool = True
    distance: Distance = "cosine"

    def __post_init__(self) -> None:
        require_choice("distance", self.distance, DISTANCES)
        if self.weights is not None:
            if ":" in self.name:  # timm would load the name's own weights, and ignore the file
                raise InputError(f"{self.name} brings its own weights. With a file, give a plain timm name.")
            object.__setattr__(self, "weights", str(Path(self.weights).expanduser().absolute()))

    @property
    def key(self) -> str:
        source = "hub"
        if self.weights is not None:
            if not Path(self.weights).is_file():
                raise InputError(f"The weights file {self.weights} does not exist.")
            source = _file_digest(self.weights, stamp(Path(self.weights).stat()))
        return f"{'embedding' if self.pooled else 'map'}1:{self.name}:{source}"


@dataclass(frozen=True)
class Control:
    """What can be had without topology. A method is worth what it adds to these."""

    of: Literal["colour", "stains", "size"]
    standardise: ClassVar[bool] = False
    distance: ClassVar[Distance] = "euclidean"

    @property
    def title(self) -> str:
        return {"colour": "Colour histogram", "stains": "Stain histogram", "size": "Width and height"}[
            self.of
        ]


Block = Recipe | Backbone | Control


@dataclass(frozen=True)
class Blend:
    """Standardised blocks side by side. With `learn`, labels move the weights from those given."""

    names: tuple[str, ...]
    blocks: tuple[Block, ...]
    weights: tuple[float, ...]
    learn: bool = False
    distance: Distance = "cosine"
    standardise = True

    def __post_init__(self) -> None:
        require_choice("distance", self.distance, DISTANCES)


Method = Block | Blend
_KINDS = {kind.__name__.lower(): kind for kind in (Recipe, Backbone, Control, Blend)}


def blocks_of(method: Method) -> tuple[Block, ...]:
    return method.blocks if isinstance(method, Blend) else (method,)


def recipes_of(method: Method) -> list[Recipe]:
    return [block for block in blocks_of(method) if isinstance(block, Recipe)]


def backbone_of(method: Method) -> Backbone | None:
    return next((block for block in blocks_of(method) if isinstance(block, Backbone)), None)


def with_backbone(method: Method, name: str | None, weights: str | None = None) -> Method:
    """The method with another backbone or, for the name "none", without one."""
    if name is None and weights is None:
        return method
    if (current := backbone_of(method)) is None:
        if name == "none":
            return method
        raise InputError("This recipe uses no backbone. Those that do are backbone and auto.")
    if name != "none":
        other = replace(current, name=name or current.name, weights=weights)
        if isinstance(method, Blend):
            return replace(method, blocks=tuple(other if each == current else each for each in method.blocks))
        return other
    if not isinstance(method, Blend):
        raise InputError("The backbone recipe needs a backbone. For topology alone, choose robust.")
    kept = [
        part for part in zip(method.names, method.blocks, method.weights, strict=True) if part[1] != current
    ]
    names, blocks, shares = zip(*kept, strict=True)
    return replace(method, names=names, blocks=blocks, weights=shares)


def tuned(method: Method, **changes: Any) -> Method:
    """The method with these fields changed in each of its recipes. A field of None stays as it is."""
    changes = {name: value for name, value in changes.items() if value is not None}
    if isinstance(method, Blend):
        blocks = (replace(each, **changes) if isinstance(each, Recipe) else each for each in method.blocks)
        return replace(method, blocks=tuple(blocks))
    if changes and not isinstance(method, Recipe):
        raise InputError(f"A backbone has no {next(iter(changes)).replace('_', ' ')} to set.")
    return replace(method, **changes)


def altered(method: Method, **changes: Any) -> Method:
    """The method with fields of its own changed, such as its distance."""
    return replace(method, **changes)


def to_json(method: Method) -> dict[str, Any]:
    blocks = {"blocks": list(map(to_json, method.blocks))} if isinstance(method, Blend) else {}
    return {"kind": type(method).__name__.lower(), **asdict(method), **blocks}


def from_json(stored: dict[str, Any]) -> Method:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    if "blocks" in fields:
        fields["blocks"] = tuple(map(from_json, fields["blocks"]))
    return _KINDS[fields.pop("kind")](**fields)


@lru_cache(maxsize=16)
def _file_digest(path: str, stamp: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
