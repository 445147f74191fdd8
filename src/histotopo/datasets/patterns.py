"""Labels and patients that are parts of file names."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from histotopo.datasets.labels import tidied
from histotopo.errors import InputError, require_choice
from histotopo.images.limits import without_suffix

_FIELDS = {
    "class": "label",
    "label": "label",
    "patient": "patient",
    "magnification": "magnification",
    "split": "split",
}
_MOST_PARTS = 8


def read_names(names: Sequence[str], pattern: str) -> pd.DataFrame:
    """The pattern stands for a whole name without its extension, and `*` for anything.

    >>> read_names(["a/007_tumour_3.png"], "{patient}_{class}_*").to_dict("records")
    [{'patient': '007', 'label': 'tumour'}]
    """
    parts = re.split(r"(\{[^{}]*\}|\*)", without_suffix(pattern.strip()))
    fields = [part[1:-1].strip().lower() for part in parts[1::2] if part != "*"]
    for field in fields:
        require_choice("part of a name", field, _FIELDS)
    columns = [_FIELDS[field] for field in fields]
    if (
        not columns
        or len(set(columns)) < len(columns)
        or len(parts) > 2 * _MOST_PARTS + 1
        or "" in parts[2:-1:2]
    ):
        raise InputError(
            f"A pattern names each part once, with something between them and at most {_MOST_PARTS} in all, "
            f"as in {{patient}}_{{class}}_*; got {pattern}."
        )
    expression = "".join(
        re.escape(part) if index % 2 == 0 else ".*?" if part == "*" else "(.+?)"
        for index, part in enumerate(parts)
    )
    stems = [unicodedata.normalize("NFC", name.rpartition("/")[2].rpartition(".")[0]) for name in names]
    table = (
        pd.Series(stems, dtype="str").str.extract(f"^{expression}$", re.IGNORECASE).set_axis(columns, axis=1)
    )
    if not table.count().any():
        raise InputError(f"The pattern {pattern} fits none of the names. The first is {stems[0]}.")
    return tidied(table)
