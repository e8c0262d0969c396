# SPDX-License-Identifier: MIT
"""The cost model: for how long the worst job of a task holds each lock."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.bounds.slowdown import Slowdowns
from rtgpu_analysis.taskset import GpuSync, Migration, Task, TaskSet, TwoLocks
from rtgpu_analysis.taskset.model import DEFAULT_SPIN_NS

Holds = Sequence[tuple[int, int]]  # a length in nanoseconds, and how many holds have it


class Requests(NamedTuple):
    """Those of one job for one kind of engine."""

    number: int
    longest_ns: int
    total_ns: int
    holds: Holds


NO_REQUESTS = Requests(0, 0, 0, ())


class Job(NamedTuple):
    task: Task
    cpu_ns: int
    gpu_ns: int  # the token's hold, without waits for engines
    takes_token: bool
    migrates: bool  # its state, or a datablock from another GPU
    execution: Requests
    copy: Requests
    copied_bytes: int  # with the state once, however it travels


def _awake_below_ns(gpusync: GpuSync, cluster: Cluster) -> int:
    """A job busy-waits for shorter work, if it surely has a CPU and the engine to itself."""
    if gpusync.spin_ns == "off" or gpusync.engine_depth > 1 or len(cluster.tasks) > cluster.cpus:
        return 0
    return gpusync.spin_ns or DEFAULT_SPIN_NS


def _slowed(time_ns: int, factor: Fraction | int) -> int:
    return -(-time_ns * factor.numerator // factor.denominator)


class CostModel:
    """A hold runs from the hand-over to the unlock, so it has two wake-ups: the owner's when it
    gets the lock, and another, by an interrupt, if it slept while the engine worked.
    """

    def __init__(self, taskset: TaskSet, cluster: Cluster, *, threads: bool) -> None:
        costs, gpusync = taskset.costs, taskset.gpusync
        self._costs = costs
        self._lock_ns = costs.lock_ns + costs.wakeup_ns
        self._asleep_ns = self._lock_ns + max(costs.wakeup_ns, costs.interrupt_ns)
        # Under a fast mode the wait includes what is ahead on the engine.
        awake_below_ns, modes = _awake_below_ns(gpusync, cluster), gpusync.modes
        self._chunk_awake_below_ns = 0 if "pipeline" in modes else awake_below_ns
        self._kernel_awake_below_ns = 0 if "overtake" in modes else awake_below_ns
        is_slowed = costs.copy_slowdown != 1 or costs.kernel_slowdown != 1
        self._slowdowns = Slowdowns(costs, cluster) if is_slowed else None
        self._launch_ns = costs.launch_ns + (0 if threads else costs.process_switch_ns)
        self._chunk_bytes = None if gpusync.chunk_bytes == "off" else gpusync.chunk_bytes
        self._in_bytes_per_s = min(costs.inbound_bytes_per_s)
        self._out_bytes_per_s = min(costs.outbound_bytes_per_s)
        self._link_sharers = cluster.link_sharers
        self._has_other_gpus = len(cluster.gpus) > 1
        is_peer = gpusync.migration is Migration.PEER
        self._inner_lock_ns = (is_peer and gpusync.two_locks is TwoLocks.NESTED) * self._lock_ns
        self._state_copies = 1 if is_peer and not cluster.spans_hubs else 2

    def _hold_ns(self, work_ns: int, awake_below_ns: int) -> int:
        return work_ns + (self._lock_ns if work_ns < awake_below_ns else self._asleep_ns)

    def _chunks(
        self, copies: Sequence[tuple[int, int, int, int]], slowdown: Fraction | int
    ) -> Requests:
        """A copy is a size, a bandwidth, each chunk's set-up, and a second lock's cost."""
        holds = []
        number = longest_ns = total_ns = 0
        for size_bytes, bytes_per_s, setup_ns, inner_ns in copies:
            cold_ns = self._costs.cold_copy_ns
            while size_bytes:
                piece_bytes = min(size_bytes, self._chunk_bytes or size_bytes)
                count = 1 if cold_ns else size_bytes // piece_bytes
                transfer_ns = -(-piece_bytes * 10**9 // bytes_per_s) * self._link_sharers
                work_ns = setup_ns + cold_ns + _slowed(transfer_ns, slowdown)
                hold_ns = self._hold_ns(work_ns, self._chunk_awake_below_ns) + inner_ns
                holds.append((hold_ns, count))
                number += count
                total_ns += count * hold_ns
                if hold_ns > longest_ns:
                    longest_ns = hold_ns
                size_bytes, cold_ns = size_bytes - count * piece_bytes, 0
        return Requests(number, longest_ns, total_ns, holds)

    def _in_pieces(self, copy: Requests, more: int) -> Requests:
        """Each further piece of the input has a set-up, within another's request or in its own."""
        setup_ns = self._costs.copy_setup_ns + self._costs.cold_copy_ns
        (first_ns, count), *rest = copy.holds
        first_ns += more * setup_ns + self._asleep_ns - self._lock_ns
        holds = [
            (first_ns, 1),
            (copy.holds[0][0], count - 1),
            *rest,
            (setup_ns + self._asleep_ns, more),
        ]
        total_ns = sum(length_ns * count for length_ns, count in holds)
        return Requests(copy.number + more, max(holds)[0], total_ns, holds)

    def _kernels(self, kernels_ns: Sequence[int], slowdown: Fraction | int) -> Requests:
        if not kernels_ns:
            return NO_REQUESTS
        if slowdown != 1:
            kernels_ns = [_slowed(kernel_ns, slowdown) for kernel_ns in kernels_ns]
        launch_ns, awake_below_ns = self._launch_ns, self._kernel_awake_below_ns
        holds_ns = [self._hold_ns(ns + launch_ns, awake_below_ns) for ns in kernels_ns]
        return Requests(len(holds_ns), max(holds_ns), sum(holds_ns), [(ns, 1) for ns in holds_ns])

    def job_of(self, task: Task) -> Job | None:
        """None if the task's costs are unknown. Every job migrates that can."""
        cost = task.cost
        if cost is None:
            return None
        cpu_ns = self._costs.release_ns + cost.cpu_ns
        if not cost.uses_gpu:
            return Job(task, cpu_ns, 0, False, False, NO_REQUESTS, NO_REQUESTS, 0)

        moved = [size_bytes for _, size_bytes in cost.fetches]
        if cost.state_bytes and self._has_other_gpus and task.may_migrate:
            moved.append(cost.state_bytes)
        in_ns, out_ns = self._costs.copy_setup_ns, self._costs.outbound_setup_ns
        copies = [
            (cost.input_bytes, self._in_bytes_per_s, in_ns, 0),
            (cost.output_bytes, self._out_bytes_per_s, out_ns, 0),
        ]
        for size_bytes in moved:
            setup_ns = max(in_ns, out_ns)
            move = (size_bytes, self._costs.slowest_bytes_per_s, setup_ns, self._inner_lock_ns)
            copies += [move] * self._state_copies
        of_kernels, of_transfers = self._slowdowns.of(task) if self._slowdowns else (1, 1)
        execution = self._kernels(cost.kernels_ns, of_kernels)
        copy = self._chunks(copies, of_transfers)
        if cost.input_pieces > 1:
            copy = self._in_pieces(copy, cost.input_pieces - 1)
        gpu_ns = self._lock_ns + execution.total_ns + copy.total_ns
        copied_bytes = cost.input_bytes + cost.output_bytes + sum(moved)
        return Job(task, cpu_ns, gpu_ns, True, bool(moved), execution, copy, copied_bytes)
