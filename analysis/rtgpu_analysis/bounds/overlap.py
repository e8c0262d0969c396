# SPDX-License-Identifier: MIT
"""How many jobs of one task a job of another can meet, if both keep to assumed response times."""

from collections.abc import Sequence

from rtgpu_analysis.bounds.jobs import Job
from rtgpu_analysis.bounds.model import Blocking


class Overlap:
    """Tasks go by their index in `jobs`. None stands for any time, and for any number of jobs."""

    def __init__(self, jobs: Sequence[Job], responses_ns: Sequence[int | None]) -> None:
        self._jobs = jobs
        self._responses_ns = responses_ns

    def jobs_met(self, own: int, other: int) -> int | None:
        """Those released from their own response time before the job's release until its end."""
        own_ns, other_ns = self._responses_ns[own], self._responses_ns[other]
        period_ns = self._jobs[other].task.period_ns
        if own_ns is None or other_ns is None or period_ns is None:
            return None
        return (own_ns + other_ns) // period_ns + 1

    def urgent_jobs_met(self, own: int, other: int) -> int | None:
        """Those of them that have no later a deadline."""
        task, other_ns = self._jobs[other].task, self._responses_ns[other]
        deadline_ns = self._jobs[own].task.deadline_ns
        if task.period_ns is None or task.deadline_ns is None:
            return 0
        if other_ns is None or deadline_ns is None:
            return None
        urgent = max((other_ns + deadline_ns - task.deadline_ns) // task.period_ns + 1, 0)
        return min(urgent, self.jobs_met(own, other) or urgent)

    def or_all_work(self, own: int, blocking: Blocking | None) -> Blocking | None:
        """The smaller of `blocking` and all work under a token by the jobs that the job meets.

        While a job is pi-blocked some other holder advances, in whatever order locks are granted.
        """
        limit_ns = None if blocking is None else blocking.total_ns
        work_ns = 0
        for other, job in enumerate(self._jobs):
            if other != own:
                met = self.jobs_met(own, other)
                if met is None:
                    return blocking
                work_ns += met * job.gpu_ns
                if limit_ns is not None and work_ns >= limit_ns:
                    return blocking
        return Blocking(workload_ns=work_ns)
