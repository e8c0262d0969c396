# SPDX-License-Identifier: MIT
"""The placements that the search tries. The pins of the `given` set are never moved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from rtgpu_analysis.bounds.clusters import topology_of
from rtgpu_analysis.taskset import Task, TaskSet, place
from rtgpu_analysis.taskset.placement import utilisation


def _is_free(task: Task) -> bool:
    return task.cluster is None and task.gpu is None


def _weights(taskset: TaskSet) -> list[Fraction]:
    return [utilisation(task, taskset.costs) or Fraction(0) for task in taskset.tasks]


def _by_kernel_length(given: TaskSet) -> TaskSet:
    """Equal shares of the GPU tasks, like with like: a long kernel blocks only its own cluster."""
    homes = sorted(set(topology_of(given.platform).gpu_clusters))
    tasks, weights = list(given.tasks), _weights(given)
    longest_ns = {
        index: max(task.cost.kernels_ns, default=0)
        for index, task in enumerate(tasks)
        if _is_free(task) and task.cost and task.cost.uses_gpu
    }
    total = sum(weights[index] for index in longest_ns) or 1
    dealt = Fraction(0)
    for index in sorted(longest_ns, key=lambda i: (longest_ns[i], tasks[i].period_ns or 0)):
        home = (dealt + weights[index] / 2) * len(homes) // total
        tasks[index] = replace(tasks[index], cluster=homes[min(home, len(homes) - 1)])
        dealt += weights[index]
    return replace(given, tasks=tuple(tasks))


def _pinned(placed: TaskSet) -> TaskSet:
    """Each GPU task on the least loaded GPU of its cluster, so that no state migrates."""
    homes = topology_of(placed.platform).gpu_clusters
    tasks, weights = list(placed.tasks), _weights(placed)
    loads = [(Fraction(0), 0)] * len(homes)
    for index in sorted(range(len(tasks)), key=lambda i: (tasks[i].gpu is None, -weights[i])):
        task = tasks[index]
        gpus = [gpu for gpu, home in enumerate(homes) if home == task.cluster]
        if task.may_use_gpu and len(gpus) > 1:
            gpu = min(gpus, key=loads.__getitem__) if task.gpu is None else task.gpu
            loads[gpu] = (loads[gpu][0] + weights[index], loads[gpu][1] + 1)
            tasks[index] = replace(task, gpu=gpu)
    return replace(placed, tasks=tuple(tasks))


def starting_points(given: TaskSet) -> list[TaskSet]:
    topology = topology_of(given.platform)
    placed = [place(given, topology), place(_by_kernel_length(given), topology)]
    return list(dict.fromkeys([*placed, *map(_pinned, placed)]))


def _sites(given: Task, task: Task, placed: TaskSet) -> Sequence[tuple[int, int | None]]:
    """The clusters that the task may go to, and if the search has pinned it, the GPUs."""
    topology = topology_of(placed.platform)
    homes = topology.gpu_clusters
    clusters = sorted(set(homes)) if task.may_use_gpu else range(topology.clusters)
    sites: list[tuple[int, int | None]] = [(cluster, None) for cluster in clusters]
    if task.gpu is not None:
        sites = [(cluster, gpu) for gpu, cluster in enumerate(homes)]
    return [site for site in sites if given.gpu is None and given.cluster in (None, site[0])]


def moves(given: TaskSet, placed: TaskSet, index: int) -> Iterator[TaskSet]:
    """The set with one task somewhere else."""
    before, task, after = placed.tasks[:index], placed.tasks[index], placed.tasks[index + 1 :]
    for cluster, gpu in _sites(given.tasks[index], task, placed):
        if (cluster, gpu) != (task.cluster, task.gpu):
            moved = replace(task, cluster=cluster, gpu=gpu)
            yield replace(placed, tasks=(*before, moved, *after))


def swaps(given: TaskSet, placed: TaskSet, index: int) -> Iterator[TaskSet]:
    """The set with one task and a later, different one in each other's places."""
    task = placed.tasks[index]
    sites = _sites(given.tasks[index], task, placed)
    for later, other in enumerate(placed.tasks[index + 1 :], index + 1):
        here, there = (task.cluster, task.gpu), (other.cluster, other.gpu)
        is_alike = (task.cost, task.deadline_ns) == (other.cost, other.deadline_ns)
        if here == there or is_alike or there not in sites:
            continue
        if here in _sites(given.tasks[later], other, placed):
            tasks = list(placed.tasks)
            tasks[index] = replace(task, cluster=other.cluster, gpu=other.gpu)
            tasks[later] = replace(other, cluster=task.cluster, gpu=task.gpu)
            yield replace(placed, tasks=tuple(tasks))


def without_needless_pins(given: TaskSet, placed: TaskSet) -> TaskSet:
    """Leaves the clusters to placement if it would choose the same."""
    tasks = zip(given.tasks, placed.tasks, strict=True)
    loose = replace(placed, tasks=tuple(replace(t, cluster=g.cluster) for g, t in tasks))
    return loose if place(loose, topology_of(placed.platform)) == placed else placed
