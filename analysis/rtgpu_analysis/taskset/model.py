# SPDX-License-Identifier: MIT
"""What a task-set file says. None stands for a choice that is left to the host or to placement."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Literal

FORMAT = 1
MAX_TASKS = 1024
MAX_GPUS = 64
MAX_CPUS = 256
MAX_KERNELS = 4096  # of a job; their times must fit one argument of gpuspin
MAX_CAPACITY = 1024
MAX_OVERRUN = 1000
MAX_NAME_BYTES = 127
MAX_FILE_BYTES = 4 * 2**20
LARGE_FILE_CHARS = 128 * 1024  # from here up, the plain way to read a file would be felt
DEFAULT_SPIN_NS = 10**6  # the library's, on a GPU
FAST_MODES = ("pipeline", "overtake", "lookahead")


class Arbitration(StrEnum):
    GPUSYNC = "gpusync"
    TOKENS_ONLY = "tokens-only"
    DRIVER = "driver"


class EngineOrder(StrEnum):
    FIFO = "fifo"
    PRIORITY = "priority"


class Migration(StrEnum):
    PEER = "peer"
    HOST = "host"


class TwoLocks(StrEnum):
    GROUP = "group"
    NESTED = "nested"


class Release(StrEnum):
    PERIODIC = "periodic"
    SPORADIC = "sporadic"


class OnLate(StrEnum):
    RUN = "run"
    SKIP = "skip"


class OnOverrun(StrEnum):
    REPORT = "report"
    SIGNAL = "signal"
    POSTPONE = "postpone"


@dataclass(frozen=True, kw_only=True)
class Platform:
    cpus: int | tuple[int, ...] | None = None  # a count, or CPU numbers
    cluster_size: int | None = None
    cards: int = 1
    partitions: int = 1
    copy_engines: int | None = None  # 2, unless a card has only one
    distances: tuple[tuple[int, ...], ...] | None = None

    @property
    def gpus(self) -> int:
        """GPU number = card * partitions + partition."""
        return self.cards * self.partitions

    @property
    def cpu_count(self) -> int | None:
        return len(self.cpus) if isinstance(self.cpus, tuple) else self.cpus


@dataclass(frozen=True, kw_only=True)
class GpuSync:
    arbitration: Arbitration = Arbitration.GPUSYNC
    tokens_per_gpu: int | Literal["unlimited"] | None = None  # the GPU's engines
    engine_order: EngineOrder = EngineOrder.FIFO
    engine_depth: int = 1
    chunk_bytes: int | Literal["off"] = 2 * 2**20
    spin_ns: int | Literal["off"] | None = None  # depends on the device
    affinity: bool = True
    migration: Migration = Migration.PEER
    two_locks: TwoLocks = TwoLocks.GROUP
    pipeline: bool = False
    overtake: bool = False
    lookahead: bool = False

    @property
    def modes(self) -> tuple[str, ...]:
        """The FAST_MODES that take effect. The baselines have no engine locks, and so none."""
        if self.arbitration is not Arbitration.GPUSYNC:
            return ()
        return tuple([mode for mode in FAST_MODES if getattr(self, mode)])


@dataclass(frozen=True, kw_only=True)
class Costs:
    """The platform's speed and overheads."""

    copy_bandwidth_bytes_per_s: int = 10**10
    copy_out_bandwidth_bytes_per_s: int | None = None
    duplex_in_bandwidth_bytes_per_s: int | None = None  # while a copy goes the other way
    duplex_out_bandwidth_bytes_per_s: int | None = None
    copy_setup_ns: int = 0
    copy_out_setup_ns: int | None = None
    cold_copy_ns: int = 0
    launch_ns: int = 0
    lock_ns: int = 0
    wakeup_ns: int = 0
    interrupt_ns: int = 0
    release_ns: int = 0
    process_switch_ns: int = 0
    copy_slowdown: Fraction = Fraction(1)  # of a transfer, beside a kernel
    kernel_slowdown: Fraction = Fraction(1)  # of a kernel, beside copies

    @property
    def inbound_bytes_per_s(self) -> tuple[int, int]:
        """Alone, and while a copy goes the other way."""
        alone = self.copy_bandwidth_bytes_per_s
        return alone, self.duplex_in_bandwidth_bytes_per_s or alone

    @property
    def outbound_bytes_per_s(self) -> tuple[int, int]:
        alone = self.copy_out_bandwidth_bytes_per_s or self.copy_bandwidth_bytes_per_s
        return alone, self.duplex_out_bandwidth_bytes_per_s or alone

    @property
    def outbound_setup_ns(self) -> int:
        return self.copy_setup_ns if self.copy_out_setup_ns is None else self.copy_out_setup_ns

    @property
    def slowest_bytes_per_s(self) -> int:
        return min(*self.inbound_bytes_per_s, *self.outbound_bytes_per_s)


