# SPDX-License-Identifier: MIT
"""How long tasks took to run once nothing in the protocol held them back."""

from fractions import Fraction

import numpy as np

from rtgpu_analysis.litmus.overheads import Samples
from rtgpu_analysis.results.measures import eligible_ns, is_finished, mean, percentile
from rtgpu_analysis.results.summary import Overhead
from rtgpu_analysis.trace.model import NO_TIME, EventType, Ints, Trace, select, sorted_by_task


def _figures(samples: Ints) -> tuple[int | None, ...]:
    """By OVERHEAD_FIGURES. Sorts the samples."""
    samples.sort()
    tail = (percentile(samples, percent) for percent in (50, 90, 99, Fraction(999, 10), 100))
    return percentile(samples, 0), mean(samples), *tail


def _overhead(name: str, parts_ns: list[Ints]) -> Overhead:
    samples_ns = np.concatenate([np.empty(0, np.int64), *parts_ns])
    return Overhead(name, len(samples_ns), _figures(samples_ns))


def kernel_overhead(samples: Samples, cpu_mhz: float | None) -> Overhead:
    """Cycles become times only if their rate is known."""
    if not samples.in_cycles:
        return _overhead(samples.name, [samples.values])
    cycles = _figures(samples.values)
    times_ns = (None if n is None or not cpu_mhz else round(n * 1000 / cpu_mhz) for n in cycles)
    return Overhead(samples.name, len(samples.values), tuple(times_ns), cycles)


def _release_latencies_ns(trace: Trace, task: int, warmup_ns: int) -> Ints:
    jobs = trace.jobs_of(task)
    release_ns = jobs["release_ns"]
    prompt = is_finished(jobs) & (eligible_ns(jobs) == release_ns) & (release_ns >= warmup_ns)
    prompt &= jobs["start_ns"] >= release_ns  # LITMUS^RT can let a job start early
    return np.asarray(jobs["start_ns"][prompt] - release_ns[prompt])


def measure_overheads(trace: Trace, warmup_ns: int) -> tuple[Overhead, ...]:
    real_time = [index for index, task in enumerate(trace.tasks) if not task.best_effort]
    releases_ns = [_release_latencies_ns(trace, task, warmup_ns) for task in real_time]
    tokens_ns: list[Ints] = []
    engines_ns: list[Ints] = []
    last_handover_ns = np.full(len(trace.tasks), NO_TIME)
    for events in trace.events():
        waited = (events["value"] != NO_TIME) & (events["time_ns"] >= warmup_ns)
        tokens = select(events, waited & (events["type"] == EventType.TOKEN_GRANT))
        tokens_ns.append(tokens["time_ns"] - tokens["value"])

        # The grants of a group of engines share one hand-over, and are one wake-up.
        grants = sorted_by_task(select(events, waited & (events["type"] == EventType.ENGINE_GRANT)))
        task, handover_ns = grants["task"], grants["value"]
        previous_ns = last_handover_ns[task]
        previous_ns[1:] = np.where(task[1:] == task[:-1], handover_ns[:-1], previous_ns[1:])
        last_handover_ns[task] = handover_ns
        engines_ns.append((grants["time_ns"] - handover_ns)[handover_ns != previous_ns])
    return (
        _overhead("release_latency", releases_ns),
        _overhead("token_wakeup_latency", tokens_ns),
        _overhead("engine_wakeup_latency", engines_ns),
    )
