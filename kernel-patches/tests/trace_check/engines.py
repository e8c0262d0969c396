# SPDX-License-Identifier: GPL-2.0-only
"""Engine locks. The labels are those of docs/protocols.md."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from trace_check.events import NONE, Event, Priority, Type, require


@dataclass
class Lock:
    owners: list[int] = field(default_factory=list)
    waiters: list[int] = field(default_factory=list)


@dataclass
class Engines:
    depth: int = 1
    by_priority: bool = False
    locks: defaultdict[int, Lock] = field(default_factory=lambda: defaultdict(Lock))
    wanted: dict[int, set[int]] = field(default_factory=dict)  # the request that a pid waits with

    def owned_by(self, pid: int) -> set[int]:
        return {number for number, lock in self.locks.items() if pid in lock.owners}

    def on(self, event: Event, effective: Mapping[int, Priority] | None) -> None:
        """`effective` is None unless the priorities that this step began with still hold."""
        pid = event.pid
        if event.type is Type.ENGINE_REQUEST:
            self._request(pid, {event.a, event.b} - {NONE})
        elif event.type is Type.ENGINE_GRANT:
            self._grant(pid, event.a, effective)
        elif event.type is Type.ENGINE_RELEASE:
            require(pid in self.locks[event.a].owners, f"{pid} does not own engine {event.a}")
            self.locks[event.a].owners.remove(pid)
        else:
            require(pid in self.wanted, f"{pid} withdraws a request that it never made")
            for number in self.wanted.pop(pid) - self.owned_by(pid):
                self.locks[number].waiters.remove(pid)

    def _request(self, pid: int, numbers: set[int]) -> None:
        owned = self.owned_by(pid)
        require(
            pid not in self.wanted and not owned & numbers and len(owned | numbers) <= 2,
            f"E1: {pid} may not ask for engines {numbers}",
        )
        self.wanted[pid] = numbers
        for number in numbers:
            self.locks[number].waiters.append(pid)

    def _grant(self, pid: int, number: int, effective: Mapping[int, Priority] | None) -> None:
        lock = self.locks[number]
        require(pid in lock.waiters, f"{pid} gets engine {number} without asking")
        require(len(lock.owners) < self.depth, f"E8: {pid} gets engine {number} of {lock.owners}")
        # A step may grant several places, and tells of them in no particular order.
        room = self.depth - len(lock.owners)
        if not self.by_priority:
            require(pid in lock.waiters[:room], f"E2: {pid} overtakes in {lock.waiters}")
        elif effective:
            first = sorted(lock.waiters, key=lambda waiter: effective[waiter])[:room]
            require(effective[pid] <= effective[first[-1]], f"E7: {pid} overtakes {first}")
        lock.waiters.remove(pid)
        lock.owners.append(pid)
        if self.wanted[pid] <= self.owned_by(pid):
            del self.wanted[pid]

    def check(self, effective: Mapping[int, Priority]) -> None:
        """The rules that hold between steps."""
        for pid, numbers in self.wanted.items():
            lacking = [self.locks[number] for number in numbers - self.owned_by(pid)]
            if self.by_priority:
                require(len(lacking) == len(numbers), f"E7: {pid} has a part of its group")
                # Whoever a lock with room is kept for answers for those behind it.
                ahead = [
                    other
                    for lock in lacking
                    for other in (lock.owners if len(lock.owners) == self.depth else lock.waiters)
                    if other != pid
                ]
            else:
                require(
                    all(len(lock.owners) == self.depth for lock in lacking),
                    f"E2: {pid} waits for an engine that has room",
                )
                ahead = [owner for lock in lacking for owner in lock.owners]
            require(
                any(effective[other] <= effective[pid] for other in ahead),
                f"E3: none of {ahead} runs at the priority of {pid}, which waits for them",
            )
