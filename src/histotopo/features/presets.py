"""Methods by name: the papers', ours, and those that the user saved."""

import re
from dataclasses import replace

from histotopo.errors import InputError, require_choice
from histotopo.features.backbone import Backbone
from histotopo.features.embeddings import Embeddings
from histotopo.features.methods import Blend, from_json
from histotopo.files import read_json, write_json
from histotopo.storage.home import workspace_folder, writing
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import Recipe

FORMAT = 2

TOPOC = Recipe()
THIR = Recipe(("red", "green", "blue"), (1,), size=240, resolution=200, grid="image-closed")
PAPERS = {
    "topoc": TOPOC,
    "topoc-code": Recipe(("luma", "red", "green", "blue"), grid="image"),
    "thir": THIR,
}
# What one press of Extract computes: the papers' presets, with THIR's in gray too, so that channels are live.
USUAL = (*PAPERS.values(), replace(THIR, channels=("gray",)))
STAIN = Recipe(
    ("haematoxylin", "gray"),
    dimensions=(0,),
    superlevel="both",
    resolution=16,
    scales=(0, 2, 4),
    lifespan=8,
    scaling="sqrt",
    standardise=True,
    distance="cosine",
    trim=True,
)
STRUCTURE = replace(STAIN, grid="quantile")
ROBUST = Blend(("stain", "structure"), (STAIN, STRUCTURE), (0.5, 0.5))
# Eosin follows the slide on some datasets and the class on others, so only labels can say what it is worth.
EOSIN = replace(STAIN, channels=("eosin",))
BACKBONE = Backbone(trim=True)
CONTRAST = replace(STAIN, filtration="contrast", scales=(2, 3, 6), lifespan=4, threshold_range=(32, 224))
SHAPE = replace(
    CONTRAST,
    filtration="shape",
    channels=("nuclei", "lumens"),
    scales=(1, 3),
    lifespan=2,
    threshold_range=(104, 168),
)
CELLS = replace(
    STAIN,
    filtration="cells",
    channels=("all",),
    dimensions=(0, 1),
    superlevel=False,
    scales=(0,),
    lifespan=1,
    threshold_range=(16, 200),
)
EDGES = replace(STAIN, filtration="edges", scales=(2, 4), threshold_range=(10, 200))
ARCHITECTURE = Blend(
    ("contrast", "edges", "shape", "cells", "stain"),
    (CONTRAST, EDGES, SHAPE, CELLS, STAIN),
    (0.35, 0.17, 0.12, 0.13, 0.23),
)
AUTO = Blend(
    ("stain", "eosin", "structure", "contrast", "edges", "shape", "cells", "backbone"),
    (STAIN, EOSIN, STRUCTURE, CONTRAST, EDGES, SHAPE, CELLS, BACKBONE),
    (0.15, 0.07, 0.05, 0.2, 0.11, 0.06, 0.06, 0.3),
    learn=True,
)
PRESETS: dict[str, Method] = {
    **PAPERS,
    "robust": ROBUST,
    "architecture": ARCHITECTURE,
    "backbone": BACKBONE,
    "auto": AUTO,
    "stain": STAIN,
    "structure": STRUCTURE,
    "eosin": EOSIN,
    "contrast": CONTRAST,
    "edges": EDGES,
    "shape": SHAPE,
    "cells": CELLS,
    "embeddings": Embeddings(),
}
COMPARED = ("thir", "topoc", "robust")
ABOUT = {
    "topoc": "TopOC as its paper describes it: components and holes, at the same thresholds for every image.",
    "topoc-code": "TopOC as its authors' code computes it: thresholds follow each image's own range.",
    "thir": "THIR as published: holes only, at 240 × 240. For unseen patients, try robust or auto.",
    "robust": "Stain and structure together. Suits unseen patients; needs no labels and no network.",
    "architecture": "How the tissue is arranged: contrast, edges, shape, cells and stain. Needs no network.",
    "contrast": "Spots and gaps that stand out from their surroundings, at three scales.",
    "edges": "Smooth areas and the outlines between them, at two scales.",
    "shape": "Nuclei and lumens, shrunk and grown: how large they are, and how far apart.",
    "cells": "Discs that grow about the nuclei's centres: when they join, and the rings that they close.",
    "embeddings": "Your own table of embeddings, which is set where the dataset is added or changed.",
    "backbone": "A pretrained network's embedding, with no topology. Slow to extract without a GPU.",
    "auto": "Stains, architecture and a backbone, weighed for this dataset's labels. Suits labelled data.",
    "stain": "Half of robust: nuclei and gaps at three scales, at fixed stain intensities.",
    "structure": "Half of robust: the same, at each image's own quantiles, so stain strength matters little.",
    "eosin": "Part of auto: as stain, in the eosin channel. It shows cytoplasm and stroma, and varies by "
    "slide.",
}
_IN_WORDS = {
    "options": ("", "with options"),
    "trim": ("padding kept", "padding left out"),
    "checkpoint": ("the hub's weights", "weights from a file"),
    "standardise": ("not standardised", "standardised"),
}


