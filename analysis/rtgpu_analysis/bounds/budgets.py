# SPDX-License-Identifier: MIT
"""What enforced budgets change: such a task is taken at all that they allow, whatever it does."""

from collections.abc import Iterator, Sequence

from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.bounds.jobs import Job, Requests
from rtgpu_analysis.taskset import Costs, OnOverrun, Task
from rtgpu_analysis.units import show_time

# As in gpusync_budget.h.
_LOOKS_PER_BUDGET = 8
_SHORTEST_LOOK_NS = 100_000


def _all_longest(requests: Requests) -> Requests:
    """Requests are counted, and an overrunning job may make only those of its longest kind."""
    if not requests.number:
        return requests
    holds = [(requests.longest_ns, requests.number)]
    return requests._replace(total_ns=requests.longest_ns * requests.number, holds=holds)


def as_enforced(job: Job, costs: Costs) -> Job:
    """The largest instalment of a job; or the job itself, if nothing limits it."""
    task = job.task
    if task.on_overrun is OnOverrun.REPORT:
        return job
    if task.budget_ns:
        unnoticed_ns = max(task.budget_ns // _LOOKS_PER_BUDGET, _SHORTEST_LOOK_NS)
        job = job._replace(cpu_ns=costs.release_ns + task.budget_ns + unnoticed_ns)
    if task.hold_budget_ns:
        execution, copy = _all_longest(job.execution), _all_longest(job.copy)
        more_ns = execution.total_ns - job.execution.total_ns + copy.total_ns - job.copy.total_ns
        job = job._replace(execution=execution, copy=copy, gpu_ns=job.gpu_ns + more_ns)
    return job


def overspending(job: Job, costs: Costs) -> str | None:
    """Why a job that keeps to its costs can be postponed, and so has no bound of its own."""
    task = job.task
    if task.on_overrun is not OnOverrun.POSTPONE or task.best_effort:
        return None
    locks = job.takes_token + job.execution.number + job.copy.number
    for key, limit_ns, needed_ns in (
        ("budget", task.budget_ns, job.cpu_ns - costs.release_ns + locks * costs.lock_ns),
        ("hold_budget", task.hold_budget_ns, job.gpu_ns),
    ):
        if limit_ns and needed_ns > limit_ns:
            return (
                f"a job of task {task.name!r} can need {show_time(needed_ns)} of its {key} of "
                f"{show_time(limit_ns)}, and is then postponed; raise {key}"
            )
    return None


def _gaps(task: Task, cluster: Cluster) -> Iterator[str]:
    is_enforced = task.on_overrun is not OnOverrun.REPORT
    if task.overrun_cpu > 1 and not (is_enforced and task.budget_ns):
        yield "exceeds its cpu, and no enforced budget stops it"
    if task.overrun_requests > 1 and not (is_enforced and task.hold_budget_ns):
        yield "exceeds its requests, and no enforced hold_budget stops it"
    may_move = task.gpu is None and len(cluster.gpus) > 1
    if task.on_overrun is OnOverrun.POSTPONE and task.hold_budget_ns and may_move:
        yield "keeps its token past its hold_budget, unless it is pinned to a gpu"
    if task.on_overrun is OnOverrun.SIGNAL and (task.command or task.started_by):
        yield "has to end a job itself, as soon as it is signalled"


def budget_notes(clusters: Sequence[Cluster]) -> Iterator[str]:
    """Where an overrun can break the bounds. Each names the first such task."""
    first: dict[str, str] = {}
    for cluster in clusters:
        for task in cluster.tasks:
            for gap in _gaps(task, cluster):
                first.setdefault(gap, task.name)
    for gap, name in first.items():
        yield f"an overrun can break the bounds: task {name!r} {gap}"
