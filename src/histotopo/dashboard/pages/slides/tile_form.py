"""The form that cuts slides into a dataset."""

import streamlit as st

from histotopo.dashboard.widgets import job_panels, navigation, pickers
from histotopo.dashboard.widgets.text import plain
from histotopo.datasets.selection import folder_path
from histotopo.files import short_hash
from histotopo.jobs.requests import tiling_job
from histotopo.slides.plan import Tiling
from histotopo.words import plural
from histotopo.workspace.home import workspace_folder
from histotopo.workspace.registry import Source, add_entry


def form() -> None:
    st.write(
        "Cut whole slides into tiles with tissue. The tiles become a dataset like any other, and can be "
        "seen on their slide here."
    )
    left, right = st.columns(2, gap="large")
    with left:
        slides = pickers.choose_folder("A slide, or a folder of slides", "slides")
        table = pickers.choose_table("Label table", None, "slides")
        columns, clear = pickers.choose_columns(table, None) if table else (None, True)
    with right:
        with st.container(horizontal=True):
            side = st.number_input("Tile size", 32, 2048, Tiling.side, 32)
            power = st.selectbox(
                "Tile magnification",
                (5, 10, 20, 40),
                2,
                format_func="{}x".format,
                help="20x is 0.5 microns a pixel.",
            )
        with st.container(horizontal=True):
            cap = st.number_input("Limit of tiles per slide", 1, None, None, placeholder="All")
            scanned = st.selectbox(
                "Scanned at",
                (10, 20, 40),
                None,
                "{}x".format,
                placeholder="As the slide states",
                help="For slides that state no scale.",
            )
        out = st.text_input("Folder for the tiles", placeholder="In the workspace").strip()
    if not (slides and clear):
        st.button("Tile", key="start-Tile")
        return
    path, settings = (
        folder_path(slides),
        Tiling(side, power, cap, scanned, table and str(folder_path(table)), columns),
    )
    name = f"{path.stem}-{short_hash([str(path), side, power, cap, scanned])[:4]}"
    target = folder_path(out) if out else workspace_folder("images") / name
    job = tiling_job([str(path)], target, settings)
    if (done := job.status().result) and target.exists():
        st.success(f"{plural(done['tiles'], 'tile')} from {plural(done['slides'], 'slide')}.")
        for line in done["notes"]:
            st.warning(plain(line))
        if st.button("Look at the slide", type="primary"):
            entry = add_entry(Source(str(target)), None if out else f"{path.stem[:60]} tiles")
            navigation.open_dataset(entry.id, "slides")
    job_panels.offer(job, "Tile again" if done else "Tile", primary=not done)
