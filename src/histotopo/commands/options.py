"""Arguments and options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from histotopo.commands.output import note_columns

if TYPE_CHECKING:
    from histotopo.datasets.dataset import Dataset
    from histotopo.progress import Progress
    from histotopo.topology.blocks import Method

DatasetArgument = Annotated[
    str,
    Argument(
        metavar="DATASET",
        help="A folder of images or of slides, or a listed dataset's name.",
        show_default=False,
    ),
]
K = Annotated[int, Option("-k", "--k", min=1, max=1000, help="How many results.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Split = Annotated[
    str | None,
    Option(help="patient (the default where there are ids), image, given, or a column such as site."),
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Of the split and the model.")]
SameIds = Annotated[bool, Option("--same-ids", help="Equal patient ids in the two cohorts are one person.")]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The class that sensitivity is of.")]

_dataset = functools.partial(Option, rich_help_panel="Dataset")
_recipe = functools.partial(Option, rich_help_panel="Recipe")
_side = functools.partial(Option, rich_help_panel="With each image")
_slides = functools.partial(Option, rich_help_panel="Whole slides")


def power(text: str) -> float:
    return float(str(text).lower().strip(" x×"))


ScannedAt = Annotated[
    float | None, _slides(parser=power, metavar="POWER", help="The magnification of slides that state none.")
]
Cap = Annotated[int | None, _slides(help="At most this many tiles a slide, drawn at random.")]
Annotations = Annotated[
    str | None,
    _slides(
        metavar="FILE_OR_FOLDER",
        help="QuPath's GeoJSON or ASAP's XML. Only tiles inside count, and take their classes.",
    ),
]
Labels = Annotated[str | None, _dataset(metavar="TABLE", help="A CSV, TSV or Excel table of labels.")]
Columns = Annotated[
    str | None, _dataset(help="Which of the table's columns is which, as in file=Image,label=Grade.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers see the same files.")
]


@dataclass(frozen=True)
class SourceOptions:
    levels: Annotated[
        str | None,
        _dataset(
            help="What each level of subfolders is, as in patient/class. Also: split, magnification, ignore."
        ),
    ] = None
    labels: Labels = None
    columns: Columns = None
    pattern: Annotated[
        str | None, _dataset(help="What the parts of a file's name are, as in '{patient}_{class}_*'.")
    ] = None
    folds: Annotated[str | None, _dataset(help="BreaKHis's official fold files: one, or their folder.")] = (
        None
    )
    clinical: Annotated[
        str | None, _dataset(metavar="TABLE", help="A table with a row for each patient.")
    ] = None
    bits: Annotated[int | None, _dataset(help="The depth of 16-bit files that state none, such as 12.")] = (
        None
    )

    masks: Annotated[
        str | None, _side(metavar="FOLDER", help="A mask for each image. Only what is inside counts.")
    ] = None
    cells: Annotated[
        str | None,
        _side(
            metavar="FOLDER_OR_TABLE", help="Tables of x, y and type, QuPath's detections, or label masks."
        ),
    ] = None
    microns: Annotated[float | None, _side(help="The size of a pixel. Lengths are then in microns.")] = None
    embeddings: Annotated[
        str | None,
        _side(metavar="TABLE", help="Your own, with a row for each image: a control, and a recipe."),
    ] = None
    whole_slides: Annotated[
        bool | None, _slides("--whole-slides", help="Its files are slides, however small.")
    ] = None
    size: Annotated[int | None, _slides(help="A tile's side in pixels. Default: 224.")] = None
    scanned_at: ScannedAt = None
    cap: Cap = None
    annotations: Annotations = None

    @property
    def stated(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(SourceOptions)}


@dataclass(frozen=True)
class DatasetOptions(SourceOptions):
    magnification: Annotated[
        str | None, _dataset(help="Only this one, such as 100X, or 'all'. Slides are cut at it.")
    ] = None
    unit: Annotated[str, _dataset(help="image; or slide or patient, to pool each one's images.")] = "image"
    task: Annotated[str | None, _dataset(help="For BreaKHis: binary (the default) or subtype.")] = None
    where: Annotated[
        list[str] | None,
        _dataset(metavar="CONDITION", help="Only images that meet it, as in site=A, 'age>60' or label=X."),
    ] = None
    without: Annotated[
        str | None,
        _dataset(metavar="FINDINGS", help="Leave out what the audit finds: copies,blank,blurred,padded."),
    ] = None

    def open(self, dataset: str, progress: "Progress") -> "Dataset":
        from histotopo.api.opening import open_dataset

        data = open_dataset(
            dataset,
            magnification=self.magnification,
            task=self.task,
            where=self.where or (),
            unit=self.unit,
            progress=progress,
            **self.stated,
        )
        note_columns(data)
        if not self.without:
            return data
        from histotopo.api.exploring import without_findings

        return without_findings(data, [each.strip().lower() for each in self.without.split(",")], progress)


@dataclass(frozen=True)
class RecipeOptions:
    preset: Annotated[
        str | None,
        _recipe(
            "--preset",
            "--recipe",
            help="The recipe: topoc, topoc-code, thir, robust, architecture, "
            "contrast, shape, cells, backbone, auto, or a saved one.",
        ),
    ] = None
    resolution: Annotated[int | None, _recipe(help="Thresholds per curve.")] = None
    threshold_range: Annotated[
        tuple[int, int] | None, _recipe("--range", metavar="LOW HIGH", help="The threshold range.")
    ] = None
    channels: Annotated[
        str | None,
        _recipe(help="Such as red,green; for shape, nuclei, lumens or mask; for cells, their types."),
    ] = None
    distance: Annotated[str | None, _recipe(help="euclidean, l1 or cosine.")] = None
    backbone: Annotated[
        str | None, _recipe(help="A timm model's name; for auto, also 'none' or 'embeddings'.")
    ] = None
    weights: Annotated[
        str | None, _recipe(help="A file of the backbone's weights, in place of the hub's.")
    ] = None

    backbone_options: Annotated[
        str | None,
        _recipe(
            metavar="JSON",
            help="Arguments for timm, and its inputs' mean and std, as a model card names them.",
        ),
    ] = None

    def method(self, default: "str | Method") -> "Method":
        from histotopo.features.methods import altered, tuned, with_backbone
        from histotopo.features.presets import get_method

        method = with_backbone(
            get_method(self.preset or default), self.backbone, self.weights, self.backbone_options
        )
        names = None if self.channels is None else [name.strip().lower() for name in self.channels.split(",")]
        method = tuned(
            method, resolution=self.resolution, threshold_range=self.threshold_range, channels=names
        )
        return method if self.distance is None else altered(method, distance=self.distance.lower())


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of a command's dataclass parameters as options, and hand them over together."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        made = {
            name: group(**{each.name: given.pop(each.name) for each in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **made)

    offered = [each for name, each in parameters.items() if name not in groups]
    offered += [each for group in groups.values() for each in inspect.signature(group).parameters.values()]
    flat.__signature__ = inspect.Signature(offered)  # type: ignore[attr-defined]
    flat.__annotations__ = {each.name: each.annotation for each in offered}
    return flat
