# SPDX-License-Identifier: MIT
"""What `overtake` and `lookahead` change. Both act on best-effort tasks alone."""

from collections.abc import Sequence

from rtgpu_analysis.bounds.contention import Contention
from rtgpu_analysis.bounds.jobs import Job, Requests
from rtgpu_analysis.taskset import Costs, GpuSync


def _background(users: Sequence[Job], gpusync: GpuSync, contention: Contention) -> list[Job]:
    """Those whose kernels can run without the lock, beside another holder of a token."""
    if "overtake" not in gpusync.modes or not contention.execution.rivals:
        return []
    return [job for job in users if job.task.best_effort and job.execution.number]


def _with_holds(job: Job, holds: Sequence[tuple[int, int]]) -> Job:
    total_ns = sum(length_ns * count for length_ns, count in holds)
    execution = Requests(job.execution.number, max(holds)[0], total_ns, holds)
    return job._replace(execution=execution, gpu_ns=job.gpu_ns + total_ns - job.execution.total_ns)


def as_lock_holders(
    users: Sequence[Job], gpusync: GpuSync, costs: Costs, contention: Contention
) -> Sequence[Job]:
    """The jobs, with the holds that others wait for.

    Under `overtake` a best-effort kernel has the lock only for its launch, and a real-time one can
    find one such kernel on the engine. A command may take the lock by hand, and then keeps it
    while its kernel waits for the other best-effort ones, and runs.
    """
    background = _background(users, gpusync, contention)
    if not background:
        return users
    longest_ns: dict[int | None, int] = {}  # by pin
    for job in background:
        longest_ns[job.task.gpu] = max(longest_ns.get(job.task.gpu, 0), job.execution.longest_ns)

    def holder(job: Job) -> Job:
        if not job.execution.number:
            return job
        if job.task.best_effort and job.task.command:
            queued_ns = sum(other.execution.longest_ns for other in background if other is not job)
            return _with_holds(job, [(ns + queued_ns, count) for ns, count in job.execution.holds])
        if job.task.best_effort:
            launch_ns = costs.wakeup_ns + costs.lock_ns + costs.launch_ns
            return _with_holds(job, [(launch_ns, job.execution.number)])
        pins = longest_ns if job.task.gpu is None else (None, job.task.gpu)
        ahead_ns = max(longest_ns.get(pin, 0) for pin in pins)
        return _with_holds(job, [(ns + ahead_ns, count) for ns, count in job.execution.holds])

    return [holder(job) for job in users]


def unbounded_token_hold(
    users: Sequence[Job], gpusync: GpuSync, contention: Contention
) -> str | None:
    """Why a real-time job can wait for a token hold that its priority does not hurry."""
    if _background(users, gpusync, contention):
        mode, fault = "overtake", "whose kernels stay behind all real-time ones"
    elif "lookahead" in gpusync.modes and any(job.task.best_effort for job in users):
        mode, fault = "lookahead", "that idles for expected requests"
    else:
        return None
    if not any(sum(contention.token_wait(job)) for job in users if not job.task.best_effort):
        return None
    return (
        f"under {mode} there is no bound if a job can wait for the token of a best-effort task "
        f'{fault}; use tokens_per_gpu = "unlimited", or {mode} = false'
    )
