# SPDX-License-Identifier: MIT
"""The analysis of a whole task set."""

from collections.abc import Iterator

from rtgpu_analysis.bounds.budgets import budget_notes
from rtgpu_analysis.bounds.clusters import Cluster, split
from rtgpu_analysis.bounds.graphs import bound_graph
from rtgpu_analysis.bounds.model import Analysis, Bounds, ClusterBounds, TaskBounds
from rtgpu_analysis.bounds.solve import Solution, solve
from rtgpu_analysis.bounds.verdict import failing_tasks, reason_of
from rtgpu_analysis.taskset import TaskSet
from rtgpu_analysis.taskset.keys import OVERHEADS


def _notes(taskset: TaskSet, bounds: Bounds, threads: bool) -> Iterator[str]:
    paid = [key for key in OVERHEADS if not (threads and key == "process_switch")]
    if not any(task.may_use_gpu for task in taskset.tasks):
        paid = ["release"]
    elif taskset.costs.wakeup_ns:
        paid.remove("interrupt")  # a wake-up stands in for it
    if zeros := [key for key in paid if not getattr(taskset.costs, f"{key}_ns")]:
        yield (
            f"these overheads are taken as 0: {', '.join(zeros)}; `rtgpu calibrate` measures them"
        )
    if bounds is Bounds.PAPER:
        yield "the bounds as printed in the paper are not safe: a run can exceed them"
    if taskset.gpusync.engine_depth > 1:
        yield "at an engine_depth above 1 the bounds assume that an engine runs its work in order"
    if "pipeline" in taskset.gpusync.modes:
        yield "under pipeline the bounds assume that a copy engine runs its chunks in order"
    if "overtake" in taskset.gpusync.modes:
        yield (
            "under overtake the bounds assume that the card honours stream priorities, and that a "
            "kernel keeps to its cost beside a best-effort one"
        )
    if any(graph.command for graph in taskset.graphs):
        yield (
            "a graph's program is taken to push its inputs and pull its outputs in time, and to "
            "give its channels the capacity that the set states"
        )
    if any(task.command and task.cost and task.cost.uses_gpu for task in taskset.tasks):
        yield (
            "a command is taken to hold one token per job, to spend its CPU time outside it, and "
            "to copy by DMA or auto; declare a copy by any other method under kernels"
        )
    if taskset.platform.partitions > 1 and not threads:
        yield "partitions are taken to run side by side, which on a real card needs --threads"


def _task_bounds(cluster: Cluster, solution: Solution) -> Iterator[TaskBounds]:
    rows = cluster.tasks, solution.jobs, solution.blocking, solution.responses.times_ns
    for task, job, blocking, response_ns in zip(*rows, strict=True):
        late_ns = None if response_ns is None else max(response_ns - (task.deadline_ns or 0), 0)
        yield TaskBounds(
            name=task.name,
            cluster=cluster.number,
            best_effort=task.best_effort,
            cpu_ns=job.cpu_ns if job else None,
            gpu_ns=job.gpu_ns if job else None,
            blocking=None if task.best_effort else blocking,
            tardiness_ns=late_ns,
            response_ns=response_ns,
        )


def analyze(taskset: TaskSet, *, bounds: Bounds = Bounds.SAFE, threads: bool = False) -> Analysis:
    """Places the tasks as a run would, and bounds each cluster.

    With `threads` all tasks are in one process, so no kernel pays for a process switch. Raises
    InputError if the set does not give its CPUs, or pins a task where it cannot run.
    """
    bounds = Bounds(bounds)
    tasks: dict[int, TaskBounds] = {}
    parts, clusters = split(taskset), []
    for cluster in parts:
        solution = solve(taskset, cluster, bounds, threads=threads)
        tasks.update(zip(cluster.indices, _task_bounds(cluster, solution), strict=True))
        clusters.append(
            ClusterBounds(
                number=cluster.number,
                cpus=cluster.cpus,
                gpus=cluster.gpus,
                tokens_per_gpu=cluster.tokens_per_gpu,
                utilisation=solution.responses.utilisation,
                deadline_test=solution.responses.deadline_test,
                reason=reason_of(cluster, solution),
            )
        )
    return Analysis(
        bounds=bounds,
        tasks=tuple([tasks[index] for index in range(len(tasks))]),
        clusters=tuple(clusters),
        notes=(*_notes(taskset, bounds, threads), *budget_notes(parts)),
        graphs=tuple(
            bound_graph(graph, [tasks[place].response_ns for place in taskset.ptasks_of(graph)])
            for graph in taskset.graphs
        ),
    )


def passes(
    taskset: TaskSet, *, bounds: Bounds = Bounds.SAFE, threads: bool = False, hard: bool = False
) -> bool:
    """Only analyze()'s `schedulable`, or if `hard` its `deadlines_met`; and so faster."""
    if taskset.graphs:
        analysis = analyze(taskset, bounds=bounds, threads=threads)
        return analysis.deadlines_met if hard else analysis.schedulable
    for cluster in split(taskset):
        solution = solve(taskset, cluster, Bounds(bounds), threads=threads)
        if solution.responses.deadline_test is None and (hard or failing_tasks(cluster, solution)):
            return False
    return True
