# SPDX-License-Identifier: MIT
"""Blocking under priority-ordered engines, where more urgent jobs overtake without limit."""

from collections.abc import Sequence

from rtgpu_analysis.bounds.coarse import longest_holds_ns
from rtgpu_analysis.bounds.contention import Contention, EngineQueue
from rtgpu_analysis.bounds.jobs import Job
from rtgpu_analysis.bounds.model import Blocking
from rtgpu_analysis.bounds.overlap import Overlap


def can_overtake(queue: EngineQueue) -> bool:
    """With one rival the order makes no difference, unless that rival can keep the lock."""
    return queue.rivals > 1 or queue.is_pipelined


def _holds_ahead(queue: EngineQueue, depth: int) -> int:
    """Without overtakers: the owners that a request finds, and those in the engine's own queue."""
    if not can_overtake(queue):
        return queue.holds
    return min(2 * depth - 1 + queue.is_pipelined, queue.holds)


class PriorityBlocking:
    def __init__(self, jobs: Sequence[Job], contention: Contention, depth: int) -> None:
        execution, copy = contention.execution, contention.copy
        self._is_chained = copy.two_locks and can_overtake(copy)
        kernel_ns, chunk_ns, _ = longest_holds_ns(jobs)
        kernel_wait_ns = _holds_ahead(execution, depth) * kernel_ns
        chunk_wait_ns = _holds_ahead(copy, depth) * chunk_ns
        waits_ns = [
            (job.execution.number * kernel_wait_ns, job.copy.number * chunk_wait_ns) for job in jobs
        ]
        token_hold_ns = max(j.gpu_ns + sum(w) for j, w in zip(jobs, waits_ns, strict=True))
        token_holds = [sum(contention.token_wait(job)) for job in jobs]
        self._waits_ns = [
            (holds * token_hold_ns, *waits)
            for holds, waits in zip(token_holds, waits_ns, strict=True)
        ]

        # A job's priority overtakes with its own work, and with that of the holders it waits for.
        work_ns = [
            can_overtake(execution) * job.execution.total_ns
            + can_overtake(copy) * job.copy.total_ns
            for job in jobs
        ]
        most_ns = max(work_ns)
        self._overtaking_ns = [
            own_ns + holds * most_ns for own_ns, holds in zip(work_ns, token_holds, strict=True)
        ]

    def _by_urgency(self, own: int, overlap: Overlap) -> Blocking | None:
        if self._is_chained:
            return None
        workload_ns = overlap.urgent_work_ns(own, self._overtaking_ns)
        return None if workload_ns is None else Blocking(*self._waits_ns[own], workload_ns)

    def __call__(self, overlap: Overlap) -> list[Blocking | None]:
        return [
            overlap.or_all_work(own, self._by_urgency(own, overlap))
            for own in range(len(self._waits_ns))
        ]
