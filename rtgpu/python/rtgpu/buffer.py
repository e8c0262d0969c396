# SPDX-License-Identifier: MIT
"""A task's memory on its GPUs, and how other libraries see it."""

from __future__ import annotations

import math
from ctypes import c_void_p
from typing import TYPE_CHECKING, Any

from rtgpu import _dlpack
from rtgpu._data import Elements
from rtgpu._library import load
from rtgpu._owner import array_at

if TYPE_CHECKING:
    from numpy import dtype
    from numpy.typing import NDArray

    from rtgpu.task import Task


class Memory:
    """A buffer on one GPU. It, and each array made of it, stays valid after its task has closed."""

    def __init__(self, array: NDArray[Any], card: int | None, host: NDArray[Any] | None) -> None:
        self._array = array  # on a card it only describes, and is never read
        self._host = host
        self.card = card  # CUDA's device number; None when emulated
        self.address: int = array.ctypes.data

    def numpy(self) -> NDArray[Any]:
        """No copy. For the emulated device, and for a buffer that is pinned or mapped."""
        if self._host is None:
            raise TypeError("the buffer is on a card, where NumPy cannot reach: use copy_out()")
        return self._host.view()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        return array.copy() if copy else array

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CPU, 0) if self.card is None else (_dlpack.CUDA, self.card)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """No stream need wait: each of the task's calls returns with its work done."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a buffer is exported only where it is: use copy_out()")
        # NumPy before 2.1 raises the TypeError upon which a consumer asks for no version.
        array = self._array
        capsule = array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()
        tensor, _ = _dlpack.look_into(capsule)
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        return capsule

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.card is None:
            raise AttributeError("an emulated buffer is not on a card: use numpy()")
        return self._array.__array_interface__ | {"version": 3, "stream": None}


class Buffer:
    """From Task.buffer(). As an array it is its Memory on the GPU that the task has at the time."""

    def __init__(
        self, task: Task, handle: c_void_p, shape: tuple[int, ...], element: dtype[Any]
    ) -> None:
        self.shape = shape + element.shape
        self.dtype = element.base
        self.nbytes = math.prod(shape) * element.itemsize
        self._task = task
        self._handle = handle
        self._elements = Elements(element, "the buffer")
        self._addresses: dict[int, int] = {
            gpu: address
            for gpu in range(len(task.domain.gpus))
            if (address := load().lgpu_buffer_address(handle, gpu))
        }

    def on(self, gpu: int | None = None) -> Memory:
        """By default on the token's GPU, or else on the only one that the task can be given."""
        task = self._task
        memories, owner = task._memories, task._open_owner()
        if gpu is None:
            gpu = self._present_gpu()
        if (self, gpu) not in memories:
            if gpu not in self._addresses:
                raise ValueError(f"the buffer is on GPUs {list(self._addresses)}, and not {gpu!r}")
            array = array_at(self._addresses[gpu], self.shape, self.dtype, owner)
            card, mapped = task._card_of(gpu), load().lgpu_buffer_host_address(self._handle, gpu)
            host = array_at(mapped, self.shape, self.dtype, owner) if mapped else None
            memories[self, gpu] = Memory(array, card, array if card is None else host)
        return memories[self, gpu]

    def _present_gpu(self) -> int:
        if self._task.gpu is not None:
            return self._task.gpu
        if len(self._addresses) > 1:
            raise ValueError(
                "the buffer is on several GPUs, and the token picks one: take a token, pin the "
                "task with gpu=, or use buffer.on(gpu)"
            )
        return next(iter(self._addresses))

    @property
    def address(self) -> int:
        return self.on().address

    def numpy(self) -> NDArray[Any]:
        return self.on().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.on().__array__(dtype, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.on().__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        return self.on().__dlpack__(**options)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.on().__cuda_array_interface__

    def __repr__(self) -> str:
        return f"<rtgpu.Buffer {self.shape} of {self.dtype}>"
