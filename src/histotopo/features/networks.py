"""Frozen pretrained networks. This imports torch, so it is only ever called through `torch_process`."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import timm
import torch
from torchvision.transforms.v2 import functional as transforms

from histotopo.datasets.locations import Location
from histotopo.errors import InputError
from histotopo.features import entries
from histotopo.features.backbone import INPUT_SIDE, Backbone
from histotopo.features.devices import CPU, at_precision, best_device, device_name, within_memory
from histotopo.progress import Progress, Step, threaded
from histotopo.workspace.cache import Cache

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
_GPU_BATCH, _CPU_BATCH = 64, 4  # small batches stay in a processor's cache


def load_network(backbone: Backbone) -> torch.nn.Module:
    """With its classifier, because timm skips the check that weights fit when that is left out."""
    if ":" not in backbone.name and not timm.is_model(backbone.name):
        raise InputError(f"timm knows no model called {backbone.name!r}. An example: resnet50.a1_in1k.")
    options: dict[str, Any] = (
        {"pretrained_cfg_overlay": {"file": backbone.checkpoint}} if backbone.checkpoint else {}
    )
    try:
        try:
            network = timm.create_model(backbone.name, pretrained=True, img_size=INPUT_SIDE, **options)
        except TypeError:  # convolutional networks take any size, and no such argument
            network = timm.create_model(backbone.name, pretrained=True, **options)
    except MemoryError:
        raise
    except Exception as error:  # the hub, safetensors and torch each raise their own
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
        if backbone.checkpoint:
            raise InputError(
                f"{backbone.checkpoint} does not hold the weights of {backbone.name} ({cause})."
            ) from error
        raise InputError(
            f"The weights of {backbone.name} could not be fetched from the model hub ({cause}). "
            "Check the name and the connection, or give a file of weights (--weights)."
        ) from error
    network.reset_classifier(0)  # type: ignore[operator]
    return network.eval().requires_grad_(False)


@lru_cache(maxsize=1)
def _ready(backbone: Backbone, weights_id: str, device: torch.device) -> torch.nn.Module:
    return load_network(backbone).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def outputs(backbone: Backbone, images: np.ndarray, progress: Progress | None = None) -> np.ndarray:
    """(n, 224, 224, 3) uint8 to embeddings, or to (n, 7, 7, channels) maps, as float16."""

    def in_batches(device: torch.device, size: int) -> np.ndarray:
        size = _CPU_BATCH if device == CPU else size
        return np.concatenate(
            [_forward(backbone, images[at : at + size], device) for at in range(0, len(images), size)]
        )

    return within_memory(in_batches, _GPU_BATCH)


@torch.inference_mode()
def _forward(backbone: Backbone, images: np.ndarray, device: torch.device) -> np.ndarray:
    assert backbone.precision
    network = _ready(backbone, backbone.weights_id, device)
    config = timm.data.resolve_model_data_config(network)
    batch = transforms.to_dtype(torch.from_numpy(images).to(device).permute(0, 3, 1, 2), scale=True)
    batch = transforms.normalize(batch, list(config["mean"]), list(config["std"]))
    with at_precision(device, backbone.precision):
        out = network(batch) if backbone.pooled else network.forward_features(batch).permute(0, 2, 3, 1)  # type: ignore[operator]
    largest = torch.finfo(torch.float16).max
    return out.float().clamp(-largest, largest).half().contiguous().cpu().numpy()


def cache_outputs(
    backbone: Backbone, files: Sequence[tuple[str, Location]], done: int, progress: Progress
) -> None:
    """`files` are digests, each with where its image is; `done` more are cached already."""

    def read(file: tuple[str, Location]) -> np.ndarray:
        sample = file[1].read()
        if entries.pixel_digest(sample.rgb) != file[0]:
            raise InputError(f"{file[1].path} changed while it was being read. Try again.")
        return backbone.compute(sample)

    key, total = backbone.key, done + len(files)
    size = _CPU_BATCH if best_device() == CPU else _GPU_BATCH
    images = threaded(read, files)
    with Cache() as cache:
        for start in range(0, len(files), size):
            progress(
                Step(f"Running {backbone.name} on the {device_name(best_device())}", done + start, total)
            )
            batch = outputs(backbone, np.stack(list(islice(images, size))))
            digests = [digest for digest, _ in files[start : start + size]]
            cache.put(entries.entry(digest, key, out) for digest, out in zip(digests, batch, strict=True))
