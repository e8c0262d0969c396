# SPDX-License-Identifier: MIT
"""One simulation, from a task set to its jobs."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.simulation import native
from rtgpu_analysis.simulation.native import EPOCH_NS, Flags
from rtgpu_analysis.simulation.platform import resolve
from rtgpu_analysis.simulation.recording import recorded
from rtgpu_analysis.simulation.records import Setup
from rtgpu_analysis.taskset import TaskSet
from rtgpu_analysis.trace.model import JOB, NO_TIME, Ints, Outcome, Records, join
from rtgpu_analysis.units import LARGEST

LARGEST_SEED = 2**64 - 1


@dataclass(frozen=True)
class Simulation:
    taskset: TaskSet  # as it was simulated; see resolve()
    jobs: Records  # every released job, exactly as Trace.jobs would have it
    blocking_ns: Ints | None  # each job's pi-blocking, if it was measured

    def jobs_of(self, task: int) -> Records:
        return self.jobs[self._rows(task)]

    def responses_ns(self, task: int) -> Ints:
        """Of the task's finished jobs, from their releases."""
        jobs = self.jobs_of(task)
        finished = jobs[jobs["outcome"] == Outcome.FINISHED]
        responses_ns: Ints = finished["finish_ns"] - finished["release_ns"]
        return responses_ns

    def blocking_of(self, task: int) -> Ints:
        if self.blocking_ns is None:
            raise ValueError("blocking was not measured; pass measure_blocking=True")
        return self.blocking_ns[self._rows(task)]

    def _rows(self, task: int) -> slice:
        tasks = self.jobs["task"]
        return slice(bisect_left(tasks, task), bisect_left(tasks, task + 1))


def _as_model(traced: Records) -> Records:
    """With times from 0. A time that is not set is 0 in a trace."""
    jobs = traced.copy()
    for column in ("release_ns", "deadline_ns", "start_ns", "finish_ns"):
        times_ns = jobs[column]
        times_ns[:] = np.where(times_ns, times_ns - EPOCH_NS, NO_TIME)
    return jobs


def _by_task(parts: Sequence[Records], blocking_ns: Sequence[Ints]) -> tuple[Records, Ints | None]:
    jobs = join(parts, JOB)
    order = np.argsort(jobs["task"], kind="stable")
    return jobs.take(order), np.concatenate(blocking_ns)[order] if blocking_ns else None


def simulate(
    taskset: TaskSet,
    *,
    duration_ns: int,
    seed: int = 0,
    threads: bool = False,
    cpu_in_token: bool = False,
    trace: Path | None = None,
    measure_blocking: bool = False,
    keep_jobs: bool = True,
    on_progress: Callable[[float], object] | None = None,
) -> Simulation:
    """Releases jobs for `duration_ns`, and lets those that have begun by then finish.

    The same arguments give the same result, and the same bytes in `trace`. With `threads` no
    kernel pays for a process switch. With `cpu_in_token` a job spends its CPU time while it holds
    its token, which no bound allows for. Without `keep_jobs` the result has none, and memory does
    not grow with the run. `on_progress` is told the share that is done.
    Raises InputError for a set that cannot be simulated.
    """
    if not 0 < duration_ns <= LARGEST:
        raise InputError(f"the duration is {duration_ns} ns; give a positive time")
    if not 0 <= seed <= LARGEST_SEED:
        raise InputError(f"the seed is {seed}; give a number from 0 to {LARGEST_SEED}")
    taskset = resolve(taskset)
    setup = Setup.of(taskset)
    flags = Flags.EVENTS * bool(trace) | Flags.BLOCKING * measure_blocking | Flags.THREADS * threads
    flags |= Flags.CPU_IN_TOKEN * cpu_in_token
    jobs: list[Records] = []
    blocking_ns: list[Ints] = []
    with ExitStack() as stack:
        batches = native.batches(taskset, setup, Flags(flags), duration_ns, seed)
        stack.enter_context(closing(batches))
        if trace:
            batches = stack.enter_context(closing(recorded(batches, trace, setup, duration_ns)))
        for batch in batches:
            if keep_jobs:
                jobs.append(_as_model(batch.jobs))
            if keep_jobs and measure_blocking:
                blocking_ns.append(batch.blocking_ns)
            if on_progress:
                on_progress(min((batch.now_ns - EPOCH_NS) / duration_ns, 1))
    return Simulation(taskset, *_by_task(jobs, blocking_ns))
