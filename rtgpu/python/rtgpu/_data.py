# SPDX-License-Identifier: MIT
"""The program's end of a copy: where its bytes are, through the buffer protocol or DLPack."""

from __future__ import annotations

import ctypes
import functools
import math
import os
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from rtgpu import _dlpack
from rtgpu._library import error_of
from rtgpu._owner import bytes_at, numpy

if TYPE_CHECKING:
    from numpy import dtype

_EDEVICE = 4105


class Exporter(Protocol):
    @property
    def __dlpack__(self) -> Any: ...
    @property
    def __dlpack_device__(self) -> Any: ...


class Buffered(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


Data: TypeAlias = Exporter | Buffered

# An address, a size in bytes, the card or None for the host, and what keeps the memory there.
Place: TypeAlias = tuple[int, int, int | None, Any]


class Elements:
    """What one end of copies holds. Plain bytes fit any type; other types must be the same."""

    def __init__(self, element: dtype[Any], title: str) -> None:
        self._dtype = element.base
        self._name = str(self._dtype)
        self._title = title
        self._formats = {"B"}  # of memoryviews that have been found to fit

    def check(self, element: dtype[Any]) -> None:
        if element.base != self._dtype:
            self._check_name(str(element.base))

    def _check_name(self, name: str) -> None:
        if name != self._name and "uint8" not in (name, self._name):
            raise TypeError(
                f"{self._title} holds {self._name}, and the data {name}; convert it, or view it "
                "as uint8 to copy its bytes"
            )

    def _check_view(self, view: memoryview) -> None:
        element = numpy().asarray(view).dtype
        if element.hasobject:
            raise TypeError("the data holds Python objects; give an array of numbers")
        if view.format != "c":
            self.check(element)
        self._formats.add(view.format)

    def locate(self, data: Any, *, writes: bool) -> Place:
        """Host data with gaps is given as a Packed copy."""
        try:
            view = memoryview(data)
        except Exception:  # libraries differ in what they raise for data on a card
            if not hasattr(data, "__dlpack_device__"):
                raise TypeError(
                    f"a {type(data).__name__} offers neither the buffer protocol nor DLPack; "
                    "give an array, a tensor or bytes"
                ) from None
        else:
            if view.format not in self._formats:
                self._check_view(view)
            if view.c_contiguous and not view.readonly and (size := view.nbytes):
                return ctypes.addressof(ctypes.c_char.from_buffer(view)), size, None, view
            return _locate_array(numpy().asarray(view), writes)
        return self._locate_tensor(data, writes)

    def _locate_tensor(self, data: Any, writes: bool) -> Place:
        device, number = data.__dlpack_device__()
        on_card = device in (_dlpack.CUDA, _dlpack.CUDA_MANAGED)
        if not on_card and device not in (_dlpack.CPU, _dlpack.CUDA_HOST):
            raise ValueError(
                f"the data is on a device of DLPack's type {device}; move it to the CPU or to CUDA"
            )
        stream = _dlpack.LEGACY_STREAM if on_card else None
        try:
            capsule = data.__dlpack__(stream=stream, max_version=_dlpack.VERSION)
        except TypeError:
            capsule = data.__dlpack__(stream=stream)
        tensor, is_writable = _dlpack.look_into(capsule)
        if tensor.bits % 8:
            raise TypeError("the data's elements are no whole bytes; view it as uint8")
        self._check_name(tensor.type_name())
        if writes and not is_writable:
            raise _read_only()
        item = tensor.bits // 8 * tensor.lanes
        address, shape = (tensor.data or 0) + tensor.byte_offset, tensor.shape[: tensor.ndim]
        strides = tensor.strides[: tensor.ndim] if tensor.strides else None
        if not strides or _is_dense(shape, strides):
            return address, math.prod(shape) * item, number if on_card else None, capsule
        if on_card:
            raise ValueError(
                "the data is on a card and not contiguous; use Tensor.contiguous() or "
                "cupy.ascontiguousarray()"
            )
        first = numpy().frombuffer(bytes_at(address, item, capsule), f"V{item}")
        steps = [stride * item for stride in strides]
        return _locate_array(numpy().lib.stride_tricks.as_strided(first, shape, steps), writes)


class Packed:
    """A contiguous stand-in for an array with gaps."""

    def __init__(self, array: Any, writes: bool) -> None:
        self._array = array
        self.copy = numpy().empty(array.shape, array.dtype) if writes else array.copy(order="C")

    def unpack(self) -> None:
        self._array[...] = self.copy


def _read_only() -> ValueError:
    return ValueError("the data is read-only, so nothing can be copied into it")


def _is_dense(shape: list[int], strides: list[int]) -> bool:
    step = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size != 1 and stride != step:
            return 0 in shape
        step *= size
    return True


def _locate_array(array: Any, writes: bool) -> Place:
    if writes and not array.flags.writeable:
        raise _read_only()
    if array.flags.c_contiguous:
        return array.ctypes.data, array.nbytes, None, array
    packed = Packed(array, writes)
    return packed.copy.ctypes.data, array.nbytes, None, packed


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ.get("LGPU_CUDA_DRIVER") or "libcuda.so.1")


def await_producer() -> None:
    """A tensor's maker has put its pending work ahead of the stream that locate() named."""
    if result := _driver().cuStreamSynchronize(ctypes.c_void_p(_dlpack.LEGACY_STREAM)):
        raise error_of(-_EDEVICE, f"the work that makes the data has failed: CUDA error {result}")
