# SPDX-License-Identifier: MIT
"""The fields of summary.json and overheads.csv. A figure that no job gave is None."""

from dataclasses import dataclass, field

FORMAT = 1
OVERHEAD_FIGURES = ("min", "mean", "p50", "p90", "p99", "p999", "max")


@dataclass(frozen=True)
class CostExcess:
    cost: str  # its key in the task set: cpu, input, kernels or output
    declared_ns: int
    max_ns: int
    jobs: int


@dataclass(frozen=True)
class TaskSummary:
    name: str
    best_effort: bool
    period_ns: int | None
    deadline_ns: int | None
    released: int  # jobs + skipped + unfinished
    jobs: int  # finished
    skipped: int
    unfinished: int
    misses: int  # finished late, skipped, or unfinished and overdue
    response_p50_ns: int | None
    response_p99_ns: int | None
    response_max_ns: int | None
    response_mean_ns: int | None
    # The GPUSync paper's response runs from the later of release and the previous job's finish.
    paper_response_p50_ns: int | None
    paper_response_p99_ns: int | None
    paper_response_max_ns: int | None
    paper_response_mean_ns: int | None
    tardiness_max_ns: int | None
    jobs_per_s: float
    migrations: int
    budget_ns: int | None
    budget_overruns: int
    died: bool
    response_bound_ns: int | None
    jobs_over_bound: int
    jobs_over_costs: int
    costs_exceeded: tuple[CostExcess, ...]


@dataclass(frozen=True)
class PtaskSummary:
    name: str
    on_gpu: bool
    gpus: tuple[int, ...]  # those that ran it
    invocations: int
    wait_mean_ns: int | None
    wait_max_ns: int | None
    run_mean_ns: int | None
    run_max_ns: int | None


@dataclass(frozen=True, kw_only=True)
class GraphSummary:
    """A best-effort graph has no period, and so no frames."""

    name: str
    period_ns: int | None = None
    deadline_ns: int | None = None
    released: int = 0
    frames: int = 0  # finished
    misses: int = 0  # finished late, or unfinished and overdue
    periods_lost: int = 0  # between its first frame's release and its last's
    frames_per_s: float = 0.0
    response_p50_ns: int | None = None
    response_p99_ns: int | None = None
    response_max_ns: int | None = None
    response_bound_ns: int | None = None
    frames_over_bound: int = 0
    channels: int
    ptasks: tuple[PtaskSummary, ...]


@dataclass(frozen=True, kw_only=True)
class Stall:
    """A task that was seen stopped, or that held a token for too long."""

    task: str
    stopped: bool  # by a signal or a debugger
    gpu: int | None  # of the token that it held
    engines: tuple[str, ...]  # the kinds that it owned
    in_state_mutex: bool
    start_ns: int  # when it was first seen so
    duration_ns: int  # until it was last seen so


@dataclass(frozen=True, kw_only=True)
class Throttling:
    """Real-time threads have used all that the kernel allows them of some CPUs."""

    source: str  # of the limit
    runtime_ns: int
    period_ns: int
    cpus: tuple[int, ...]
    duration_ns: int


@dataclass(frozen=True, kw_only=True)
class Incidents:
    """What the runner saw, and no trace shows."""

    stalls: tuple[Stall, ...] = ()  # the worst first
    hung: tuple[str, ...] = ()  # tasks that it had to end
    throttling: Throttling | None = None


@dataclass(frozen=True)
class Summary:
    format: int
    label: str
    backend: str
    device: str
    hardware: str
    arbitration: str
    threads: bool | None  # None: not known, for a bare trace
    cpus: int
    gpus: int
    cpu_priorities_enforced: bool
    why_unenforced: str
    duration_ns: int
    warmup_ns: int
    trace_complete: bool
    trace_records_lost: int
    warnings: tuple[str, ...]  # about the trace, each a sentence for a person
    tasks: tuple[TaskSummary, ...]
    graphs: tuple[GraphSummary, ...] = ()
    incidents: Incidents = field(default_factory=Incidents)

    @property
    def misses(self) -> int:
        return sum(task.misses for task in self.tasks)


@dataclass(frozen=True)
class Overhead:
    overhead: str
    count: int
    times_ns: tuple[int | None, ...]  # by OVERHEAD_FIGURES
    cycles: tuple[int | None, ...] = ()  # the same, if a cycle counter gave them

    def time_ns(self, figure: str) -> int | None:
        return self.times_ns[OVERHEAD_FIGURES.index(figure)]
