"""The script that Streamlit runs: the sidebar, then the chosen page."""

from pathlib import Path

import streamlit as st

from histotopo.dashboard.server.warming import warming

warming().join()

from histotopo.dashboard.widgets import address, navigation, sidebar  # noqa: E402
from histotopo.dashboard.widgets.text import shown_errors  # noqa: E402

HERE = Path(__file__).parent

st.set_page_config(page_icon=str(HERE / "icon.svg"), layout="wide")
st.logo(str(HERE / "logo.svg"), icon_image=str(HERE / "icon.svg"), size="large")
st.html(HERE / "style.css")
page = navigation.current_page()
with address.page_run(), shown_errors():
    sidebar.show()
    page.run()
