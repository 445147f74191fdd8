"""Calling Numba."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")


def compiled_when_called(**options: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`njit` for modules that every page imports: starting Numba takes longer than drawing a page."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @cache
        def compiled() -> Callable[P, R]:
            from numba import njit

            return njit(cache=True, nogil=True, **options)(function)

        @wraps(function)
        def call(*arguments: P.args, **named: P.kwargs) -> R:
            return compiled()(*arguments, **named)

        return call

    return decorate


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-contiguous read-only view. Numba compiles once for each layout and flag that it meets."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
