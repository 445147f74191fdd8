"""Reading masks, tables of cells and embeddings, in the forms that users have them."""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histotopo.datasets.columns import read_rows
from histotopo.datasets.conditions import as_numbers
from histotopo.datasets.sheets import SUFFIXES
from histotopo.errors import InputError
from histotopo.topology.sample import CELLS, MASK

TABLES = (*SUFFIXES, ".parquet")
_IMAGE = r"(image|file|path|tile)([ _]?(name|id|path))?"
_FACTS = (
    r"column 1|index|label|class|target|grade|y|(patient|slide|case)([ _]?id)?|id|magnification|split|fold"
)


def load(kind: str, text: str, shape: tuple[int, ...], microns: float | None) -> Any:
    """From a table's text, for an image of this height and width."""
    if kind == "microns":
        return float(text)
    seen, part, file = text.split("|", 2)
    path = Path(file)
    if kind == MASK:
        return as_mask(_array(path), shape, path.name)
    if path.name.lower().endswith(TABLES):
        rows = _parts(path, seen, kind)[int(part or 0)]
        return as_cells(rows, microns, path.name) if kind == CELLS else rows
    return (
        _detections(path)
        if path.suffix.lower().endswith("json")
        else as_cells(_array(path), microns, path.name, shape)
    )


def as_mask(values: Any, shape: tuple[int, ...], name: str = "The mask") -> np.ndarray:
    """Whatever is not 0, or black, is inside."""
    mask = np.asarray(values) != 0
    mask = mask.any(axis=2) if mask.ndim == 3 else mask
    if mask.shape != shape[:2]:
        raise InputError(f"{name} has the shape {mask.shape}, and its image {shape[:2]}. They must be equal.")
    return mask


def as_cells(
    values: Any, microns: float | None, name: str = "The table of cells", shape: tuple[int, ...] = ()
) -> pd.DataFrame:
    """`x`, `y` and `type`, in pixels: from a table, from (cells, 2) of x and y, or from a label mask."""
    if not isinstance(values, pd.DataFrame):
        values = np.asarray(values)
        is_points = values.ndim == 2 and values.shape[1] == 2 and values.shape != shape[:2]
        return pd.DataFrame(
            values if is_points else _centres(values, shape, name), columns=["x", "y"]
        ).assign(type="")
    found = {}
    for axis in "xy":
        own = _called(values, rf"(cent(roid|re|er)[ _]?)?{axis}([ _]?\(?(px|pixels?|[µμu]m)\)?)?")
        if not own:
            raise InputError(f"{name} needs the columns x and y, or QuPath's Centroid X and Centroid Y.")
        if (in_microns := bool(re.search("[µμu]m", own[0]))) and not microns:
            raise InputError(f"{name} is in microns. Say how many a pixel has, as in --microns 0.5")
        found[axis] = _numbers(values[own[0]], name) / (microns if in_microns and microns else 1)
    types = _called(values, r"(cell[ _]?)?(type|class(ification)?|label|phenotype)")
    kinds = values[types[0]].astype("str").str.strip().fillna("") if types else ""
    return pd.DataFrame(found | {"type": kinds}, values.index)


def _centres(labels: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Each number, or colour, is a cell; or where there is only one, each patch of it."""
    from scipy import ndimage

    inside = as_mask(labels, shape or labels.shape, name)
    labels = labels.astype(np.int64) @ 256 ** np.arange(labels.shape[2]) if labels.ndim == 3 else labels
    labels = ndimage.label(inside)[0] if len(np.unique(labels[inside])) < 2 else labels
    which = np.unique(labels[inside], return_inverse=True)[1]
    return np.transpose([np.bincount(which, each) / np.bincount(which) for each in np.nonzero(inside)[::-1]])


def _array(path: Path) -> np.ndarray:
    """Its values as they are stored: a label mask's are no colours."""
    from PIL import Image

    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, allow_pickle=False)
        with Image.open(path) as image:
            values = np.asarray(image.convert("RGB") if image.mode in ("RGBA", "LA", "CMYK") else image)
            return values * (values > 127) if image.format == "JPEG" else values
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a mask.") from error


def _detections(path: Path) -> pd.DataFrame:
    import shapely

    from histotopo.slides.annotations import class_of, geojson_features

    try:
        features = geojson_features(path)
        cells = [
            each for each in features if each.get("properties", {}).get("objectType") in ("cell", "detection")
        ]
        rows = [
            (*point, class_of(each) or "")
            for each in cells or features
            for shape in [shapely.from_geojson(json.dumps(each.get("nucleusGeometry") or each["geometry"]))]
            for point in shapely.get_coordinates(shape if shape.geom_type == "MultiPoint" else shape.centroid)
        ]
    except (ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path.name} is not QuPath's GeoJSON, or it is damaged.") from error
    return pd.DataFrame(rows, columns=["x", "y", "type"]).astype({"x": float, "y": float, "type": "str"})


@lru_cache(maxsize=4)
def _parts(path: Path, stamp: str, kind: str) -> list[Any]:
    return list(rows_by_image(path, stamp, kind).values())


@lru_cache(maxsize=4)
def rows_by_image(path: Path, stamp: str, kind: str) -> dict[str, Any]:
    """A table of cells that names no image is all one image's, under ""."""
    table = _table(path)
    named = _called(table, _IMAGE if kind == CELLS else f"name|{_IMAGE}")[:1]
    if kind == CELLS:
        return dict(list(table.groupby(table[named[0]].astype("str"), sort=False))) if named else {"": table}
    names = table.pop(named[0] if named else table.columns[0]).astype("str")
    # A number such as a label or an id is no part of an embedding, and could give the answer away.
    table = table.drop(columns=_called(table, _FACTS))
    order = sorted(table, key=lambda name: (len(str(name)), str(name)))  # the same in any other table
    columns = [table[name] for name in order if len(table)]
    lists = [np.stack(each.tolist()) for each in columns if isinstance(each.iloc[0], np.ndarray)]
    numbers = lists[:1] or [_numbers(each, path.name) for each in columns if not _is_words(each)]
    if not numbers or not np.isfinite(values := np.column_stack(numbers)).all():
        raise InputError(f"{path.name} needs a column of file names, then columns of numbers with no gaps.")
    if (twice := names.duplicated()).any():
        raise InputError(f"{path.name} has two rows for {names[twice].iloc[0]}.")
    return dict(zip(names, values.astype(np.float32), strict=True))


def _called(table: pd.DataFrame, pattern: str) -> list[Any]:
    return [name for name in table if re.fullmatch(pattern, str(name).strip().lower())]


def _is_words(column: pd.Series) -> bool:
    """A column that holds any number is one of numbers, and what is wrong with the rest has to be said."""
    return (
        column.dtype.kind not in "iuf"
        and not column.astype("str").str.fullmatch(r"[^A-Za-z]*\d([eE][+-]?\d+)?\W*").any()
    )


def _table(path: Path) -> pd.DataFrame:
    if path.suffix.lower() != ".parquet":
        return read_rows(path, "xy")
    try:
        table = pd.read_parquet(path)
    except ValueError as error:
        raise InputError(f"{path.name} cannot be read as a table.") from error
    return table if table.index.dtype.kind == "i" else table.reset_index()


def _numbers(column: pd.Series, file: str) -> np.ndarray:
    try:
        values = column.to_numpy(float, na_value=np.nan)
    except ValueError:
        values = as_numbers(column, f"{column.name} of {file}").to_numpy()
    if not np.isfinite(values).all():
        raise InputError(f"The column {column.name} of {file} has a gap, where it needs a number.")
    return values
