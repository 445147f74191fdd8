"""Files that appear whole or not at all, names for them, and locks."""

import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

T = TypeVar("T")

_DRAFT = re.compile(r"\.[0-9a-f]{12}\..+")
_LOCK, _FILLING = ".lock", ".filling"
_DAY = 24 * 3600


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A hidden path beside `target` to write a file or folder at. It becomes `target` only on success."""
    draft = _draft_of(target)
    try:
        yield draft
        _patiently(lambda: draft.replace(target))
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def _patiently(action: Callable[[], T]) -> T:
    """On Windows, a file cannot be replaced while someone reads it, nor opened while it is being replaced."""
    for pause in (0.005, 0.02, 0.05, 0.1, 0.3, 0.5):
        try:
            return action()
        except PermissionError:
            time.sleep(pause)
    return action()


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """As `atomically`, for a folder that takes long to fill. It first deletes what killed writers left.

    A draft holds a lock while it is being filled, so that no one else takes it for abandoned.
    """
    for path in target.parent.glob(".*/"):
        with suppress(FileNotFoundError):
            if _DRAFT.fullmatch(path.name) and _is_abandoned(path):
                shutil.rmtree(path, ignore_errors=True)
    with atomically(target) as draft:
        draft.mkdir()
        with FileLock(draft / _LOCK):
            (draft / _FILLING).touch()
            yield draft
            (draft / _FILLING).unlink()
        (draft / _LOCK).unlink(missing_ok=True)


def _is_abandoned(draft: Path) -> bool:
    if (draft / _FILLING).exists():
        return not is_held(draft / _LOCK) and (draft / _FILLING).exists()
    return time.time() - draft.stat().st_mtime > _DAY


def discard(folder: Path) -> None:
    """Delete a folder. It is hidden first, so that no one sees half of it."""
    shutil.rmtree(folder.rename(_draft_of(folder)), ignore_errors=True)


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{uuid.uuid4().hex[:12]}.{target.name}")


def write_json(path: Path, document: Any) -> None:
    with atomically(path) as draft:
        draft.write_text(json.dumps(document, indent=1), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(_patiently(path.read_bytes))


def short_hash(document: Any) -> str:
    """A name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:20]


def sampled_digest(path: Path) -> str:
    """Names a file of any size by its length, and by up to 4 MB from all along it."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, max(2**16, size // 64)):
            file.seek(start)
            digest.update(file.read(2**16))
    return short_hash([size, digest.hexdigest()])


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def stamp(status: os.stat_result) -> str:
    """Changes whenever the file may have. A copy over a file can change its ctime alone."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
