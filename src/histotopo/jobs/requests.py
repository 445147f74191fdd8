"""The kinds of job: how each is asked for, and what the worker then does.

The work is imported where it runs, so that the server, which only asks, stays light.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from histotopo.features.extraction import as_read, extract
from histotopo.features.measures import measures_of
from histotopo.features.methods import Method, from_json, to_json
from histotopo.features.store import Features
from histotopo.jobs.job import Job
from histotopo.models.settings import Training
from histotopo.progress import Progress
from histotopo.search.layout import Umap, umap_layout
from histotopo.topology.recipe import Recipe
from histotopo.workspace.registry import Selection

Request = dict[str, Any]


def extraction_job(selection: Selection, methods: Iterable[Method]) -> Job:
    # Labels, resolution and range change nothing that is extracted, so they must not split the job.
    images = Selection(selection.source, selection.magnification, where=selection.where)
    distinct = {
        tuple(measures_of(each)): each.untuned() if isinstance(each, Recipe) else each for each in methods
    }
    return _job("extract", images, methods=list(map(to_json, distinct.values())))


def _extract(request: Request, progress: Progress) -> Request:
    return {"images": len(extract(_selection(request).open(), map(from_json, request["methods"]), progress))}


def training_job(selection: Selection, settings: Training) -> Job:
    return _job("train", selection, settings=settings.to_json())


def _train(request: Request, progress: Progress) -> Request:
    from histotopo.models.training import train

    return {"run": train(_selection(request), Training.from_json(request["settings"]), progress=progress).id}


def evaluation_job(selection: Selection, features: Features, methods: Iterable[Method], split: str) -> Job:
    return _job(
        "evaluate", selection, data=features.labelling, methods=list(map(to_json, methods)), split=split
    )


def _evaluate(request: Request, progress: Progress) -> Request:
    from histotopo.search.evaluate import prepare

    prepare(_features(request), list(map(from_json, request["methods"])), request["split"], progress)
    return {}


def map_job(selection: Selection, features: Features, method: Method, settings: Umap) -> Job:
    images = replace(selection, task=None)
    return _job("map", images, data=features.fingerprint, method=to_json(method), umap=asdict(settings))


def _map(request: Request, progress: Progress) -> Request:
    umap_layout(_features(request), from_json(request["method"]), Umap(**request["umap"]), progress)
    return {}


def reproduction_job(selection: Selection, networks: bool) -> Job:
    return _job("reproduce", Selection(selection.source), networks=networks)


def _reproduce(request: Request, progress: Progress) -> Request:
    from histotopo.studies.reproduce import reproduce

    reproduce(_selection(request), request["networks"], progress=progress)
    return {}


def comparison_job(selection: Selection, version: str, methods: Iterable[Method], split: str) -> Job:
    return _job("compare", selection, data=version, methods=list(map(to_json, methods)), split=split)


def _compare(request: Request, progress: Progress) -> Request:
    from histotopo.studies.compare import compare

    methods = list(map(from_json, request["methods"]))
    features = Features(extract(_selection(request).open(), methods, progress))
    return compare(features, methods, request["split"], progress=progress)


@dataclass(frozen=True)
class Kind:
    title: str
    run: Callable[[Request, Progress], Request]
    small: bool = False  # it works from the cache, and a guest may start it
    resumes: bool = True


KINDS = {
    "extract": Kind("Extraction", _extract),
    "train": Kind("Training", _train, resumes=False),
    "evaluate": Kind("The evaluation", _evaluate, small=True),
    "map": Kind("UMAP", _map, small=True, resumes=False),
    "compare": Kind("The comparison", _compare),
    "reproduce": Kind("Building the tables", _reproduce),
}


def run(request: Request, progress: Progress) -> Request:
    return KINDS[request["kind"]].run(request, progress)


def kind_of(job: Job) -> Kind:
    return KINDS[job.request["kind"]]


def selection_of(job: Job) -> Selection | None:
    return _selection(job.request) if "selection" in job.request else None


def _selection(request: Request) -> Selection:
    return Selection.from_dict(request["selection"])


def _features(request: Request) -> Features:
    """For the small jobs, which never extract."""
    return Features(as_read(_selection(request).open()))


def _job(kind: str, selection: Selection, **settings: Any) -> Job:
    return Job({"kind": kind, "selection": asdict(selection), **settings})
