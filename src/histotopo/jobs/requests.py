"""The kinds of job: how each is asked for, and what the worker then does.

The work is imported where it runs, so that the server, which only asks, stays light.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from histotopo.datasets.dataset import Dataset
from histotopo.datasets.opening import open_selection
from histotopo.datasets.selection import Selection, Source
from histotopo.datasets.slide_plan import Tiling
from histotopo.features.extraction import as_read
from histotopo.features.measures import measures_of
from histotopo.features.methods import from_json
from histotopo.features.store import Features, as_features, extracted
from histotopo.features.windows import Windows
from histotopo.files import short_hash
from histotopo.jobs.job import Job
from histotopo.models.run import Run
from histotopo.models.settings import Training
from histotopo.progress import Progress
from histotopo.search.layout import Umap, compile_umap, umap_layout
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import Recipe
from histotopo.workspace.registry import add_entry

Request = dict[str, Any]
REPORT = "report.html"  # in its job's folder


def extraction_job(selection: Selection, methods: Iterable[Method], windows: Windows | None = None) -> Job:
    # Resolution and range change nothing that is extracted, so they must not split the job.
    distinct = {
        tuple(measures_of(each)): each.untuned() if isinstance(each, Recipe) else each for each in methods
    }
    return _job(
        "extract",
        replace(selection, unit="image"),
        methods=[each.to_json() for each in distinct.values()],
        window=windows and windows.side,
    )


def _extract(request: Request, progress: Progress) -> Request:
    methods, more = (
        [*map(from_json, request["methods"])],
        [Windows(side)] if (side := request["window"]) else [],
    )
    return {"images": len(extracted(_dataset(request), methods, progress, more=more).table)}


def training_job(selection: Selection, settings: Training) -> Job:
    return _job("train", selection, settings=settings.to_json())


def _train(request: Request, progress: Progress) -> Request:
    from histotopo.models.training import train

    return {"run": train(_dataset(request), Training.from_json(request["settings"]), progress=progress).id}


def controls_job(run: Run, selection: Selection) -> Job:
    return _job("controls", selection, run=run.id)


def _controls(request: Request, progress: Progress) -> Request:
    from histotopo.models.comparisons import add_controls
    from histotopo.models.run_store import open_run

    run = open_run(request["run"])
    add_controls(run, extracted(_dataset(request), run.settings.methods, progress), progress)
    return {}


def scoring_job(run: Run, data: Dataset, classes: dict[str, str], same_ids: bool) -> Job:
    return _job("score", data.selection, data=data.version, run=run.id, classes=classes, same_ids=same_ids)


def _score(request: Request, progress: Progress) -> Request:
    from histotopo.models.run_store import open_run

    open_run(request["run"]).score(
        _dataset(request), request["classes"], same_ids=request["same_ids"], progress=progress
    )
    return {}


def evaluation_job(selection: Selection, features: Features, methods: Iterable[Method], split: str) -> Job:
    return _job(
        "evaluate",
        selection,
        data=features.labelling,
        methods=[each.to_json() for each in methods],
        split=split,
    )


def _evaluate(request: Request, progress: Progress) -> Request:
    from histotopo.search.evaluate import prepare

    prepare(_features(request), list(map(from_json, request["methods"])), request["split"], progress)
    return {}


def map_job(selection: Selection, features: Features, method: Method, settings: Umap) -> Job:
    return _job("map", selection, data=features.fingerprint, method=method.to_json(), umap=asdict(settings))


def _map(request: Request, progress: Progress) -> Request:
    umap_layout(_features(request), from_json(request["method"]), Umap(**request["umap"]), progress)
    return {}


def compilation_job() -> Job:
    """UMAP takes a minute to compile after each installation. This does it before anyone opens the Map."""
    installed = [
        Path(str(getattr(find_spec(name), "origin", ""))).stat().st_mtime for name in ("umap", "numba")
    ]
    return Job({"kind": "compile", "installed": installed, "unasked": True})


def _compile(request: Request, progress: Progress) -> Request:
    compile_umap()
    return {}


def reproduction_job(selection: Selection, networks: bool, positive: str | None) -> Job:
    return _job(
        "reproduce",
        Selection(selection.source, decisions=selection.decisions),
        networks=networks,
        positive=positive,
    )


def _reproduce(request: Request, progress: Progress) -> Request:
    from histotopo.studies.reproduce import reproduce

    reproduce(_dataset(request), request["networks"], positive=request["positive"], progress=progress)
    return {}


def comparison_job(selection: Selection, version: str, methods: Iterable[Method], split: str) -> Job:
    return _job("compare", selection, data=version, methods=[each.to_json() for each in methods], split=split)


def _compare(request: Request, progress: Progress) -> Request:
    from histotopo.studies.compare import compare

    methods = list(map(from_json, request["methods"]))
    features = extracted(_dataset(request), methods, progress)
    return compare(features, methods, request["split"], progress=progress)


def prediction_job(selection: Selection, version: str, run: str, slide: str, cached: bool) -> Job:
    """`cached` says that the run's features need no extraction."""
    return _job("predict-cached" if cached else "predict", selection, data=version, run=run, slide=slide)


