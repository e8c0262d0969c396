# SPDX-License-Identifier: MIT
"""One cluster: picks the blocking bound that applies, and settles it with the response times."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rtgpu_analysis.bounds.budgets import as_enforced, overspending
from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.bounds.coarse import printed_blocking, safe_blocking
from rtgpu_analysis.bounds.contention import Contention, contention_of
from rtgpu_analysis.bounds.fine import FineBlocking
from rtgpu_analysis.bounds.jobs import CostModel, Job
from rtgpu_analysis.bounds.model import Blocking, Bounds
from rtgpu_analysis.bounds.modes import as_lock_holders, unbounded_token_hold
from rtgpu_analysis.bounds.overlap import Overlap
from rtgpu_analysis.bounds.priority import PriorityBlocking, can_overtake
from rtgpu_analysis.bounds.responses import Responses, bound_responses
from rtgpu_analysis.taskset import Arbitration, Costs, EngineOrder, GpuSync, TaskSet

_ROUNDS = 100
_UNBLOCKED = Blocking()


class Solution(NamedTuple):
    """Each sequence follows the cluster's tasks."""

    jobs: Sequence[Job | None]
    blocking: Sequence[Blocking | None]
    responses: Responses
    obstacle: str | None = None  # why some demand has no bound
    # If blocking grew with the response times until neither had a bound: the last finite figures.
    last_finite: "Solution | None" = None
    overspending: str | None = None  # why a task has no bound although its instalments do


def _unknown_costs(cluster: Cluster) -> str | None:
    for task in cluster.tasks:
        if task.cost is None:
            return (
                f"task {task.name!r} is a command without cost keys, so its demand and the "
                "blocking that it causes are unknown; give it cpu, and any of input, kernels, "
                "output and state"
            )
    return None


def _single_byte(users: Sequence[Job]) -> str | None:
    """CUDA sends one inbound byte through the execution engine, whose lock the copy lacks."""
    for job in users:
        is_one_byte = job.task.cost and job.task.cost.input_bytes == 1
        if is_one_byte and any(other.execution.number for other in users if other is not job):
            return (
                f"the one-byte input of task {job.task.name!r} can wait for other processes' "
                "kernels while it holds a copy engine; copy two bytes, or use --threads"
            )
    return None


def _is_shared(contention: Contention, users: Sequence[Job]) -> bool:
    return any(
        (job.execution.number and contention.execution.rivals)
        or (job.copy.number and contention.copy.rivals)
        for job in users
    )


def _with_own_waits(blocking: Blocking | None, job: Job, holder: Job) -> Blocking | None:
    """What lengthens a job's own holds is blocking too."""
    if blocking is None or holder.gpu_ns <= job.gpu_ns:
        return blocking
    return replace(blocking, execution_ns=blocking.execution_ns + holder.gpu_ns - job.gpu_ns)


