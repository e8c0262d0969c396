# SPDX-License-Identifier: MIT
"""The simulator's C interface, as analysis/simulator/simulator.h declares it."""

import ctypes
import errno
import functools
from collections.abc import Generator, Sequence
from ctypes import POINTER, byref, c_double, c_int64, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from rtgpu import CHUNK_OFF, _structs, paths
from rtgpu_analysis import libraries
from rtgpu_analysis.errors import InputError, RunError
from rtgpu_analysis.simulation.records import Setup
from rtgpu_analysis.taskset import Graph, JobCost, Task, TaskSet
from rtgpu_analysis.taskset.budget import budget_of
from rtgpu_analysis.taskset.graph import channels_of
from rtgpu_analysis.trace.model import EVENT, JOB, Ints, Records
from rtgpu_analysis.units import LARGEST

EPOCH_NS = 10**9
_ABI = 7
_LIBRARY = "lib/librtgpu-simulator.so"


class Flags(IntFlag):
    EVENTS = 1
    BLOCKING = 2
    THREADS = 4
    CPU_IN_TOKEN = 8


class _Work(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("cpu_ns", "state_bytes")),
        ("fetches", POINTER(c_uint64)),
        *((name, c_uint64) for name in ("fetch_count", "input_bytes")),
        ("kernels_ns", POINTER(c_uint64)),
        *((name, c_uint64) for name in ("kernels", "output_bytes", "repeats")),
        ("budget", _structs.Budget),
        ("variation", c_double),
        ("nice", c_int64),
        *(("producers", POINTER(c_uint64)), ("producer_count", c_uint64)),
        *(("consumers", POINTER(c_uint64)), ("consumer_count", c_uint64)),
        ("capacity", c_uint64),
    )


class _Params(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("abi", "flags")),
        *((name, c_void_p) for name in ("domain", "gpus", "tasks")),
        ("work", POINTER(_Work)),
        *((name, c_uint64 * 2) for name in ("inbound_bytes_per_s", "outbound_bytes_per_s")),
        *((name, c_uint64) for name in ("lock_ns", "wakeup_ns", "interrupt_ns", "release_ns")),
        *((name, c_uint64) for name in ("outbound_setup_ns", "cold_copy_ns")),
        *((name, c_uint64) for name in ("process_switch_ns", "duration_ns", "seed")),
    )


class _Batch(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("events", "jobs", "blocking_ns")),
        *((name, c_uint64) for name in ("event_count", "job_count", "now_ns")),
    )


@dataclass(frozen=True)
class Batch:
    """Its times count from EPOCH_NS."""

    events: Records
    jobs: Records
    blocking_ns: Ints
    now_ns: int


@functools.cache
def _library() -> ctypes.CDLL:
    library = libraries.load(_LIBRARY, "the simulator")
    library.sim_create.argtypes = [POINTER(c_void_p), POINTER(_Params)]
    library.sim_advance.argtypes = [c_void_p, POINTER(_Batch)]
    library.sim_destroy.argtypes = [c_void_p]
    library.sim_destroy.restype = None
    return library


def _checked(result: int) -> int:
    match -result:
        case errno.ENOMEM:
            raise MemoryError
        case errno.ENOEXEC:
            raise RunError(f"{_LIBRARY} is from another version of rtgpu; {paths.INSTALL_CURE}")
        case errno.ERANGE:
            raise InputError(
                "a time, or a chunk at this copy_bandwidth, is too long to simulate (the limit "
                "is 417 days each, and 73 years in all); check the units"
            )
        case errno.EINVAL:
            raise InputError("the task set breaks a rule of its file format; see read_taskset()")
        case errno.EPROTO:
            raise RunError("the protocol core failed in the simulation; please report this set")
    return result


def _words(values: Sequence[int]) -> "ctypes.Array[c_uint64]":
    return (c_uint64 * len(values))(*values)


def _work(task: Task, chunk_bytes: int) -> _Work:
    cost = task.cost or JobCost()
    return _Work(
        cpu_ns=min(cost.cpu_ns * task.overrun_cpu, LARGEST),
        state_bytes=cost.state_bytes,
        fetches=_words([word for fetch in cost.fetches for word in fetch]),
        fetch_count=len(cost.fetches),
        input_bytes=cost.input_bytes,
        kernels_ns=_words(cost.kernels_ns),
        kernels=len(cost.kernels_ns),
        output_bytes=cost.output_bytes,
        repeats=task.overrun_requests - 1,
        budget=_structs.Budget(**vars(budget_of(task, chunk_bytes))),
        variation=cost.variation,
        nice=task.nice,
    )


def _connect(work: Sequence[_Work], graph: Graph, ids: Sequence[int]) -> None:
    producers: dict[int, list[int]] = {each: [] for each in ids}
    consumers: dict[int, list[int]] = {each: [] for each in ids}
    for source, to in channels_of(graph):
        producers[ids[to]].append(ids[source])
        consumers[ids[source]].append(ids[to])
    for each in ids:
        own = work[each]
        own.producers, own.producer_count = _words(producers[each]), len(producers[each])
        own.consumers, own.consumer_count = _words(consumers[each]), len(consumers[each])
        own.capacity = graph.capacity


def _copied(address: int | None, count: int, dtype: np.dtype[np.generic]) -> bytes:
    return ctypes.string_at(address, count * dtype.itemsize) if address else b""


def batches(
    taskset: TaskSet, setup: Setup, flags: Flags, duration_ns: int, seed: int
) -> Generator[Batch, None, None]:
    """Each takes a few milliseconds, so signals are handled in time."""
    library, costs, chunk = _library(), taskset.costs, taskset.gpusync.chunk_bytes
    work = [_work(task, CHUNK_OFF if chunk == "off" else chunk) for task in taskset.tasks]
    for graph in taskset.graphs:
        _connect(work, graph, taskset.ptasks_of(graph))
    params = _Params(
        abi=_ABI,
        flags=flags,
        domain=setup.domain.ctypes.data,
        gpus=setup.gpus.ctypes.data,
        tasks=setup.tasks.ctypes.data,
        work=(_Work * len(work))(*work),
        inbound_bytes_per_s=costs.inbound_bytes_per_s,
        outbound_bytes_per_s=costs.outbound_bytes_per_s,
        lock_ns=costs.lock_ns,
        wakeup_ns=costs.wakeup_ns,
        interrupt_ns=costs.interrupt_ns,
        release_ns=costs.release_ns,
        outbound_setup_ns=costs.outbound_setup_ns,
        cold_copy_ns=costs.cold_copy_ns,
        process_switch_ns=costs.process_switch_ns,
        duration_ns=duration_ns,
        seed=seed,
    )
    simulation, batch, more = c_void_p(), _Batch(), 1
    _checked(library.sim_create(byref(simulation), byref(params)))
    try:
        while more:
            more = _checked(library.sim_advance(simulation, byref(batch)))
            jobs, times = batch.job_count, np.dtype(np.int64)
            yield Batch(
                np.frombuffer(_copied(batch.events, batch.event_count, EVENT), EVENT),
                np.frombuffer(_copied(batch.jobs, jobs, JOB), JOB),
                np.frombuffer(_copied(batch.blocking_ns, jobs, times), times),
                batch.now_ns,
            )
    finally:
        library.sim_destroy(simulation)
