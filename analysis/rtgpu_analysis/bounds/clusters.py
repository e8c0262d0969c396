# SPDX-License-Identifier: MIT
"""Splits a task set into clusters, as a run does on a host with one NUMA node."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import Arbitration, Platform, Task, TaskSet, Topology, place
from rtgpu_analysis.taskset.placement import check_graphs

_SAME_SWITCH = 1
_ACROSS_HUBS = 3


@dataclass(frozen=True, slots=True)
class Cluster:
    number: int
    cpus: int
    gpus: tuple[int, ...]
    partitions: int
    copy_engines: int
    tokens_per_gpu: int
    link_sharers: int  # the most cards that can copy over one of its cards' uplinks at once
    spans_hubs: bool  # some of its cards have no direct route, so state goes through the host
    tasks: Sequence[Task]
    indices: Sequence[int]  # of the tasks in their set

    @property
    def cards(self) -> int:
        return len(self.gpus) // self.partitions


def _cpus_per_cluster(platform: Platform) -> int:
    cpus = platform.cpu_count
    if not cpus:
        raise InputError(
            "platform.cpus: missing, and bounds depend on it; add cpus = 4, say, under "
            "[platform], or --set platform.cpus=4"
        )
    size = platform.cluster_size or cpus
    if cpus % size:
        raise InputError(
            f"platform.cluster_size: {size} does not divide {cpus} CPUs; choose a divisor"
        )
    return size


@lru_cache(maxsize=64)
def topology_of(platform: Platform) -> Topology:
    """Cards go out in order, and the first clusters get one more if they do not divide."""
    clusters = (platform.cpu_count or 0) // _cpus_per_cluster(platform)
    share, spare = divmod(platform.cards, clusters)
    gpus = [(share + (cluster < spare)) * platform.partitions for cluster in range(clusters)]
    return Topology(clusters, tuple(c for c in range(clusters) for _ in range(gpus[c])))


def _card_distance(platform: Platform, gpu: int, other: int) -> int:
    differing = gpu // platform.partitions ^ other // platform.partitions
    if differing and platform.distances:
        return platform.distances[gpu][other]
    return min(differing.bit_length(), _ACROSS_HUBS)


@lru_cache(maxsize=1024)
def _spans_hubs(platform: Platform, gpus: tuple[int, ...]) -> bool:
    return any(_card_distance(platform, a, b) == _ACROSS_HUBS for a in gpus for b in gpus)


@lru_cache(maxsize=64)
def _cards_on_uplink(platform: Platform) -> tuple[int, ...]:
    """By GPU: how many cards are joined to its own by distances of 1 or less."""
    switch = list(range(platform.cards))
    for a in range(platform.gpus):
        for b in range(platform.gpus):
            card, other = a // platform.partitions, b // platform.partitions
            if _card_distance(platform, a, b) <= _SAME_SWITCH and switch[card] != switch[other]:
                switch = [switch[card] if s == switch[other] else s for s in switch]
    return tuple(switch.count(s) for s in switch for _ in range(platform.partitions))


def _is_placed(task: Task, topology: Topology) -> bool:
    if task.gpu is not None:
        return task.cluster == topology.gpu_clusters[task.gpu]
    if task.may_use_gpu:
        return task.cluster in topology.gpu_clusters
    return task.cluster is not None and task.cluster < topology.clusters


def _members(taskset: TaskSet, topology: Topology) -> list[list[int]]:
    """Placement takes as long as the rest of an analysis, so it is left out if it has no choice."""
    if topology.clusters == 1 and not any(task.cluster for task in taskset.tasks):
        return [list(range(len(taskset.tasks)))]
    if not all(_is_placed(task, topology) for task in taskset.tasks):
        taskset = place(taskset, topology)
    members: list[list[int]] = [[] for _ in range(topology.clusters)]
    for index, task in enumerate(taskset.tasks):
        members[task.cluster or 0].append(index)
    return members


def split(taskset: TaskSet) -> list[Cluster]:
    """Raises InputError if the set does not say how many CPUs there are, or has a wrong pin."""
    platform, gpusync = taskset.platform, taskset.gpusync
    topology = topology_of(platform)
    check_graphs(taskset, topology)
    copy_engines = platform.copy_engines or 2
    tokens = "unlimited" if gpusync.arbitration is Arbitration.DRIVER else gpusync.tokens_per_gpu
    sharers = _cards_on_uplink(platform)
    gpu_users = sum(task.may_use_gpu for task in taskset.tasks) if platform.cards > 1 else 1
    clusters = []
    for number, indices in enumerate(_members(taskset, topology)):
        gpus = tuple(gpu for gpu, home in enumerate(topology.gpu_clusters) if home == number)
        per_gpu = max(len(indices), 1) if tokens == "unlimited" else tokens or 1 + copy_engines
        clusters.append(
            Cluster(
                number=number,
                cpus=_cpus_per_cluster(platform),
                gpus=gpus,
                partitions=platform.partitions,
                copy_engines=copy_engines,
                tokens_per_gpu=per_gpu,
                link_sharers=min(max((sharers[gpu] for gpu in gpus), default=1), gpu_users or 1),
                spans_hubs=_spans_hubs(platform, gpus),
                tasks=[taskset.tasks[index] for index in indices],
                indices=indices,
            )
        )
    return clusters
