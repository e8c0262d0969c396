# SPDX-License-Identifier: MIT
"""A run in memory, whatever recorded or simulated it. Time 0 is the common release."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[np.void]
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

NONE = 0xFFFF  # no task, CPU, GPU or engine
NO_DISTANCE = 0xFF
NO_TIME = -(2**63)
DISTANCES = 4
NO_GPU = "none"  # the device and the arbitration of a trace that has CPUs only


class Outcome(IntEnum):
    FINISHED = 0
    SKIPPED = 1
    UNFINISHED = 2


class EventType(IntEnum):
    JOB_START = 1
    JOB_FINISH = 2
    SUSPEND = 3
    RESUME = 4
    TOKEN_WAIT = 5
    TOKEN_GRANT = 6
    TOKEN_RELEASE = 7
    TOKEN_ABORT = 8
    ENGINE_WAIT = 9
    ENGINE_GRANT = 10
    ENGINE_RELEASE = 11
    ENGINE_ABORT = 12
    SUBMIT = 13
    COMPLETE = 14
    PRIORITY = 15
    DONATE = 16
    DEATH = 17


class Work(IntEnum):
    NONE = 0
    KERNEL = 1
    COPY_IN = 2
    COPY_OUT = 3
    MIGRATION = 4


# The parts of a job's time from start to finish that the library measures. They do not overlap.
MEASURED_PARTS = (
    "cpu_ns",
    "token_wait_ns",
    "engine_wait_ns",
    "copy_in_ns",
    "execute_ns",
    "copy_out_ns",
    "migration_ns",
)

# As struct lgpu_trace_job. A best-effort job's deadline is NO_TIME, as are the start and the
# finish of a job that did not finish.
JOB = np.dtype(
    [
        ("task", "<u2"),
        ("gpu", "<u2"),
        ("outcome", "u1"),
        ("distance", "u1"),
        ("tokens", "<u2"),
        ("job", "<i8"),
        ("release_ns", "<i8"),
        ("deadline_ns", "<i8"),
        ("start_ns", "<i8"),
        ("finish_ns", "<i8"),
        *((part, "<i8") for part in MEASURED_PARTS),
        ("predicted_hold_ns", "<i8"),
        ("actual_hold_ns", "<i8"),
        ("overruns", "<u4"),
        ("postponements", "<u4"),
    ]
)

# As struct lgpu_trace_event. The value of a grant that had no wait is NO_TIME.
EVENT = np.dtype(
    [
        ("time_ns", "<i8"),
        ("value", "<i8"),
        ("job", "<u4"),
        ("task", "<u2"),
        ("other", "<u2"),
        ("cpu", "<u2"),
        ("gpu", "<u2"),
        ("engine", "<u2"),
        ("type", "u1"),
        ("work", "u1"),
    ]
)


# As struct lgpu_trace_invocation. In place of a label it has the ptask's place among those of all
# of the trace's graphs.
INVOCATION = np.dtype(
    [
        ("ptask", "<u4"),
        ("task", "<u2"),
        ("gpu", "<u2"),
        *((name, "<i8") for name in ("number", "queued_ns", "start_ns", "finish_ns")),
    ]
)


@dataclass(frozen=True)
class Graph:
    name: str
    first_label: int
    ptasks: tuple[str, ...]
    on_gpu: tuple[bool, ...]
    channels: tuple[tuple[int, int], ...]  # from and to, as places in `ptasks`
    tasks: tuple[int, ...] = ()  # if it is periodic, each ptask's
    deadline_ns: int | None = None  # end to end


@dataclass(frozen=True)
class Task:
    name: str
    period_ns: int | None  # None for a best-effort task, as is the deadline
    deadline_ns: int | None
    cluster: int = 0
    cost_ns: int | None = None  # its declared CPU time per job, if the trace has that

    @property
    def best_effort(self) -> bool:
        return self.deadline_ns is None


@dataclass(frozen=True)
class Engine:
    number: int  # as events give it
    name: str
    gpus: tuple[int, ...]  # several where partitions share a card's copy engine
    cluster: int


@dataclass(frozen=True)
class Platform:
    backend: str
    device: str
    hardware: str
    arbitration: str
    cpu_priorities_enforced: bool
    why_unenforced: str
    clusters: tuple[tuple[int, ...], ...]  # the CPU numbers of each
    gpus: int
    partitions: int
    engines: tuple[Engine, ...]
    tokens_per_gpu: int | None  # None: unlimited
    engine_order: str
    chunk_bytes: int | None  # None: copies are not chunked
    scheduler: str = ""  # the LITMUS^RT plugin, if known
    modes: tuple[str, ...] = ()  # the fast modes that were in effect

    @property
    def sees_context_switches(self) -> bool:
        return self.backend != "posix"


@dataclass(frozen=True)
class Trace:
    """Records name a task by its index in `tasks`.

    `jobs` is sorted by task, then by release. Events may outgrow memory, so each call of `events`
    walks them anew, in batches; across batches, each task's events are in order.
    """

    platform: Platform
    tasks: tuple[Task, ...]
    jobs: Records
    events: Callable[[], Iterable[Records]]
    duration_ns: int  # for how long jobs were released
    end_ns: int  # when the recording ended
    complete: bool = True
    events_lost: int = 0
    jobs_lost: int = 0
    died: frozenset[int] = frozenset()
    warnings: tuple[str, ...] = ()
    graphs: tuple[Graph, ...] = ()
    invocations: Callable[[], Iterable[Records]] = tuple  # in batches, as events are

    def jobs_of(self, task: int) -> Records:
        return self.jobs[self._first_job(task) : self._first_job(task + 1)]

    def _first_job(self, task: int) -> int:
        # np.searchsorted would copy the whole column, as it is not contiguous.
        return bisect_left(self.jobs["task"], task)


def sorted_by_task(records: Records) -> Records:
    """Keeps each task's records in their order."""
    return records.take(np.argsort(records["task"], kind="stable"))


def select(records: Records, mask: Mask) -> Records:
    """records[mask], which NumPy copies field by field, several times slower."""
    return records.take(np.flatnonzero(mask))


def join(parts: Iterable[Records], dtype: np.dtype[np.void]) -> Records:
    """np.concatenate, which has the same fault."""
    whole = np.dtype((np.void, dtype.itemsize))
    joined = np.concatenate([np.empty(0, whole), *(part.view(whole) for part in parts)])
    return joined.view(dtype)
