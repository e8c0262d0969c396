# SPDX-License-Identifier: MIT
"""The values that the search tries for each setting."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from rtgpu_analysis.bounds.clusters import split, topology_of
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import Migration, TaskSet, TwoLocks
from rtgpu_analysis.taskset.placement import check_graphs

_FEW_TOKENS = (1, 2, 3, 4, 6, 8)
_CHUNKS_BYTES = [2**power for power in range(24, 17, -1)]  # 16 MiB down to 256 KiB
_MIGRATIONS = ((Migration.PEER, TwoLocks.GROUP), (Migration.PEER, TwoLocks.NESTED))


def cluster_sizes(taskset: TaskSet) -> Iterator[TaskSet]:
    """The set's own size comes first. A pin to a cluster would mean nothing at another size."""
    yield taskset
    platform = taskset.platform
    cpus = platform.cpu_count or 1
    if all(task.cluster is None for task in taskset.tasks):
        for size in range(cpus, 0, -1):
            if cpus % size == 0 and size != (platform.cluster_size or cpus):
                resized = replace(taskset, platform=replace(platform, cluster_size=size))
                with suppress(InputError):
                    check_graphs(resized, topology_of(resized.platform))
                    yield resized


def token_counts(taskset: TaskSet) -> Iterator[TaskSet]:
    """A few, and those at which token queues get shorter: a token per CPU, or per task."""
    counts = set(_FEW_TOKENS)
    for cluster in split(taskset):
        if gpus := len(cluster.gpus):
            users = sum(task.may_use_gpu for task in cluster.tasks) or 1
            counts |= {-(-n // gpus) for n in (cluster.cpus, -(-cluster.cpus // 2), users)}
            counts.add(users)
    for count in sorted(counts):
        yield replace(taskset, gpusync=replace(taskset.gpusync, tokens_per_gpu=count))


def chunk_sizes(taskset: TaskSet) -> Iterator[TaskSet]:
    for size_bytes in _CHUNKS_BYTES:
        yield replace(taskset, gpusync=replace(taskset.gpusync, chunk_bytes=size_bytes))
    yield replace(taskset, gpusync=replace(taskset.gpusync, chunk_bytes="off"))


def migration_methods(taskset: TaskSet) -> Iterator[TaskSet]:
    gpusync = taskset.gpusync
    for migration, two_locks in (*_MIGRATIONS, (Migration.HOST, gpusync.two_locks)):
        yield replace(taskset, gpusync=replace(gpusync, migration=migration, two_locks=two_locks))
