"""Files that appear whole or not at all, names for them, and locks."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A hidden path beside `target` to write a file or folder at. It becomes `target` only on success."""
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}.{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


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
