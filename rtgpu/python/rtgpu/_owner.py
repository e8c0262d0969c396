# SPDX-License-Identifier: MIT
"""Native memory that lasts as long as any array in it."""

from __future__ import annotations

import ctypes
import functools
import math
import operator
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy import dtype
    from numpy.typing import DTypeLike, NDArray

Shape: TypeAlias = int | Sequence[int]


class Owner:
    """Frees a handle with its last reference, once it has a function for that."""

    __slots__ = ("_pid", "free", "handle")

    def __init__(self, free: Callable[[ctypes.c_void_p], object] | None = None) -> None:
        self._pid = os.getpid()
        self.free = free
        self.handle = ctypes.c_void_p()

    # The child of a fork lacks the threads that a free would join. At exit, `os` may be gone.
    def __del__(self, getpid: Callable[[], int] = os.getpid) -> None:
        if self.free and self.handle and self._pid == getpid():
            self.free(self.handle)


@functools.cache
def numpy() -> Any:
    """Imported only now, as that takes longer than all of rtgpu."""
    import numpy

    return numpy


def layout(shape: Shape, element: DTypeLike) -> tuple[tuple[int, ...], dtype[Any]]:
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
    except TypeError:
        raise TypeError(f"a shape is an integer or a tuple of them, and not {shape!r}") from None
    known = numpy().dtype(element)
    if known.hasobject or not known.itemsize or not known.base.isnative:
        raise TypeError(f"{known} is no plain data of a fixed size, in this host's byte order")
    if min(sizes, default=1) < 1 or math.prod(sizes) * known.itemsize >> 62:
        raise ValueError(f"the shape {shape} is empty, negative or too large")
    return sizes, known


@functools.lru_cache(maxsize=256)
def _bytes_type(size: int) -> Any:
    """ctypes would make it anew after each garbage collection."""
    return ctypes.c_char * size


def bytes_at(address: int, size: int, owner: object) -> object:
    memory = _bytes_type(size).from_address(address)
    memory.owner = owner
    return memory


def array_at(
    address: int, shape: tuple[int, ...], element: dtype[Any], owner: object
) -> NDArray[Any]:
    """It does not touch the memory, which may thus be a card's."""
    memory = bytes_at(address, math.prod(shape) * element.itemsize, owner)
    array: NDArray[Any] = numpy().ndarray(shape, element, memory)
    return array
