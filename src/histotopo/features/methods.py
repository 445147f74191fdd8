"""Blocks side by side, changes to any method, and methods as they are stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from histotopo.errors import InputError, require_choice
from histotopo.features.backbone import Backbone
from histotopo.features.controls import Control
from histotopo.features.embeddings import Embeddings
from histotopo.features.model_cards import as_on_its_card
from histotopo.features.texture import PARTS, Texture
from histotopo.topology.blocks import KINDS, Block, Distance, Method, Part
from histotopo.topology.recipe import ALL_CELLS, DISTANCES, Recipe


@dataclass(frozen=True)
class Blend(Method):
    """Standardised blocks side by side. With `learn`, labels move the weights from those given."""

    names: tuple[str, ...]
    blocks: tuple[Block, ...]
    weights: tuple[float, ...]
    learn: bool = False
    distance: Distance = "cosine"
    standardise = True

    def __post_init__(self) -> None:
        require_choice("distance", self.distance, DISTANCES)

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(map(Part, self.names, self.blocks, self.weights))

    def with_blocks(self, change: Callable[[Block], Block]) -> "Blend":
        return replace(self, blocks=tuple(map(change, self.blocks)))

    def with_parts(self, parts: list[Part]) -> "Blend":
        names, blocks, weights = zip(*parts, strict=True)
        return replace(self, names=names, blocks=blocks, weights=weights)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"blocks": [block.to_json() for block in self.blocks]}


TEXTURE = Blend(tuple(PARTS), tuple(map(Texture, PARTS)), (0.1, 0.45, 0.2, 0.1, 0.15), learn=True)
# What can be had without topology, by title.
CONTROLS: dict[str, Method] = {
    "Colour histogram": Control("colour"),
    "Stain histogram": Control("stains"),
    "Texture": TEXTURE,
}
MASKED_CONTROLS: dict[str, Method] = {
    title: replace(each, masked=True) for title, each in CONTROLS.items() if isinstance(each, Control)
}
EMBEDDINGS_CONTROL: dict[str, Method] = {"Your embeddings": Embeddings()}
SIZE_CONTROL: dict[str, Method] = {"Width and height": Control("size")}


def recipes_of(method: Method) -> list[Recipe]:
    """Its blocks of Betti curves."""
    return [block for _, block, _ in method.parts if isinstance(block, Recipe)]


def cell_types_of(method: Method) -> set[str]:
    """Those that it counts on their own."""
    named = (
        name for recipe in recipes_of(method) if recipe.filtration == "cells" for name in recipe.channels
    )
    return {kind for name in named for kind in name.split("+")} - {ALL_CELLS}


def backbone_of(method: Method) -> Backbone | None:
    return next((block for _, block, _ in method.parts if isinstance(block, Backbone)), None)


def with_topology(base: Method, method: Method) -> Method:
    """`base` beside the topological blocks of `method`, each side with half the weight."""
    sides = base.parts, [part for part in method.parts if part.block.topological]
    parts = [
        Part(f"{side} {part.name}".strip(), part.block, part.weight / sum(each.weight for each in own) / 2)
        for side, own in zip(("control", "topology"), sides, strict=True)
        for part in own
    ]
    return TEXTURE.with_parts(parts)


def block_weights(method: Method, weights: Any) -> dict[str, float]:
    """By the blocks' names. A single block has none."""
    return {part.name: float(weight) for part, weight in zip(method.parts, weights, strict=True) if part.name}


def with_backbone(
    method: Method, name: str | None, checkpoint: str | None = None, options: str | None = None
) -> Method:
    """The method with another backbone or, for the name "none", without one.

    The name "embeddings" puts the user's own in its place.
    """
    if name is None and checkpoint is None and options is None:
        return method
    if (current := backbone_of(method)) is None:
        if name == "none":
            return method
        raise InputError("This recipe uses no backbone. Those that do are backbone and auto.")
    if name == "embeddings":
        return method.with_blocks(lambda block: Embeddings() if block == current else block)
    if name != "none":
        name, stated = as_on_its_card(name or current.name, checkpoint, options)
        other = replace(
            current,
            name=name,
            checkpoint=checkpoint,
            options=stated or (current.options if name == current.name else ""),
        )
        return method.with_blocks(lambda block: other if block == current else block)
    if not isinstance(method, Blend):
        raise InputError("The backbone recipe needs a backbone. For topology alone, choose robust.")
    return method.with_parts([part for part in method.parts if part.block != current])


def tuned(method: Method, **changes: Any) -> Method:
    """The method with these fields changed in each block of Betti curves. A field of None stays as it is."""
    changes, recipes = (
        {name: value for name, value in changes.items() if value is not None},
        recipes_of(method),
    )
    if changes and not recipes:
        raise InputError(f"This recipe has no {next(iter(changes)).replace('_', ' ')} to set.")
    return method.with_blocks(lambda block: altered(block, **changes) if block in recipes else block)


def altered(method: Any, **changes: Any) -> Any:
    """The method with fields of its own changed, such as its distance."""
    return replace(method, **changes)


def from_json(stored: dict[str, Any]) -> Method:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    if "blocks" in fields:
        fields["blocks"] = tuple(map(from_json, fields["blocks"]))
    elif "weights" in fields:  # format 1's name for it
        fields["checkpoint"] = fields.pop("weights")
    return KINDS[fields.pop("kind")](**fields)
