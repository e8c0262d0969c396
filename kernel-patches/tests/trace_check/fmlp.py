# SPDX-License-Identifier: GPL-2.0-only
"""The FMLP: one owner, waiters served in order, and an owner that no waiter outranks."""

from dataclasses import dataclass, field

from trace_check.events import Event, Type, require
from trace_check.scheduler import Scheduler


@dataclass
class Fmlp:
    scheduler: Scheduler
    owner: int = 0
    waiters: list[int] = field(default_factory=list)

    def on(self, event: Event) -> None:
        pid = event.pid
        if event.type is Type.FMLP_REQUEST:
            require(pid != self.owner and pid not in self.waiters, f"{pid} asks for a lock twice")
            self.waiters.append(pid)
        elif event.type is Type.FMLP_ACQUIRE:
            require(not self.owner, f"{pid} gets the lock that {self.owner} owns")
            require(self.waiters[:1] == [pid], f"{pid} is not the first of {self.waiters}")
            self.owner = self.waiters.pop(0)
        elif event.type is Type.FMLP_ABORT:
            require(pid in self.waiters, f"{pid} withdraws a request that it never made")
            self.waiters.remove(pid)
        else:
            require(pid == self.owner, f"{pid} releases the lock that {self.owner} owns")
            self._check_inheritance()
            self.owner = 0

    def _check_inheritance(self) -> None:
        """A release is written before it has any effect, and after those of all earlier steps."""
        for waiter in self.waiters:
            if priority := self.scheduler.base(waiter):
                self.scheduler.require_at_least(self.owner, priority, f"{waiter} waits for it")
                self.scheduler.seen["FMLP waits"] += 1

    def finish(self) -> None:
        require(not self.owner and not self.waiters, "an FMLP lock was never given up")
