# SPDX-License-Identifier: MIT
"""Blocking under FIFO engines, from each task's own request lengths and period."""

from collections import Counter
from collections.abc import Sequence

from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.bounds.contention import Contention, EngineQueue
from rtgpu_analysis.bounds.jobs import Job, Requests
from rtgpu_analysis.bounds.model import Blocking
from rtgpu_analysis.bounds.overlap import Overlap

# A job's shorter holds are rounded up to the last of this many lengths, which bounds the work.
_DISTINCT_LENGTHS = 16


def _apart(sites: Sequence[int | None], own: int, other: int) -> bool:
    return sites[own] != sites[other] and None not in (sites[own], sites[other])


class _Engines:
    """One kind of engine. Tasks pinned to different `sites` never meet at it."""

    def __init__(
        self, requests: Sequence[Requests], queue: EngineQueue, sites: Sequence[int | None]
    ) -> None:
        self._requests, self._queue, self._sites = requests, queue, sites
        self._holds: list[tuple[int, int, int]] = []  # length, task, how many in each job
        for task, own in enumerate(requests):
            counts = Counter[int]()
            for length_ns, count in own.holds:
                counts[length_ns] += count
            lengths_ns = sorted(counts, reverse=True)[:_DISTINCT_LENGTHS]
            if lengths_ns:
                counts[lengths_ns[-1]] += own.number - sum(counts[ns] for ns in lengths_ns)
            self._holds += [(length_ns, task, counts[length_ns]) for length_ns in lengths_ns]
        self._holds.sort(reverse=True)

    def wait_ns(self, own: int, overlap: Overlap) -> int:
        """The limits nest (length within task within all), so longest first is the worst case."""
        requests = self._requests[own].number
        places = requests * self._queue.holds
        places_per_task = requests * self._queue.holds_per_rival
        taken: dict[int, int] = {}
        wait_ns = 0
        for length_ns, other, count in self._holds:
            if not places:
                break
            if other == own or _apart(self._sites, own, other):
                continue
            holds = min(places, places_per_task - taken.get(other, 0))
            if holds and (met := overlap.jobs_met(own, other)):
                holds = min(holds, met * count)
            taken[other] = taken.get(other, 0) + holds
            places -= holds
            wait_ns += holds * length_ns
        return wait_ns


class FineBlocking:
    def __init__(self, jobs: Sequence[Job], cluster: Cluster, contention: Contention) -> None:
        self._jobs, self._contention = jobs, contention
        self._gpus = [job.task.gpu for job in jobs]
        cards = [
            None
            if gpu is None or job.migrates or contention.copy.two_locks
            else gpu // cluster.partitions
            for gpu, job in zip(self._gpus, jobs, strict=True)
        ]
        self._execution = _Engines([j.execution for j in jobs], contention.execution, self._gpus)
        self._copy = _Engines([job.copy for job in jobs], contention.copy, cards)

    def _token_ns(self, own: int, holds: Sequence[tuple[int, int]], overlap: Overlap) -> int:
        """A task is in the way once while the job donates, and once while it is queued."""
        as_donor, queued = self._contention.token_wait(self._jobs[own])
        places = as_donor + queued
        by_phase_ns = by_job_ns = 0
        for hold_ns, other in holds:
            if not as_donor + queued + places:
                break
            if other == own:
                continue
            shares_queue = not _apart(self._gpus, own, other)
            if as_donor:
                as_donor -= 1
                by_phase_ns += hold_ns
            if queued and shares_queue:
                queued -= 1
                by_phase_ns += hold_ns
            times = min(places, 1 + shares_queue, overlap.jobs_met(own, other) or 2)
            places -= times
            by_job_ns += times * hold_ns
        return min(by_phase_ns, by_job_ns)

    def __call__(self, overlap: Overlap) -> list[Blocking | None]:
        tasks = range(len(self._jobs))
        waits_ns = [
            (self._execution.wait_ns(own, overlap), self._copy.wait_ns(own, overlap))
            for own in tasks
        ]
        holds = sorted(((self._jobs[i].gpu_ns + sum(waits_ns[i]), i) for i in tasks), reverse=True)
        return [
            overlap.or_all_work(own, Blocking(self._token_ns(own, holds, overlap), *waits_ns[own]))
            for own in tasks
        ]
