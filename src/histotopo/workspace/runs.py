"""Runs on disk. A run is a folder that appears whole, holds no pickle, and outlives the cache."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from histotopo.errors import InputError
from histotopo.files import atomically, discard, is_held, read_json, sweep_drafts, write_json
from histotopo.workspace.home import workspace_folder
from histotopo.workspace.registry import MAX_NAME, Selection

FORMAT = 1
_RECORD = "run.json"
_REQUIRED = {"name", "created", "selection", "settings", "split", "classes", "scores", "files"}


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    record: dict[str, Any]

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        return self.record["name"]

    @property
    def selection(self) -> Selection:
        return Selection.from_dict(self.record["selection"])

    def read(self, name: str) -> bytes:
        """One of its files, exactly as it was written."""
        with suppress(FileNotFoundError):
            data = (self.folder / name).read_bytes()
            if hashlib.sha256(data).hexdigest() == self.record["files"].get(name):
                return data
        raise InputError(
            f"Run {self.id} is damaged: {name} is missing or changed. Delete it and train again."
        )

    def rename(self, name: str) -> None:
        if name.strip() != self.name:
            write_json(self.folder / _RECORD, self.record | {"name": checked_name(name)})


def checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME:
        raise InputError(f"A run's name needs 1 to {MAX_NAME} characters.")
    if any(run.name == name.strip() for run in list_runs()[0]):
        raise InputError(f"Another run is already called {name.strip()}. Delete it, or choose another name.")
    return name.strip()


@dataclass(frozen=True)
class Draft:
    id: str
    folder: Path
    record: dict[str, Any]


@contextmanager
def new_run() -> Iterator[Draft]:
    """Fill the draft's folder and record. They become a run only if the block succeeds."""
    runs, now = workspace_folder("runs"), datetime.now(UTC)
    id = f"{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    sweep_drafts(runs, lambda other: not is_held(_lock(other)))
    with FileLock(_lock(id)), atomically(runs / id) as folder:
        folder.mkdir()
        draft = Draft(id, folder, {"format": FORMAT, "created": now.isoformat()})
        yield draft
        files = {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(folder.iterdir())
        }
        write_json(folder / _RECORD, draft.record | {"files": files})


def list_runs() -> tuple[list[Run], dict[str, str]]:
    """The runs, newest first; and by id, why any others cannot be opened."""
    runs, problems = [], {}
    for folder in workspace_folder("runs").glob("[!.]*/"):
        try:
            runs.append(_read(folder))
        except InputError as error:
            problems[folder.name] = str(error)
    return sorted(runs, key=lambda run: run.record["created"], reverse=True), problems


def open_run(reference: str) -> Run:
    """By its id, its name, or the path of its folder."""
    runs, problems = list_runs()
    if reference in problems:
        raise InputError(problems[reference])
    if Path(reference, _RECORD).is_file() and not any(reference in (run.id, run.name) for run in runs):
        return _read(Path(reference).resolve())
    return _named(reference, runs)


def delete_run(reference: str) -> None:
    """By its name or id; by its id, also one that is damaged."""
    runs, problems = list_runs()
    discard(workspace_folder("runs") / (reference if reference in problems else _named(reference, runs).id))


def _named(reference: str, runs: list[Run]) -> Run:
    found = [run for run in runs if reference == run.id] or [run for run in runs if reference == run.name]
    if not found:
        raise InputError(f"There is no run {reference}. `histotopo runs` lists them.")
    if len(found) > 1:
        ids = ", ".join(run.id for run in found)
        raise InputError(f"Several runs are called {reference}. Give an id: {ids}.")
    return found[0]


def _lock(id: str) -> Path:
    return workspace_folder("jobs") / f"run-{id}.lock"


def _read(folder: Path) -> Run:
    try:
        record = read_json(folder / _RECORD)
        newer, whole = record["format"] > FORMAT, record.keys() >= _REQUIRED
    except (OSError, ValueError, KeyError, TypeError):
        newer = whole = False
    if newer:
        raise InputError(f"Run {folder.name} was made by a newer histotopo. Upgrade to open it.")
    if not whole:
        raise InputError(
            f"Run {folder.name} is damaged: {_RECORD} cannot be read. Delete it and train again."
        )
    return Run(folder, record)
