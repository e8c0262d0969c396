# SPDX-License-Identifier: MIT
"""How many holds of other jobs one request can wait for, whatever their lengths."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.bounds.jobs import Job
from rtgpu_analysis.taskset import GpuSync, Migration, TwoLocks


class EngineQueue(NamedTuple):
    rivals: int  # other token holders that can be in a request's way at once
    holds: int  # NE or NC: the holds that one request waits for in FIFO order
    holds_per_rival: int  # how many of those can be one task's
    two_locks: bool  # some requests take two engines, which ties the cards' queues together
    is_pipelined: bool = False


class TokenWait(NamedTuple):
    """The token holds during which one request is pi-blocked."""

    as_donor: int
    queued: int


class Contention(NamedTuple):
    execution: EngineQueue
    copy: EngineQueue
    unpinned: TokenWait
    pinned: TokenWait

    def token_wait(self, job: Job) -> TokenWait:
        return self.unpinned if job.task.gpu is None else self.pinned


def _one_lock(rivals: int, depth: int) -> EngineQueue:
    """Each rival is ahead once in the lock's queue, and depth - 1 again in the engine's own."""
    if depth == 1 or depth > rivals:
        return EngineQueue(rivals, rivals, 1, False)
    return EngineQueue(rivals, rivals + depth - 1, 2, False)


def _two_locks(cluster: Cluster, gpusync: GpuSync, holders: int, per_card: int) -> EngineQueue:
    if gpusync.two_locks is TwoLocks.GROUP:
        turns = holders  # Lemma 3
        if gpusync.engine_depth == 1:
            return EngineQueue(holders - 1, turns - 1, 1, True)
    elif cluster.copy_engines == 1:
        turns = holders**cluster.cards  # in place of Lemma 4
    else:
        turns = holders * per_card
    if gpusync.engine_depth > 1:
        turns *= holders  # each owner's work can be behind that of all other holders
    return EngineQueue(holders - 1, turns - 1, turns - 1, True)


def _pipelined(queue: EngineQueue, gpusync: GpuSync) -> EngineQueue:
    """A request finds two chunks in flight, and both can be one task's."""
    if not queue.rivals:
        return queue
    if queue.two_locks and gpusync.two_locks is TwoLocks.NESTED:
        holds = 2 * queue.holds + 1  # so does every inner request along the chain
        return queue._replace(holds=holds, holds_per_rival=holds, is_pipelined=True)
    return queue._replace(holds=queue.holds + 1, holds_per_rival=2, is_pipelined=True)


def _token_waits(
    cluster: Cluster, affinity: bool, users: int, on_gpu: int, has_pins: bool
) -> tuple[TokenWait, TokenWait]:
    """Unpinned, then pinned; see docs/protocols.md. At most `on_gpu` users may take one GPU."""
    per_gpu = cluster.tokens_per_gpu
    if on_gpu <= per_gpu:
        return TokenWait(0, 0), TokenWait(0, 0)
    tokens = per_gpu * len(cluster.gpus)
    most_queued = max(cluster.cpus, tokens)
    length, pinned_length = -(-most_queued // tokens), -(-most_queued // per_gpu)
    if users > most_queued:
        as_donor = pinned_length if has_pins else length
        return TokenWait(as_donor, length - 1), TokenWait(as_donor, pinned_length - 1)
    if affinity:
        return TokenWait(0, min(length, on_gpu) - 1), TokenWait(0, min(pinned_length, on_gpu) - 1)
    return TokenWait(0, (users - 1) // tokens), TokenWait(0, (on_gpu - 1) // per_gpu)


def contention_of(cluster: Cluster, gpusync: GpuSync, users: Sequence[Job]) -> Contention:
    """`users` are the cluster's jobs that take a token. There is at least one."""
    pins = [job.task.gpu for job in users if job.task.gpu is not None]
    on_gpu = on_card = len(users) - len(pins)
    if pins:
        on_gpu += max(Counter(pins).values())
        on_card += max(Counter(gpu // cluster.partitions for gpu in pins).values())
    holders = min(len(users), cluster.tokens_per_gpu * len(cluster.gpus))
    per_gpu = min(on_gpu, cluster.tokens_per_gpu)
    per_card = min(on_card, cluster.tokens_per_gpu * cluster.partitions)

    depth = gpusync.engine_depth
    if not any(job.migrates for job in users):
        copy = _one_lock(per_card - 1, depth)
    elif gpusync.migration is Migration.HOST or cluster.cards * cluster.copy_engines == 1:
        copy = _one_lock(holders - 1, depth)  # a job fetches its state under another GPU's token
    else:
        copy = _two_locks(cluster, gpusync, holders, per_card)
    if "pipeline" in gpusync.modes:
        copy = _pipelined(copy, gpusync)
    waits = _token_waits(cluster, gpusync.affinity, len(users), on_gpu, bool(pins))
    return Contention(_one_lock(per_gpu - 1, depth), copy, *waits)
