# SPDX-License-Identifier: MIT
"""Loads liblitmus-gpu, and turns its error codes into exceptions."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_uint, c_uint64, c_void_p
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
    "lgpu_probe_host": (None, POINTER(_structs.HostInfo)),
}


class LibraryMissingError(OSError):
    """liblitmus-gpu is not installed, or cannot be loaded."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; {paths.INSTALL_CURE}")
        self.cause = cause


class LibraryError(Exception):
    """A refused call. Its text is the library's sentence about the cause."""

    def __init__(self, message: str, code: int, name: str) -> None:
        super().__init__(message)
        self.code = code  # an errno or an enum lgpu_error, positive
        self.name = name  # "EINVAL", "LGPU_ENOGPU"


@functools.cache
def load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(paths.library()))
        for name, (result, *arguments) in _PROTOTYPES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise LibraryMissingError(str(error)) from None
    return library


def decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def check(result: int) -> int:
    """Call it on the failed call's thread, before any other: the cause is kept per thread."""
    if result >= 0:
        return result
    library = load()
    message = decode(library.lgpu_last_error() or library.lgpu_strerror(result))
    raise LibraryError(message, -result, decode(library.lgpu_error_name(result)))


def now_ns() -> int:
    """The clock of Domain.release() and of the trace."""
    return int(load().lgpu_now_ns())
