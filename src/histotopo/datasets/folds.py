"""BreaKHis's official folds: files of lines such as `SOB_B_A-14-22549AB-100-001.png|100|1|train`."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from histotopo.datasets.file_list import Skipped
from histotopo.datasets.public_names import parse_breakhis
from histotopo.errors import InputError

COLUMN = "official_fold"
_LINE = re.compile(r"^(SOB_[^|]+)\|\d+\|(\d+)\|(train|test)\s*$", re.MULTILINE)


def fold_files(path: Path) -> list[Path]:
    """The path itself, or the text files in it, if they are fold files."""
    candidates = sorted(path.glob("*.txt")) if path.is_dir() else [path]
    return [each for each in candidates if each.is_file() and _is_fold_file(each)]


def require_fold_files(path: Path) -> list[Path]:
    if not (found := fold_files(path)):
        raise InputError(f"{path} holds none of BreaKHis's fold files, such as dsfold1.txt.")
    return found


def found_in(root: Path, skipped: Sequence[Skipped]) -> list[Path]:
    return [
        each for name, _ in skipped if re.search(r"fold\d\.txt$", name) for each in fold_files(root / name)
    ]


def read_folds(files: Sequence[Path], names: Sequence[str]) -> pd.DataFrame:
    """A column for each fold, with each image's side in it."""
    ids = pd.Series([parsed.id if (parsed := parse_breakhis(name)) else None for name in names], dtype="str")
    sides: dict[str, dict[str, str]] = {}
    for file in files:
        for name, fold, side in _LINE.findall(file.read_text("utf-8-sig", "replace")):
            sides.setdefault(COLUMN + fold, {})[name.upper().removesuffix(".PNG")] = side
    table = pd.DataFrame({column: ids.map(sides[column]) for column in sorted(sides)}, dtype="str")
    if not table.count().any():
        raise InputError(f"{files[0]} names none of this dataset's images. Fold files are for BreaKHis.")
    return table


def _is_fold_file(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_LINE.match(file.readline(200)))
