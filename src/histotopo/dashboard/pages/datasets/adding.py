"""Dialogs that add a dataset, or change how one is read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from histotopo.dashboard.pages.datasets import contents
from histotopo.dashboard.server import access
from histotopo.dashboard.widgets import job_panels, navigation, score_panels
from histotopo.dashboard.widgets.dialogs import dialog
from histotopo.dashboard.widgets.pickers import (
    ON_THE_HOST,
    choose_columns,
    choose_folder,
    choose_table,
    choose_tiling,
)
from histotopo.dashboard.widgets.text import for_page, plain
from histotopo.dashboard.widgets.view import listed
from histotopo.datasets import public_names, sheets
from histotopo.datasets.archives import MAX_UNPACKED_BYTES
from histotopo.datasets.folds import fold_files
from histotopo.datasets.levels import ROLES, AmbiguousLevels, Level
from histotopo.datasets.patients import patient_noun
from histotopo.datasets.public import PUBLIC, UBC_OCEAN
from histotopo.datasets.selection import Source, folder_path
from histotopo.evaluation.splits import FOLD_COLUMN
from histotopo.images.limits import SUFFIXES
from histotopo.jobs.requests import download_job
from histotopo.words import plural
from histotopo.workspace.imports import store_images
from histotopo.workspace.registry import MAX_NAME, Entry, add_entry, change_entry, entry_for


@dialog("Add a dataset", "medium")
def add_dataset() -> None:
    access.require_owner()
    way = st.segmented_control(
        "From",
        ["A folder", "An upload", "A download"],
        default="A folder",
        required=True,
        label_visibility="collapsed",
    )
    if way == "A download":
        _download()
        return
    with st.container():  # so that what follows keeps its place, and its state
        path = choose_folder("Folder", "add") if way == "A folder" else _upload()
    if not path:
        st.caption(
            "BreaKHis, the UBC-OCEAN tiles, Kather 2016, class folders, or any images with a table of "
            "labels. Or a folder of whole slides, which are read in place."
        )
        return
    if (entry := entry_for(Source(path))).id:
        st.info(
            f"This folder is already listed, as {plain(entry.name)}. To read it another way, open it and "
            "change it."
        )
        if st.button("Open it", type="primary"):
            navigation.open_dataset(entry.id)
        return
    source = _describe(Source(path))
    name = st.text_input("Name", placeholder="The folder's name", max_chars=MAX_NAME)
    if st.button("Add", type="primary", disabled=source is None) and source:
        navigation.open_dataset(add_entry(source, name).id)


@dialog("Rename or change this dataset", "medium")
def edit_dataset(entry: Entry) -> None:
    access.require_owner()
    name = st.text_input("Name", entry.name, max_chars=MAX_NAME)
    source = _describe(
        replace(entry.source, path=st.text_input("Folder", entry.source.path, help=ON_THE_HOST))
    )
    if st.button("Save", type="primary", disabled=source is None) and source:
        change_entry(entry.id, lambda stored: replace(stored.moved(source), name=name))
        st.rerun()


def _upload() -> str:
    about = f"Images, or a zip that unpacks to at most {MAX_UNPACKED_BYTES // 2**30} GB. They are stored."
    files = st.file_uploader(about, [*SUFFIXES, ".zip"], accept_multiple_files=True)
    stored, key = st.session_state.setdefault("stored-uploads", {}), tuple(file.file_id for file in files)
    if files and key not in stored and st.button("Continue", type="primary"):
        with st.spinner("Unpacking"):
            stored[key] = str(store_images([(file.name, file) for file in files]))
    return stored.get(key, "")


@st.fragment(run_every=1)  # a job's end does not run a dialog again
def _download() -> None:
    for name, public in PUBLIC.items():
        with st.container(border=True):
            st.write(plain(public.notice))
            job = download_job(name)
            if (done := job.status().result) and Path(done["path"]).exists():
                if st.button(f"Open {public.title}", type="primary"):
                    navigation.open_dataset(add_entry(Source(done["path"])).id)
            else:
                job_panels.offer(job, f"Download {public.title}")
    st.caption(plain(UBC_OCEAN))


def _describe(source: Source) -> Source | None:
    """Show what was found, and let the user change how it is read. None until that is clear."""
    with st.expander(
        "Labels from a spreadsheet, file names or fold files",
        expanded=bool(source.labels or source.pattern or source.folds),
    ):
        table = choose_table("Label table", source.labels, "dataset")
        named, clear = None, True
        if table and not fold_files(folder_path(table)):
            named, clear = choose_columns(table, source.columns if table == source.labels else None)
        about = "`{patient}`, `{class}`, `{magnification}` and `{split}` name its parts, and `*` skips one."
        pattern = st.text_input(
            "File name pattern", source.pattern or "", placeholder="{patient}_{class}_*", help=about
        )
        folds = st.text_input(
            "BreaKHis's fold files", source.folds or "", placeholder="Their folder, if it is elsewhere"
        )
    with st.expander("A table of patients, and the bit depth", expanded=bool(source.clinical or source.bits)):
        joined = st.toggle("Join a table that has a row for each patient", bool(source.clinical))
        clinical = choose_table("Clinical table", source.clinical, "clinical") if joined else None
        about = "For 16-bit files that do not say how many of their bits the camera used."
        bits = st.number_input("Bit depth", 8, 16, source.bits, placeholder="As the files state", help=about)
    if not clear:
        return None
    source = _slide_options(_side_inputs(replace(source, clinical=clinical, bits=bits)))
    source = replace(
        source, labels=table, columns=named, pattern=pattern.strip() or None, folds=folds.strip() or None
    )
    try:
        with st.spinner("Listing the files. On new slides, this finds the tissue first."):
            dataset = listed(source)
        levels = () if dataset.layout == public_names.BREAKHIS and source.levels is None else dataset.levels
    except AmbiguousLevels as error:
        st.warning("These folders could be read in more than one way. Say what each level is.")
        levels = error.levels
    roles = _choose_roles(levels, source.path)
    if None in roles:
        return None
    if roles != [level.role for level in levels]:
        source = replace(source, levels="/".join(map(str, roles)))
    dataset = listed(source)
    found = [
        plural(len(dataset), "tile" if dataset.is_tiles else "image"),
        plural(len(dataset.classes), "class", "classes"),
    ]
    if dataset.is_tiles and patient_noun(dataset.table) == "patient":
        found.append(plural(len(dataset.slides), "slide"))
    found.append(dataset.patients_in_words)
    if official := dataset.table.filter(regex=FOLD_COLUMN).shape[1]:
        found.append(plural(official, "official fold"))
    if dataset.classes:
        st.success(f"{dataset.layout}: {', '.join(found)}.")
    else:
        st.info(f"{found[0]}, with no labels. For a spreadsheet of them, open the first section.")
    if dataset.remarks:
        st.caption(plain(for_page(" ".join(dataset.remarks))))
    if dataset.matching:
        contents.matching_panel(dataset.matching, listed=False)
    elif not dataset.classes and (
        near := [name for name, _ in dataset.skipped if name.lower().endswith(sheets.SUFFIXES)]
    ):
        beside = {"dataset-table": str(dataset.root / near[0])}
        st.button(f"Take the labels from {plain(near[0])}", on_click=st.session_state.update, args=(beside,))
    if dataset.matching or source.pattern:
        preview = dataset.table[["name", "label", "patient", "magnification", "split"]].iloc[
            :: max(1, len(dataset) // 4)
        ]
        score_panels.show_table(preview.dropna(axis=1, how="all").rename(columns=str.capitalize))
    return source


def _side_inputs(source: Source) -> Source:
    with st.expander("Masks, cells, scale and embeddings", expanded=any(vars(source.side_inputs).values())):
        hints = {
            "masks": "A folder. Only what is inside an image's mask counts.",
            "cells": "A folder or a table: x, y and type, QuPath's detections, or label masks",
            "embeddings": "A Parquet or CSV table with a row for each image",
        }
        paths: dict[str, Any] = {
            name: st.text_input(name.capitalize(), getattr(source, name) or "", placeholder=hint).strip()
            or None
            for name, hint in hints.items()
        }
        microns = st.number_input(
            "Microns a pixel", 0.05, 10.0, source.microns, 0.05, "%g", placeholder="Unknown"
        )
    return replace(source, microns=microns, **paths)


def _slide_options(source: Source) -> Source:
    with st.expander("Whole slides", expanded=source.says_slides):
        about = "For slides that are saved as PNG, JPEG or TIFF, and are small enough to pass for images."
        forced = st.toggle("Every file is a slide", bool(source.whole_slides), help=about)
        side, power, cap, scanned = choose_tiling(source)
        about = "A folder of QuPath's GeoJSON or ASAP's XML, named as the slides"
        drawn = st.text_input("Annotations", source.annotations or "", placeholder=about).strip()
    return replace(
        source,
        whole_slides=forced or None,
        size=side,
        power=power,
        cap=cap,
        scanned_at=scanned,
        annotations=drawn or None,
    )


def _choose_roles(levels: Sequence[Level], path: str) -> list[str | None]:
    return [
        st.selectbox(
            f"Folder level {depth}: {plain(level.examples)}",
            ROLES,
            ROLES.index(level.role) if level.role else None,
            placeholder="What are these?",
            key=f"level-{depth}-{path}-{level.role}",
        )
        for depth, level in enumerate(levels, 1)
    ]
