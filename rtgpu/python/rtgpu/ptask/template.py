# SPDX-License-Identifier: MIT
"""Templates: what a datablock holds."""

from __future__ import annotations

import math
from ctypes import c_uint32
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rtgpu._convert import fitting
from rtgpu._owner import Shape, array_at, layout
from rtgpu.ptask._native import Extent, TemplateKind

if TYPE_CHECKING:
    from numpy import dtype
    from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True)
class Template:
    """From array(), stream(), records() or opaque()."""

    kind: TemplateKind
    shape: tuple[int, ...]  # of the largest datablock
    dtype: dtype[Any]

    @property
    def is_variable(self) -> bool:
        return self.kind in (TemplateKind.STREAM, TemplateKind.RECORDS)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def _view(self, address: int, size: int, owner: object) -> NDArray[Any]:
        whole = array_at(address, self.shape, self.dtype, owner)
        return whole[: size // self.dtype.itemsize] if size < whole.nbytes else whole


def extent_of(sizes: tuple[int, ...], what: str) -> Extent:
    """x first."""
    if len(sizes) > 3 or min(sizes, default=1) < 1:
        raise ValueError(f"{what} has up to three dimensions, each of 1 or more")
    return Extent(*(fitting(c_uint32, size, what) for size in sizes or (1,)))


def _make(kind: TemplateKind, shape: Shape, element: DTypeLike) -> Template:
    template = Template(kind, *layout(shape, element))
    if math.prod(template.shape) >> 32 or template.dtype.itemsize > 1 << 24:
        raise ValueError("a template has under 2^32 elements, each of 16 MiB at most")
    if len(template.shape) > 3 or (kind is not TemplateKind.ARRAY and len(template.shape) != 1):
        raise ValueError(
            "an array has up to three dimensions, and any other template has one; put more in "
            'the dtype, as in ("uint8", 3)'
        )
    return template


def array(shape: Shape, dtype: DTypeLike) -> Template:
    """Exactly that many elements. A kernel has a thread for each, with x along the last axis."""
    return _make(TemplateKind.ARRAY, shape, dtype)


def stream(most: int, dtype: DTypeLike) -> Template:
    """Up to that many elements."""
    return _make(TemplateKind.STREAM, most, dtype)


def records(most_bytes: int) -> Template:
    """Records of any length, which a Meta port cuts apart."""
    return _make(TemplateKind.RECORDS, most_bytes, "uint8")


def opaque(size_bytes: int) -> Template:
    """Bytes that say nothing about a kernel's threads."""
    return _make(TemplateKind.OPAQUE, size_bytes, "uint8")
