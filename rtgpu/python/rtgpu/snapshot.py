# SPDX-License-Identifier: MIT
"""A running domain, seen from outside. litmus_gpu_watch.h explains each field of the same name."""

import ctypes
import functools
from collections.abc import Iterable
from ctypes import POINTER, byref, c_char, c_int, c_int32, c_uint, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self, TypeVar

from rtgpu import _convert, _structs, paths
from rtgpu._library import bind, check, decode
from rtgpu._structs import _each
from rtgpu.records import FOREVER, DomainInfo, TaskState

_MAX_TASKS = 1024
_WATCH_KERNEL = 1
_T = TypeVar("_T")


class Locks(IntEnum):
    EXACT = 0
    TORN = 1
    IN_KERNEL = 2
    DAMAGED = 3


class Place(IntEnum):
    NONE = 0
    THROTTLED = 1
    PQ = 2
    DONOR = 3
    FQ = 4
    HOLDER = 5


class Health(IntEnum):
    GOOD = 0
    STOPPED = 1
    DEAD = 2


class _TaskSnapshot(ctypes.Structure):
    _fields_ = (
        ("name", c_char * _structs.NAME_SIZE),
        *_each(c_uint64, "period_ns deadline_ns jobs skipped misses release_ns throttled_ns"),
        *_each(c_uint64, "held_ns predicted_ns turn"),
        ("engine_turn", c_uint64 * 2),
        *_each(c_uint32, "id state health place cluster"),
        ("samples", c_uint32 * 3),
        *_each(c_int32, "tid nice gpu token partner inherits"),
        *_each(c_int32 * 2, "owns awaits"),
    )


class _ClusterSnapshot(ctypes.Structure):
    _fields_ = (("locks", c_uint32), ("mutex_tid", c_int32), ("mutex_health", c_uint32))


class _Snapshot(ctypes.Structure):
    _fields_ = (
        *_each(c_uint64, "time_ns interval_ns start_ns end_ns"),
        *_each(c_uint32, "task_count samples"),
        ("busy_samples", c_uint32 * (3 * _structs.MAX_GPUS)),
        ("clusters", _ClusterSnapshot * _structs.MAX_CPUS),
        ("tasks", _TaskSnapshot * _MAX_TASKS),
    )


@dataclass(frozen=True, kw_only=True)
class TaskSnapshot:
    id: int
    name: str
    state: TaskState
    health: Health
    tid: int
    cluster: int
    period_ns: int
    deadline_ns: int
    nice: int
    jobs: int
    skipped: int
    misses: int
    release_ns: int | None
    place: Place
    turn: int
    gpu: int | None
    token: int | None
    partner: int | None
    inherits: int | None
    owns: tuple[int, ...]
    awaits: dict[int, int]  # its turn at each engine
    held_ns: int
    predicted_ns: int | None
    throttled_ns: int
    samples: tuple[int, ...]  # execute, copy in, copy out


@dataclass(frozen=True, kw_only=True)
class ClusterSnapshot:
    locks: Locks
    mutex_tid: int | None
    mutex_health: Health


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    time_ns: int
    interval_ns: int
    start_ns: int | None
    end_ns: int | None
    samples: int
    busy_samples: tuple[int, ...]  # by engine
    clusters: tuple[ClusterSnapshot, ...]
    tasks: tuple[TaskSnapshot, ...]


def _index(value: int) -> int | None:
    return None if value < 0 else value


def _frozen(items: Iterable[_T]) -> tuple[_T, ...]:
    """tuple() would guess a size and shrink, and CPython keeps 2,000 of each size thus freed."""
    return (*items,)


def _unpack_task(task: _TaskSnapshot) -> TaskSnapshot:
    return TaskSnapshot(
        id=task.id,
        name=decode(task.name),
        state=TaskState(task.state),
        health=Health(task.health),
        tid=task.tid,
        cluster=task.cluster,
        period_ns=task.period_ns,
        deadline_ns=task.deadline_ns,
        nice=task.nice,
        jobs=task.jobs,
        skipped=task.skipped,
        misses=task.misses,
        release_ns=task.release_ns or None,
        place=Place(task.place),
        turn=task.turn,
        gpu=_index(task.gpu),
        token=_index(task.token),
        partner=_index(task.partner),
        inherits=_index(task.inherits),
        owns=_frozen(engine for engine in task.owns if engine >= 0),
        awaits={e: turn for e, turn in zip(task.awaits, task.engine_turn, strict=True) if e >= 0},
        held_ns=task.held_ns,
        predicted_ns=task.predicted_ns or None,
        throttled_ns=task.throttled_ns,
        samples=tuple(task.samples),
    )


def _unpack_cluster(cluster: _ClusterSnapshot) -> ClusterSnapshot:
    return ClusterSnapshot(
        locks=Locks(cluster.locks),
        mutex_tid=cluster.mutex_tid or None,
        mutex_health=Health(cluster.mutex_health),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    return bind(
        paths.library(),
        {
            "lgpu_watch_open": (c_int, POINTER(c_void_p), ctypes.c_char_p, c_uint),
            "lgpu_watch_close": (None, c_void_p),
            "lgpu_watch_get_info": (POINTER(_structs.DomainInfo), c_void_p),
            "lgpu_watch_get_gpu": (POINTER(_structs.GpuInfo), c_void_p, c_uint),
            "lgpu_watch_sample": (c_int, c_void_p),
            "lgpu_watch_snapshot": (c_int, c_void_p, POINTER(_Snapshot)),
        },
    )


def domain_names() -> list[str]:
    """Of all domains' files. Watch() refuses those that have ended, or are another user's."""
    return sorted(file.name.removeprefix("rtgpu.") for file in Path("/dev/shm").glob("rtgpu.?*"))


class Watch:
    """Use it in a `with` statement. Once the domain has ended, calls raise LibraryError: ENOENT."""

    def __init__(self, name: str, *, ask_kernel: bool = False) -> None:
        library, handle = _library(), c_void_p()
        flags = _WATCH_KERNEL if ask_kernel else 0
        check(library.lgpu_watch_open(byref(handle), _convert.c_text(name), flags))
        self._open_handle: c_void_p | None = handle
        self._buffer = _Snapshot()
        info = library.lgpu_watch_get_info(handle).contents
        gpus = [library.lgpu_watch_get_gpu(handle, gpu).contents for gpu in range(info.gpus)]
        self.info: DomainInfo = _convert.unpack_domain(info, gpus)

    def close(self) -> None:
        handle, self._open_handle = self._open_handle, None
        _library().lgpu_watch_close(handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _handle(self) -> c_void_p:
        if self._open_handle is None:
            raise ValueError("the watch is closed")
        return self._open_handle

    def sample(self) -> None:
        """Notes who owns each engine, for the next snapshot."""
        check(_library().lgpu_watch_sample(self._handle))

    def snapshot(self) -> Snapshot:
        seen = self._buffer
        check(_library().lgpu_watch_snapshot(self._handle, byref(seen)))
        return Snapshot(
            time_ns=seen.time_ns,
            interval_ns=seen.interval_ns,
            start_ns=seen.start_ns or None,
            end_ns=None if seen.end_ns == FOREVER else seen.end_ns,
            samples=seen.samples,
            busy_samples=tuple(seen.busy_samples),
            clusters=_frozen(map(_unpack_cluster, seen.clusters[: len(self.info.clusters)])),
            tasks=_frozen(map(_unpack_task, seen.tasks[: seen.task_count])),
        )
