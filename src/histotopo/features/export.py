"""Tables as files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from histotopo.errors import InputError
from histotopo.features.measures import feature_names
from histotopo.features.store import Features
from histotopo.files import atomically
from histotopo.topology.blocks import Method
from histotopo.topology.recipe import Recipe

# A spreadsheet runs a cell that starts like this as a formula.
_FORMULA = r"^(\s*[=@]|\s*[+-](?![\d.]*$)|[\t\r])"


def feature_table(features: Features, method: Method, metadata: bool = False) -> pd.DataFrame:
    """`path`, `label`, `patient`, `magnification`, then the vectors as `BettiFeatures` gives them.

    With `metadata`, the size, a tile's slide and position, and the tables' other columns come in between.
    """
    values: np.ndarray = features.raw_vectors(method)
    counted = isinstance(method, Recipe) and (method.scaling, method.summary) == ("counts", "betti")
    if counted and features.unit == "image":
        values = values.astype(np.int32)
    vectors = pd.DataFrame(values, columns=feature_names(method, features.widths(method)), copy=False)
    facts = features.table[["path", "label", "patient", "magnification"]]
    if features.unit != "image":
        facts = features.table[list(dict.fromkeys([features.unit, *facts.columns[1:], "images"]))]
    elif metadata:
        facts = facts.join(features.table.filter(["width", "height", "slide", "x", "y"]))
    if metadata:
        for name in features.dataset.extras:
            facts[f"table {name}" if name in {*facts, *vectors} else name] = features.rows.column(name)
    return pd.concat([facts, vectors], axis=1)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which text that would run as a formula starts with an apostrophe."""
    text = table.select_dtypes(["object", "str"]).columns
    safe = table.assign(
        **{name: table[name].astype("str").str.replace(_FORMULA, r"'\1", regex=True) for name in text}
    )
    safe.columns = safe.columns.astype("str").str.replace(_FORMULA, r"'\1", regex=True)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def check_destination(path: Path, inputs: Iterable[str] = ()) -> None:
    """Refuse a bad destination before the work, not after it."""
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"Cannot write {path}: the name must end in .parquet or .csv.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise InputError(f"Cannot write {path}: it is the label table, or a dataset needs it.")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_destination(path)
    with atomically(path) as draft:
        if path.suffix.lower() == ".csv":
            draft.write_bytes(csv_bytes(table))
        else:
            table.to_parquet(draft, index=False)
