# SPDX-License-Identifier: MIT
"""The simulated host, laid out as the library lays out a host with one NUMA node."""

from dataclasses import replace

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import Platform, Task, TaskSet, Topology, place

ACROSS_HUBS = 3
_MOST_CHUNKS = 2**28  # of one copy, which is always simulated to its end


def _tree_distances(platform: Platform) -> tuple[tuple[int, ...], ...]:
    """Two partitions of a card are as near as two GPUs can be."""

    def distance(a: int, b: int) -> int:
        cards = a // platform.partitions ^ b // platform.partitions
        return min(cards.bit_length(), ACROSS_HUBS) or int(a != b)

    gpus = range(platform.gpus)
    return tuple(tuple(distance(a, b) for b in gpus) for a in gpus)


def topology_of(platform: Platform) -> Topology:
    """Neighbouring cards stay together, and the first clusters get the ones left over."""
    cpus = platform.cpu_count or 1
    clusters = cpus // (platform.cluster_size or cpus)
    share, spare = divmod(platform.cards, clusters)
    gpus = [(share + (cluster < spare)) * platform.partitions for cluster in range(clusters)]
    return Topology(clusters, tuple(c for c, count in enumerate(gpus) for _ in range(count)))


def _check(task: Task, chunk_bytes: int | str) -> None:
    def refuse(key: str, problem: str) -> InputError:
        return InputError(f"task {task.name!r}, {key}: {problem}")

    cost = task.cost
    if cost is None:
        raise refuse(
            "command",
            "a command is not run, so it cannot be simulated without its costs; describe a job "
            "with cpu, input, kernels, output and state",
        )
    if task.best_effort and not (
        cost.cpu_ns or cost.input_bytes or cost.output_bytes or any(cost.kernels_ns)
    ):
        raise refuse(
            "best_effort",
            "its jobs take no time, so there would be no end of them; give it cpu, input, "
            "kernels or output",
        )
    sizes = {"input": cost.input_bytes, "output": cost.output_bytes, "state": cost.state_bytes}
    for key, size in sizes.items():
        if isinstance(chunk_bytes, int) and size > _MOST_CHUNKS * chunk_bytes:
            raise refuse(
                key, f"over {_MOST_CHUNKS:,} chunks are too many to simulate; check the units"
            )


def resolve(taskset: TaskSet) -> TaskSet:
    """The set as it is simulated, with nothing left to a host or to placement.

    Raises InputError if it cannot be simulated.
    """
    given = taskset.platform
    if given.cpu_count is None:
        raise InputError(
            "platform.cpus: a simulation has no host to ask; give a count, such as "
            "--set platform.cpus=4"
        )
    for task in taskset.tasks:
        _check(task, taskset.gpusync.chunk_bytes)
    copy_engines = given.copy_engines or 2
    platform = replace(
        given,
        cluster_size=given.cluster_size or given.cpu_count,
        copy_engines=copy_engines,
        distances=given.distances or (_tree_distances(given) if given.gpus > 1 else None),
    )
    tokens_per_gpu = taskset.gpusync.tokens_per_gpu or 1 + copy_engines
    gpusync = replace(taskset.gpusync, tokens_per_gpu=tokens_per_gpu)
    return place(replace(taskset, platform=platform, gpusync=gpusync), topology_of(platform))
