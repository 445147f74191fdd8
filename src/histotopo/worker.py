"""Runs one job: `python -m histotopo.worker JOB_FOLDER STARTER_LOCK`."""

import os
import sys
import threading
import time
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock

from histotopo.errors import explain
from histotopo.files import is_held, read_json, write_json
from histotopo.jobs.job import JobFiles
from histotopo.progress import Step, collect_rarely

_TICK_SECONDS = 0.2
_ENDING = threading.Lock()


class _Reporter:
    """Writes the latest step, and the time left at the pace since its stage began."""

    def __init__(self, files: JobFiles) -> None:
        self.files = files
        self.first = Step("", 0, 0)
        self.began = self.written = 0.0
        self.made: dict[str, str] = {}

    def __call__(self, step: Step) -> None:
        now = time.monotonic()
        self.made |= step.made
        if step.stage != self.first.stage or step.done < self.first.done:
            self.first, self.began = step, now
        elif now - self.written < _TICK_SECONDS and step.done < step.total:
            return
        made = step.done - self.first.done
        left = (now - self.began) / made * (step.total - step.done) if made and now - self.began > 1 else None
        write_json(self.files.progress, {"step": asdict(step), "seconds_left": left, "result": self.made})
        self.written = now


def _end(files: JobFiles, outcome: dict[str, Any] | None) -> NoReturn:
    """Exit at once, whatever other threads are doing: everything stored is written atomically."""
    with _ENDING:
        try:
            if outcome:
                write_json(files.outcome, outcome)
        finally:
            sys.stderr.flush()
            os._exit(0)


def _watch(files: JobFiles, starter: Path) -> None:
    while not files.cancel.exists():
        if not is_held(starter):
            _end(files, None)
        time.sleep(_TICK_SECONDS)
    _end(files, {"state": "cancelled"})


def main(folder: str, starter: str) -> None:
    files = JobFiles(Path(folder))
    with FileLock(files.lock):
        write_json(files.progress, {})  # tells the starter that the lock is held
        threading.Thread(target=_watch, args=(files, Path(starter)), daemon=True).start()
        if hasattr(os, "nice"):
            os.nice(10)  # pages stay quick while the work takes every core
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # threads that spin crawl on a busy machine
        try:
            from histotopo.jobs.requests import run

            outcome = {"state": "done", "result": run(read_json(files.request), _Reporter(files))}
        except Exception as error:
            traceback.print_exc()
            outcome = {
                "state": "failed",
                "message": explain(error) or f"An unexpected error. Its details are in {files.log}",
            }
        _end(files, outcome)


if __name__ == "__main__":
    collect_rarely()
    main(*sys.argv[1:])
