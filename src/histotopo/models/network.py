"""TopOC-CNN's head, trained on cached backbone maps. This imports torch, so it is called through
`torch_process`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from histotopo.errors import InputError
from histotopo.features import devices, networks
from histotopo.features.store import read_values
from histotopo.models.settings import Details, Examples, Fitted, Inputs, Training
from histotopo.progress import Progress, Step, threaded

BATCH = 64
MAP_SIDE = 7
_HOST_BYTES = 2**30  # maps beyond this are read from disk, a batch at a time


def _dense(*sizes: int, dropout: float = 0.2) -> nn.Sequential:
    layers = [(nn.Linear(before, after), nn.ReLU()) for before, after in pairwise(sizes)]
    return nn.Sequential(*(layer for pair in layers for layer in pair), nn.Dropout(dropout))


class Head(nn.Module):
    centre: Tensor
    deviation: Tensor

    def __init__(self, channels: int, features: int, branch: int, classes: int) -> None:
        super().__init__()
        self.convolution = nn.Linear(9 * channels, 256)
        self.image = _dense(4 * 256, 128)
        self.topology = _dense(features, 256, 256, branch) if branch else None
        self.joined = _dense(128 + branch, 256, 128, 128)
        self.output = nn.Linear(128, classes)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):  # as Keras does, in which the paper's model was written
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def convolved(self, maps: Tensor) -> Tensor:
        """(n, 7, 7, channels) through the 3x3 convolution, ReLU and 2x2 pooling: (n, 2, 2, 256).

        Pooling drops the fifth row and column of the convolution, so they are not computed; and the
        rest is one matrix product, which on a CPU is faster than a convolution this small.
        """
        windows = maps[:, :6, :6].unfold(1, 3, 1).unfold(2, 3, 1).permute(0, 1, 2, 4, 5, 3)
        patches = windows.to(torch.float32, memory_format=torch.contiguous_format).flatten(3)
        return self.convolution(patches).view(-1, 2, 2, 2, 2, 256).amax((2, 4)).relu()

    def forward(self, maps: Tensor, vectors: Tensor) -> Tensor:
        parts = [self.image(self.convolved(maps).flatten(1))]
        if self.topology is not None:
            parts.append(self.topology((vectors - self.centre) / self.deviation))
        return self.output(self.joined(torch.cat(parts, dim=1)))


class _Maps:
    """On the device where they fit; else read from the cache, a little ahead of their use."""

    def __init__(self, inputs: Inputs, settings: Training, device: torch.device, hold: bool = True) -> None:
        self.inputs, self.backbone, self.device = inputs, settings.maps, device
        first, count = self._read(np.arange(1)), len(inputs.vectors)
        self.channels = first.shape[-1]
        room = devices.free_bytes() // 2 if device.type == "cuda" else _HOST_BYTES
        self.held = None
        if hold and count * first.nbytes <= room:
            self.held = torch.empty((count, *first.shape[1:]), dtype=first.dtype, device=device)
            for rows in torch.arange(count).split(BATCH):
                self.held[rows] = self._read(rows.numpy()).to(device)

    def _read(self, rows: np.ndarray) -> Tensor:
        if self.inputs.pixels is None:
            maps = read_values(self.backbone.key, self.inputs.digests[rows].tolist())
        else:
            maps = networks.outputs(self.backbone, self.inputs.pixels[rows])
        return torch.from_numpy(maps).view(len(rows), MAP_SIDE, MAP_SIDE, -1)

    def batches(self, rows: Sequence[Tensor]) -> Iterator[Tensor]:
        if (held := self.held) is not None:
            return (held[each] for each in rows)
        return (
            maps.to(self.device) for maps in threaded(self._read, (each.cpu().numpy() for each in rows), 2)
        )


def fit(examples: Examples, settings: Training, progress: Progress) -> Fitted:
    """The batch is the paper's, so a GPU that runs out of memory gives up holding the maps instead."""
    return devices.within_memory(lambda device, room: _fit(examples, settings, progress, device, room > 1), 2)


