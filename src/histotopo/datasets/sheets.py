"""A CSV, TSV or Excel file as grids of text."""

import csv
import io
import re
import unicodedata
from pathlib import Path
from typing import Any

from histotopo.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 500 * 2**20
_FAILED_FORMULA = re.compile(r"#(N/[ABD]|NV|[A-Z/0]+[!?])")  # in English, and most other languages
_END = "end"

Grid = list[list[str]]


def read_grids(path: Path) -> dict[str, Grid]:
    """By name, each sheet of a workbook; or each way to read a text file, one for each separator."""
    if not path.is_file():
        raise InputError(f"The table {path} {'is a folder' if path.exists() else 'does not exist'}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The table {path} is larger than {MAX_BYTES // 2**20} MB.")
    grids = _sheets(path) if path.suffix.lower() in SUFFIXES[3:] else _separated(path)
    return {name: [[_clean(cell) for cell in row] for row in grid] for name, grid in grids.items()}


def _clean(cell: object) -> str:
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")
    return "" if "#" in text and _FAILED_FORMULA.fullmatch(text.strip()) else text.strip()


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    merges = path.suffix.lower() != ".ods"  # calamine cannot tell that format's
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV."
        ) from error
    grids = {}
    for sheet in sheets:
        grid = grids[sheet.name] = sheet.to_python(skip_empty_area=False)
        # A cell that is merged down several rows, such as one patient's, holds for each of them.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
            for row in grid[top + 1 : bottom + 1]:
                row[left : left + 1] = grid[top][left : left + 1]
    return grids


def _separated(path: Path) -> dict[str, Grid]:
    from ftfy import guess_bytes

    if "\0" in (text := guess_bytes(path.read_bytes())[0].removeprefix("\ufeff")):
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8, or as .xlsx.")
    separators = [each for each in ",\t;|" if each in text] or [","]
    try:
        return {each: _rows(text, each, path) for each in separators}
    except csv.Error as error:
        raise InputError(
            f"{path} cannot be read as a table ({error}). Look for a quote that is never closed."
        ) from error


def _rows(text: str, separator: str, path: Path) -> Grid:
    # A quote that is never closed takes in the rest of the file, and with it this last line.
    lines = io.StringIO(f"{text}\n{_END}", newline="")
    *rows, last = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    if last != [_END]:
        raise InputError(f"Row {len(rows) + 1} of {path.name} opens a quote that is never closed.")
    return rows
