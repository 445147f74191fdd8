"""The papers' recipes, by name."""

from histotopo.errors import require_choice
from histotopo.topology.recipe import Recipe

PRESETS = {
    "topoc": Recipe(),
    "topoc-code": Recipe(channels=("luma", "red", "green", "blue"), grid="image"),
    "thir": Recipe(
        channels=("red", "green", "blue"), dimensions=(1,), size=240, resolution=200, grid="image-closed"
    ),
}
ABOUT = {
    "topoc": "TopOC as its paper describes it: components and holes, at the same thresholds for every image.",
    "topoc-code": "TopOC as its authors' code computes it: thresholds follow each image's own range.",
    "thir": "THIR: holes only, on the image resized to 240 × 240, over each image's own range.",
}


def get_recipe(preset: str | Recipe) -> Recipe:
    if isinstance(preset, Recipe):
        return preset
    require_choice("preset", preset, list(PRESETS))
    return PRESETS[preset]
