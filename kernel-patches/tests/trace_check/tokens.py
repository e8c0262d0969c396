# SPDX-License-Identifier: GPL-2.0-only
"""The token lock. The labels are those of docs/protocols.md.

The trace does not tell which FQ a request is in. It does tell the donors, and by I3 the queued
requests are TOP less the donors, and the donees.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trace_check.events import NONE, Event, Priority, Type, require


@dataclass
class Request:
    base: Priority
    pinned_gpu: int
    token: int | None = None
    donee: int = 0
    is_stale: bool = False  # its job has changed, and the trace does not tell when A5 followed


@dataclass
class Tokens:
    gpus: int = 0
    count: int = 0  # k
    max_queued: int = 0  # M
    requests: dict[int, Request] = field(default_factory=dict)

    def holders(self) -> list[int]:
        return [pid for pid, request in self.requests.items() if request.token is not None]

    def donors(self) -> dict[int, int]:
        return {pid: request.donee for pid, request in self.requests.items() if request.donee}

    def request(self, event: Event, base: Priority) -> None:
        require(event.pid not in self.requests, f"{event.pid} has two token requests")
        self.requests[event.pid] = Request(base, event.a)

    def on(self, event: Event) -> None:
        pid = event.pid
        if event.type is Type.GPUSYNC_DONATE and not event.a and pid not in self.requests:
            return  # the end of an aborted donation
        require(pid in self.requests, f"{pid} has no token request")
        request = self.requests[pid]
        if event.type is Type.GPUSYNC_DONATE:
            request.donee = event.a
        elif event.type is Type.TOKEN_GRANT:
            self._grant(request, token=event.a, gpu=event.b)
        else:
            held = event.a if event.type is Type.TOKEN_RELEASE else None
            require(request.token == held, f"{pid} gives up token {held}, but has {request.token}")
            del self.requests[pid]

    def _grant(self, request: Request, token: int, gpu: int) -> None:
        require(token < self.count and token % self.gpus == gpu, f"GPU {gpu} has no token {token}")
        require(request.pinned_gpu in (NONE, gpu), f"a pinned request gets a token of GPU {gpu}")
        require(request.token is None, "I1: a holder gets a second token")
        require(
            all(other.token != token for other in self.requests.values()),
            f"I1: token {token} has two holders",
        )
        request.token = token

    def check(self, effective: Mapping[int, Priority]) -> None:
        """The invariants that hold between steps."""
        ranked = sorted(self.requests, key=lambda pid: self.requests[pid].base)
        top, donors = set(ranked[: self.max_queued]), self.donors()
        donees, holders = set(donors.values()), self.holders()
        require(donors.keys() <= top, f"I3: a donor is outside TOP: {donors}")
        require(donees <= self.requests.keys() - top, f"I3: a donee is in TOP, or gone: {donors}")
        require(len(donees) == len(donors), f"I3: a donee has two donors: {donors}")
        queued = top - donors.keys() | donees
        require(queued >= set(holders), f"I3: a holder of {holders} is a donor, or lacks one")

        lent = {donors.get(pid, pid): self.requests[pid].base for pid in top}
        for holder in holders:
            require(effective[holder] <= lent[holder], f"P2: {holder} lacks its donor's priority")

        # The waiters must fit behind holders that run at their priorities or higher.
        has_pins = any(request.pinned_gpu != NONE for request in self.requests.values())
        room = len(queued) if has_pins else -(-self.max_queued // self.count) - 1
        places = [each for each in sorted(effective[pid] for pid in holders) for _ in range(room)]
        waiting = sorted(lent[pid] for pid in queued.difference(holders))
        require(len(waiting) <= len(places), "I2: a request waits, though an FQ must have room")
        for priority, place in zip(waiting, places, strict=False):
            require(place <= priority, f"P2: no holder runs at {priority}, which waits in an FQ")
