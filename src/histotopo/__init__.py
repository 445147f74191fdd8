"""Explore the topology of histopathology images. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from histotopo.api.concluding import differences
    from histotopo.api.exploring import audit, bands, embed, extract, persistence
    from histotopo.api.opening import open_dataset
    from histotopo.api.report import write_report
    from histotopo.api.searching import evaluate, find_similar
    from histotopo.api.training import import_run, open_run, reproduce, train
    from histotopo.datasets.dataset import Dataset
    from histotopo.errors import InputError
    from histotopo.features.transformer import BettiFeatures, BlockScaler
    from histotopo.models.run import Run
    from histotopo.topology.counts import betti_curves
    from histotopo.topology.recipe import Recipe

# Imported on first use: scikit-learn alone takes most of a second.
_MODULES = {
    "api.concluding": ("differences",),
    "api.exploring": ("audit", "bands", "embed", "extract", "persistence"),
    "api.opening": ("open_dataset",),
    "api.report": ("write_report",),
    "api.searching": ("evaluate", "find_similar"),
    "api.training": ("import_run", "open_run", "reproduce", "train"),
    "datasets.dataset": ("Dataset",),
    "errors": ("InputError",),
    "features.transformer": ("BettiFeatures", "BlockScaler"),
    "models.run": ("Run",),
    "topology.counts": ("betti_curves",),
    "topology.recipe": ("Recipe",),
}
__all__ = [
    "BettiFeatures", "BlockScaler", "Dataset", "InputError", "Recipe", "Run", "audit", "bands",
    "betti_curves", "differences", "embed", "evaluate", "extract", "find_similar", "import_run",
    "open_dataset", "open_run", "persistence", "reproduce", "train", "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
