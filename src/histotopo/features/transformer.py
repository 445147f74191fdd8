"""Betti vectors as a scikit-learn transformer."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from histotopo.datasets.side_inputs import SideInputs
from histotopo.errors import InputError
from histotopo.features.given_images import as_list, sample_of
from histotopo.features.measures import block_vectors, feature_names, image_vectors, measured
from histotopo.features.methods import tuned
from histotopo.features.presets import get_method
from histotopo.features.scaling import Scaling
from histotopo.progress import cores, slices, threaded
from histotopo.topology.blocks import Method
from histotopo.topology.sample import CELLS, MASK, Sample
from histotopo.topology.vectors import Vectors

_BATCH = 16


class BettiFeatures(TransformerMixin, BaseEstimator):
    """Images to vectors, as a scikit-learn transformer.

    It learns nothing, caches nothing, and never rescales the papers' counts. `X` holds paths, Pillow
    images, or arrays of shape (H, W), (H, W, 3) or (H, W, 4), of any sizes. It can also be a dataset, or a
    table with a `path` column.

    Parameters
    ----------
    preset : str or Recipe
        The recipe: "topoc", "topoc-code", "thir", "robust", "backbone", or one of your own.
    n_jobs : int, optional
        Threads. None or -1 takes every core, and -2 all but one. Inside a parallel grid search, that
        means the cores that are left to each of its workers.
    resolution, threshold_range, channels : optional
        In place of the recipe's own, as for a grid search.
    bits : int, optional
        The depth of 16-bit images that state none.
    microns : float, optional
        The size of a pixel. Masks come with a dataset, or as NumPy's masked arrays; cells with a dataset.

    Examples
    --------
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
        bits: int | None = None,
        microns: float | None = None,
    ) -> None:
        self.preset = preset
        self.n_jobs = n_jobs
        self.resolution = resolution
        self.threshold_range = threshold_range
        self.channels = channels
        self.bits = bits
        self.microns = microns

    def _method(self) -> Method:
        changes = {name: getattr(self, name) for name in ("resolution", "threshold_range", "channels")}
        return tuned(get_method(self.preset), **changes)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._method()
        return self

    def transform(self, X: Any) -> Vectors:
        method = self._method()
        images = as_list(X)
        if not images:
            raise InputError("Expected at least one image.")
        jobs = self.n_jobs or -1
        threads = jobs if jobs > 0 else max(1, _cores_left() + 1 + jobs)
        size = max(1, min(_BATCH, len(images) // threads))

        def vectors(some: slice) -> Vectors:
            places = range(len(images))[some]
            return image_vectors((self._sample(images[at], at) for at in places), method)

        return np.vstack(list(threaded(vectors, slices(len(images), size), threads)))

    def _sample(self, image: Any, place: int) -> Sample:
        found = sample_of(image, f"Image {place}", self.bits)
        return (
            found
            if self.microns is None
            else Sample(found.rgb, found.side | {"microns": SideInputs(microns=self.microns).microns})
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array(feature_names(self._method(), _widths(self._method())), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = tags.input_tags.three_d_array = True
        return tags


class BlockScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """The scaling that search, the map and the model `auto` give to a recipe's vectors.

    Each feature is standardised, with damping for thresholds that few images reach, and each block of the
    recipe then gets its share of the variance. Put it after `BettiFeatures` with the same recipe; cosine
    distances between its outputs are then those of `find_similar`.

    Parameters
    ----------
    preset : str or Recipe
        The recipe that made the vectors. Its resolution may have been tuned, unless it has a backbone.

    Examples
    --------
    >>> import histotopo as ht
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(ht.BettiFeatures("robust"), ht.BlockScaler("robust"))
    >>> round(float(pipeline.fit_transform(ht.open_dataset("demo")).var(axis=0).sum()), 3)
    1.0
    """

    def __init__(self, preset: str | Method = "robust") -> None:
        self.preset = preset

    def fit(self, X: Any, y: Any = None) -> Self:
        method, vectors = get_method(self.preset), validate_data(self, X, dtype=np.float32)
        widths = np.array(_widths(method))
        widths, rest = np.divmod(widths * vectors.shape[1], widths.sum())
        if rest.any():
            raise InputError(f"Vectors of {vectors.shape[1]} features do not come from this recipe.")
        self.scaling_ = Scaling.fit(vectors, widths.tolist()).weighted([part.weight for part in method.parts])
        return self

    def transform(self, X: Any) -> Vectors:
        check_is_fitted(self)
        return self.scaling_(validate_data(self, X, dtype=np.float32, reset=False))


def _widths(method: Method) -> list[int]:
    side = {MASK: np.ones((1, 1), bool), CELLS: pd.DataFrame({"x": [0], "y": [0], "type": [""]})}
    images = measured([Sample(np.zeros((1, 1, 3), np.uint8), side)], method.measures, None)
    return [vectors.shape[1] for vectors in block_vectors(method, images)]


def _cores_left() -> int:
    """joblib tells each worker process its share of the cores as Numba's limit. Its threads get one each."""
    from joblib.parallel import get_active_backend

    share = int(os.environ.get("NUMBA_NUM_THREADS") or 1)
    return min(cores(), share) if get_active_backend()[0].nesting_level else cores()
