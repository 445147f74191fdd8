"""Finding a table's header, and which of its columns is which."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import pandas as pd

from histotopo.datasets.file_list import stamp
from histotopo.datasets.sheets import Grid, read_grids
from histotopo.errors import InputError, require_choice

_SLIDE = "slide slideid slidename slideno slidenr slidenumber slidebarcode wsi wsiid"
# For each role, its usual names. Those of an earlier group win; two of one group are ambiguous.
_USUAL = {
    "file": (
        "path filepath imagepath imgpath relativepath relpath fullpath",
        "file filename fname imagefile imagefilename imagename imgname tilename tilefile fileid",
        "image img imageid imgid tile tileid patch patchid picture",
        "name",
        "slide slideid slidename slidefile wsi id",
    ),
    "label": (
        "label labels class classname classlabel diagnosis dx category target groundtruth",
        "subtype grade type tissue tissuetype tumortype tumourtype histology",
    ),
    "patient": (
        "patient patientid patientno patientnr patientnum patientnumber patientcode patid patno patnr ptid "
        "pid mrn subject subjectid participant participantid donor donorid bcrpatientbarcode "
        "patientbarcode",
        "case caseid caseno casenr casenum casenumber casecode casesubmitterid",
        _SLIDE,
    ),
    "magnification": ("magnification mag zoom objective objectivepower power",),
    "split": ("split datasplit set subset partition traintest", "fold grp"),
}
ROLES = tuple(_USUAL)
_HEADER_WITHIN = 30  # rows that hold anything

Columns = str | Mapping[str, str] | None


@dataclass(frozen=True, eq=False)
class LabelTable:
    rows: pd.DataFrame  # text under the header's names; the index is the row's number in the file
    columns: dict[str, str]  # for each role that was found, its column


class UnclearColumns(InputError):
    """The user can settle it by naming the columns."""

    def __init__(
        self, problem: str, roles: Sequence[str], header: Sequence[str], found: Mapping[str, str]
    ) -> None:
        self.problem, self.roles, self.header, self.found = problem, roles, list(header), dict(found)
        super().__init__(
            f"{problem} Its columns are: {', '.join(header)}. Say which it is, as in --columns "
            f"{roles[0]}=NAME"
        )


def parse_columns(columns: Columns) -> dict[str, str]:
    """An empty name, or "none", says that no column has that role.

    >>> parse_columns("Class=Grade, final,patient=")
    {'label': 'Grade, final', 'patient': ''}
    """
    if isinstance(columns, str):
        pairs = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", columns)]
        columns = {role: name for role, _, name in pairs}
    named = {
        role.strip().lower().replace("class", "label"): ""
        if (name or "").strip().lower() in ("none", "(none)")
        else (name or "").strip()
        for role, name in (columns or {}).items()
    }
    for role in named:
        require_choice("kind of column", role, ROLES)
    return named


def columns_as_text(columns: Columns) -> str | None:
    return ",".join(f"{role}={name}" for role, name in parse_columns(columns).items()) or None


def read_table(path: Path, columns: Columns = None, key: str = "file") -> LabelTable:
    """`key` is what a row is about: a "file", or a "patient"."""
    changed = stamp(path.stat()) if path.exists() else ""
    return _read(path, changed, tuple(parse_columns(columns).items()), key)


def slide_column(table: LabelTable) -> str | None:
    others = [name for name in table.rows.columns if name != table.columns["file"]]
    return next(iter(_called(_SLIDE.split(), others)), None)


@lru_cache(maxsize=4)
def _read(path: Path, stamp: str, columns: tuple[tuple[str, str], ...], key: str) -> LabelTable:
    rows = read_rows(path, filter(None, (named := dict(columns)).values()))
    return LabelTable(
        rows, _roles(rows, named, path.name) if key == "file" else _patient_roles(rows, path.name)
    )


def read_rows(path: Path, expected: Iterable[str] = ()) -> pd.DataFrame:
    """The text under a table's header. `expected` names help to find that."""
    grids, wanted = read_grids(path), set(map(_plain, expected))
    found = {name: _header(grid, wanted) for name, grid in grids.items() if any(map(any, grid))}
    if not found:
        raise InputError(f"The table {path.name} is empty.")
    best, *others = sorted(found, key=lambda name: found[name][0], reverse=True)
    if (
        others
        and found[others[0]][0][0] == found[best][0][0] > 1
        and path.suffix.lower().startswith((".xl", ".od"))
    ):
        raise InputError(
            f"{path.name} has labels on several sheets ({best}, {others[0]}). Save one as a file of its own."
        )
    return _below(grids[best], found[best][1], path.name)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"\(.*\)", "", name).casefold()) or name