def _fit(
    examples: Examples, settings: Training, progress: Progress, device: torch.device, roomy: bool
) -> Fitted:
    torch.manual_seed(settings.seed)
    maps = _Maps(examples.inputs, settings, device, hold=roomy or device == devices.CPU)
    precision = devices.best_precision() if device.type == "cuda" else "float32"
    vectors, labels = torch.tensor(examples.inputs.vectors), torch.tensor(examples.labels).to(device)
    head = Head(maps.channels, vectors.shape[1], settings.branch, examples.classes)
    deviation = vectors.std(dim=0, correction=0)
    head.centre, head.deviation = vectors.mean(dim=0), deviation.where(deviation > 1e-6, 1)
    head, vectors = head.to(device), vectors.to(device)
    optimiser = torch.optim.Adam(head.parameters(), lr=0.001, fused=True)
    scaler = torch.amp.GradScaler("cuda", enabled=precision == "float16")
    name, losses = devices.device_name(device), []
    for _ in range(settings.epochs):
        batches = torch.randperm(len(labels)).to(device).split(BATCH)
        total = torch.zeros((), device=device)
        for rows, batch in zip(batches, maps.batches(batches), strict=True):
            with devices.at_precision(device, precision):
                loss = nn.functional.cross_entropy(head(batch, vectors[rows]), labels[rows])
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            total += loss.detach() * len(rows)
        losses.append(total.item() / len(labels))
        progress(Step(name, len(losses), settings.epochs, {"training": losses}))
    state = {key: tensor.cpu() for key, tensor in head.state_dict().items()}
    return Fitted(safetensors.torch.save(state), Details(name, losses))


def predict(model: bytes, inputs: Inputs, settings: Training, progress: Progress) -> np.ndarray:
    return devices.within_memory(lambda device, _: _predict(model, inputs, settings, device))


@torch.inference_mode()
def _predict(model: bytes, inputs: Inputs, settings: Training, device: torch.device) -> np.ndarray:
    state = safetensors.torch.load(model)
    maps, vectors = _Maps(inputs, settings, device, hold=False), torch.tensor(inputs.vectors).to(device)
    head = Head(maps.channels, vectors.shape[1], settings.branch, len(state["output.bias"]))
    head.load_state_dict(state)
    head.to(device).eval()
    batches = torch.arange(len(vectors)).split(BATCH)
    logits = [head(batch, vectors[rows]) for rows, batch in zip(batches, maps.batches(batches), strict=True)]
    return torch.cat(logits).cpu().double().softmax(dim=1).numpy()


def self_test(progress: Progress) -> str:
    """A small network's features, and a few steps of training on them, on the device and on the CPU."""

    def outcome(device: torch.device, precision: str) -> tuple[Tensor, list[float]]:
        torch.manual_seed(0)
        images, vectors, labels = torch.rand(8, 3, 56, 56), torch.randn(8, 4), torch.arange(8) % 2
        backbone, head, losses = nn.Conv2d(3, 16, 8, 8).to(device), Head(16, 4, 64, 2).to(device).eval(), []
        optimiser = torch.optim.Adam(head.parameters(), lr=0.001, fused=True)
        for _ in range(5):
            with devices.at_precision(device, precision):
                maps = backbone(images.to(device)).detach().permute(0, 2, 3, 1)
                loss = nn.functional.cross_entropy(head(maps, vectors.to(device)), labels.to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return maps.float().cpu(), losses

    device, precision = devices.best_device(), devices.best_precision()
    (maps, losses), (true_maps, true_losses) = outcome(device, precision), outcome(devices.CPU, "float32")
    gap = max(float((maps - true_maps).abs().max()), float(np.abs(np.subtract(losses, true_losses)).max()))
    if not (gap < 0.05 and losses[-1] < losses[0]):
        raise InputError(
            f"On the {devices.device_name(device)} it differs from the "
            f"CPU by {gap:.3f}. Try HISTOTOPO_DEVICE=cpu."
        )
    return (
        f"features and training on the {devices.device_name(device)}, "
        f"in {precision}, are within {gap:.3f} of the CPU's"
    )
