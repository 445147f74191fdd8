"""The kinds of job: how each is asked for, and what the worker then does."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from histotopo.datasets.dataset import Dataset
from histotopo.features.extraction import extract
from histotopo.jobs.job import Job
from histotopo.progress import Progress
from histotopo.topology.recipe import Recipe
from histotopo.workspace.registry import Selection

Request = dict[str, Any]


def extraction_job(selection: Selection, recipes: Iterable[Recipe]) -> Job:
    # Labels, resolution and range change nothing that is extracted, so they must not split the job.
    images = Selection(selection.source, selection.magnification)
    distinct = {recipe.filtrations: recipe.untuned() for recipe in recipes}
    return _job("extract", images, recipes=[asdict(recipe) for recipe in distinct.values()])


def _extract(dataset: Dataset, request: Request, progress: Progress) -> Request:
    return {"images": len(extract(dataset, [Recipe(**recipe) for recipe in request["recipes"]], progress))}


@dataclass(frozen=True)
class Kind:
    title: str
    run: Callable[[Dataset, Request, Progress], Request]


KINDS = {"extract": Kind("Extraction", _extract)}


def run(request: Request, progress: Progress) -> Request:
    return KINDS[request["kind"]].run(selection_of(request).open(), request, progress)


def selection_of(request: Request) -> Selection:
    return Selection.from_dict(request["selection"])


def _job(kind: str, selection: Selection, **settings: Any) -> Job:
    return Job({"kind": kind, "selection": asdict(selection), **settings})
