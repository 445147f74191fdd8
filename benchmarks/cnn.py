"""TopOC-CNN against a loop that runs the backbone every epoch.

python -m benchmarks.cnn BREAKHIS SCRATCH [BACKBONE...]
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.measure import report, use_workspace
from histotopo import open_dataset
from histotopo.evaluation.splits import make_split
from histotopo.features.devices import best_device, device_name
from histotopo.features.extraction import extract
from histotopo.features.networks import load_network
from histotopo.features.store import Features
from histotopo.images.decode import read_image
from histotopo.models.network import BATCH, Head
from histotopo.models.settings import BACKBONES, Training
from histotopo.models.trial import Trial
from histotopo.storage.cache import clear_cache
from histotopo.topology.channels import resized

EPOCHS_TIMED = 2


def plain_epoch(
    settings: Training, images: torch.Tensor, vectors: torch.Tensor, labels: torch.Tensor
) -> float:
    """The faster of two epochs. Its images are already decoded, resized and in memory."""
    device = best_device()
    backbone = load_network(settings.maps).to(device)
    head = Head(backbone.num_features, vectors.shape[1], settings.branch, 2)
    convolution = nn.Sequential(nn.Conv2d(backbone.num_features, 256, 3), nn.ReLU(), nn.MaxPool2d(2)).to(
        device
    )
    head.convolution, head.convolved = convolution, convolution.forward  # the layers as the paper has them
    optimiser, times = torch.optim.Adam(head.to(device).parameters(), 0.001), []
    for _ in range(EPOCHS_TIMED):
        began = time.perf_counter()
        for rows in torch.randperm(len(labels)).split(BATCH):
            with torch.no_grad():
                maps = backbone.forward_features(images[rows].to(device))
            loss = nn.functional.cross_entropy(head(maps, vectors[rows].to(device)), labels[rows].to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()
        times.append(time.perf_counter() - began)
    return min(times)


def main(breakhis: str, scratch: str, *backbones: str) -> None:
    use_workspace(Path(scratch, "cnn"))
    for backbone in backbones or BACKBONES:
        settings = Training("topoc-cnn", backbone=backbone)
        load_network(settings.maps)  # the download is not timed
        clear_cache()
        began = time.perf_counter()
        features = Features(extract(open_dataset(breakhis), settings.methods))
        split = make_split(features.with_copies, "image")
        score = Trial(features, settings, split).held_out().scores()["balanced_accuracy"]
        ours = time.perf_counter() - began

        train = split.folds[0].train
        pixels = np.stack([resized(read_image(path), 224) for path in features.table["path"][train]])
        images = (torch.tensor(pixels).permute(0, 3, 1, 2).contiguous() / 255 - 0.45) / 0.225
        vectors = torch.tensor(features.vectors(settings.method)[train]) / 1000
        plain = settings.epochs * plain_epoch(settings, images, vectors, torch.tensor(split.labels[train]))
        report(
            BACKBONES[settings.backbone],
            device_name(best_device()),
            f"{ours:.0f} s",
            f"{plain:.0f} s",
            f"{plain / ours:.1f}x",
            f"{score:.3f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
