"""The parts of an HTML file that opens offline. Each escapes the text that it is given."""

import base64
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from html import escape

import pandas as pd
import plotly.graph_objects as go

from histotopo.features.export import csv_bytes
from histotopo.figures.saving import figure_table, for_print
from histotopo.images.thumbnail import data_url

Card = tuple[bytes | None, str, Sequence[str], bool]  # a JPEG, its label, notes, and whether it is wrong

RED_OUTLINE = "A red outline marks a result whose class is not the query's."
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd; }
a { color: #8E2F7C; }
table { border-collapse: collapse; margin: 0.6rem 0; }
td, th { padding: 3px 18px 3px 0; text-align: left; border-bottom: 1px solid #eee; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem; }
.row { display: grid; grid-template-columns: repeat(6, 1fr); gap: 10px; margin-bottom: 1rem; }
figure { margin: 0; min-width: 0; }
figcaption { font-size: 13px; color: #666; overflow-wrap: anywhere; }
img { width: 100%; border-radius: 5px; }
.wrong img { outline: 3px solid #E5382E; }
.wrong b { color: #E5382E; }
"""


def document(title: str, parts: Iterable[str], script: str = "") -> str:
    made = paragraph(f"Made by histotopo on {datetime.now(UTC):%Y-%m-%d}. For research, not diagnosis.")
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f'<link rel="icon" href="data:,"><style>{_STYLE}</style><script>{script}</script>'
        f"<body><h1>{escape(title)}</h1>{made}{''.join(parts)}</body></html>"
    )


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def html_table(table: pd.DataFrame) -> str:
    return table.to_html(index=False, border=0, na_rep="–")


def html_chart(figure: go.Figure, name: str, reading: str = "") -> str:
    """The document needs Plotly's script."""
    config = {"displaylogo": False, "toImageButtonOptions": {"format": "svg", "filename": name}}
    drawn = for_print(figure, 12).to_html(full_html=False, include_plotlyjs=False, config=config)
    data = base64.b64encode(csv_bytes(figure_table(figure))).decode()
    link = f'<a download="{name}.csv" href="data:text/csv;base64,{data}">CSV</a>'
    return f"<figure>{drawn}<figcaption>{escape(reading)} {link}</figcaption></figure>"


def picture_row(cards: Iterable[Card]) -> str:
    cells = []
    for jpeg, label, notes, wrong in cards:
        picture = f'<img alt="" src="{data_url(jpeg)}">' if jpeg else ""
        caption = "<br>".join([f"<b>{escape(label)}</b>", *map(escape, filter(None, notes))])
        cells.append(
            f'<figure class="{"wrong" if wrong else ""}">{picture}<figcaption>{caption}</figcaption></figure>'
        )
    return f'<div class="row">{"".join(cells)}</div>'
