"""Long work: how it reports on itself, and how it is spread over the cores."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from threading import Lock
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_LIMITS, _LIMITING = ExitStack(), Lock()
_limited = 0  # pieces of work that are within `blas_threads`


@dataclass(frozen=True)
class Step:
    """Where a piece of work stands: `done` of `total` units of `stage`."""

    stage: str
    done: int
    total: int
    losses: dict[str, list[float]] = field(default_factory=dict)  # training: a curve for each model so far
    made: dict[str, str] = field(default_factory=dict)  # what can be used already, such as a run's id

    @property
    def extent(self) -> str:
        return f"{self.done}%" if self.total == 100 else f"{self.done:,} of {self.total:,}"


Progress = Callable[[Step], None]


def silent(step: Step) -> None:
    """The progress callback for callers that do not watch."""


def titled(progress: Progress, stage: str) -> Progress:
    """Report a part of some larger work under one name."""
    return lambda step: progress(Step(stage, step.done, step.total))


def part_of(progress: Progress, stage: str, index: int, parts: int) -> Progress:
    """Report one of several equal parts as per cent of the whole."""
    return lambda step: progress(
        Step(stage, int(100 * (index + step.done / max(1, step.total)) / parts), 100)
    )


def collect_rarely() -> None:
    """For our own processes. Collecting garbage while pandas, Numba or torch load only slows that down."""
    gc.set_threshold(20_000)


def cores() -> int:
    """The cores this process may use, which under SLURM or taskset is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """For work that is spread over threads already, from which BLAS's own would take the cores.

    The limit is the whole process's. So the first to come sets it, and the last to leave lifts it.
    """
    from threadpoolctl import threadpool_limits

    global _limited
    with _LIMITING:
        if not _limited:
            _LIMITS.enter_context(threadpool_limits(count, "blas"))
        _limited += 1
    try:
        yield
    finally:
        with _LIMITING:
            _limited -= 1
            if not _limited:
                _LIMITS.close()


def slices(count: int, size: int) -> list[slice]:
    """`count` rows, `size` at a time.

    >>> slices(5, 3)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


def threaded(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Iterator[R]:
    """`map` on threads, in order. Unlike `Executor.map`, it runs only a little ahead of its reader,
    so memory stays level and an error or Ctrl-C ends it at once."""
    threads = threads or cores()
    running: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
