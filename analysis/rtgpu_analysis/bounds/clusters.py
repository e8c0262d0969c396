# SPDX-License-Identifier: MIT
"""Splits a task set into clusters, as a run does on a host with one NUMA node."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import Arbitration, Platform, Task, TaskSet, Topology, place


@dataclass(frozen=True, slots=True)
class Cluster:
    number: int
    cpus: int
    gpus: tuple[int, ...]
    partitions: int
    copy_engines: int
    tokens_per_gpu: int
    link_sharers: int  # the most cards that can copy over one of its cards' uplinks at once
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


@lru_cache(maxsize=64)
def _cards_on_uplink(platform: Platform) -> tuple[int, ...]:
    """By GPU: how many cards are joined to its own by distances of 1 or less."""
    switch = list(range(platform.cards))
    for a in range(platform.gpus):
        for b in range(platform.gpus):
            card, other = a // platform.partitions, b // platform.partitions
            distance = platform.distances[a][b] if platform.distances else card ^ other
            if distance <= 1 and switch[card] != switch[other]:
                switch = [switch[card] if s == switch[other] else s for s in switch]
    return tuple(switch.count(s) for s in switch for _ in range(platform.partitions))


def split(taskset: TaskSet) -> list[Cluster]:
    """Raises InputError if the set does not say how many CPUs there are, or has a wrong pin."""
    platform, gpusync = taskset.platform, taskset.gpusync
    topology = topology_of(platform)
    members: list[list[int]] = [[] for _ in range(topology.clusters)]
    # Placement takes as long as the rest of an analysis, and with one cluster it has no choice.
    if topology.clusters == 1 and not any(task.cluster for task in taskset.tasks):
        members[0] += range(len(taskset.tasks))
    else:
        for index, task in enumerate(place(taskset, topology).tasks):
            members[task.cluster or 0].append(index)

    copy_engines = platform.copy_engines or 2
    tokens = "unlimited" if gpusync.arbitration is Arbitration.DRIVER else gpusync.tokens_per_gpu
    sharers = _cards_on_uplink(platform)
    gpu_users = sum(task.may_use_gpu for task in taskset.tasks) if platform.cards > 1 else 1
    clusters = []
    for number, indices in enumerate(members):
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
                tasks=[taskset.tasks[index] for index in indices],
                indices=indices,
            )
        )
    return clusters
