"""Images as a program passes them: paths, Pillow images, arrays, or the rows of a dataset."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from histotopo.datasets import side_files
from histotopo.datasets.dataset import Dataset
from histotopo.datasets.locations import Location, locations
from histotopo.datasets.side_inputs import OPTIONS, SideInputs
from histotopo.errors import InputError
from histotopo.images.decode import from_array, from_pillow, upright
from histotopo.topology.blocks import Method
from histotopo.topology.sample import CELLS, MASK, Sample

_LOADING = Lock()  # Pillow reads its file on first use, and one image can be in a list twice


def as_list(images: Any) -> list[Any]:
    images = getattr(images, "table", images)
    if "path" in getattr(images, "columns", ()):
        return locations(images)
    if hasattr(images, "to_numpy"):
        images = images.to_numpy()
    one_image = isinstance(images, str | os.PathLike | Image.Image)
    if isinstance(images, np.ndarray):
        if images.dtype.kind in "OU" and images.shape[1:] == (1,):  # a column, as ColumnTransformer passes it
            images = images[:, 0]
        # Read as a stack, one colour image would be H gray images, each three pixels wide.
        one_image = images.dtype.kind not in "OU" and (
            images.ndim < 3 or (images.ndim == 3 and images.shape[2] in (3, 4))
        )
    if one_image:
        raise InputError("Expected a list of images or paths. For one image, pass [image].")
    return list(images)


def sample_of(image: Any, title: str = "The image", bits: int | None = None) -> Sample:
    if isinstance(image, Sample):
        return image
    if isinstance(image, str | os.PathLike):
        image = Location(os.fspath(image), bits)
    if isinstance(image, Location):
        return image.read()
    try:
        if isinstance(image, Image.Image):
            with _LOADING:
                image.load()
                image = upright(image)
            return Sample(from_pillow(image, bits))
        if np.ndim(image) < 2:
            raise InputError(f"Expected a path, a Pillow image or an array of pixels; got {image!r:.60}.")
        if np.ma.is_masked(image):  # what NumPy masks is outside
            outside = np.ma.getmaskarray(image).reshape(*image.shape[:2], -1).any(axis=2)
            return Sample(from_array(image.data, bits), {MASK: ~outside})
        return Sample(from_array(image, bits))
    except (ValueError, OSError, AssertionError, AttributeError) as error:  # the last: a closed image
        why = error if isinstance(error, ValueError | OSError) else "its file is closed"
        raise InputError(f"{title} cannot be read: {why}") from error


def with_side_inputs(image: Any, given: SideInputs, known: Dataset | None = None, place: int = 0) -> Any:
    """The image with those that are given for it, at its `place` in a list; or that a `known` dataset has."""
    if isinstance(image, Sample) or (known is None and all(each is None for each in vars(given).values())):
        return image
    path = os.fspath(image) if isinstance(image, str | os.PathLike) else getattr(image, "path", None)
    side, bits = dict(getattr(image, "side", {})), known and known.selection.source.bits
    if known is not None and path:
        own = locations(known.table[known.table["path"] == str(Path(path).resolve())])
        side |= own[0].side if own else {}
    for name, (text,) in given.columns([Path(path or "image").as_posix()]).items():
        if text is None:
            raise InputError(f"{path or 'The image'} is not among the {OPTIONS[name]}.")
        side[name] = text
    rgb = sample_of(image, bits=bits or None).rgb
    microns = float(side.get("microns", 0))
    values = {name: side_files.load(name, text, rgb.shape, microns) for name, text in side.items()}
    for name, option in OPTIONS.items():
        if isinstance(each := getattr(given, option), list | tuple | np.ndarray | pd.DataFrame):
            values[name] = _as_side_input(
                name, each[place] if isinstance(each, list | tuple) else each, rgb.shape, microns
            )
    return Sample(rgb, values)


def _as_side_input(name: str, value: Any, shape: tuple[int, ...], microns: float) -> Any:
    if name == MASK:
        return side_files.as_mask(value, shape)
    return (
        side_files.as_cells(value, microns, shape=shape) if name == CELLS else np.asarray(value, np.float32)
    )


def used_side_inputs(methods: Iterable[Method], had: Iterable[str]) -> list[str]:
    return [name for name in had if any(name in method.side_inputs for method in methods)]


def require_side_inputs(methods: Sequence[Method], wanted: Iterable[str], had: Collection[str]) -> None:
    """An image is only comparable with others if it has the side inputs that they were measured with."""
    for name in used_side_inputs(methods, wanted):
        if name not in had:
            option = OPTIONS[name]
            raise InputError(
                f"The images that this is compared with had {option}. Give this one's too, with --{option}"
            )
