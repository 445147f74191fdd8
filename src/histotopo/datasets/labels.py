"""Matching a label table's rows to files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd

from histotopo.datasets.columns import Columns, read_table, slide_column
from histotopo.datasets.conditions import NO_VALUE, NOT_KNOWN
from histotopo.datasets.levels import split_name, usual_magnification
from histotopo.datasets.patients import STAND_IN
from histotopo.errors import InputError
from histotopo.images.limits import without_suffix

EXTRA = "table:"  # before the names of a table's other columns, so that none can clash with ours


@dataclass(frozen=True)
class Matching:
    columns: dict[str, str]
    header: list[str]
    rows_without_file: list[str]
    files_without_row: list[str]
    conflicts: list[str]

    @property
    def problems(self) -> dict[str, list[str]]:
        lists = {
            "Rows without a file": self.rows_without_file,
            "Files without a row": self.files_without_row,
            "Files whose rows conflict": self.conflicts,
        }
        return {title: found for title, found in lists.items() if found}


class NamesNoFile(InputError):
    """The table is about other files."""


def match_tile_labels(
    path: Path, names: Sequence[str], slides: pd.Series, columns: Columns, root: Path
) -> tuple[pd.DataFrame, Matching]:
    """A table may name the tiles, or their slides."""
    try:
        stated, matching = match_labels(path, names, columns, root)
    except NamesNoFile:
        places, distinct = pd.factorize(slides)
        stated, matching = match_labels(path, distinct.tolist(), columns, root)
        # A slide's own magnification is not its tiles'.
        stated = stated.drop(columns="magnification", errors="ignore").iloc[places].reset_index(drop=True)
    return stated.drop(columns="slide", errors="ignore"), matching


def match_labels(
    path: Path, names: Sequence[str], columns: Columns, root: Path
) -> tuple[pd.DataFrame, Matching]:
    """What the table says of each file below `root`. Where a file's rows conflict, that value is missing."""
    table = read_table(path, columns)
    chosen = dict(table.columns)
    cells = table.rows[chosen.pop("file")]
    if slides := slide_column(table):
        chosen["slide"] = slides
    values = tidied(
        pd.DataFrame({role: table.rows[name] for role, name in chosen.items()}, index=cells.index)
    )
    extras = tidied(table.rows.drop(columns=list(set(table.columns.values()))).add_prefix(EXTRA))
    finder, places, lost = (
        _Finder(names, root, zeros_kept=cells.str.contains(r"(?:^|[/\\])0\d").any()),
        {},
        [],
    )
    for number, cell in cells.fillna("").items():
        found = finder.find(cell) or finder.find(_essence(cell))
        if len(found) > 1:
            raise InputError(
                f"Row {number} of {path.name} names {cell}, which could be {names[found[0]]} or "
                f"{names[found[1]]}. Give such files with their folder and extension."
            )
        if found:
            places[number] = found[0]
        else:
            lost.append(f"row {number}: {cell or 'no name'}")
    if not places:
        raise NamesNoFile(
            f"The column {table.columns['file']} of {path.name} names none of the files ({lost[0]}; the "
            f"first file is {names[0]}). Check the folder, or name the column, as in --columns file=NAME"
        )
    by_file = values.join(extras).loc[list(places)].groupby(list(places.values()))
    disputed = by_file.nunique() > 1
    conflicts = [
        f"{names[place]}: the rows differ in {', '.join(row.index[row])}"
        for place, row in disputed[values.columns][disputed[values.columns].any(axis=1)].iterrows()
    ]
    stated = by_file.first().mask(disputed)
    unnamed = [names[place] for place in pd.RangeIndex(len(names)).difference(stated.index)]
    matching = Matching(table.columns, list(table.rows.columns), lost, unnamed, conflicts)
    stated = stated.reindex(range(len(names)))
    return stated.assign(**{STAND_IN: True}) if slides and slides == chosen.get(
        "patient"
    ) else stated, matching


