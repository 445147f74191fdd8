"""Arguments and options that several commands take."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from histotopo.topology.recipe import Recipe
    from histotopo.workspace.registry import Selection

_DATASET, _RECIPE = "Dataset", "Recipe"

DatasetArgument = Annotated[str, Argument(metavar="DATASET", help="A folder of images.", show_default=False)]
Magnification = Annotated[
    str | None, Option(help="Only this one, such as 100X, or 'all'.", rich_help_panel=_DATASET)
]
Task = Annotated[
    str | None, Option(help="For BreaKHis: binary (the default) or subtype.", rich_help_panel=_DATASET)
]
Levels = Annotated[
    str | None,
    Option(
        help="What each level of subfolders is, as in patient/class. Also: split, magnification, ignore.",
        rich_help_panel=_DATASET,
    ),
]
Preset = Annotated[str, Option(help="topoc, topoc-code or thir.", rich_help_panel=_RECIPE)]
Resolution = Annotated[
    int | None, Option(help="Thresholds per curve, if not the preset's.", rich_help_panel=_RECIPE)
]
Range = Annotated[
    tuple[int, int] | None,
    Option("--range", metavar="LOW HIGH", help="The threshold range.", rich_help_panel=_RECIPE),
]
Channels = Annotated[
    str | None, Option(help="Such as red,green, if not the preset's.", rich_help_panel=_RECIPE)
]
K = Annotated[int, Option("-k", "--k", min=1, help="How many results.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]


def selection(dataset: str, magnification: str | None, task: str | None, levels: str | None) -> "Selection":
    from histotopo.workspace.registry import Selection, Source

    return Selection(Source(dataset, levels), magnification, task)


def recipe(
    preset: str, resolution: int | None, threshold_range: tuple[int, int] | None, channels: str | None
) -> "Recipe":
    from histotopo.features.presets import get_recipe

    names = None if channels is None else tuple(name.strip().lower() for name in channels.split(","))
    changes: dict[str, Any] = {
        "resolution": resolution,
        "threshold_range": threshold_range,
        "channels": names,
    }
    return replace(
        get_recipe(preset.strip().lower()),
        **{name: value for name, value in changes.items() if value is not None},
    )
