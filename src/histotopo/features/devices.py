"""The device that torch works on. This imports torch, so it is only used in `torch_process`."""

import os
import timeit
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import torch
from torch import nn

from histotopo.progress import Progress, cores

T = TypeVar("T")
CPU = torch.device("cpu")

torch.set_flush_denormal(True)  # before its threads start. Late in training, tiny gradients would be slow.
torch.set_num_threads(cores())
_given_up: list[str] = []  # why the GPU is no longer used


def best_device() -> torch.device:
    if os.environ.get("HISTOTOPO_DEVICE") == "cpu" or _given_up:
        return CPU
    return _working_gpu() or CPU


@cache
def _working_gpu() -> torch.device | None:
    """torch reports a card that its build has no kernels for as available, so one is tried."""
    with warnings.catch_warnings(action="ignore"):
        if not (torch.cuda.is_available() or torch.mps.is_available()):
            return None
        device = torch.device("cuda" if torch.cuda.is_available() else "mps")
        try:
            (torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)).relu().cpu()
        except (RuntimeError, AssertionError):
            _given_up.append("this build of torch cannot use the GPU")
            return None
    return device


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return f"CPU ({_given_up[0]})" if _given_up else "CPU"
    return torch.cuda.get_device_name() if device.type == "cuda" else "Apple GPU"


def best_precision() -> str:
    """Apple's GPU stays at 32 bits: scaling 16-bit gradients there needs a newer torch than is required."""
    if best_device().type != "cuda":
        return "float32"
    return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"


def best_precisions(progress: Progress) -> list[str]:
    """For any network, and for vision transformers, which lose little in 16 bits on a CPU that has them."""
    if best_device() != CPU:
        return [best_precision()] * 2

    def seconds(kind: torch.dtype) -> float:
        values = torch.ones(512, 512, dtype=kind)
        return min(timeit.repeat(lambda: nn.functional.linear(values, values), number=1, repeat=5))

    # Where bfloat16 is only emulated it is far slower, so the race is never close.
    return ["float32", "bfloat16" if 1.5 * seconds(torch.bfloat16) < seconds(torch.float32) else "float32"]


@cache
def single_cores() -> ThreadPoolExecutor:
    """A thread for each core, in which torch uses no more. Cores that share a product wait a lot."""

    def narrow() -> None:
        torch.get_num_threads()  # a thread's first use of torch sets its number, over anything set before
        torch.set_num_threads(1)

    torch.get_num_threads()
    return ThreadPoolExecutor(cores(), initializer=narrow)


def at_precision(device: torch.device, precision: str) -> AbstractContextManager[object]:
    half = torch.float16 if precision == "float16" else torch.bfloat16
    return torch.autocast(device.type, half, enabled=precision != "float32")


def free_bytes() -> int:
    """Of a CUDA card. The driver counts the blocks that torch keeps for reuse as taken, and they are not."""
    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def within_memory(work: Callable[[torch.device, int], T], size: int = 1) -> T:
    """Run `work(device, size)`. While the GPU runs out of memory, halve the size; at last, take the CPU."""
    while (device := best_device()) != CPU:
        try:
            return work(device, size)
        except RuntimeError as error:
            if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
                raise
        torch.cuda.empty_cache()
        if size == 1:
            _given_up.append("the GPU ran out of memory")
        size = max(1, size // 2)
    return work(CPU, size)
