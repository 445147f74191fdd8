"""Start, watch and cancel a job.

A job is a folder named by the hash of its request, so everyone who asks for the same work shares
it. Its worker holds the folder's lock: held is running, and free with no outcome is interrupted.
"""

import os
import shutil
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from histotopo.files import is_held, read_json, short_hash, write_json
from histotopo.progress import Step
from histotopo.storage.home import workspace_folder

State = Literal["new", "running", "done", "failed", "cancelled", "interrupted"]

_KEEP_SECONDS = 7 * 24 * 3600
_START_SECONDS = 30


@dataclass(frozen=True)
class Status:
    state: State
    step: Step | None = None
    seconds_left: float | None = None
    message: str = ""  # why it failed
    result: dict[str, Any] = field(default_factory=dict)  # part of it can be there before the end


class JobFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.request, self.progress, self.outcome = (
            folder / f"{name}.json" for name in ("request", "progress", "outcome")
        )
        self.origin = folder / "origin.json"  # the view that started it
        self.unseen = folder / "unseen"  # it goes once someone has seen the outcome
        self.cancel, self.lock, self.log = folder / "cancel", folder / "worker.lock", folder / "worker.log"


class Job:
    def __init__(self, request: dict[str, Any]) -> None:
        """`request` is JSON: its `kind` names one of the worker's tasks. `unasked` jobs are not listed."""
        self.request = request
        self.unasked = "unasked" in request
        self.id = short_hash(request)
        self.files = JobFiles(workspace_folder("jobs") / self.id)

    def status(self) -> Status:
        if not self.files.request.exists():
            return Status("new")
        with _turn():
            running = is_held(self.files.lock)
            outcome, progress = _read(self.files.outcome), _read(self.files.progress)
        step = Step(**progress["step"]) if progress.get("step") else None
        result = outcome.get("result") or progress.get("result", {})
        if outcome:
            return Status(outcome["state"], step, None, outcome.get("message", ""), result)
        return Status(
            "running" if running else "interrupted", step, progress.get("seconds_left"), result=result
        )

    @property
    def origin(self) -> dict[str, Any]:
        return _read(self.files.origin)

    def mark_seen(self) -> None:
        self.files.unseen.unlink(missing_ok=True)

    def start(self, origin: dict[str, Any] | None = None) -> None:
        """Start a worker, unless one is at it already. It stops when this process does."""
        files = self.files
        with _turn():
            _forget_old_jobs()
            files.folder.mkdir(exist_ok=True)
            if is_held(files.lock) and not files.outcome.exists():
                return
            with FileLock(files.lock):  # a worker that has written its outcome is about to let go
                for stale in (files.outcome, files.progress, files.cancel):
                    stale.unlink(missing_ok=True)
            write_json(files.request, self.request)
            write_json(files.origin, origin or {})
            if not self.unasked:
                files.unseen.touch()
            command = [
                sys.executable,
                "-P",
                "-m",
                "histotopo.worker",
                str(files.folder),
                _starter(files.folder.parent).lock_file,
            ]
            with files.log.open("wb") as log:
                worker = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
            threading.Thread(target=worker.wait, daemon=True).start()
            deadline = time.monotonic() + _START_SECONDS
            while not files.progress.exists() and worker.poll() is None and time.monotonic() < deadline:
                time.sleep(0.01)

    def cancel(self) -> None:
        self.files.cancel.touch()


def running_jobs() -> list[Job]:
    requests = sorted(workspace_folder("jobs").glob("*/request.json"))
    unfinished = (_read(path) for path in requests if not JobFiles(path.parent).outcome.exists())
    jobs = map(Job, filter(None, unfinished))
    return [job for job in jobs if not job.unasked and job.status().state == "running"]


def unseen_jobs() -> list[Job]:
    """Those that are running, or whose outcome no one has seen; the latest first."""
    return _jobs_with("unseen")


def finished_jobs(kind: str) -> list[Job]:
    """Of the last week; the latest first."""
    return [
        job
        for job in _jobs_with("outcome.json")
        if job.request["kind"] == kind and job.status().state == "done"
    ]


def _jobs_with(file: str) -> list[Job]:
    found = []
    for path in workspace_folder("jobs").glob(f"*/{file}"):
        with suppress(FileNotFoundError):
            found.append((path.stat().st_mtime, _read(JobFiles(path.parent).request)))
    return [Job(request) for _, request in sorted(found, key=lambda each: -each[0]) if request]


def _turn() -> FileLock:
    """Testing a lock takes it for a moment. Watchers take turns, or one would take another for a worker."""
    return FileLock(workspace_folder("jobs") / "turn.lock", poll_interval=0.005)


@cache
def _starter(jobs: Path) -> FileLock:
    """A lock held for as long as this process lives, however it ends."""
    lock = FileLock(jobs / f"starter-{os.getpid()}-{uuid.uuid4().hex[:8]}.lock", thread_local=False)
    lock.acquire()
    return lock


def _read(path: Path) -> dict[str, Any]:
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return {}


def _forget_old_jobs() -> None:
    for path in workspace_folder("jobs").iterdir():
        if path.name == "turn.lock" or time.time() - path.stat().st_mtime < _KEEP_SECONDS:
            continue
        if path.is_file() and not is_held(path):
            path.unlink(missing_ok=True)
        elif path.is_dir() and not is_held(JobFiles(path).lock):
            shutil.rmtree(path, ignore_errors=True)