def _header(grid: Grid, wanted: set[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest row looks like a header (usual names, then filled cells), and its place."""
    known = wanted | {name for groups in _USUAL.values() for group in groups for name in group.split()}
    filled = islice((index for index, row in enumerate(grid) if any(row)), _HEADER_WITHIN)
    scores = {
        index: (len(known.intersection(map(_plain, grid[index]))), sum(map(bool, grid[index])))
        for index in filled
    }

    def likelihood(index: int) -> tuple[bool, int, int]:
        names, cells = scores[index]
        return cells > 1, names, names or cells + (not grid[index][0])  # pandas leaves its index unnamed

    at = max(scores, key=likelihood)
    return scores[at], at


def _below(grid: Grid, at: int, file: str) -> pd.DataFrame:
    header = grid[at]
    body = {number: row for number, row in enumerate(grid[at + 1 :], at + 2) if any(row) and row != header}
    for number, row in body.items():
        if any(row[len(header) :]):
            raise InputError(
                f"Row {number} of {file} has more cells than the header. Put a value that holds the "
                "separator in quotes."
            )
    if not body:
        raise InputError(f"The table {file} has a header but no rows.")
    rows = pd.DataFrame(
        [row[: len(header)] + [""] * (len(header) - len(row)) for row in body.values()],
        list(body),
        dtype="str",
    )
    names = pd.Series([" ".join(name.split()) or f"column {index}" for index, name in enumerate(header, 1)])
    repeat = names.groupby(names).cumcount()
    rows.columns = names.where(repeat == 0, names + " (" + (repeat + 1).astype("str") + ")")
    rows = rows.replace("", None)
    return rows.loc[:, [bool(name) or bool(count) for name, count in zip(header, rows.count(), strict=True)]]


def _roles(rows: pd.DataFrame, named: dict[str, str], file: str) -> dict[str, str]:
    header, found, doubts = list(rows.columns), dict[str, str](), []
    for role, name in named.items():
        if name:
            if len(matches := _meant_by(name, header)) != 1:
                problem = f"In {file}, {name} could be {' or '.join(matches)}."
                problem = problem if matches else f"{file} has no column {name}."
                raise UnclearColumns(problem, [role], header, found)
            found[role] = matches[0]
    for role in (role for role in ROLES if role not in named):
        free = [name for name in header if name not in found.values()]
        matches = next(filter(None, (_called(group.split(), free) for group in _USUAL[role])), [])
        if not all(rows[name].equals(rows[matches[0]]) for name in matches):
            doubts.append((f"In {file}, the {role} could be {' or '.join(matches)}.", role))
        elif matches:
            found[role] = matches[0]
    if "file" not in found:
        doubts.append((f"No column of {file} is called file, image or path. It needs a header row.", "file"))
    elif len(found) == 1 and "label" not in named:
        doubts.append((f"No column of {file} is called label, class or diagnosis.", "label"))
    if doubts:
        raise UnclearColumns(doubts[0][0], [role for _, role in doubts], header, found)
    return found


def _patient_roles(rows: pd.DataFrame, file: str) -> dict[str, str]:
    """Where no column is named as patients' ids are, it is the first."""
    header, found = list(rows.columns), {}
    for role, groups in (("patient", (*_USUAL["patient"], "id")), ("label", _USUAL["label"])):
        matches = next(filter(None, (_called(group.split(), header) for group in groups)), [])
        if role == "patient" and len(matches) > 1:
            raise InputError(f"In {file}, the patient could be {' or '.join(matches)}. Rename one of them.")
        if len(matches) == 1:
            found[role] = matches[0]
    return {"patient": header[0]} | found


def _meant_by(name: str, header: Sequence[str]) -> list[str]:
    """Whatever the case and punctuation. What stands in brackets can be left out, but not replaced."""

    def with_brackets(text: str) -> str:
        return _plain(text.replace("(", ""))

    alike = [each for each in header if with_brackets(each) == with_brackets(name)]
    return [name] if name in header else alike or _called([with_brackets(name)], header)


def _called(names: Iterable[str], header: Sequence[str]) -> list[str]:
    wanted = set(names)
    return [name for name in header if _plain(name) in wanted]
