# SPDX-License-Identifier: MIT
"""Gives each task a cluster: worst fit, in order of decreasing utilisation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.model import Costs, Task, TaskSet


@dataclass(frozen=True)
class Topology:
    clusters: int
    gpu_clusters: tuple[int, ...]  # by GPU number


def utilisation(task: Task, costs: Costs) -> Fraction | None:
    """With time on the GPU counted as CPU time, as suspension-oblivious analysis counts it.

    None for a best-effort task, and for a command that states no costs.
    """
    if task.cost is None or task.period_ns is None:
        return None
    copied_bytes = task.cost.input_bytes + task.cost.output_bytes
    copied_bytes += sum(size for _, size in task.cost.fetches)
    bandwidth = costs.copy_bandwidth_bytes_per_s
    other_ns = task.cost.cpu_ns + sum(task.cost.kernels_ns)
    return Fraction(other_ns * bandwidth + copied_bytes * 10**9, task.period_ns * bandwidth)


def _candidates(task: Task, topology: Topology) -> Sequence[int]:
    def refuse(problem: str) -> InputError:
        return InputError(f"task {task.name!r}, cluster: {problem}")

    with_gpus = sorted(set(topology.gpu_clusters))
    if task.gpu is not None:
        home = topology.gpu_clusters[task.gpu]
        if task.cluster not in (None, home):
            raise refuse(f"GPU {task.gpu} is in cluster {home}; remove cluster or gpu")
        return [home]
    if task.cluster is None:
        return with_gpus if task.may_use_gpu else range(topology.clusters)
    if task.cluster >= topology.clusters:
        raise refuse(f"there is no cluster {task.cluster}; use 0 to {topology.clusters - 1}")
    if task.cost is not None and task.cost.uses_gpu and task.cluster not in with_gpus:
        raise refuse(f"cluster {task.cluster} has no GPU; use one of {with_gpus}")
    return [task.cluster]


def check_graphs(taskset: TaskSet, topology: Topology) -> None:
    """Datablocks move only within a cluster. Raises InputError if a graph's would leave theirs."""
    for graph in taskset.graphs:
        tasks = [taskset.tasks[place] for place in taskset.ptasks_of(graph)]
        homes = {topology.gpu_clusters[task.gpu]: task for task in tasks if task.gpu is not None}
        if len(homes) > 1:
            one, other, *_ = (f"{task.name!r} on GPU {task.gpu}" for task in homes.values())
            raise InputError(
                f"graph {graph.name!r}, gpu: {one} and {other} are in different clusters; keep "
                "a graph to the GPUs of one"
            )


def place(taskset: TaskSet, topology: Topology) -> TaskSet:
    """The same set with every task's cluster filled in. Raises InputError for an impossible pin."""
    check_graphs(taskset, topology)
    tasks = list(taskset.tasks)
    candidates = [_candidates(task, topology) for task in tasks]
    weights = [utilisation(task, taskset.costs) for task in tasks]
    loads = [Fraction(0)] * topology.clusters
    # Tasks without a weight would all go to the lightest cluster, so they are dealt out by number:
    # the real-time ones, and apart from them the best-effort ones.
    dealt = {False: [0] * topology.clusters, True: [0] * topology.clusters}

    # Those with the least choice go first, so that the others can even out what they leave.
    def turn(i: int) -> tuple[bool, int, Fraction]:
        return not weights[i], len(candidates[i]), -(weights[i] or Fraction(0))

    for i in sorted(range(len(tasks)), key=turn):
        if weight := weights[i]:
            cluster = min(candidates[i], key=loads.__getitem__)
            loads[cluster] += weight
        else:
            counts = dealt[tasks[i].best_effort]
            _, _, cluster = min((counts[c], loads[c], c) for c in candidates[i])
            counts[cluster] += 1
        tasks[i] = replace(tasks[i], cluster=cluster)
    return replace(taskset, tasks=tuple(tasks))