def tidied(values: pd.DataFrame) -> pd.DataFrame:
    """One spelling for values that differ only in letter case, spacing or a number's ".0": the commonest.

    Words for "no value" become missing. A column's name is its role, or starts with EXTRA.
    """
    columns = {}
    for role, column in values.items():
        column = column.astype("str").str.replace(r"\s+", " ", regex=True)
        column = column.mask(column.str.casefold().isin(_no_values(str(role), column)))
        if role in ("magnification", "split"):
            usual = usual_magnification if role == "magnification" else lambda text: split_name(text) or text
            column = column.map({text: usual(text) for text in column.dropna().unique()}).astype("str")
        spellings = column.value_counts().sort_index().sort_values(kind="stable").index.tolist()
        commonest = {_essence(text): text for text in spellings}
        if len(commonest) < len(spellings):
            column = column.map({text: commonest[_essence(text)] for text in spellings}).astype("str")
        columns[role] = column
    return pd.DataFrame(columns, index=values.index)


def _no_values(role: str, column: pd.Series) -> Sequence[str]:
    """A lone "-" can be a class, or a result."""
    if role == "label":
        return NO_VALUE
    if role.startswith(EXTRA):
        return NOT_KNOWN
    # NA can be someone's initials, but hardly of one who has twice as many rows as anyone else.
    is_na = column.str.casefold() == "na"
    initials = role == "patient" and is_na.sum() <= 2 * column[~is_na].value_counts().max()
    return [word for word in (*NOT_KNOWN, "-") if not (initials and word == "na")]


def _essence(text: str) -> str:
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text.casefold()


def _parts(text: str) -> list[str]:
    parts = unicodedata.normalize("NFC", text).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".")]


def _unpadded(key: tuple[str, ...]) -> tuple[str, ...]:
    return (key[0].lstrip("0") or "0",)


class _Finder:
    """Files by path, name or stem. Of files with one name, the one whose folders agree furthest."""

    def __init__(self, names: Sequence[str], root: Path, zeros_kept: bool) -> None:
        """Unless the table shows `zeros_kept`, a spreadsheet may have turned its 007 into 7."""
        above = _parts(str(root))
        self.paths = [above + _parts(name) for name in names]
        self.by_ending: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.depths = [name.count("/") + 1 for name in names]
        for place, path in enumerate(self.paths):
            key = self._key(path)
            for length in range(1, self.depths[place] + 1):
                self.by_ending[key[-length:]].append(place)
        # UBC-OCEAN's table names its thumbnails without this ending.
        for key in [key for key in self.by_ending if key[-1].endswith("_thumbnail")]:
            self.by_ending.setdefault((*key[:-1], key[-1].removesuffix("_thumbnail")), self.by_ending[key])
        padded = [key for key in self.by_ending if len(key) == 1 and re.fullmatch(r"0[0-9]+", key[0])]
        for number, keys in groupby(sorted(padded, key=_unpadded), _unpadded) if not zeros_kept else ():
            self.by_ending.setdefault(number, [place for key in keys for place in self.by_ending[key]])

    @staticmethod
    def _key(parts: list[str]) -> tuple[str, ...]:
        *folders, name = (part.casefold() for part in parts)
        return (*folders, without_suffix(name))

    def find(self, cell: str) -> list[int]:
        if not (parts := _parts(cell)):
            return []
        key = self._key(parts)
        for length in range(len(key), 0, -1):
            # A row that names another folder is about another file: the folders must agree as far as both go.
            found = [
                place
                for place in self.by_ending.get(key[-length:], ())
                if length in (len(key), self.depths[place])
            ]
            if found:
                break
        for closer in (
            lambda place: self.depths[place] == len(parts),
            lambda place: self.paths[place][-1].casefold() == parts[-1].casefold(),
            lambda place: self.paths[place][-len(parts) :] == parts,
        ):
            found = list(filter(closer, found)) or found if len(found) > 1 else found
        return found
