# SPDX-License-Identifier: GPL-2.0-only
"""Task sets for load/workload.c."""

from dataclasses import astuple, dataclass, field
from enum import IntEnum

from trace_check import Limits


class Kind(IntEnum):
    PLAIN = 0
    USES_FMLP = 1
    USES_GPU = 2
    NON_PREEMPTIVE = 3
    OVERRUNS = 4
    SLEEPS = 5
    HOGS = 6
    CLINGS = 7


@dataclass(frozen=True)
class Task:
    kind: Kind
    cluster: int = 0
    period_us: int = 0
    phase_us: int = 0
    jobs: int = 0
    cpu_us: int = 0
    hold_us: int = 0


@dataclass(frozen=True, kw_only=True)
class Locks:
    gpus: int = 1
    tokens_per_gpu: int = 1
    by_priority: bool = False
    nested: bool = False
    timeout_us: int = 0
    kills: int = 0


@dataclass(frozen=True)
class Scenario:
    plugin: str
    cluster_size: int
    tasks: list[Task]
    locks: Locks = field(default_factory=Locks)
    must_see: tuple[str, ...] = ()  # or else the checker had nothing to find fault with

    @property
    def command(self) -> str:
        lists = (",".join(f"{n:d}" for n in astuple(each)) for each in (self.locks, *self.tasks))
        return f"workload {self.plugin} {self.cluster_size} {' '.join(lists)}"

    def limits(self, cpus: int = 4, **others) -> Limits:
        return Limits(cpus=cpus, cluster_size=self.cluster_size, **others)


def mix(cluster_size: int, kinds: list[Kind], hold_us: int = 3000) -> list[Task]:
    """These kinds in each cluster. Periods differ, so the order of deadlines keeps changing."""
    return [
        Task(kind, cluster, period_us, 700 * index, 600_000 // period_us, 1500, hold_us)
        for cluster in range(4 // cluster_size)
        for index, kind in enumerate(kinds)
        for period_us in [19_000 + 6100 * index + 900 * cluster]
    ]


def hogs(kind: Kind, cluster: int, cpus: int) -> list[Task]:
    return [Task(kind, cluster, 10**9)] * cpus


# However slow the machine is, this one sleeps long enough for a hog to run, and then preempts it.
_LATE_SLEEPER = Task(Kind.SLEEPS, period_us=400_000, jobs=3, hold_us=200_000)
_EVERY_KIND = [Kind.PLAIN, Kind.SLEEPS, Kind.OVERRUNS, Kind.NON_PREEMPTIVE, Kind.NON_PREEMPTIVE]
_FMLP = [Kind.USES_FMLP, Kind.PLAIN] * 3
_GPU = [Kind.USES_GPU] * 7 + [Kind.PLAIN] * 2
_SCHEDULED = ("contended decisions", "preemptions")
_MIGRATED = (*_SCHEDULED, "migrations")
_SHARED = ("steps with a donation", "steps with inheritance", "steps with an engine wait")

ON_FOUR_CPUS = {
    "clustered": Scenario(
        "C-EDF",
        2,
        [*mix(2, _EVERY_KIND), _LATE_SLEEPER, *hogs(Kind.CLINGS, 0, 2), *hogs(Kind.HOGS, 1, 2)],
        must_see=(*_MIGRATED, "delayed preemptions"),
    ),
    "global": Scenario(
        "GSN-EDF",
        4,
        mix(4, _EVERY_KIND + _FMLP) + hogs(Kind.HOGS, 0, 4),
        must_see=(*_MIGRATED, "FMLP waits"),
    ),
    "partitioned": Scenario(
        "PSN-EDF", 1, mix(1, [Kind.OVERRUNS, *_FMLP[:3]]), must_see=(*_SCHEDULED, "FMLP waits")
    ),
    # Long holds keep all four tokens taken even on a slow machine, or no job would donate.
    "group-locks": Scenario(
        "C-EDF", 2, mix(2, _GPU, hold_us=15_000), Locks(gpus=2, tokens_per_gpu=2), _SHARED
    ),
    "long-queues": Scenario("GSN-EDF", 4, mix(4, _GPU), Locks(tokens_per_gpu=2), _SHARED),
    "nested-by-priority-with-time-outs": Scenario(
        "C-EDF",
        4,
        mix(4, [Kind.USES_GPU] * 4 + _GPU),
        Locks(gpus=2, tokens_per_gpu=3, by_priority=True, nested=True, timeout_us=1500),
        (*_SHARED, "TOKEN_ABORT", "ENGINE_ABORT"),
    ),
}

# Holds are long and jobs always late, so that a victim is nearly always a holder or a waiter.
KILLINGS = Scenario(
    "GSN-EDF",
    4,
    [
        Task(kind, 0, 9000 + 5000 * index, hold_us=12_000)
        for index, kind in enumerate([Kind.USES_GPU] * 9 + [Kind.USES_FMLP] * 3)
    ],
    Locks(gpus=2, tokens_per_gpu=2, kills=150),
    ("TOKEN_ABORT", "ENGINE_ABORT", "FMLP_ABORT", "aborted donors"),
)

HOLD_US = 4000


def inversion(kind: Kind, lockers: int, tokens: int) -> Scenario:
    """For one CPU. The lowest tasks lock first; then come a long job and the urgent locker."""
    lows = [Task(kind, 0, 99_000 - 700 * i, 2100 * i, 4, 0, HOLD_US) for i in range(lockers - 1)]
    middle = Task(Kind.PLAIN, 0, 80_000, 2100 * lockers - 3900, 4, 20_000)
    urgent = Task(kind, 0, 33_000, 2100 * lockers - 3600, 12, 0, HOLD_US)
    return Scenario("GSN-EDF", 1, [*lows, middle, urgent], Locks(tokens_per_gpu=tokens))
