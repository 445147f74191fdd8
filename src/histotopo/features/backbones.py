"""Frozen pretrained networks. This imports torch, so it is only ever called through `apart`."""

import logging
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import timm
import torch
from torchvision.transforms.v2 import functional as transforms

from histotopo.errors import InputError
from histotopo.features import entries
from histotopo.features.measures import INPUT_SIDE
from histotopo.features.methods import Backbone
from histotopo.images.decode import read_image
from histotopo.progress import Progress, Step, cores, threaded
from histotopo.topology.channels import resized
from histotopo.workspace.cache import Cache

torch.set_flush_denormal(True)  # before its threads start. Late in training, tiny gradients would be slow.
torch.set_num_threads(cores())
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


def best_device() -> torch.device:
    if os.environ.get("HISTOTOPO_DEVICE") == "cpu":
        return torch.device("cpu")
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")


def device_name(device: torch.device) -> str:
    return (
        torch.cuda.get_device_name()
        if device.type == "cuda"
        else {"mps": "Apple GPU", "cpu": "CPU"}[device.type]
    )


def half_type(device: torch.device) -> torch.dtype:
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if device.type != "cpu" and not native else torch.bfloat16


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, half_type(device), enabled=device.type != "cpu")


def load_network(backbone: Backbone) -> torch.nn.Module:
    """With its classifier, because timm skips the check that weights fit when that is left out."""
    if ":" not in backbone.name and not timm.is_model(backbone.name):
        raise InputError(f"timm knows no model called {backbone.name!r}. An example: resnet50.a1_in1k.")
    options: dict[str, Any] = (
        {"pretrained_cfg_overlay": {"file": backbone.weights}} if backbone.weights else {}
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
        if backbone.weights:
            raise InputError(
                f"{backbone.weights} does not hold the weights of {backbone.name} ({cause})."
            ) from error
        raise InputError(
            f"The weights of {backbone.name} could not be fetched from the model hub ({cause}). "
            "Check the name and the connection, or give a file of weights (--weights)."
        ) from error
    network.reset_classifier(0)  # type: ignore[operator]
    return network.eval().requires_grad_(False)


@lru_cache(maxsize=1)
def _ready(backbone: Backbone, key: str, device: torch.device) -> torch.nn.Module:
    return load_network(backbone).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@torch.inference_mode()
def outputs(backbone: Backbone, images: np.ndarray, progress: Progress | None = None) -> np.ndarray:
    """(n, 224, 224, 3) uint8 to embeddings, or to (n, 7, 7, channels) maps, in half precision."""
    device = best_device()
    network = _ready(backbone, backbone.key, device)
    config = timm.data.resolve_model_data_config(network)
    batch = transforms.to_dtype(torch.from_numpy(images).to(device).permute(0, 3, 1, 2), scale=True)
    batch = transforms.normalize(batch, list(config["mean"]), list(config["std"]))
    with mixed_precision(device):
        out = network(batch) if backbone.pooled else network.forward_features(batch).permute(0, 2, 3, 1)  # type: ignore[operator]
    largest = torch.finfo(torch.float16).max
    return out.float().clamp(-largest, largest).half().contiguous().cpu().numpy()


def cache_outputs(
    backbone: Backbone, files: Sequence[tuple[str, str]], done: int, progress: Progress
) -> None:
    """`files` are paths with their digests; `done` more are cached already."""

    def read(file: tuple[str, str]) -> np.ndarray:
        pixels = read_image(file[0])
        if entries.pixel_digest(pixels) != file[1]:
            raise InputError(f"{file[0]} changed while it was being read. Try again.")
        return resized(pixels, INPUT_SIDE)

    device, key, total = best_device(), backbone.key, done + len(files)
    _ready(backbone, key, device)
    size = 4 if device.type == "cpu" else 64  # small batches stay in a processor's cache
    images = threaded(read, files)
    with Cache() as cache:
        for start in range(0, len(files), size):
            progress(Step(f"Running {backbone.name} on the {device_name(device)}", done + start, total))
            batch = outputs(backbone, np.stack(list(islice(images, size))))
            digests = [digest for _, digest in files[start : start + size]]
            cache.put(entries.entry(digest, key, out) for digest, out in zip(digests, batch, strict=True))
