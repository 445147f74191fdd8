"""The Streamlit dashboard: its server, its shell, and the parts that pages are built from."""
