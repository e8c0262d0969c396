# SPDX-License-Identifier: MIT
"""Loads liblitmus-gpu, and turns its error codes into exceptions."""

import ctypes
import functools
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from rtgpu import _structs, paths

_PROTOTYPES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "lgpu_error_name": (c_char_p, c_int),
    "lgpu_strerror": (c_char_p, c_int),
    "lgpu_last_error": (c_char_p,),
    "lgpu_now_ns": (c_uint64,),
    "lgpu_domain_create": (c_int, POINTER(c_void_p), POINTER(_structs.DomainParams)),
    "lgpu_domain_open": (c_int, POINTER(c_void_p), c_char_p),
    "lgpu_domain_close": (None, c_void_p),
    "lgpu_domain_get_info": (POINTER(_structs.DomainInfo), c_void_p),
    "lgpu_domain_get_gpu": (POINTER(_structs.GpuInfo), c_void_p, c_uint),
    "lgpu_domain_declare": (c_int, c_void_p, POINTER(_structs.TaskParams)),
    "lgpu_domain_get_task": (c_int, c_void_p, c_uint, POINTER(_structs.TaskStatus)),
    "lgpu_domain_release": (c_int, c_void_p, c_uint64, c_uint64),
    "lgpu_domain_stop": (None, c_void_p),
    "lgpu_domain_record": (c_int, c_void_p, c_char_p),
    "lgpu_domain_record_end": (c_int, c_void_p),
    "lgpu_domain_join": (c_int, POINTER(c_void_p), c_char_p),
    "lgpu_probe_host": (None, POINTER(_structs.HostInfo)),
    "lgpu_task_start": (c_int, POINTER(c_void_p), POINTER(_structs.TaskParams)),
    "lgpu_task_leave": (c_int, c_void_p),
    "lgpu_task_free": (None, c_void_p),
    "lgpu_task_get_info": (None, c_void_p, POINTER(_structs.TaskInfo)),
    "lgpu_task_set_timeout": (c_int, c_void_p, c_uint64),
    "lgpu_task_set_nice": (c_int, c_void_p, c_int),
    "lgpu_task_set_interrupt": (c_int, c_void_p, c_void_p, c_void_p),
    "lgpu_task_warm_up": (c_int, c_void_p, c_void_p, c_void_p),
    "lgpu_task_use_stream": (c_int, c_void_p, c_void_p),
    "lgpu_job_wait": (c_int, c_void_p),
    "lgpu_job_wait_until": (c_int, c_void_p, c_uint64),
    "lgpu_job_finish": (c_int, c_void_p),
    "lgpu_buffer_create": (c_int, c_void_p, POINTER(c_void_p), c_size_t, c_uint),
    "lgpu_buffer_address": (c_void_p, c_void_p, c_int),
    "lgpu_buffer_host_address": (c_void_p, c_void_p, c_int),
    "lgpu_host_alloc": (c_int, c_void_p, POINTER(c_void_p), c_size_t),
    "lgpu_token_acquire": (c_int, c_void_p),
    "lgpu_token_release": (c_int, c_void_p),
    "lgpu_copy_in_at": (c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t),
    "lgpu_copy_out_at": (c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_size_t),
    "lgpu_copy_on_gpu": (c_int, c_void_p, c_void_p, c_void_p, c_size_t),
    "lgpu_execute": (c_int, c_void_p, c_void_p, c_void_p),
    "lgpu_execute_synthetic": (c_int, c_void_p, c_uint64),
    "lgpu_engine_lock": (c_int, c_void_p, c_uint),
    "lgpu_engine_get_launch": (c_int, c_void_p, POINTER(_structs.Launch)),
    "lgpu_engine_unlock": (c_int, c_void_p, c_uint),
}


class LibraryMissingError(OSError):
    """liblitmus-gpu is not installed, or cannot be loaded."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; {paths.INSTALL_CURE}")
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause,), vars(self)


class LibraryError(Exception):
    """A refused call. Its text is the library's sentence about the cause."""

    def __init__(self, message: str, code: int, name: str) -> None:
        super().__init__(message)
        self.code = code  # an errno or an enum lgpu_error, positive
        self.name = name  # "EINVAL", "LGPU_ENOGPU"

    def __reduce__(self) -> tuple[Any, ...]:
        """A process pool pickles it, and hangs or breaks on one that cannot be made again."""
        return type(self), (str(self), self.code, self.name), vars(self)


class WaitTimeoutError(LibraryError, TimeoutError):
    """A wait that has run out, and changed nothing."""


class OverrunError(LibraryError):
    """A request of a job that has exceeded its budget, under OnOverrun.SIGNAL."""


def bind(path: Path, prototypes: Mapping[str, tuple[Any, ...]]) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
        for name, (result, *arguments) in prototypes.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise LibraryMissingError(str(error)) from None
    return library


@functools.cache
def load() -> ctypes.CDLL:
    return bind(paths.library(), _PROTOTYPES)


def decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def error_of(result: int, message: str) -> LibraryError:
    name = decode(load().lgpu_error_name(result))
    kinds = {"ETIMEDOUT": WaitTimeoutError, "LGPU_EOVERRUN": OverrunError}
    return kinds.get(name, LibraryError)(message, -result, name)


def check(result: int) -> int:
    """Call it on the failed call's thread, before any other: the cause is kept per thread."""
    if result >= 0:
        return result
    library = load()
    raise error_of(result, decode(library.lgpu_last_error() or library.lgpu_strerror(result)))


def now_ns() -> int:
    """The clock of Domain.release() and of the trace."""
    return int(load().lgpu_now_ns())
