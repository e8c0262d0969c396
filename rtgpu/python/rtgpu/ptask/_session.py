# SPDX-License-Identifier: MIT
"""The life of a ptask_graph, which threads, waits and arrays share."""

import atexit
import errno
import os
import re
import threading
import time
from ctypes import byref, c_uint32, c_void_p
from typing import Any, NoReturn

from rtgpu._convert import fitting
from rtgpu._library import error_of
from rtgpu._owner import Owner
from rtgpu.ptask import _native
from rtgpu.ptask.template import Template, extent_of

# A wait of PTask's that runs out changes nothing, so a long one is made of these.
_SLICE_NS = 50_000_000

_open: set["Session"] = set()


class Session:
    """The graph is freed once it is closed, no call is in it, and no array lies in its pools."""

    def __init__(self, title: str, params: _native.GraphParams) -> None:
        self.library = library = _native.load()
        self.title = title
        self.owner: Owner | None = Owner(library.ptask_close_graph)
        self.handle = self.owner.handle
        self.functions: list[object] = []  # that workers may call
        self._why_closed = "is closed"
        self._failures: list[BaseException] = []
        self._noting = threading.Lock()
        params.keeps_pools = True
        _native.check(library.ptask_open_graph(byref(self.handle), params))
        _open.add(self)

    def close(self) -> None:
        owner = self.owner
        if owner is None:
            return
        _native.check(self.library.ptask_terminate_graph(owner.handle))
        self.owner = None
        self._failures.clear()
        _open.discard(self)

    def attempt(self, function: Any, *arguments: object) -> int:
        owner = self.owner
        if owner is None:
            raise ValueError(f"{self.title} {self._why_closed}")
        try:
            result: int = function(*arguments)
        finally:
            del owner  # or a traceback would keep it
        return result

    def call(self, function: Any, *arguments: object) -> int:
        result = self.attempt(function, *arguments)
        return result if result >= 0 else self._fail(result)

    def wait(self, timeout_ns: int, function: Any, *arguments: object) -> int:
        """For a function whose last argument is its time-out. Signals are handled in between."""
        until_ns = time.monotonic_ns() + timeout_ns
        while True:
            result = self.attempt(function, *arguments, min(timeout_ns, _SLICE_NS))
            if result >= 0:
                return result
            if result != -errno.ETIMEDOUT or timeout_ns <= _SLICE_NS:
                self._fail(result)
            timeout_ns = max(until_ns - time.monotonic_ns(), 0)

    def open(self, function: Any, *arguments: object) -> c_void_p:
        opened = c_void_p()
        self.call(function, self.handle, byref(opened), *arguments)
        return opened

    def open_template(self, template: Template) -> c_void_p:
        if not isinstance(template, Template):
            raise TypeError(f"{template!r} is no template; make one with array() or stream()")
        stride = fitting(c_uint32, template.dtype.itemsize, "an element's size")
        extent = extent_of(template.shape[::-1], "a template")
        return self.open(self.library.ptask_open_template, template.kind, stride, extent)

    def note_failure(self, error: BaseException) -> int:
        """What the function returns, by which its error is found again."""
        with self._noting:
            self._failures.append(error)
            return len(self._failures)

    def _fail(self, result: int) -> NoReturn:
        error = _native.last_error(result)
        match = re.search(r"returned ([0-9]+)$", str(error)) if error.code == errno.EIO else None
        number = int(match[1]) if match else 0
        if match and (causes := self._failures[number - 1 : number]):
            text = f"{str(error)[: match.start()]}raised {type(causes[0]).__name__}: {causes[0]}"
            raise error_of(result, text) from causes[0]
        raise error


@atexit.register
def _close_all() -> None:
    """Workers must have left Python before it ends."""
    for session in list(_open):
        session.close()


def _disown_all() -> None:
    for session in _open:
        session.owner, session._why_closed = None, "stayed with the parent of this process"
    _open.clear()


os.register_at_fork(after_in_child=_disown_all)
