"""Images as a program passes them: paths, Pillow images, arrays, or the rows of a dataset."""

import os
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image

from histotopo.datasets.locations import Location, locations
from histotopo.errors import InputError
from histotopo.images.decode import from_array, from_pillow, upright
from histotopo.topology.sample import Sample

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
        return Sample(from_array(image, bits))
    except (ValueError, OSError, AssertionError) as error:  # the last is Pillow's, for a file that is closed
        raise InputError(f"{title} cannot be read: {str(error) or 'its file is closed'}") from error