def _predict(request: Request, progress: Progress) -> Request:
    from histotopo.models.predicting import SlidePredictions
    from histotopo.models.run_store import open_run

    tiles = _dataset(request).select(where=f"slide={request['slide']}")
    SlidePredictions(open_run(request["run"]), tiles).ensure(progress)
    return {}


def report_job(selection: Selection, state: Any, method: Method, contents: dict[str, bool]) -> Job:
    """`state` is whatever else the report shows, so that an old one is never taken for current."""
    return _job("report", selection, state=short_hash(state), method=method.to_json(), contents=contents)


def _report(request: Request, progress: Progress) -> Request:
    from histotopo.api.report import write_report

    out = Job(request).files.folder / REPORT
    write_report(
        _dataset(request), out, from_json(request["method"]), **request["contents"], progress=progress
    )
    return {}


def tiling_job(slides: list[str], out: Path, settings: Tiling) -> Job:
    return Job({"kind": "tile", "slides": slides, "out": str(out), "settings": asdict(settings)})


def _tile(request: Request, progress: Progress) -> Request:
    from histotopo.datasets.tiling import tile_slides

    tiled = tile_slides(
        request["slides"], Path(request["out"]), Tiling(**request["settings"]), progress=progress
    )
    return {
        "slides": len(tiled.slides),
        "tiles": sum(slide.tiles for slide in tiled.slides),
        "notes": tiled.notes + tiled.skipped,
    }


def download_job(name: str) -> Job:
    return Job({"kind": "download", "name": name})


def _download(request: Request, progress: Progress) -> Request:
    from histotopo.workspace.imports import download, public_dataset

    folder = str(download(public_dataset(request["name"]), progress=progress))
    add_entry(Source(folder))
    return {"path": folder}


@dataclass(frozen=True)
class Kind:
    title: str
    run: Callable[[Request, Progress], Request]
    small: bool = False  # it works from the cache, and a guest may start it
    resumes: bool = True


KINDS = {
    "extract": Kind("Extraction", _extract),
    "train": Kind("Training", _train, resumes=False),
    "controls": Kind("Scoring the controls", _controls),
    "score": Kind("Scoring another cohort", _score),
    "evaluate": Kind("Evaluation", _evaluate, small=True),
    "map": Kind("UMAP", _map, small=True, resumes=False),
    "compile": Kind("Compiling UMAP", _compile),
    "predict": Kind("Prediction", _predict, resumes=False),
    "predict-cached": Kind("Prediction", _predict, small=True, resumes=False),
    "report": Kind("Writing the report", _report),
    "tile": Kind("Tiling", _tile),
    "download": Kind("Download", _download, resumes=False),
    "compare": Kind("Comparison", _compare),
    "reproduce": Kind("Building the tables", _reproduce),
}


def run(request: Request, progress: Progress) -> Request:
    return KINDS[request["kind"]].run(request, progress)


def kind_of(job: Job) -> Kind:
    return KINDS[job.request["kind"]]


def selection_of(job: Job) -> Selection | None:
    return _selection(job.request) if "selection" in job.request else None


def _selection(request: Request) -> Selection:
    return Selection.from_json(request["selection"])


def _dataset(request: Request) -> Dataset:
    return open_selection(_selection(request))


def _features(request: Request) -> Features:
    """For the small jobs, which never extract."""
    return as_features(as_read(_dataset(request)))


def _job(kind: str, selection: Selection, **settings: Any) -> Job:
    return Job({"kind": kind, "selection": asdict(selection), **settings})
