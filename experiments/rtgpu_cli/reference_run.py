# SPDX-License-Identifier: MIT
"""Overheads as periodic tasks meet them, from the trace of one fixed task set.

A call that is timed in a loop finds warm caches and a CPU that is awake, and costs a fraction of
what it costs a job. The set has one token, so no job waits for an engine or shares the bus, and
all that a step takes beyond its declared time is overhead.
"""

from typing import NamedTuple

import numpy as np

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.taskset import Costs, GpuSync, JobCost, Task, TaskSet
from rtgpu_analysis.taskset.model import DEFAULT_SPIN_NS
from rtgpu_analysis.trace import Trace
from rtgpu_analysis.trace.model import EVENT, EventType, Floats, Ints, Outcome, Records, join

DURATION_NS = 3 * 10**9
_US = 10**3
_CPU_NS = 500 * _US
# A chunk's cost settles only after the first few, and it matters most in copies of many.
_CHUNK_BYTES, _CHUNKS = 2**20, 48
_CHUNKS_PER_SAMPLE = 6  # more would hide the slow spells that a short copy can meet
_SHORT_NS = 300 * _US
_LONG_NS = (1500 * _US, 3500 * _US)  # by task; a job sleeps on these
_LOAD = 0.2  # of the token, for each task, without overheads
# A job's kernels, by what each shows. The last has the cold caches that a sleep leaves.
_SWITCHED, _WARM, _LONG, _WOKEN = range(_CHUNKS, _CHUNKS + 4)
_OUTPUT = _WOKEN + 1
_STEPS = _OUTPUT + _CHUNKS


class _Job(NamedTuple):
    grant_ns: int
    task: int
    release_ns: int | None  # its overhead; None behind an earlier job of the task
    wakeup_ns: int | None  # None unless it slept for its token
    excesses_ns: Ints  # of each chunk and kernel, from the end of the one before


def _steps_ns(task: int, bandwidths: Costs) -> list[int]:
    rates = bandwidths.inbound_bytes_per_s[0], bandwidths.outbound_bytes_per_s[0]
    copy_in, copy_out = ([-(-_CHUNK_BYTES * 10**9 // rate)] * _CHUNKS for rate in rates)
    return [*copy_in, _SHORT_NS, _SHORT_NS, _LONG_NS[task], _SHORT_NS, *copy_out]


def reference_set(bandwidths: Costs) -> TaskSet:
    """Two processes. The periods are unrelated, so that the jobs meet in every way."""
    tasks = []
    for index in range(len(_LONG_NS)):
        steps_ns = _steps_ns(index, bandwidths)
        cost = JobCost(
            cpu_ns=_CPU_NS,
            input_bytes=_CHUNKS * _CHUNK_BYTES,
            kernels_ns=tuple(steps_ns[_SWITCHED:_OUTPUT]),
            output_bytes=_CHUNKS * _CHUNK_BYTES,
        )
        period_ns = round(sum(steps_ns) / _LOAD)
        tasks.append(Task(name=f"reference-{index}", period_ns=period_ns, cost=cost))
    return TaskSet(tasks=tuple(tasks), gpusync=GpuSync(tokens_per_gpu=1, chunk_bytes=_CHUNK_BYTES))


def _jobs_of(trace: Trace, task: int, events: Records, bandwidths: Costs) -> list[_Job]:
    events = events[events["task"] == task]
    grants = events[events["type"] == EventType.TOKEN_GRANT]
    ends_ns = events["time_ns"][events["type"] == EventType.COMPLETE].reshape(-1, _STEPS)
    jobs = trace.jobs_of(task)
    found, idle_ns = [], 0
    for job, grant, own_ns in zip(
        jobs[jobs["outcome"] == Outcome.FINISHED], grants, ends_ns, strict=True
    ):
        grant_ns, wait_ns = grant["time_ns"], job["token_wait_ns"]
        before_ns = grant_ns - wait_ns - job["release_ns"] - _CPU_NS
        after_ns = job["finish_ns"] - own_ns[-1]
        wakeup_ns = grant_ns - grant["value"] if wait_ns else 0
        found.append(
            _Job(
                grant_ns,
                task,
                release_ns=before_ns + after_ns if idle_ns <= job["release_ns"] else None,
                wakeup_ns=wakeup_ns if wait_ns - wakeup_ns >= DEFAULT_SPIN_NS else None,
                excesses_ns=np.diff(own_ns, prepend=grant_ns) - _steps_ns(task, bandwidths),
            )
        )
        idle_ns = job["finish_ns"]
    return found


def mean_of(samples: Floats) -> float:
    """With each sample capped at the 99th percentile, so that one stall does not move it."""
    return float(np.minimum(samples, np.percentile(samples, 99, method="lower")).mean())


def _setups_ns(excesses_ns: Floats) -> Floats:
    """From a row for each copy: the means of runs of chunks, without the copy's first."""
    starts = range(_CHUNKS_PER_SAMPLE - 1, _CHUNKS - 1, _CHUNKS_PER_SAMPLE)
    runs_ns = np.split(excesses_ns[:, 1:], starts, axis=1)
    return np.concatenate([run_ns.mean(axis=1) for run_ns in runs_ns])


def overheads_ns(trace: Trace, bandwidths: Costs) -> dict[str, Floats]:
    """Samples of each overhead but `lock`."""
    if trace.events_lost:
        raise RunError(f"{trace.events_lost:,} events were not recorded; try again on an idle host")
    events = join(trace.events(), EVENT)
    jobs = [
        job for task in range(len(trace.tasks)) for job in _jobs_of(trace, task, events, bandwidths)
    ]
    jobs.sort(key=lambda job: job.grant_ns)
    excesses_ns = np.array([job.excesses_ns for job in jobs], float).reshape(-1, _STEPS)
    switched = np.diff([job.task for job in jobs], prepend=[job.task for job in jobs[:1]]) != 0
    wakeups_ns = [job.wakeup_ns for job in jobs if job.wakeup_ns is not None]
    if not wakeups_ns or not switched.any():
        raise RunError("the two tasks of the calibration never met; try again on an idle host")

    in_ns, out_ns = _setups_ns(excesses_ns[:, :_CHUNKS]), _setups_ns(excesses_ns[:, _OUTPUT:])
    launches_ns = excesses_ns[:, [_WARM, _WOKEN]].mean(axis=1)
    setup_ns, launch_ns = mean_of(in_ns + out_ns) / 2, mean_of(launches_ns)
    samples_ns = {
        "copy_setup": in_ns,
        "copy_out_setup": out_ns,
        "cold_copy": excesses_ns[:, [0, _OUTPUT]].mean(axis=1) - setup_ns,
        "launch": launches_ns,
        "wakeup": np.array(wakeups_ns, float),
        "interrupt": excesses_ns[:, _LONG] - launch_ns,
        "release": np.array([job.release_ns for job in jobs if job.release_ns is not None], float),
        "process_switch": excesses_ns[switched, _SWITCHED] - launch_ns,
    }
    return {name: np.maximum(values, 0) for name, values in samples_ns.items()}
