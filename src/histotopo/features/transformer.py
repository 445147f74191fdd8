"""Betti vectors as a scikit-learn transformer."""

import os
from collections.abc import Sequence
from threading import Lock
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from histotopo.errors import InputError
from histotopo.features.measures import feature_names, image_blocks
from histotopo.features.methods import Method, tuned
from histotopo.features.presets import get_method
from histotopo.images.decode import Pixels, from_array, from_pillow, read_image, require_full_range, upright
from histotopo.progress import cores, threaded
from histotopo.topology.vectors import Vectors

_BATCH = 16
_LOADING = Lock()  # Pillow reads its file on first use, and one image can be in a list twice


class BettiFeatures(TransformerMixin, BaseEstimator):
    """Images to Betti vectors. It learns nothing, caches nothing, and never rescales the papers' counts.

    preset: "topoc", "topoc-code", "thir", "robust", "backbone", or a `Recipe`.
    n_jobs: threads; None or -1 for every core, -2 for all but one.
    resolution, threshold_range, channels: in place of the preset's own, as for a grid search.

    `X` holds paths, Pillow images, or arrays of shape (H, W), (H, W, 3) or (H, W, 4), of any sizes.
    It can also be a dataset, or a table with a `path` column.

    >>> BettiFeatures("thir").fit_transform([np.zeros((32, 32, 3), np.uint8)]).shape
    (1, 600)
    """

    def __init__(
        self,
        preset: str | Method = "topoc",
        n_jobs: int | None = None,
        *,
        resolution: int | None = None,
        threshold_range: tuple[int, int] | None = None,
        channels: Sequence[str] | None = None,
    ) -> None:
        self.preset = preset
        self.n_jobs = n_jobs
        self.resolution = resolution
        self.threshold_range = threshold_range
        self.channels = channels

    def _method(self) -> Method:
        changes = {name: getattr(self, name) for name in ("resolution", "threshold_range", "channels")}
        return tuned(get_method(self.preset), **changes)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._method()
        return self

    def transform(self, X: Any) -> Vectors:
        method = self._method()
        images = _as_list(X)
        if not images:
            raise InputError("Expected at least one image.")
        jobs = self.n_jobs or -1
        threads = jobs if jobs > 0 else max(1, cores() + 1 + jobs)
        size = max(1, min(_BATCH, len(images) // threads))

        def vectors(start: int) -> Vectors:
            return np.hstack(
                image_blocks((_pixels(images, at) for at in range(len(images))[start : start + size]), method)
            )

        return np.vstack(list(threaded(vectors, range(0, len(images), size), threads)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        method = self._method()
        blocks = image_blocks([np.zeros((1, 1, 3), np.uint8)], method)
        return np.array(feature_names(method, [block.shape[1] for block in blocks]), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = tags.input_tags.three_d_array = True
        return tags


def _as_list(images: Any) -> list[Any]:
    images = getattr(images, "table", images)
    if "path" in getattr(images, "columns", ()):
        images = images["path"]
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


def _pixels(images: list[Any], at: int) -> Pixels:
    image = images[at]
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image))
    try:
        if isinstance(image, Image.Image):
            with _LOADING:
                image.load()
                image = upright(image)
            return require_full_range(from_pillow(image), image.mode.startswith("I;16"))
        if np.ndim(image) < 2:
            raise InputError(f"Expected a path, a Pillow image or an array of pixels; got {image!r:.60}.")
        return require_full_range(from_array(image), np.asarray(image).dtype == np.uint16)
    except (ValueError, OSError, AssertionError) as error:  # the last is Pillow's, for a file that is closed
        raise InputError(f"Image {at} cannot be read: {str(error) or 'its file is closed'}") from error
