"""What can come with an image besides its pixels: a mask, its cells, its scale, or an embedding of the
user's.

In a dataset's table, each is a column of text that says where it is, and changes when it does.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from histotopo.datasets.side_files import TABLES, rows_by_image
from histotopo.errors import InputError
from histotopo.files import stamp
from histotopo.images.limits import SUFFIXES, without_suffix
from histotopo.topology.sample import CELLS, MASK

SIDE = "side:"  # before the names of these columns
OPTIONS = {MASK: "masks", CELLS: "cells", "microns": "microns", "embeddings": "embeddings"}
# What a file's name has, after its image's, and what such a folder is called.
MASK_ENDING = r"[-_. ](masks?|anno(tations?)?|seg(mentation)?|gt|labels?)"
MASK_FOLDER = r"(masks?|label(s|col)?|anno(tations?)?|seg(mentations?)?|gt|ground[-_ ]?truths?)"
_CELL_ENDING = rf"({MASK_ENDING}|[-_. ](cells|nuclei|detections|measurements|gt_class_coords))"


@dataclass(frozen=True)
class SideInputs:
    """As the user gives them: paths; or for images that are at hand, a list with a value for each."""

    masks: Any = None
    cells: Any = None
    microns: float | None = None
    embeddings: Any = None

    def __post_init__(self) -> None:
        if self.microns is not None and not 0.05 <= self.microns <= 10:
            raise InputError(f"A pixel takes 0.05 to 10 microns; got {self.microns:g}.")

    def columns(self, names: Sequence[str]) -> dict[str, list[str | None]]:
        """For each that is given as a path or a number, its text for each image; None where an image has
        none."""
        found: dict[str, list[str | None]] = {}
        for name, option in OPTIONS.items():
            given = getattr(self, option)
            if name == "microns" and given is not None:
                found[name] = [f"{given:g}"] * len(names)
            elif isinstance(given, str | Path):
                found[name] = _located(name, Path(given).expanduser().resolve(), names)
        return found


NO_SIDE_INPUTS = SideInputs()


def _located(kind: str, path: Path, names: Sequence[str]) -> list[str | None]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        suffixes = (*SUFFIXES, ".npy") + ((*TABLES, ".geojson", ".json") if kind == CELLS else ())
        files = [each for each in sorted(path.rglob("[!.]*")) if each.name.lower().endswith(suffixes)]
        keys = [each.relative_to(path).with_suffix("").as_posix() for each in files]
        places = matched(names, keys, _CELL_ENDING if kind == CELLS else MASK_ENDING)
        return [None if at is None else f"{stamp(files[at].stat())}||{files[at]}" for at in places]
    seen = stamp(path.stat())
    if (
        kind == MASK
        or not path.name.lower().endswith(TABLES)
        or (keys := list(rows_by_image(path, seen, kind))) == [""]
    ):
        if len(names) > 1:
            raise InputError(
                f"{path.name} is of one image. Give a folder of such files, named as their images are."
            )
        return [f"{seen}||{path}"]
    places = matched(names, [without_suffix(each) for each in keys], "")
    return [None if at is None else f"{seen}|{at}|{path}" for at in places]


def matched(names: Sequence[str], keys: Sequence[str], ending: str) -> list[int | None]:
    """For each image, the key with its stem, or its stem and `ending`. Of several, the one whose folders
    agree."""
    by_stem = defaultdict(list)
    for place, key in enumerate(keys):
        *folders, stem = key.replace("\\", "/").casefold().split("/")
        for each in {stem, re.sub(f"{ending}$", "", stem)}:
            by_stem[each].append((place, set(folders), each != stem))
    found: list[int | None] = []
    for name in names:
        *folders, stem = without_suffix(name).casefold().split("/")
        ranked = sorted((-len(own & set(folders)), -ended, place) for place, own, ended in by_stem[stem])
        if len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]:
            raise InputError(
                f"{name} could go with {keys[ranked[0][2]]} or {keys[ranked[1][2]]}. Keep one of them."
            )
        found.append(ranked[0][2] if ranked else None)
    return found
