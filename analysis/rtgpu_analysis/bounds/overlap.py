# SPDX-License-Identifier: MIT
"""How many jobs of one task a job of another can meet, if both keep to assumed response times."""

from collections.abc import Sequence

from rtgpu_analysis.bounds.jobs import Job
from rtgpu_analysis.bounds.model import Blocking
from rtgpu_analysis.taskset import OnOverrun


class Overlap:
    """Tasks go by their index in `jobs`. None stands for any time, and for any number of jobs."""

    def __init__(self, jobs: Sequence[Job], responses_ns: Sequence[int | None]) -> None:
        self._jobs = jobs
        self._responses_ns = responses_ns
        # Flat rows of the tasks with a response time, as the sums below run over all pairs.
        self._timed = [
            (index, response_ns, task.period_ns, response_ns - task.deadline_ns, job.gpu_ns)
            for index, (job, response_ns) in enumerate(zip(jobs, responses_ns, strict=True))
            if response_ns is not None and (task := job.task).period_ns and task.deadline_ns
        ]
        # Their instalments run as early as they can, so only those of a given urgency are few.
        self._early = {i for i, job in enumerate(jobs) if job.task.on_overrun is OnOverrun.POSTPONE}
        self._unbounded = [
            index
            for index, job in enumerate(jobs)
            if responses_ns[index] is None and job.task.period_ns
        ]

    def jobs_met(self, own: int, other: int) -> int | None:
        """Those released from their own response time before the job's release until its end."""
        own_ns, other_ns = self._responses_ns[own], self._responses_ns[other]
        period_ns = self._jobs[other].task.period_ns
        if own_ns is None or other_ns is None or period_ns is None or other in self._early:
            return None
        return (own_ns + other_ns) // period_ns + 1

    def urgent_work_ns(self, own: int, per_job_ns: Sequence[int]) -> int | None:
        """Summed over the jobs met that have no later a deadline."""
        own_ns, deadline_ns = self._responses_ns[own], self._jobs[own].task.deadline_ns
        if deadline_ns is None or any(per_job_ns[i] for i in self._unbounded if i != own):
            return None
        work_ns, early = 0, self._early
        for other, response_ns, period_ns, late_ns, _ in self._timed:
            window_ns = late_ns + deadline_ns
            if window_ns >= 0 and other != own:
                if own_ns is not None and own_ns + response_ns < window_ns and other not in early:
                    window_ns = own_ns + response_ns
                work_ns += (window_ns // period_ns + 1) * per_job_ns[other]
        return work_ns

    def or_all_work(self, own: int, blocking: Blocking | None) -> Blocking | None:
        """The smaller of `blocking` and all work under a token by the jobs that the job meets.

        While a job is pi-blocked some other holder advances, in whatever order locks are granted.
        """
        own_ns = self._responses_ns[own]
        if own_ns is None or len(self._timed) < len(self._jobs) or self._early - {own}:
            return blocking
        limit_ns = None if blocking is None else blocking.total_ns
        work_ns = 0
        for other, response_ns, period_ns, _, gpu_ns in self._timed:
            if other != own:
                work_ns += ((own_ns + response_ns) // period_ns + 1) * gpu_ns
                if limit_ns is not None and work_ns >= limit_ns:
                    return blocking
        return Blocking(workload_ns=work_ns)
