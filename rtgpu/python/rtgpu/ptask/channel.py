# SPDX-License-Identifier: MIT
"""The program's end of a channel, and its datablocks."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any, Self

from rtgpu._convert import fitting
from rtgpu._data import Data, Elements
from rtgpu._library import LibraryError
from rtgpu._times import Time, timeout_ns
from rtgpu.ptask import _native
from rtgpu.ptask._session import Session
from rtgpu.ptask.template import Template

if TYPE_CHECKING:
    from numpy.typing import NDArray


class _Reference:
    """Its finaliser is the library's own: one in Python would swallow a Ctrl-C that fell in it."""

    __slots__ = ("__del__", "handle")

    def __init__(self) -> None:
        self.handle = c_void_p()
        self.__del__ = functools.partial(_native.load().ptask_release_block, self.handle)


class Block:
    """A datablock. It returns to its pool once it is released, and no array of it is left."""

    def __init__(self, template: Template, owner: _Reference) -> None:
        self.template = template
        self._owner: _Reference | None = owner

    def _held(self) -> _Reference:
        if self._owner is None:
            raise ValueError("the datablock has been released")
        return self._owner

    def read(self) -> NDArray[Any]:
        """A read-only array in host memory, without a copy if the data is there."""
        owner, address, size = self._held(), c_void_p(), c_size_t()
        _native.check(_native.load().ptask_read_block(owner.handle, byref(address), byref(size)))
        array = self.template._view(address.value or 0, size.value, owner)
        array.setflags(write=False)
        return array

    def write(self, count: int | None = None) -> NDArray[Any]:
        """An array to fill before the push. A variable template may have `count` elements."""
        owner, address, template = self._held(), c_void_p(), self.template
        size = template.nbytes if count is None else count * template.dtype.itemsize
        size = fitting(c_size_t, size, "count")
        _native.check(_native.load().ptask_write_block(owner.handle, byref(address), size))
        return template._view(address.value or 0, size, owner)

    def release(self) -> None:
        self._owner = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


class _Channel:
    def __init__(
        self, session: Session, handle: c_void_p, template: Template, is_peer: bool = False
    ) -> None:
        self.template = template
        self._session = session
        self._library = session.library
        self._handle = handle
        self._is_peer = is_peer
        self._elements = Elements(template.dtype, "the channel")
        self._undelivered: deque[Block] = deque()  # taken by a call that an exception then left

    def await_end(self, timeout: Time | None = None) -> None:
        """For the owner of a named channel: waits until its whole stream has changed hands."""
        self._session.wait(timeout_ns(timeout), self._library.ptask_await_end, self._handle)

    def close(self) -> None:
        if self._is_peer:
            self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _take(self, function: Any, timeout: Time | None) -> Block:
        if self._undelivered:  # without a call, at which a signal or another thread could cut in
            block = self._undelivered[0]
            del self._undelivered[0]
            return block
        owner = _Reference()
        block = Block(self.template, owner)
        try:
            ended = self._session.wait(timeout_ns(timeout), function, self._handle, owner.handle)
        except BaseException:
            if owner.handle:
                self._undelivered.append(block)
            raise
        if ended:
            raise EOFError("the channel has ended")
        return block


class InputChannel(_Channel):
    """Any thread may use it. A wait that runs out raises WaitTimeoutError, and changes nothing."""

    def push(self, data: Data | Block, timeout: Time | None = None) -> None:
        """Waits for a place. Host data is copied, and a Block is passed on as it is."""
        limit_ns, wait = timeout_ns(timeout), self._session.wait
        if isinstance(data, Block):
            owner = data._held()
            self._elements.check(data.template.dtype)
            wait(limit_ns, self._library.ptask_push_block, self._handle, owner.handle)
            return
        address, size, card, _kept = self._elements.locate(data, writes=False)
        if card is not None:
            raise ValueError("a channel takes host data or a Block: move the data to the CPU")
        wait(limit_ns, self._library.ptask_push, self._handle, address, size)

    def allocate(self, timeout: Time | None = None) -> Block:
        """A datablock to write() and push, which saves a copy."""
        return self._take(self._library.ptask_allocate_block, timeout)

    def close(self) -> None:
        """Ends the stream. What depends on it drains, and then ends too."""
        if self._is_peer:
            self._session.close()
        elif self._session.owner is not None:
            self._session.call(self._library.ptask_close_channel, self._handle)


class OutputChannel(_Channel):
    """Any thread may use it. A wait that runs out raises WaitTimeoutError, and changes nothing."""

    def pull(self, timeout: Time | None = None) -> NDArray[Any]:
        """A copy of the next datablock. After the last it raises EOFError."""
        block = self.pull_block(timeout)
        try:
            return block.read().copy()
        except LibraryError:
            raise
        except BaseException:
            self._undelivered.appendleft(block)
            raise

    def pull_block(self, timeout: Time | None = None) -> Block:
        """The datablock itself. The graph waits for it if the program keeps more than `held`."""
        return self._take(self._library.ptask_pull_block, timeout)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return self

    def __next__(self) -> NDArray[Any]:
        try:
            return self.pull()
        except EOFError:
            raise StopIteration from None
