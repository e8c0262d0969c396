# SPDX-License-Identifier: MIT
"""ptask.h. test_abi.py holds its structures and numbers against the C compiler's."""

import ctypes
import functools
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int,
    c_size_t,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
)
from enum import IntEnum
from typing import Any

from rtgpu import _library, paths
from rtgpu._structs import _each


class Policy(IntEnum):
    DATA_AWARE = 0
    PRIORITY = 1
    FIFO = 2
    FIRST_AVAILABLE = 3


class State(IntEnum):
    WAITING = 0
    QUEUED = 1
    EXECUTING = 2
    COMPLETED = 3


class TemplateKind(IntEnum):
    ARRAY = 0
    STREAM = 1
    RECORDS = 2
    OPAQUE = 3


class PortKind(IntEnum):
    INPUT = 0
    STICKY = 1
    OUTPUT = 2
    META = 3
    SIZE = 4
    IN_OUT = 5
    COUNT = 6
    CONSTANT = 7


class Extent(Structure):
    _fields_ = _each(c_uint32, "x y z")


class GraphParams(Structure):
    _fields_ = (
        *_each(c_char_p, "name domain"),
        ("policy", c_uint),
        *_each(c_bool, "proxy_from_push keeps_pools"),
        *_each(c_uint64, "period_ns deadline_ns"),
        ("reserved", c_uint64 * 8),
    )


class PortParams(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("kind", c_uint),
        ("by_value", c_bool),
        *_each(c_void_p, "shape partner"),
        ("value", c_char_p),
        ("value_bytes", c_size_t),
        ("reserved", c_uint64 * 4),
    )


class View(Structure):
    _fields_ = (("data", c_void_p), *_each(c_size_t, "count bytes"))


class Call(Structure):
    _fields_ = (
        ("gpu", c_int),
        ("extent", Extent),
        ("arguments", c_void_p),
        ("ports", POINTER(View)),
    )


Function = ctypes.CFUNCTYPE(c_int, POINTER(Call), c_void_p)


class Params(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("ports", POINTER(c_void_p)),
        ("port_count", c_size_t),
        ("on_cpu", c_bool),
        ("function", Function),
        *_each(c_void_p, "arg compiled"),
        ("image", c_char_p),
        ("image_bytes", c_size_t),
        *_each(c_char_p, "source entry"),
        ("reserved", c_uint64 * 8),
    )


class ChannelParams(Structure):
    _fields_ = (
        *_each(c_uint, "capacity held"),
        ("in_place", c_bool),
        ("shape", c_void_p),
        ("name", c_char_p),
        ("reserved", c_uint64 * 4),
    )


class PeerParams(Structure):
    _fields_ = (
        ("name", c_char_p),
        *_each(c_bool, "is_input host_only"),
        ("shape", c_void_p),
        ("reserved", c_uint64 * 4),
    )


_OUT = POINTER(c_void_p)
_PROTOTYPES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "ptask_last_error": (c_char_p,),
    "ptask_open_graph": (c_int, _OUT, POINTER(GraphParams)),
    "ptask_open_template": (c_int, c_void_p, _OUT, c_uint, c_uint32, Extent),
    "ptask_open_port": (c_int, c_void_p, _OUT, POINTER(PortParams)),
    "ptask_open_ptask": (c_int, c_void_p, _OUT, POINTER(Params)),
    "ptask_open_channel": (c_int, c_void_p, _OUT, c_void_p, c_void_p, POINTER(ChannelParams)),
    "ptask_open_named_channel": (c_int, c_void_p, _OUT, POINTER(PeerParams), c_uint64),
    "ptask_run_graph": (c_int, c_void_p),
    "ptask_terminate_graph": (c_int, c_void_p),
    "ptask_close_graph": (None, c_void_p),
    "ptask_draw_graph": (c_int, c_void_p, _OUT),
    "ptask_set_ptask_prio": (c_int, c_void_p, c_int, c_int),
    "ptask_set_geometry": (c_int, c_void_p, Extent, Extent, c_uint32),
    "ptask_get_state": (c_int, c_void_p),
    "ptask_push": (c_int, c_void_p, c_void_p, c_size_t, c_uint64),
    "ptask_close_channel": (c_int, c_void_p),
    "ptask_await_end": (c_int, c_void_p, c_uint64),
    "ptask_allocate_block": (c_int, c_void_p, _OUT, c_uint64),
    "ptask_push_block": (c_int, c_void_p, c_void_p, c_uint64),
    "ptask_pull_block": (c_int, c_void_p, _OUT, c_uint64),
    "ptask_read_block": (c_int, c_void_p, _OUT, POINTER(c_size_t)),
    "ptask_write_block": (c_int, c_void_p, _OUT, c_size_t),
    "ptask_release_block": (None, c_void_p),
}


@functools.cache
def load() -> ctypes.CDLL:
    return _library.bind(paths.ptask_library(), _PROTOTYPES)


def last_error(result: int) -> _library.LibraryError:
    return _library.error_of(result, _library.decode(load().ptask_last_error()))


def check(result: int) -> int:
    if result < 0:
        raise last_error(result)
    return result
