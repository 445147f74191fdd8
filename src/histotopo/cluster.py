"""Running one function over many items: on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from histotopo.errors import InputError
from histotopo.progress import threaded

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 512  # items in the scheduler's hands at once


def spread(
    work: Callable[[T], R], items: Iterable[T], scheduler: str | None, threads: int | None = None
) -> Iterator[R]:
    """The results, in any order. Dask runs the items of a worker that dies on another."""
    return threaded(work, items, threads) if scheduler is None else _on_cluster(work, iter(items), scheduler)


def _on_cluster(work: Callable[[T], R], items: Iterator[T], scheduler: str) -> Iterator[R]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}).") from error
    with client:
        running = as_completed(
            [client.submit(work, item, pure=False) for item in islice(items, _AHEAD)], loop=client.loop
        )
        for finished in running:
            try:
                yield finished.result()
            except KilledWorker as error:
                raise InputError(
                    "Workers died again and again on one task. Give them more memory, and run it again."
                ) from error
            running.update([client.submit(work, item, pure=False) for item in islice(items, 1)])
