"""The 8-bit image whose sublevel sets a filtration sweeps, for each kind of filtration."""

import numpy as np

from histotopo.errors import InputError
from histotopo.topology import cells
from histotopo.topology.bandpass import band_pass, blurred, deviation
from histotopo.topology.channels import Pixels, smoothed_channel
from histotopo.topology.distances import signed_distance
from histotopo.topology.recipe import LEVELS_PER_PIXEL, MIDDLE, Filtration
from histotopo.topology.sample import Sample, resized_mask

_CONTRAST_GAIN = 128  # levels for one standard deviation of the image
_EDGE_GAIN = 21
_SHAPE_REDUCTION = 2
# For each shape that is found in an image: its channel, and the share of the image that it takes, darkest
# first.
_SHAPES = {"nuclei": ("haematoxylin", 0.25), "lumens": ("gray", -0.25)}


def region_of(sample: Sample, filtration: Filtration) -> Sample:
    """What a filtration looks at. A mask that is itself the shape restricts nothing."""
    if not filtration.is_masked:
        return sample.standard()
    region = sample.trimmed(filtration.trim)
    return region if filtration.kind == "intensity" else region.standard()


def swept_image(sample: Sample, filtration: Filtration) -> Pixels:
    """It may be smaller than its region. What lies outside a mask comes last."""
    region = region_of(sample, filtration)
    image = region.once(
        ("swept", filtration.kind, filtration.channel, filtration.size, filtration.scale),
        lambda: _MAKERS[filtration.kind](region, filtration),
    )
    image = ~image if filtration.superlevel else image
    return (
        image
        if (mask := mask_of(sample, filtration, image.shape)) is None
        else np.where(mask, image, np.uint8(255))
    )


def mask_of(sample: Sample, filtration: Filtration, shape: tuple[int, ...]) -> np.ndarray | None:
    mask = region_of(sample, filtration).mask
    return resized_mask(mask, shape) if mask is not None and filtration.is_masked else None


def _intensity(sample: Sample, filtration: Filtration) -> Pixels:
    return smoothed_channel(sample, filtration.channel, filtration.size, filtration.scale)


def _contrast(sample: Sample, filtration: Filtration) -> Pixels:
    found = band_pass(sample, filtration.channel, filtration.scale)
    return _levels(found * np.float32(_CONTRAST_GAIN / deviation(sample, filtration.channel)))


def _edges(sample: Sample, filtration: Filtration) -> Pixels:
    """The root of the gradient's size, at one pixel for each sigma."""
    image = blurred(sample, filtration.channel, filtration.scale, 1 << filtration.scale.bit_length() - 1)
    around = np.pad(image, 1, "edge")
    squares = (around[2:, 1:-1] - around[:-2, 1:-1]) ** 2 + (around[1:-1, 2:] - around[1:-1, :-2]) ** 2
    return _levels(np.sqrt(np.sqrt(squares)) * np.float32(_EDGE_GAIN) - MIDDLE)


def _shape(sample: Sample, filtration: Filtration) -> Pixels:
    if filtration.channel == "mask":
        if sample.mask is None:
            raise InputError("The shape `mask` needs a mask for each image. Give their folder, with --masks")
        return _levels(signed_distance(sample.mask) * LEVELS_PER_PIXEL["shape"])
    channel, share = _SHAPES[filtration.channel]
    image = blurred(sample, channel, max(1, filtration.scale), _SHAPE_REDUCTION)
    known = image if sample.mask is None else image[resized_mask(sample.mask, image.shape)]
    edge = np.quantile(known.ravel()[:: 1 + known.size // 5000], share % 1)
    inside = image < edge if share > 0 else image > edge
    return _levels(signed_distance(inside) * (LEVELS_PER_PIXEL["shape"] * _SHAPE_REDUCTION))


def _discs(sample: Sample, filtration: Filtration) -> Pixels:
    """For the eye: the distance to the nearest centre. The counts themselves come from the alpha complex."""
    from scipy.spatial import KDTree

    if not len(points := cells.centres(sample, filtration.channel)):
        return np.full(sample.rgb.shape[:2], 255, np.uint8)
    pixels = np.indices(sample.rgb.shape[:2]).reshape(2, -1)[::-1].T
    reach = KDTree(points).query(pixels, distance_upper_bound=256 / LEVELS_PER_PIXEL["cells"], workers=-1)[0]
    return (
        np.ceil(reach * LEVELS_PER_PIXEL["cells"]).clip(0, 255).astype(np.uint8).reshape(sample.rgb.shape[:2])
    )


def _levels(values: np.ndarray) -> Pixels:
    return (values + np.float32(MIDDLE + 0.5)).clip(0, 255).astype(np.uint8)


_MAKERS = {"intensity": _intensity, "contrast": _contrast, "edges": _edges, "shape": _shape, "cells": _discs}
