"""Runs on disk. A run is a folder that appears whole, holds no pickle, and outlives the cache."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from histotopo.errors import InputError
from histotopo.files import atomically, discard, new_folder, read_json, short_hash, stamp, write_json
from histotopo.models.run import Run
from histotopo.storage.home import workspace_folder, writing
from histotopo.workspace.registry import MAX_NAME, Entry

FORMAT = 2
RECORD = "run.json"


@dataclass(frozen=True)
class Draft:
    id: str
    folder: Path
    record: dict[str, Any]


@contextmanager
def new_run(name: str | None = None) -> Iterator[Draft]:
    """Fill the draft's folder and record. They become a run only if the block succeeds."""
    runs, now = workspace_folder("runs"), datetime.now(UTC)
    id = f"{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    with _reserved(name) if name else nullcontext(), new_folder(runs / id) as folder:
        draft = Draft(id, folder, {"format": FORMAT, "created": now.isoformat()})
        yield draft
        files = {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(folder.glob("[!.]*"))
        }
        write_json(folder / RECORD, draft.record | {"files": files})


@contextmanager
def _reserved(name: str) -> Iterator[None]:
    """No other run has the name, or can take it meanwhile."""
    if not 0 < len(name := name.strip()) <= MAX_NAME:
        raise InputError(f"A run's name needs 1 to {MAX_NAME} characters.")
    try:
        reservation = FileLock(
            workspace_folder("jobs") / f"name-{short_hash(name)}.lock", timeout=0
        ).acquire()
    except Timeout as error:
        raise InputError(
            f"Another run is already called {name}, and is being trained. Choose another name."
        ) from error
    with reservation:
        if any(run.name == name for run in list_runs()[0]):
            raise InputError(f"Another run is already called {name}. Delete it, or choose another name.")
        yield


def rename_run(run: Run, name: str) -> None:
    if name.strip() != run.name:
        with _reserved(name), _changing(run) as record:
            record["name"] = name.strip()


def add_file(run: Run, name: str, data: bytes) -> Run:
    with _changing(run) as record:
        with atomically(run.folder / name) as draft:
            draft.write_bytes(data)
        record["files"][name] = hashlib.sha256(data).hexdigest()
    return read_run(run.folder)


@contextmanager
def _changing(run: Run) -> Iterator[dict[str, Any]]:
    with writing("runs"):
        if not run.folder.exists():
            raise InputError(f"Run {run.id} has been deleted.")
        record = read_json(run.folder / RECORD)
        yield record
        write_json(run.folder / RECORD, record)


@dataclass(frozen=True)
class OtherCohort:
    """What is kept with a run of its scores on another cohort, for its page and the report."""

    key: str
    name: str
    sentences: list[str]
    table: dict[str, list[str]]
    control_table: dict[str, list[str]]
    calibration: dict[str, list[float]]
    confusion: list[list[int]]
    positive: str | None


def keep_cohort(run: Run, scores: OtherCohort) -> None:
    """Beside a run of the workspace. The run itself stays as it was written."""
    if run.folder.parent == workspace_folder("runs"):
        with writing("runs"), suppress(FileNotFoundError):
            write_json(run.folder / f"cohort-{scores.key}.json", asdict(scores))


def other_cohorts(run: Run) -> list[OtherCohort]:
    found = []
    for path in sorted(run.folder.glob("cohort-*.json")):
        with suppress(OSError, ValueError, TypeError):
            found.append(OtherCohort(**read_json(path)))
    return found


def list_runs() -> tuple[list[Run], dict[str, str]]:
    """The runs, newest first; and by id, why any others cannot be opened."""
    runs, problems = [], {}
    for folder in workspace_folder("runs").glob("[!.]*/"):
        try:
            runs.append(read_run(folder))
        except InputError as error:
            problems[folder.name] = str(error)
    return sorted(runs, key=lambda run: run.created, reverse=True), problems


def runs_of(*entries: Entry) -> list[Run]:
    """Those that were trained on some listed datasets, newest first."""
    return [run for run in list_runs()[0] if any(entry.owns(run.selection.source) for entry in entries)]


def open_run(reference: str) -> Run:
    """By its id, its name, or the path of its folder."""
    runs, problems = list_runs()
    if reference in problems:
        raise InputError(problems[reference])
    if Path(reference, RECORD).is_file() and not any(reference in (run.id, run.name) for run in runs):
        return read_run(Path(reference).resolve())
    return _named(reference, runs)


def delete_run(reference: str) -> None:
    """By its name or id; by its id, also one that is damaged."""
    with writing("runs"):
        runs, problems = list_runs()
        discard(
            workspace_folder("runs") / (reference if reference in problems else _named(reference, runs).id)
        )


def _named(reference: str, runs: list[Run]) -> Run:
    found = [run for run in runs if reference == run.id] or [run for run in runs if reference == run.name]
    if not found:
        raise InputError(f"There is no run {reference}. `histotopo runs` lists them.")
    if len(found) > 1:
        ids = ", ".join(run.id for run in found)
        raise InputError(f"Several runs are called {reference}. Give an id: {ids}.")
    return found[0]


def read_run(folder: Path) -> Run:
    try:
        return _read(folder, stamp((folder / RECORD).stat()))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"Run {folder.name} is damaged: {RECORD} cannot be read. Delete it and train again."
        ) from error


@lru_cache(maxsize=64)
def _read(folder: Path, stamp: str) -> Run:
    """Kept, so that its tables are read and its scores worked out only once."""
    return Run.from_record(folder, record_of(folder))


def record_of(folder: Path) -> dict[str, Any]:
    """In the current format."""
    record = read_json(folder / RECORD)
    if record["format"] > FORMAT:
        raise InputError(f"Run {folder.name} was made by a newer histotopo. Upgrade to open it.")
    return _from_format_1(record) if record["format"] == 1 else record


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """A backbone then ran in 32 bits on a CPU, and on a GPU in 16. Only TopOC-CNN noted which it had."""
    settings = record["settings"]
    settings.pop("quick", None)
    on_gpu = settings["model"] == "topoc-cnn" and record["refit"]["device"] != "CPU"
    precision = (
        ("float16" if record["refit"]["device"] == "Apple GPU" else "bfloat16") if on_gpu else "float32"
    )
    settings |= {"checkpoint": settings.pop("weights"), "bins": 256, "precision": precision}
    for block in settings["method"].get("blocks", [settings["method"]]):
        if block["kind"] == "backbone":
            block |= {"precision": precision, "flatten": True}
    record["backbones"] = [key.rpartition(":")[2] for key in record["backbones"]]
    record["data"]["unfamiliar_beyond"] = None
    record["split"]["left_out"] = {}
    return record
