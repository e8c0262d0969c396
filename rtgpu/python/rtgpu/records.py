# SPDX-License-Identifier: MIT
"""What a Domain takes and returns. litmus_gpu_domain.h explains each field of the same name."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag

FOREVER = CHUNK_OFF = SPIN_OFF = 2**64 - 1
TOKENS_UNLIMITED = 2**32 - 1


class Backend(IntEnum):
    AUTO = 0
    POSIX = 1
    LITMUS = 2


class Device(IntEnum):
    AUTO = 0
    CUDA = 1
    EMULATED = 2


class Arbitration(IntEnum):
    GPUSYNC = 0
    TOKENS_ONLY = 1
    DRIVER = 2


class EngineOrder(IntEnum):
    FIFO = 0
    PRIORITY = 1


class Migration(IntEnum):
    PEER = 0
    HOST = 1


class TwoLocks(IntEnum):
    GROUP = 0
    NESTED = 1


class Release(IntEnum):
    PERIODIC = 0
    SPORADIC = 1
    BEST_EFFORT = 2


class OnLate(IntEnum):
    RUN = 0
    SKIP = 1


class OnOverrun(IntEnum):
    REPORT = 0
    SIGNAL = 1
    POSTPONE = 2


class Overrun(IntFlag):
    """The limits of a Budget that a job has exceeded."""

    CPU = 1
    HOLD = 2
    TOKENS = 4
    KERNELS = 8
    CHUNKS = 16


class Engine(IntEnum):
    EXECUTE = 0
    COPY_IN = 1
    COPY_OUT = 2


class Scheme(IntEnum):
    """Where a buffer lies. docs/transfers.md explains each."""

    DEVICE = 0
    HPIN = 2
    MAPPED = 4
    DMAP = 12
    DMAPH = 20


class TaskState(IntEnum):
    NONE = 0
    DECLARED = 1
    STARTED = 2
    READY = 3
    STOPPED = 4
    DIED = 5


class TaskFlags(IntFlag):
    NONE = 0
    NO_GPU = 1


class DomainFlags(IntFlag):
    NONE = 0
    STRICT = 1
    NO_AFFINITY = 2
    NO_CPU_PRIORITIES = 4
    FREE_RUNNING = 8
    PRIVATE = 16
    PIPELINE = 32
    OVERTAKE = 64
    LOOKAHEAD = 128


@dataclass(frozen=True, kw_only=True)
class DomainParams:
    """Zero, or None, leaves a choice to the library."""

    name: str
    group: str | None = None
    cpus: int | tuple[int, ...] | None = None  # a count, or CPU numbers
    distances: tuple[tuple[int, ...], ...] | None = None
    flags: DomainFlags = DomainFlags.NONE
    backend: Backend = Backend.AUTO
    device: Device = Device.AUTO
    max_tasks: int = 0
    cluster_size: int = 0
    cards: int = 0
    partitions: int = 0
    copy_engines: int = 0
    arbitration: Arbitration = Arbitration.GPUSYNC
    tokens_per_gpu: int = 0
    engine_order: EngineOrder = EngineOrder.FIFO
    engine_depth: int = 0
    migration: Migration = Migration.PEER
    two_locks: TwoLocks = TwoLocks.GROUP
    trace_events: int = 0
    chunk_bytes: int = 0
    spin_ns: int = 0
    copy_bytes_per_s: int = 0
    copy_setup_ns: int = 0
    launch_ns: int = 0


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for each job; 0 is none."""

    cpu_ns: int = 0
    hold_ns: int = 0
    tokens: int = 0
    kernels: int = 0
    chunks: int = 0
    on_overrun: OnOverrun = OnOverrun.REPORT


@dataclass(frozen=True, kw_only=True)
class TaskParams:
    name: str
    period_ns: int = 0
    deadline_ns: int = 0
    phase_ns: int = 0
    jitter_ns: int = 0
    release: Release = Release.PERIODIC
    on_late: OnLate = OnLate.RUN
    nice: int = 0
    cluster: int | None = None
    gpu: int | None = None
    flags: TaskFlags = TaskFlags.NONE
    budget: Budget = Budget()


@dataclass(frozen=True, kw_only=True)
class GpuInfo:
    cluster: int
    card: int
    partition: int
    sm_count: int
    numa_node: int | None
    engines: tuple[int, ...]  # execute, copy in, copy out
    peers: frozenset[int]
    distances: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class DomainInfo:
    name: str
    backend: Backend
    device: Device
    hardware: str
    cpu_priorities_enforced: bool
    why_unenforced: str
    flags: DomainFlags
    max_tasks: int
    clusters: tuple[tuple[int, ...], ...]  # each one's CPU numbers
    gpus: tuple[GpuInfo, ...]
    partitions: int
    copy_engines: int
    arbitration: Arbitration
    tokens_per_gpu: int
    engine_order: EngineOrder
    engine_depth: int
    migration: Migration
    two_locks: TwoLocks
    chunk_bytes: int
    spin_ns: int
    copy_bytes_per_s: int
    copy_setup_ns: int
    launch_ns: int


@dataclass(frozen=True, kw_only=True)
class TaskStatus:
    state: TaskState
    tid: int
    jobs: int
    skipped: int
    misses: int
