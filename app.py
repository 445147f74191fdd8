import streamlit as st

from histotopo.dashboard.server.gate import MIDDLEWARE
from histotopo.dashboard.server.paths import SHELL

app = st.App(SHELL, middleware=MIDDLEWARE)
