# SPDX-License-Identifier: GPL-2.0-only
"""Suspension-oblivious pi-blocking on one CPU."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from trace_check.events import Event, Type, require
from trace_check.scheduler import Scheduler


@dataclass
class Blocking:
    """A job is pi-blocked while it is the highest that is pending, and does not run.

    The analysis counts a job's own sleep, on a GPU or otherwise, as its execution: so does this.
    """

    scheduler: Scheduler
    waits_for_lock: Callable[[int], bool]
    bound_ns: int  # of a job that asks for a lock
    lockless_bound_ns: int  # of any other
    worst_ns: int = 0
    _blocked_ns: Counter[int] = field(default_factory=Counter)  # of each pid's present job
    _lockers: set[int] = field(default_factory=set)
    _now_ns: int = 0

    def on(self, event: Event) -> None:
        """Comes before the event is replayed, as it accounts for the time up to it."""
        tasks = self.scheduler.tasks.values()
        for until_ns in sorted({*(task.release_ns for task in tasks), event.time_ns}):
            if self._now_ns < until_ns <= event.time_ns:
                self._charge(until_ns - self._now_ns)
                self._now_ns = until_ns
        if event.type is Type.JOB:
            del self._blocked_ns[event.pid]
            self._lockers.discard(event.pid)
        elif event.type in (Type.TOKEN_REQUEST, Type.FMLP_REQUEST):
            self._lockers.add(event.pid)

    def _charge(self, span_ns: int) -> None:
        pending = [t for t in self.scheduler.tasks.values() if t.release_ns <= self._now_ns]
        if not pending:
            return
        task = min(pending, key=lambda each: self.scheduler.base(each.pid) or ())
        pid = task.pid
        if self.scheduler.cpus[0].running == pid or (
            task.is_asleep and not self.waits_for_lock(pid)
        ):
            return
        self._blocked_ns[pid] += span_ns
        self.worst_ns = max(self.worst_ns, self._blocked_ns[pid])
        bound_ns = self.bound_ns if pid in self._lockers else self.lockless_bound_ns
        require(
            self._blocked_ns[pid] <= bound_ns,
            f"a job of {pid} is pi-blocked for {self._blocked_ns[pid]} ns, past its {bound_ns} ns",
        )
