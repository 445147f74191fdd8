"""How files and measures are laid out in the cache. A key's first part carries its version."""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from histotopo.datasets.locations import Location
from histotopo.datasets.side_inputs import SIDE
from histotopo.files import short_hash
from histotopo.storage.cache import pack
from histotopo.topology.blocks import Measure
from histotopo.topology.sample import MASK


class FileRecord(NamedTuple):
    """What reading a file showed. It holds only while the file's stamp is the same."""

    stamp: str
    digest: str = ""
    width: int = 0
    height: int = 0
    problem: str = ""  # why it is skipped

    def encode(self) -> bytes:
        return json.dumps(self).encode()


def pixel_digest(rgb: np.ndarray) -> str:
    """Names a picture, whatever file holds it."""
    digest = hashlib.sha256(f"{rgb.shape}".encode())
    digest.update(np.ascontiguousarray(rgb).data)
    return digest.hexdigest()[:32]


def file_key(location: Location) -> str:
    return f"file4:{location.key}{location.side.get(MASK, '')}"  # an image with an empty mask is skipped


def decode_record(stored: bytes | None, stamp: str) -> FileRecord | None:
    record = stored and FileRecord(*json.loads(stored.decode()))
    return record if record and record.stamp == stamp else None


def identity(digest: str, side: Mapping[str, str], measure: Measure | None = None) -> str:
    """Names an image as a measure sees it: its pixels, and those of its side inputs that the measure uses."""
    used = [side[name] for name in (side if measure is None else measure.side_inputs) if name in side]
    return f"{digest}+{short_hash(used)}" if used else digest


def identities(table: pd.DataFrame, measure: Measure | None = None) -> list[str]:
    had = {name: name.removeprefix(SIDE) for name in table.columns.tolist() if name.startswith(SIDE)}
    if not any(measure is None or name in measure.side_inputs for name in had.values()):
        return table["digest"].tolist()
    sides = table[list(had)].rename(columns=had)
    kinds = sides.groupby(list(sides), sort=False, dropna=False)  # all the tiles of a cohort are of one
    endings = pd.array([identity("", side, measure) for side in kinds.head(1).to_dict("records")], "str")
    return (table["digest"] + endings.take(kinds.ngroup())).tolist()


def measure_key(digest: str, key: str) -> str:
    return f"{key}:{digest}"


def entry(digest: str, key: str, values: np.ndarray) -> tuple[str, bytes]:
    """The values, flat, then a letter for their type. Counts take 16 bits where they all fit."""
    counts = values.dtype.kind == "i"
    if counts and values.max(initial=0) < 2**16:
        values = values.astype(np.uint16)
    return measure_key(digest, key), pack(values.tobytes() + values.dtype.char.encode(), compress=counts)


def decode_values(stored: bytes) -> np.ndarray:
    return np.frombuffer(stored[:-1], chr(stored[-1]))
