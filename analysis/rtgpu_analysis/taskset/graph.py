# SPDX-License-Identifier: MIT
"""A periodic graph as the sporadic tasks that PTask's runtime makes of it."""

from collections.abc import Sequence
from dataclasses import replace

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.model import Graph, JobCost, Ptask, Release, Task, TaskSet
from rtgpu_analysis.topological import CycleError, depths

LEAST_DATABLOCK_BYTES = 8  # of a ptask that states no output


def channels_of(graph: Graph) -> list[tuple[int, int]]:
    """Producer and consumer, by their places in `graph.ptasks`."""
    places = {ptask.name: place for place, ptask in enumerate(graph.ptasks)}
    return [(places[name], to) for to, ptask in enumerate(graph.ptasks) for name in ptask.after]


def path_lengths(graph: Graph) -> list[int]:
    """For each ptask, the ptasks on the longest path through it. Raises InputError for a cycle."""
    count, channels = len(graph.ptasks), channels_of(graph)
    try:
        before = depths(count, channels)
    except CycleError as cycle:
        names = " -> ".join(repr(graph.ptasks[place].name) for place in cycle.vertices)
        raise InputError(f"{names} is a cycle; remove one of its channels") from None
    behind = depths(count, [(to, source) for source, to in channels])
    return [up + 1 + down for up, down in zip(before, behind, strict=True)]


def gpu_of(graph: Graph, ptask: Ptask) -> int | None:
    """None on the CPU. A ptask of unknown cost may have a kernel, and then needs its pin."""
    if ptask.cost is not None and not ptask.cost.kernels_ns:
        return None
    return graph.gpu if ptask.gpu is None else ptask.gpu


def datablock_bytes(ptask: Ptask) -> int:
    return (ptask.cost and ptask.cost.output_bytes) or LEAST_DATABLOCK_BYTES


def _job_cost(
    graph: Graph, ptask: Ptask, producers: Sequence[Ptask], consumers: Sequence[Ptask]
) -> JobCost | None:
    """With the copies that its channels cause. Each consumer is charged for a shared datablock."""
    cost, gpu = ptask.cost, gpu_of(graph, ptask)
    if cost is None:
        return None
    if gpu is None:
        return replace(cost, input_bytes=0, output_bytes=0)
    blocks = [(gpu_of(graph, producer), datablock_bytes(producer)) for producer in producers]
    from_host = [
        size for home, size in ((None, cost.input_bytes), *blocks) if size and home is None
    ]
    reaches_host = not consumers or any(gpu_of(graph, each) is None for each in consumers)
    return replace(
        cost,
        input_bytes=sum(from_host),
        input_pieces=max(len(from_host), 1),
        output_bytes=datablock_bytes(ptask) if reaches_host else 0,
        fetches=tuple((home, size) for home, size in blocks if home is not None and home != gpu),
    )


def tasks_of(graph: Graph) -> tuple[Task, ...]:
    """In the order of `graph.ptasks`. Raises InputError for a cycle."""
    producers: list[list[Ptask]] = [[] for _ in graph.ptasks]
    consumers: list[list[Ptask]] = [[] for _ in graph.ptasks]
    for source, to in channels_of(graph):
        producers[to].append(graph.ptasks[source])
        consumers[source].append(graph.ptasks[to])
    rows = zip(graph.ptasks, path_lengths(graph), producers, consumers, strict=True)
    return tuple(
        Task(
            name=graph.task_name(ptask),
            period_ns=graph.period_ns,
            deadline_ns=max(graph.deadline_ns // length, 1),
            phase_ns=graph.phase_ns,
            release=Release.SPORADIC,
            gpu=gpu_of(graph, ptask),
            started_by=graph.name,
            cost=_job_cost(graph, ptask, before, behind),
        )
        for ptask, length, before, behind in rows
    )


def with_graph(taskset: TaskSet, graph: Graph) -> TaskSet:
    """The set with one more graph, and with its ptasks as the last tasks."""
    return replace(
        taskset, tasks=(*taskset.tasks, *tasks_of(graph)), graphs=(*taskset.graphs, graph)
    )
