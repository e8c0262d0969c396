# SPDX-License-Identifier: GPL-2.0-only
"""A GPUSync object: its tokens and engines, and that the scheduler obeys what they decide."""

from dataclasses import dataclass, field

from trace_check.engines import Engines
from trace_check.events import NO_RANK, Event, Priority, Source, Type, require
from trace_check.scheduler import Scheduler
from trace_check.tokens import Tokens

_BEST_EFFORT_NS = 2**63
_ENGINE_EVENTS = (Type.ENGINE_REQUEST, Type.ENGINE_GRANT, Type.ENGINE_RELEASE, Type.ENGINE_ABORT)


@dataclass
class GpuSync:
    scheduler: Scheduler
    tokens: Tokens = field(default_factory=Tokens)
    engines: Engines = field(default_factory=Engines)
    _sources: dict[int, int] = field(default_factory=dict)  # whose priority a pid inherits
    _effective: dict[int, Priority] | None = None  # as last checked, while that still holds

    def waits(self, pid: int) -> bool:
        request = self.tokens.requests.get(pid)
        return request is not None and (request.token is None or pid in self.engines.wanted)

    def job_changed(self, pid: int) -> None:
        if request := self.tokens.requests.get(pid):
            request.is_stale = True
            self._effective = None

    def on(self, event: Event) -> None:
        pid = event.pid
        if event.type is Type.GPUSYNC_JOIN:
            self.tokens.max_queued = event.b % 2**32
        elif event.type is Type.GPUSYNC_CONFIG:
            self.tokens.gpus, tokens_per_gpu = divmod(event.a, 2**32)
            self.tokens.count = self.tokens.gpus * tokens_per_gpu
            self.engines.depth, self.engines.by_priority = event.b >> 8, bool(event.b & 2)
        elif event.type is Type.GPUSYNC_LEAVE:
            require(pid not in self.tokens.requests, f"{pid} leaves its request behind")
        elif event.type is Type.GPUSYNC_INHERIT:
            self._sources.pop(pid, None)
            self._sources.update({pid: event.a} if event.a != pid else {})
        elif event.type is Type.GPUSYNC_STEP_DONE:
            self._check()
        elif event.type is Type.TOKEN_REQUEST:
            best_effort = Priority(True, _BEST_EFFORT_NS + event.seq, NO_RANK, pid)
            self.tokens.request(event, self.scheduler.base(pid) or best_effort)
        elif event.type in _ENGINE_EVENTS:
            require(pid in self.tokens.holders(), f"E1: {pid} uses an engine without a token")
            if event.type is Type.ENGINE_ABORT:
                self._effective = None
            self.engines.on(event, self._effective)
        else:
            self._count_abort(event)
            self._effective = None
            self.tokens.on(event)

    def finish(self) -> None:
        require(not self.tokens.requests, f"{[*self.tokens.requests]} never gave their tokens up")

    def _count_abort(self, event: Event) -> None:
        if event.type is Type.TOKEN_ABORT and event.pid in self.tokens.donors():
            self.scheduler.seen["aborted donors"] += 1

    def _check(self) -> None:
        requests, holders = self.tokens.requests, self.tokens.holders()
        for number, lock in self.engines.locks.items():
            require(
                {*lock.owners, *lock.waiters} <= {*holders},
                f"E1: a task keeps engine {number}, but not its token",
            )
        for pid, source in self._sources.items():
            require(pid in holders, f"P4: {pid} inherits without a token")
            require(self.waits(source), f"I5: {pid} inherits from {source}, which does not wait")
        runnable = [self._sources.get(pid, pid) for pid in holders if not self.waits(pid)]
        require(len(runnable) == len({*runnable}), "I5: two runnable tasks share a priority")

        if any(request.is_stale for request in requests.values()):
            self.scheduler.seen["steps with priorities unchecked"] += 1
            return
        effective = {pid: requests[self._sources.get(pid, pid)].base for pid in requests}
        self.tokens.check(effective)
        self.engines.check(effective)
        for pid in requests:
            self._check_scheduled(pid, effective[pid])
        self._effective = effective
        self.scheduler.seen["steps with a donation"] += bool(self.tokens.donors())
        self.scheduler.seen["steps with inheritance"] += bool(self._sources)
        self.scheduler.seen["steps with an engine wait"] += bool(self.engines.wanted)

    def _check_scheduled(self, pid: int, priority: Priority) -> None:
        require(priority <= self.tokens.requests[pid].base, f"I5: {pid} inherits a lower priority")
        if priority.pid == pid or priority.deadline_ns >= _BEST_EFFORT_NS:
            given = self.scheduler.inherited.get(pid, {}).get(Source.GPUSYNC)
            require(given is None, f"P4: {pid} keeps {given}, which is no longer its due")
        else:
            self.scheduler.require_at_least(pid, priority, "it must inherit that")
