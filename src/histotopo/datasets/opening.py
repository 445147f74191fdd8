"""From a folder, and whatever tables go with it, to a dataset. No image is opened, and the folder is never
written to."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from histotopo.datasets import folds as official
from histotopo.datasets import tiles
from histotopo.datasets.clinical import join_clinical
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.file_list import Skipped
from histotopo.datasets.labels import Matching, match_labels, match_tile_labels
from histotopo.datasets.layouts import CLASS_FOLDERS, NO_LABELS, Layout, read_layout
from histotopo.datasets.levels import parse_roles
from histotopo.datasets.mask_pairs import without_masks
from histotopo.datasets.patients import STAND_IN, with_one_id_each
from histotopo.datasets.patterns import read_names
from histotopo.datasets.public_names import BREAKHIS
from histotopo.datasets.selection import Selection, Source
from histotopo.datasets.side_inputs import OPTIONS, SIDE
from histotopo.datasets.slide_folder import SLIDES, is_slide, list_files, tiles_in_place, with_annotations
from histotopo.datasets.slide_plan import annotation_files, ubc_table
from histotopo.errors import InputError
from histotopo.images.limits import SUFFIXES
from histotopo.progress import Progress, silent
from histotopo.storage.cache import Cache
from histotopo.words import plural


def open_selection(selection: Selection, progress: Progress = silent) -> Dataset:
    return open_source(selection.source, progress).chosen_as(selection)


def open_source(source: Source, progress: Progress = silent) -> Dataset:
    """Whole slides are looked over for their tissue, the first time."""
    files, are_slides = list_files(source)
    root = Path(source.path).parent if Path(source.path).is_file() else Path(source.path)
    files, tiled = (files, None) if are_slides else tiles.with_tiles_apart(root, files)
    files, masks_seen = (files, 0) if are_slides or tiled else without_masks(files, source)
    names = files.names
    labels, folds = (path and Path(path) for path in (source.labels, source.folds))
    if labels and official.fold_files(labels):
        labels, folds = None, labels
    stated, matching = _stated(
        source, root, labels or (ubc_table(root) if are_slides else None), names, tiled
    )
    roles = None if source.levels is None else parse_roles(source.levels)
    layout = tiled or read_layout(names, roles, "label" in stated or _one_in_each_folder(names, are_slides))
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
    title, slides, skipped = layout.name, layout.slides, files.skipped
    if "label" in stated and title in (NO_LABELS, CLASS_FOLDERS):
        title = "Label table" if matching and "label" in matching.columns else "Labels in file names"
    if are_slides:
        with Cache():
            table, slides, unread = tiles_in_place(table, source, progress)
        title, skipped = SLIDES, sorted(skipped + unread)
    elif passed_over := sum(
        is_slide(Path(name)) for name, _ in skipped if not name.lower().endswith(SUFFIXES)
    ):
        notes.append(
            f"Whole slides among its images are skipped: {passed_over:,}. Read them with --whole-slides"
        )
    if tiled and source.annotations:
        found = annotation_files(source.annotations, list(slides))
        slides = {
            name: replace(slides[name], annotations=tiles.path_or_none(file))
            for name, file in zip(slides, found, strict=True)
        }
    used = {
        *fold_files,
        *map(Path, source.paths),
        *(Path(each.annotations or "") for each in slides.values()),
    }
    skipped = [each for each in skipped if root / each.name not in used]
    table, lacking = _with_side_inputs(with_annotations(table, slides), source, slides)
    skipped = sorted(skipped + lacking)
    if masks_seen:
        notes.append(f"Taken for masks of its images, and not for images: {plural(masks_seen, 'file')}.")
    return Dataset(
        Selection(source), title, table, layout.levels, tuple(skipped), matching, tuple(notes), slides=slides
    )


def _with_side_inputs(
    table: pd.DataFrame, source: Source, slides: dict[str, tiles.Slide]
) -> tuple[pd.DataFrame, list[Skipped]]:
    """An image that lacks one is skipped. A tile's scale is known."""
    columns, skipped = source.side_inputs.columns(table["name"].tolist()), []
    if slides and "microns" not in columns:
        scales = {
            name: f"{10 / float(each.magnification.removesuffix('X')):g}" for name, each in slides.items()
        }
        columns["microns"] = table["slide"].map(scales)
    table = table.assign(
        **{SIDE + name: pd.Series(values, table.index, "str") for name, values in sorted(columns.items())}
    )
    for name in columns:
        if (lacking := table[SIDE + name].isna()).all():
            raise InputError(
                f"None of the {OPTIONS[name]} is named as an image is, such as {table['name'].iloc[0]}."
            )
        skipped += [Skipped(each, f"it is not among the {OPTIONS[name]}") for each in table["name"][lacking]]
        table = table[~lacking].reset_index(drop=True) if lacking.any() else table
    return table, skipped


def _one_in_each_folder(names: list[str], are_slides: bool) -> bool:
    """Archives give each slide a folder of its own, and those are no classes."""
    return are_slides and len({name.rpartition("/")[0] for name in names}) == len(names) > 2


def _stated(
    source: Source, root: Path, labels: Path | None, names: list[str], tiled: Layout | None
) -> tuple[pd.DataFrame, Matching | None]:
    """What the label table and the pattern say of each file."""
    matching = None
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
