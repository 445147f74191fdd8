"""Methods by name: the papers', ours, and those that the user saved."""

import re
from dataclasses import replace

from histotopo.errors import InputError, require_choice
from histotopo.features.methods import Backbone, Blend, Method, backbone_of, from_json, to_json
from histotopo.files import read_json, short_hash, write_json
from histotopo.topology.recipe import Recipe
from histotopo.workspace.home import workspace_folder

FORMAT = 1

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
)
STRUCTURE = replace(STAIN, grid="quantile")
ROBUST = Blend(("stain", "structure"), (STAIN, STRUCTURE), (0.5, 0.5))
# Eosin follows the slide on some datasets and the class on others, so only labels can say what it is worth.
EOSIN = replace(STAIN, channels=("eosin",))
AUTO = Blend(
    ("stain", "eosin", "structure", "backbone"),
    (STAIN, EOSIN, STRUCTURE, Backbone()),
    (0.25, 0.1, 0.25, 0.4),
    learn=True,
)
PRESETS: dict[str, Method] = {
    **PAPERS,
    "robust": ROBUST,
    "backbone": Backbone(),
    "auto": AUTO,
    "stain": STAIN,
    "structure": STRUCTURE,
    "eosin": EOSIN,
}
COMPARED = ("thir", "topoc", "robust")
ABOUT = {
    "topoc": "TopOC as its paper describes it: components and holes, at the same thresholds for every image.",
    "topoc-code": "TopOC as its authors' code computes it: thresholds follow each image's own range.",
    "thir": "THIR as published: holes only, at 240 × 240. For unseen patients, try robust or auto.",
    "robust": "Stain and structure together. Suits unseen patients; needs no labels and no network.",
    "backbone": "A pretrained network's embedding, with no topology. Slow to extract without a GPU.",
    "auto": "Stains, structure and backbone, weighed for this dataset's labels. Suits labelled data.",
    "stain": "Half of robust: nuclei and gaps at three scales, at fixed stain intensities.",
    "structure": "Half of robust: the same, at each image's own quantiles, so stain strength matters little.",
    "eosin": "Part of auto: as stain, in the eosin channel. It shows cytoplasm and stroma, and varies by "
    "slide.",
}


def all_methods() -> dict[str, Method]:
    """A saved recipe that cannot be read is left out, and left alone."""
    saved = {}
    for path in sorted(workspace_folder("recipes").glob("[!.]*.json")):
        try:
            if (stored := read_json(path))["format"] == FORMAT:
                saved[path.stem] = from_json(stored["method"])
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return PRESETS | saved


def get_method(preset: str | Method) -> Method:
    if isinstance(preset, Method):
        return preset
    if not isinstance(preset, str):
        raise InputError(f"A preset is a name, such as 'topoc', or a Recipe; got {preset!r}.")
    name = preset.strip().lower()
    methods = PRESETS if name in PRESETS else all_methods()
    require_choice("preset", name, methods)
    return methods[name]


def save_method(name: str, method: Method) -> str:
    """Returns the name as the CLI takes it."""
    name = "-".join(name.lower().split())
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        raise InputError("A recipe's name needs 1 to 60 letters (a to z), digits, hyphens or underscores.")
    if all_methods().get(name, method) != method or name in PRESETS:
        raise InputError(f"Another recipe is already called {name}.")
    write_json(workspace_folder("recipes") / f"{name}.json", {"format": FORMAT, "method": to_json(method)})
    return name


def name_for(method: Method) -> str:
    """The name that a method has; if it has none, it is saved under one that describes it."""
    methods = all_methods()
    if name := next((name for name, each in methods.items() if each == method), None):
        return name
    name = "-".join(re.findall("[a-z0-9]+", describe(method).lower()))[:50]
    return save_method(name + f"-{short_hash(to_json(method))[:4]}" * (name in methods), method)


def delete_method(name: str) -> None:
    require_choice("saved recipe", name, all_methods().keys() - PRESETS.keys())
    (workspace_folder("recipes") / f"{name}.json").unlink(missing_ok=True)


def describe(method: Method) -> str:
    """A preset's name, or the closest one's and what differs from it."""
    own = vars(method)
    differences = {
        name: [field for field, value in vars(preset).items() if own[field] != value]
        for name, preset in all_methods().items()
        if type(preset) is type(method)
    }
    name = min(differences, key=lambda name: len(differences[name]) + 9 * ("learn" in differences[name]))
    words: list[str] = []
    for field in differences[name]:
        value = own[field]
        if field == "blocks":
            changed = [describe(block) for block in value if block not in PRESETS.values()]
            words += dict.fromkeys(each.partition(" (")[2][:-1] or each for each in changed)
            words += ["no backbone"] * (name == "auto" and not backbone_of(method))
        elif field not in ("names", "weights"):
            shown = (
                ("–" if field == "threshold_range" else "+").join(map(str, value))
                if isinstance(value, tuple)
                else value
            )
            words.append(f"{field.removeprefix('threshold_')} {shown}")
    return f"{name} ({', '.join(words)})" if words else name