class _Solver:
    def __init__(self, cluster: Cluster, jobs: Sequence[Job | None]) -> None:
        self._cluster, self._jobs = cluster, jobs
        self._user_indices = [i for i, job in enumerate(jobs) if job and job.takes_token]
        self._users = [job for job in jobs if job and job.takes_token]
        self._holders: Sequence[Job] = self._users  # see as_lock_holders()
        self._real_time = [i for i, task in enumerate(cluster.tasks) if task.period_ns]
        self._periods_ns = [task.period_ns for task in cluster.tasks if task.period_ns]
        self._deadlines_ns = [task.deadline_ns or 0 for task in cluster.tasks if task.period_ns]

    def _given(self, of_users: Sequence[Blocking | None], obstacle: str | None) -> Solution:
        jobs = self._jobs
        if self._holders is not self._users:
            of_users = list(map(_with_own_waits, of_users, self._users, self._holders))
        blocking: list[Blocking | None] = [job and _UNBLOCKED for job in jobs]
        for index, own in zip(self._user_indices, of_users, strict=True):
            blocking[index] = own
        demands_ns = [
            job.cpu_ns + job.gpu_ns + own.total_ns
            if (job := jobs[index]) and (own := blocking[index])
            else None
            for index in self._real_time
        ]
        found = bound_responses(
            self._cluster.cpus, demands_ns, self._periods_ns, self._deadlines_ns
        )
        times_ns: list[int | None] = [None] * len(jobs)
        for index, time_ns in zip(self._real_time, found.times_ns, strict=True):
            times_ns[index] = time_ns
        return Solution(jobs, blocking, Responses(times_ns, *found[1:]), obstacle)

    def _without_bound(self, obstacle: str | None) -> Solution:
        return self._given([None] * len(self._users), obstacle)

    def _settled(
        self, blocking_if: Callable[[Overlap], Sequence[Blocking | None]], obstacle: str | None
    ) -> Solution:
        """Raises assumed response times until the blocking that they allow confirms them."""
        assumed_ns = [
            job.cpu_ns + job.gpu_ns if job.task.period_ns else None for job in self._users
        ]
        last_finite = None
        for _ in range(_ROUNDS):
            solution = self._given(blocking_if(Overlap(self._users, assumed_ns)), obstacle)
            found_ns = [solution.responses.times_ns[index] for index in self._user_indices]
            raised_ns = [
                None if old is None or new is None else max(old, new)
                for old, new in zip(assumed_ns, found_ns, strict=True)
            ]
            if raised_ns == assumed_ns:
                break
            if solution.responses.utilisation is not None:
                last_finite = solution
            assumed_ns = raised_ns
        else:
            unassumed = Overlap(self._users, [None] * len(self._users))
            solution = self._given(blocking_if(unassumed), obstacle)
        return solution._replace(last_finite=last_finite)

    def _by_priority(self, contention: Contention, gpusync: GpuSync, bounds: Bounds) -> Solution:
        if bounds is Bounds.PAPER:
            return self._without_bound(
                "the paper has no bound for priority-ordered engines; use --bounds safe"
            )
        obstacle = "overtaking at priority-ordered engines grows with the response times"
        if contention.copy.two_locks and any(job.task.best_effort for job in self._users):
            obstacle = (
                "priority-ordered engines have no bound when direct migrations meet best-effort "
                'tasks; use migration = "host" or engine_order = "fifo"'
            )
        blocking_if = PriorityBlocking(self._holders, contention, gpusync.engine_depth)
        return self._settled(blocking_if, obstacle)

    def solve(self, gpusync: GpuSync, costs: Costs, bounds: Bounds, *, threads: bool) -> Solution:
        cluster, users = self._cluster, self._users
        if not users or None in self._jobs:
            return self._without_bound(_unknown_costs(cluster))
        if not threads and bounds is not Bounds.PAPER and (obstacle := _single_byte(users)):
            return self._without_bound(obstacle)
        contention = contention_of(cluster, gpusync, users)
        if modes := gpusync.modes:
            if bounds is Bounds.PAPER:
                return self._without_bound(
                    f"the paper has no bound for {modes[0]}; use --bounds safe"
                )
            if obstacle := unbounded_token_hold(users, gpusync, contention):
                return self._without_bound(obstacle)
            self._holders = as_lock_holders(users, gpusync, costs, contention)
        if gpusync.arbitration is not Arbitration.GPUSYNC:
            if _is_shared(contention, users):
                return self._without_bound(
                    f'under arbitration = "{gpusync.arbitration}" jobs meet at an engine without '
                    'a lock, and the driver promises no order; use arbitration = "gpusync"'
                )
        elif gpusync.engine_order is EngineOrder.PRIORITY and (
            can_overtake(contention.execution) or can_overtake(contention.copy)
        ):
            return self._by_priority(contention, gpusync, bounds)
        if bounds is Bounds.FINE:
            return self._settled(FineBlocking(self._holders, cluster, contention), None)
        if bounds is Bounds.PAPER:
            return self._given(printed_blocking(users, cluster, gpusync), None)
        return self._given(safe_blocking(self._holders, contention), None)


def _without_overspenders(solution: Solution, reasons: Sequence[str | None]) -> Solution:
    if not any(reasons):
        return solution
    rows = zip(solution.responses.times_ns, reasons, strict=True)
    times_ns = [None if reason else time_ns for time_ns, reason in rows]
    return solution._replace(
        responses=Responses(times_ns, solution.responses.utilisation, None),
        overspending=next(filter(None, reasons)),
    )


def solve(taskset: TaskSet, cluster: Cluster, bounds: Bounds, *, threads: bool) -> Solution:
    # The paper gives each copy engine the whole bandwidth.
    priced = replace(cluster, link_sharers=1) if bounds is Bounds.PAPER else cluster
    model = CostModel(taskset, priced, threads=threads)
    costs, declared = taskset.costs, [model.job_of(task) for task in cluster.tasks]
    jobs = [job and as_enforced(job, costs) for job in declared]
    solution = _Solver(cluster, jobs).solve(taskset.gpusync, costs, bounds, threads=threads)
    return _without_overspenders(solution, [job and overspending(job, costs) for job in declared])
