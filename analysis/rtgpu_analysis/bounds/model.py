# SPDX-License-Identifier: MIT
"""What an analysis finds. None always means that there is no bound."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction


class Bounds(StrEnum):
    SAFE = "safe"  # the paper's form, corrected
    PAPER = "paper"  # as printed; a run can exceed them
    FINE = "fine"  # from each task's own request lengths and period


class DeadlineTest(StrEnum):
    """What showed that a cluster meets every deadline."""

    OWN_CPU = "a CPU for each task"
    DENSITY = "density"
    DEMAND = "processor demand"
    WINDOW = "window interference"
    TARDINESS = "zero tardiness"


@dataclass(frozen=True, slots=True)
class Blocking:
    """The terms of one job's pi-blocking. Only their sum is a bound."""

    token_ns: int = 0
    execution_ns: int = 0
    copy_ns: int = 0
    workload_ns: int = 0  # other jobs' work, counted by their periods and not by places in a queue

    @property
    def total_ns(self) -> int:
        return self.token_ns + self.execution_ns + self.copy_ns + self.workload_ns


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskBounds:
    """A best-effort task has costs, and no bounds."""

    name: str
    cluster: int
    best_effort: bool
    cpu_ns: int | None  # outside the token, with the release overhead
    gpu_ns: int | None  # under the token if nobody is in the way, with overheads
    blocking: Blocking | None
    tardiness_ns: int | None
    response_ns: int | None  # from the release

    @property
    def blocking_ns(self) -> int | None:
        return None if self.blocking is None else self.blocking.total_ns

    @property
    def demand_ns(self) -> int | None:
        """C: the longest that a job is among the m most urgent of its cluster."""
        if self.cpu_ns is None or self.gpu_ns is None or self.blocking is None:
            return None
        return self.cpu_ns + self.gpu_ns + self.blocking.total_ns


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterBounds:
    number: int
    cpus: int
    gpus: tuple[int, ...]
    tokens_per_gpu: int
    utilisation: Fraction | None  # the sum of demand / period
    deadline_test: DeadlineTest | None  # None: a deadline may be missed
    reason: str | None  # why it is not shown schedulable; None if it is


@dataclass(frozen=True, slots=True, kw_only=True)
class GraphBounds:
    name: str
    deadline_ns: int
    response_ns: int | None  # from the release of a frame's first ptasks to the end of its last
    critical_path: tuple[str, ...]  # the ptasks whose response bounds add up to that
    capacity: int
    needed_capacity: int | None  # with less, a full channel can delay a frame
    reason: str | None  # why it is not shown schedulable; None if it is

    @property
    def tardiness_ns(self) -> int | None:
        return None if self.response_ns is None else max(self.response_ns - self.deadline_ns, 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Analysis:
    bounds: Bounds
    tasks: tuple[TaskBounds, ...]  # in the order of the set
    clusters: tuple[ClusterBounds, ...]
    notes: tuple[str, ...]  # what the bounds assume about this set
    graphs: tuple[GraphBounds, ...] = ()

    @property
    def schedulable(self) -> bool:
        """Tardiness is bounded, and within max_tardiness where a task or graph gives one."""
        return not self.reasons

    @property
    def deadlines_met(self) -> bool:
        jobs_in_time = all(cluster.deadline_test is not None for cluster in self.clusters)
        return jobs_in_time and all(graph.tardiness_ns == 0 for graph in self.graphs)

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(
            reason
            for reason in (*(c.reason for c in self.clusters), *(g.reason for g in self.graphs))
            if reason
        )
