"""A CSV, TSV or Excel file as grids of text."""

import csv
import io
import unicodedata
from pathlib import Path

from histotopo.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 500 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that spreadsheets save in
_END = "end"

Grid = list[list[str]]


def read_grids(path: Path) -> dict[str, Grid]:
    """By name, each sheet of a workbook; or each way to read a text file, one for each separator."""
    if not path.is_file():
        raise InputError(f"The label table {path} {'is a folder' if path.exists() else 'does not exist'}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The label table {path} is larger than {MAX_BYTES // 2**20} MB.")
    grids = _sheets(path) if path.suffix.lower() in SUFFIXES[3:] else _separated(path)
    return {name: [[_clean(cell) for cell in row] for row in grid] for name, grid in grids.items()}


def _clean(cell: object) -> str:
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return (
        text.strip() if text.isascii() else unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")
    )


def _sheets(path: Path) -> dict[str, Grid]:
    import pandas as pd

    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except Exception as error:  # calamine raises several kinds of its own
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV."
        ) from error
    return {name: sheet.to_numpy().tolist() for name, sheet in sheets.items()}


def _separated(path: Path) -> dict[str, Grid]:
    from charset_normalizer import from_bytes

    decoded = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1.0).best()
    if decoded is None or "\0" in (text := str(decoded)):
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