@dataclass(frozen=True, kw_only=True)
class JobCost:
    """What one job of a task does, at worst."""

    cpu_ns: int = 0
    variation: float = 0.0
    input_bytes: int = 0
    kernels_ns: tuple[int, ...] = ()
    output_bytes: int = 0
    state_bytes: int = 0
    input_pieces: int = 1  # of a ptask: the datablocks that make up its input
    fetches: tuple[tuple[int, int], ...] = ()  # of a ptask: another GPU, and the bytes from there

    @property
    def uses_gpu(self) -> bool:
        return bool(self.input_bytes or self.kernels_ns or self.output_bytes or self.state_bytes)


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    period_ns: int | None = None  # None exactly if best-effort, as is the deadline
    deadline_ns: int | None = None
    phase_ns: int = 0
    release: Release = Release.PERIODIC
    jitter_ns: int = 0
    on_late: OnLate = OnLate.RUN
    max_tardiness_ns: int | None = None
    best_effort: bool = False
    nice: int = 0
    budget_ns: int | None = None
    hold_budget_ns: int | None = None
    on_overrun: OnOverrun = OnOverrun.REPORT
    overrun_cpu: int = 1  # a synthetic job takes this many times its cost, unknown to the analysis
    overrun_requests: int = 1
    cluster: int | None = None
    gpu: int | None = None
    command: tuple[str, ...] | None = None
    env: tuple[tuple[str, str], ...] = ()
    cwd: Path | None = None
    shim: bool = False
    started_by: str | None = None  # the task or graph whose program has it as a thread
    cost: JobCost | None = None  # None for a command that states none: unknown, never zero

    def __post_init__(self) -> None:
        if self.deadline_ns is None:
            object.__setattr__(self, "deadline_ns", self.period_ns)
        if self.cost is None and self.command is None and self.started_by is None:
            object.__setattr__(self, "cost", JobCost())

    @property
    def may_migrate(self) -> bool:
        """A pinned thread of a runtime stays, but may fetch others' datablocks as its `state`."""
        return self.gpu is None or self.started_by is not None

    @property
    def may_use_gpu(self) -> bool:
        return self.cost is None or self.cost.uses_gpu or self.gpu is not None


@dataclass(frozen=True, kw_only=True)
class Ptask:
    name: str
    after: tuple[str, ...] = ()  # a channel comes from each of these
    gpu: int | None = None  # the graph's
    # Its input comes from the program, and its output is the datablock that it makes. With a kernel
    # it runs on a GPU. None: unknown.
    cost: JobCost | None = JobCost()


@dataclass(frozen=True, kw_only=True)
class Graph:
    name: str
    period_ns: int
    deadline_ns: int  # end to end
    ptasks: tuple[Ptask, ...]
    phase_ns: int = 0
    max_tardiness_ns: int | None = None
    capacity: int = 1  # of each channel between ptasks
    gpu: int = 0
    command: tuple[str, ...] | None = None
    env: tuple[tuple[str, str], ...] = ()
    cwd: Path | None = None

    def task_name(self, ptask: Ptask) -> str:
        return f"{self.name}/{ptask.name}"


@dataclass(frozen=True, kw_only=True)
class TaskSet:
    tasks: tuple[Task, ...]  # in file order, which breaks ties between deadlines
    platform: Platform = Platform()
    gpusync: GpuSync = GpuSync()
    costs: Costs = Costs()
    graphs: tuple[Graph, ...] = ()  # their ptasks are among `tasks`; see with_graph()

    def ptasks_of(self, graph: Graph) -> list[int]:
        """Their places in `tasks`, in the graph's order."""
        return [place for place, task in enumerate(self.tasks) if task.started_by == graph.name]
