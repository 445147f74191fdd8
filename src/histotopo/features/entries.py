"""How files and level counts are laid out in the cache. A key's first part carries its version."""

import hashlib
import json
from typing import NamedTuple

import numpy as np

from histotopo.topology.recipe import Filtration


class FileRecord(NamedTuple):
    """What reading a file showed. It holds only while the file's stamp is the same."""

    stamp: str
    digest: str = ""
    width: int = 0
    height: int = 0
    problem: str = ""  # why it is skipped

    def encode(self) -> bytes:
        return json.dumps(self).encode()


def content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_key(path: str) -> str:
    return f"file1:{path}"


def decode_record(stored: bytes | None, stamp: str) -> FileRecord | None:
    record = stored and FileRecord(*json.loads(stored.decode()))
    return record if record and record.stamp == stamp else None


def counts_key(digest: str, filtration_key: str) -> str:
    return f"counts1:{filtration_key}:{digest}"


def counts_shape(filtration: Filtration) -> tuple[int, int]:
    return 3 + filtration.b0_deaths, 256


def encode_counts(counts: np.ndarray) -> bytes:
    """16 bits a count where they all fit, which is nearly always, and else 32. The length tells which."""
    return counts.astype("<u2" if counts.max() < 2**16 else "<i4").tobytes()


def decode_counts(stored: bytes, size: int) -> np.ndarray:
    return np.frombuffer(stored, "<u2" if len(stored) == 2 * size else "<i4")
