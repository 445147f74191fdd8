import streamlit as st

from histotopo.dashboard.gate import MIDDLEWARE
from histotopo.dashboard.paths import SHELL

app = st.App(SHELL, middleware=MIDDLEWARE)
