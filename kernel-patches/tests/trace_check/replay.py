# SPDX-License-Identifier: GPL-2.0-only
"""Hands each event to the models that it concerns."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trace_check.blocking import Blocking
from trace_check.events import Event, TraceError, Type, require
from trace_check.fmlp import Fmlp
from trace_check.gpusync import GpuSync
from trace_check.scheduler import Cpu, Scheduler

_CONTEXT = 25  # the events shown with a broken rule


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What the trace is held against. Clusters are runs of consecutive CPUs."""

    cpus: int
    cluster_size: int
    follow_ns: int = 10 * 10**9  # how long a CPU may lag behind its link
    blocking_ns: int | None = None  # of a job that asks for a lock, on one CPU
    lockless_blocking_ns: int = 0
    check_inheritance: bool = True  # off, the blocking that its lack causes can be seen


@dataclass(frozen=True)
class Findings:
    seen: Counter[str]  # so that a test can tell that the rules were put to the test
    worst_blocking_ns: int | None


class _Replay:
    def __init__(self, limits: Limits) -> None:
        cpus = [Cpu() for _ in range(limits.cpus)]
        self.scheduler = Scheduler(
            cpus, limits.cluster_size, limits.follow_ns, limits.check_inheritance, Counter()
        )
        self.fmlps: dict[int, Fmlp] = defaultdict(lambda: Fmlp(self.scheduler))
        self.objects: dict[int, GpuSync] = defaultdict(lambda: GpuSync(self.scheduler))
        self.blocking = None
        if limits.blocking_ns is not None:
            require(limits.cpus == 1, "pi-blocking can be checked on one CPU only")
            self.blocking = Blocking(
                self.scheduler, self._waits, limits.blocking_ns, limits.lockless_blocking_ns
            )

    def _waits(self, pid: int) -> bool:
        return any(pid in lock.waiters for lock in self.fmlps.values()) or any(
            each.waits(pid) for each in self.objects.values()
        )

    def on(self, event: Event) -> None:
        if self.blocking:
            self.blocking.on(event)
        self.scheduler.on(event)
        self.scheduler.seen[event.type.name] += 1
        if event.type >= Type.GPUSYNC_JOIN:
            self.objects[event.c].on(event)
        elif event.type >= Type.FMLP_REQUEST:
            self.fmlps[event.a].on(event)
        elif event.type in (Type.JOB, Type.LEAVE):
            for each in self.objects.values():
                each.job_changed(event.pid)

    def finish(self) -> Findings:
        self.scheduler.finish()
        for lock in self.fmlps.values():
            lock.finish()
        for each in self.objects.values():
            each.finish()
        return Findings(+self.scheduler.seen, self.blocking.worst_ns if self.blocking else None)


def check(events: Sequence[Event], limits: Limits) -> Findings:
    """Raises TraceError at the first broken rule. The trace must span its tasks' whole lives."""
    require(events, "the trace is empty")
    replay = _Replay(limits)
    for index, event in enumerate(events):
        try:
            require(event.seq == events[0].seq + index, "events were lost")
            replay.on(event)
        except TraceError as error:
            error.add_note("\n".join(map(str, events[max(0, index - _CONTEXT) : index + 1])))
            raise
    return replay.finish()
