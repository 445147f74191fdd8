"""Explore the topology of histopathology images. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from histotopo.datasets.dataset import open_dataset
    from histotopo.errors import InputError
    from histotopo.features.transformer import BettiFeatures
    from histotopo.topology.counts import betti_curves
    from histotopo.topology.recipe import Recipe

# Imported on first use: scikit-learn alone takes most of a second.
_HOMES = {
    "BettiFeatures": "features.transformer",
    "InputError": "errors",
    "Recipe": "topology.recipe",
    "betti_curves": "topology.counts",
    "open_dataset": "datasets.dataset",
}
__all__ = ["BettiFeatures", "InputError", "Recipe", "betti_curves", "open_dataset"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