def all_methods() -> dict[str, Method]:
    """A saved recipe that cannot be read is left out, and left alone."""
    saved = {}
    for path in sorted(workspace_folder("recipes").glob("[!.]*.json")):
        try:
            if (stored := read_json(path))["format"] <= FORMAT:
                saved[path.stem] = from_json(stored["method"])
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return PRESETS | saved


def get_method(preset: str | Method) -> Method:
    if isinstance(preset, Method):
        return preset
    if not isinstance(preset, str):
        raise InputError(f"A recipe is a name, such as 'topoc', or a Recipe; got {preset!r}.")
    name = preset.strip().lower()
    methods = PRESETS if name in PRESETS else all_methods()
    require_choice("recipe", name, methods)
    return methods[name]


def save_method(name: str, method: Method) -> str:
    """Returns the name as the CLI takes it."""
    name = "-".join(name.lower().split())
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        raise InputError("A recipe's name needs 1 to 60 letters (a to z), digits, hyphens or underscores.")
    with writing("recipes"):
        if all_methods().get(name, method) != method or name in PRESETS:
            raise InputError(f"Another recipe is already called {name}.")
        write_json(
            workspace_folder("recipes") / f"{name}.json", {"format": FORMAT, "method": method.to_json()}
        )
    return name


def suggested_name(method: Method) -> str:
    """One that describes it."""
    return "-".join(re.findall("[a-z0-9]+", describe(method).lower()))[:60]


def delete_method(name: str) -> None:
    require_choice("saved recipe", name, all_methods().keys() - PRESETS.keys())
    (workspace_folder("recipes") / f"{name}.json").unlink(missing_ok=True)


def describe(method: Method) -> str:
    """A recipe's name, or the closest one's and what differs from it."""
    alike = {
        name: _differences(method, each) for name, each in all_methods().items() if type(each) is type(method)
    }
    if not alike:
        return type(method).__name__.lower()
    name = min(alike, key=lambda name: (all_methods()[name].learn != method.learn, len(alike[name])))
    return f"{name} ({', '.join(alike[name])})" if alike[name] else name


def _differences(method: Method, other: Method) -> list[str]:
    """Of two methods of one kind, in words. What is of this computer, such as a file's path, is left out."""
    words = []
    if isinstance(method, Blend):
        ours, theirs = ({part.name: part.block for part in each.parts} for each in (method, other))
        words += [f"no {name}" for name in theirs if name not in ours]
        for name, block in ours.items():
            words += (
                _differences(block, theirs[name])
                if type(theirs.get(name)) is type(block)
                else [f"with {name}"]
            )
    for field, value in vars(method).items():
        if value == getattr(other, field) or field in ("names", "blocks", "weights", "precision", "flatten"):
            continue
        if field in _IN_WORDS:
            words.append(_IN_WORDS[field][bool(value)])
        else:
            shown = (
                ("–" if field == "threshold_range" else "+").join(map(str, value))
                if isinstance(value, tuple)
                else value
            )
            shown = method.title if isinstance(method, Backbone) and field == "name" else shown
            words.append(f"{field.removeprefix('threshold_')} {shown}".removeprefix("name "))
    return list(dict.fromkeys(words))
