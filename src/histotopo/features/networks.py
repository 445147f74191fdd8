"""Frozen pretrained networks. This imports torch, so it is only ever called through `torch_process`."""

import json
import logging
import re
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
import timm
import torch
from torchvision.transforms.v2 import functional as transforms

from histotopo.datasets.locations import Location
from histotopo.errors import InputError
from histotopo.features import entries
from histotopo.features.backbone import INPUT_SIDE, LOCAL, Backbone
from histotopo.features.devices import (
    CPU,
    at_precision,
    best_device,
    device_name,
    single_cores,
    within_memory,
)
from histotopo.features.model_cards import LAYER_SCALE, SWIGLU
from histotopo.progress import Progress, Step, cores, slices, threaded
from histotopo.storage.cache import Cache

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
_GPU_BATCH, _CPU_BATCH = 64, 2  # small batches stay in a processor's cache


def load_network(backbone: Backbone) -> torch.nn.Module:
    """With its classifier if its weights have one, because timm skips the check that they fit otherwise."""
    if ":" not in backbone.name and not timm.is_model(backbone.name):
        raise InputError(f"timm knows no model called {backbone.name!r}. An example: resnet50.a1_in1k.")
    options = {"img_size": INPUT_SIDE, **json.loads(backbone.options or "{}")}
    while True:
        try:
            network = _created(backbone, options)
            break
        except MemoryError:
            raise
        except Exception as error:  # the hub, safetensors and torch each raise their own
            if (amended := _amended(options, error)) == options:
                raise InputError(_why_not(backbone, error)) from error
            options = amended
    network.reset_classifier(0)  # type: ignore[operator]
    return network.eval().requires_grad_(False)


def _created(backbone: Backbone, options: dict[str, Any]) -> torch.nn.Module:
    overlay: dict[str, Any] = {
        name: options[name] for name in ("mean", "std", "num_classes") if name in options
    }
    overlay |= {"file": backbone.checkpoint} if backbone.checkpoint else {}
    arguments = {name: value for name, value in options.items() if name not in ("mean", "std")}
    for name in arguments.keys() & {"mlp_layer", "act_layer", "norm_layer"}:
        arguments[name] = getattr(timm.layers, arguments[name], None) or getattr(torch.nn, arguments[name])
    network = timm.create_model(backbone.name, pretrained=True, pretrained_cfg_overlay=overlay, **arguments)
    vars(network)["pretrained_cfg"] |= overlay
    return network


def _amended(options: dict[str, Any], error: Exception) -> dict[str, Any]:
    """Weights that do not fit tell which of the usual departures from a plain network they were made with."""
    text = str(error)
    if isinstance(error, TypeError) and "img_size" in text:  # convolutional networks take any size
        return {name: value for name, value in options.items() if name != "img_size"}
    signs: dict[str, dict[str, Any]] = {
        r"Unexpected key.*ls1\.gamma": LAYER_SCALE,
        r"size mismatch for blocks\.0\.mlp\.fc2": SWIGLU,
        r'Missing key.*"(head|head\.fc|fc|classifier)\.weight"': {"num_classes": 0},
    }
    return {
        name: value for sign, each in signs.items() if re.search(sign, text) for name, value in each.items()
    } | options


def _why_not(backbone: Backbone, error: Exception) -> str:
    cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    if backbone.checkpoint:
        return f"{backbone.checkpoint} does not hold the weights of {backbone.name} ({cause})."
    if (
        backbone.name.startswith(LOCAL)
        or isinstance(error, TypeError | AttributeError)
        or "state_dict" in str(error)
    ):
        return (
            f"{backbone.name} cannot be built as it is ({cause}). "
            "Its model card may name arguments (--backbone-options)."
        )
    if re.search("Gated|401|403", cause):
        return (
            f"The model hub refuses {backbone.name} ({cause}). "
            "Accept its terms there, and log in with `hf auth login`."
        )
    return (
        f"The weights of {backbone.name} could not be fetched from the model hub ({cause}). "
        "Check the name and the connection, or give a file of weights (--weights)."
    )


def _pooled(network: torch.nn.Module, out: torch.Tensor) -> torch.Tensor:
    """For a network that leaves it to its user. Tokens are pooled as Virchow's card has it."""
    if out.ndim == 4:
        return out.mean((1, 2) if getattr(network, "output_fmt", "") == "NHWC" else (2, 3))
    if out.ndim == 3:
        prefix = getattr(network, "num_prefix_tokens", 0)
        return torch.cat([out[:, :1], out[:, prefix:].mean(1, keepdim=True)][not prefix :], 1).flatten(1)
    return out


@lru_cache(maxsize=1)
def _ready(backbone: Backbone, weights_id: str, device: torch.device) -> torch.nn.Module:
    network = load_network(backbone).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if backbone.precision == "bfloat16":  # autocast would convert these again for every batch
        for layer in network.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.bfloat16()
    return network


def outputs(backbone: Backbone, images: np.ndarray, progress: Progress | None = None) -> np.ndarray:
    """(n, 224, 224, 3) uint8 to embeddings, or to (n, 7, 7, channels) maps, as float16."""

    def in_batches(device: torch.device, size: int) -> np.ndarray:
        size = _CPU_BATCH if device == CPU else size
        batches = np.split(images, range(size, len(images), size))
        forward = partial(_forward, _ready(backbone, backbone.weights_id, device), backbone, device)
        spread = device == CPU and len(batches) >= cores()
        return np.concatenate(list(single_cores().map(forward, batches) if spread else map(forward, batches)))

    return within_memory(in_batches, _GPU_BATCH)


@torch.inference_mode()
def _forward(
    network: torch.nn.Module, backbone: Backbone, device: torch.device, images: np.ndarray
) -> np.ndarray:
    assert backbone.precision
    config = timm.data.resolve_model_data_config(network)
    batch = transforms.to_dtype(torch.from_numpy(images).to(device).permute(0, 3, 1, 2), scale=True)
    batch = transforms.normalize(batch, list(config["mean"]), list(config["std"]))
    with at_precision(device, backbone.precision):
        out = network(batch) if backbone.pooled else network.forward_features(batch).permute(0, 2, 3, 1)  # type: ignore[operator]
    out = _pooled(network, out.float()) if backbone.pooled and not backbone.flatten else out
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
    size = 4 * _CPU_BATCH * cores() if best_device() == CPU else _GPU_BATCH
    images = threaded(read, files, 1 if files[0][1].in_order else None)
    with Cache() as cache:
        for some in slices(len(files), size):
            progress(
                Step(f"Running {backbone.name} on the {device_name(best_device())}", done + some.start, total)
            )
            batch = outputs(backbone, np.stack(list(islice(images, size))))
            digests = [entries.identity(digest, each.side, backbone) for digest, each in files[some]]
            cache.put(entries.entry(digest, key, out) for digest, out in zip(digests, batch, strict=True))
