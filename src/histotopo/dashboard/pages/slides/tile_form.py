"""The form that cuts slides into a dataset."""

import streamlit as st

from histotopo.dashboard.widgets import job_panels, navigation, pickers
from histotopo.dashboard.widgets.text import plain
from histotopo.datasets.selection import folder_path
from histotopo.datasets.slide_plan import Tiling
from histotopo.files import short_hash
from histotopo.jobs.requests import tiling_job
from histotopo.storage.home import workspace_folder
from histotopo.words import plural
from histotopo.workspace.registry import Source, add_entry


def form() -> None:
    st.write(
        "Write slides' tiles out as image files, for other programs. "
        "To work on slides here, you need no copy: "
        "add their folder on the Datasets page."
    )
    left, right = st.columns(2, gap="large")
    with left:
        slides = pickers.choose_folder("A slide, or a folder of slides", "slides")
        table = pickers.choose_table("Label table", None, "slides")
        columns, clear = pickers.choose_columns(table, None) if table else (None, True)
    with right:
        side, power, cap, scanned = pickers.choose_tiling(Source("."))
        side, power = side or Tiling.side, power or Tiling.magnification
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
