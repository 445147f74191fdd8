"""From a folder, and whatever tables go with it, to a dataset. No image is opened, and nothing is written."""

import os
from pathlib import Path

import pandas as pd

from histotopo.datasets import folds as official
from histotopo.datasets import tiles
from histotopo.datasets.clinical import join_clinical
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.file_list import list_images
from histotopo.datasets.labels import Matching, match_labels, match_tile_labels
from histotopo.datasets.layouts import CLASS_FOLDERS, NO_LABELS, Layout, read_layout
from histotopo.datasets.levels import parse_roles
from histotopo.datasets.patients import STAND_IN, with_one_id_each
from histotopo.datasets.patterns import read_names
from histotopo.datasets.public_names import BREAKHIS
from histotopo.datasets.selection import Selection, Source
from histotopo.errors import InputError


def open_selection(selection: Selection) -> Dataset:
    return open_source(selection.source).chosen_as(selection)


def open_source(source: Source) -> Dataset:
    root = Path(source.path)
    files, tiled = tiles.with_tiles_apart(root, list_images(root))
    names = files.names
    labels, folds = (path and Path(path) for path in (source.labels, source.folds))
    if labels and official.fold_files(labels):
        labels, folds = None, labels
    stated, matching = _stated(source, labels or None, names, tiled)
    roles = None if source.levels is None else parse_roles(source.levels)
    layout = tiled or read_layout(names, roles, "label" in stated)
    # What the user states outranks folders and file names, and is never mixed with them.
    replaced = [name for name, role in (("subtype", "label"), (STAND_IN, "patient")) if role in stated]
    table = layout.table.drop(columns=replaced, errors="ignore").assign(**stated)
    fold_files = official.require_fold_files(folds) if folds else official.found_in(root, files.skipped)
    if fold_files and (folds or layout.name == BREAKHIS):
        table = table.assign(**official.read_folds(fold_files, names))
    prefix = os.path.join(root, "")  # noqa: PTH118 (a Path per file would double the listing's time)
    table = with_one_id_each(table.assign(name=names, stamp=files.stamps))
    table.insert(0, "path", [prefix + name.replace("/", os.sep) for name in names])
    if source.bits:
        table["bits"] = source.bits
    table, notes = join_clinical(table, Path(source.clinical)) if source.clinical else (table, [])
    used = {*fold_files, *map(Path, source.paths)}
    skipped = tuple(each for each in files.skipped if root / each.name not in used)
    title = layout.name
    if "label" in stated and title in (NO_LABELS, CLASS_FOLDERS):
        title = "Label table" if matching and "label" in matching.columns else "Labels in file names"
    return Dataset(Selection(source), title, table, layout.levels, skipped, matching, tuple(notes))


def _stated(
    source: Source, labels: Path | None, names: list[str], tiled: Layout | None
) -> tuple[pd.DataFrame, Matching | None]:
    """What the label table and the pattern say of each file."""
    root, matching = Path(source.path), None
    if labels is None:
        if source.columns:
            raise InputError("Columns were named, but no label table. Give one with --labels.")
        stated = pd.DataFrame(index=range(len(names)))
    elif tiled:
        stated, matching = match_tile_labels(labels, names, tiled.table["slide"], source.columns, root)
    else:
        stated, matching = match_labels(labels, names, source.columns, root)
    if source.pattern:
        stated = stated.join(read_names(names, source.pattern).drop(columns=stated.columns, errors="ignore"))
    return stated, matching
