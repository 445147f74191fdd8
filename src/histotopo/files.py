"""Files that appear whole or not at all, names for them, and locks."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

_DRAFT = re.compile(r"\.[0-9a-f]{12}\.(.+)")


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A hidden path beside `target` to write a file or folder at. It becomes `target` only on success."""
    draft = _draft_of(target)
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def sweep_drafts(folder: Path, abandoned: Callable[[str], bool]) -> None:
    """Delete the folders that killed writers left. `abandoned` is asked about each one's target's name."""
    for path in folder.glob(".*/"):
        if (draft := _DRAFT.fullmatch(path.name)) and abandoned(draft[1]):
            shutil.rmtree(path, ignore_errors=True)


def discard(folder: Path) -> None:
    """Delete a folder. It is hidden first, so that no one sees half of it."""
    shutil.rmtree(folder.rename(_draft_of(folder)), ignore_errors=True)


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{uuid.uuid4().hex[:12]}.{target.name}")


def write_json(path: Path, document: Any) -> None:
    with atomically(path) as draft:
        draft.write_text(json.dumps(document, indent=1), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def short_hash(document: Any) -> str:
    """A name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:20]


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
