# SPDX-License-Identifier: MIT
"""Blocking under FIFO engines, with every hold as long as the cluster's longest.

The lemmas and theorems are those of the appendix of GPUSync (Elliott, Ward and Anderson).
"""

from collections.abc import Sequence

from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.bounds.contention import Contention
from rtgpu_analysis.bounds.jobs import Job
from rtgpu_analysis.bounds.model import Blocking
from rtgpu_analysis.taskset import GpuSync, Migration, TwoLocks


def longest_holds_ns(jobs: Sequence[Job]) -> tuple[int, int, int]:
    """LE, LC, and LP: the rest of the time under a token, which is the same for all jobs."""
    job = jobs[0]
    return (
        max([job.execution.longest_ns for job in jobs]),
        max([job.copy.longest_ns for job in jobs]),
        job.gpu_ns - job.execution.total_ns - job.copy.total_ns,
    )


def safe_blocking(jobs: Sequence[Job], contention: Contention) -> list[Blocking]:
    kernel_ns, chunk_ns, rest_ns = longest_holds_ns(jobs)
    kernel_wait_ns = contention.execution.holds * kernel_ns
    chunk_wait_ns = contention.copy.holds * chunk_ns
    # Lemma 5, for every kernel and not just one.
    token_hold_ns = rest_ns + max(
        job.execution.number * (kernel_wait_ns + kernel_ns)
        + job.copy.number * (chunk_wait_ns + chunk_ns)
        for job in jobs
    )
    return [
        Blocking(
            sum(contention.token_wait(job)) * token_hold_ns,
            job.execution.number * kernel_wait_ns,
            job.copy.number * chunk_wait_ns,
        )
        for job in jobs
    ]


def printed_blocking(jobs: Sequence[Job], cluster: Cluster, gpusync: GpuSync) -> list[Blocking]:
    """With the paper's mistakes."""
    kernel_ns, chunk_ns, rest_ns = longest_holds_ns(jobs)
    tokens = cluster.tokens_per_gpu * len(cluster.gpus)
    kernels_ahead = cluster.tokens_per_gpu - 1  # Lemma 1
    if gpusync.migration is Migration.HOST or not any(job.migrates for job in jobs):
        chunks_ahead = cluster.tokens_per_gpu - 1  # Lemma 2
    elif gpusync.two_locks is TwoLocks.GROUP:
        chunks_ahead = tokens - 1  # Lemma 3
    else:
        chunks_ahead = (tokens - 1) * (tokens - 2) // 2  # Lemma 4

    size = gpusync.chunk_bytes
    chunks = [job.copy.number if size == "off" else -(-job.copied_bytes // size) for job in jobs]
    token_hold_ns = (  # Lemma 5
        max(chunks) * (chunks_ahead + 1) * chunk_ns + (kernels_ahead + 1) * kernel_ns + rest_ns
    )
    token_ns = (2 * -(-cluster.cpus // tokens) - 1) * token_hold_ns  # Theorem 2
    return [  # Theorem 3
        Blocking(token_ns, kernels_ahead * kernel_ns, own * chunks_ahead * chunk_ns)
        for own in chunks
    ]
