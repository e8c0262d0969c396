# SPDX-License-Identifier: MIT
"""The random task sets of the fidelity benchmark."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from rtgpu_analysis.taskset import EngineOrder, GpuSync, JobCost, Platform, Task, TaskSet

_US, _MS, _KIB, _MIB = 10**3, 10**6, 2**10, 2**20

TASKS = (3, 6)
LEAST_KERNEL_LOAD = 0.3
CPU_LOAD = (0.02, 0.1)  # of a CPU, for each task
_CHUNKS: Sequence[int | Literal["off"]] = (1 * _MIB, 2 * _MIB, 8 * _MIB, "off")


@dataclass(frozen=True, kw_only=True)
class Ranges:
    periods_ns: tuple[int, int]
    kernel_load: tuple[float, float]  # of each execution engine
    copy_load: tuple[float, float]  # of each copy engine
    tokens: Sequence[int | Literal["unlimited"]] = (1, 2, 3, "unlimited")

    def stretched(self, factor: float) -> Self:
        shortest_ns, longest_ns = self.periods_ns
        return replace(self, periods_ns=(round(shortest_ns * factor), round(longest_ns * factor)))


WIDE = Ranges(
    periods_ns=(5 * _MS, 40 * _MS), kernel_load=(LEAST_KERNEL_LOAD, 0.7), copy_load=(0.02, 0.35)
)
# Each job may wait for every other task's, within its own period. Hardly a wide set allows that.
NARROW = Ranges(
    periods_ns=(18 * _MS, 26 * _MS), kernel_load=(LEAST_KERNEL_LOAD, 0.4), copy_load=(0.02, 0.1)
)
# Most schedulable sets have one token, and those put no bound on an engine's queue to the test.
SHARED = replace(NARROW, tokens=(2, 3, "unlimited"))


def _split(rng: random.Random, total: float, parts: int) -> list[float]:
    """Uniformly among all the ways to do so."""
    weights = [rng.expovariate(1) for _ in range(parts)]
    return [total * weight / sum(weights) for weight in weights]


def _rounded_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step


def draw_set(rng: random.Random, platform: Platform, ranges: Ranges, bytes_per_s: int) -> TaskSet:
    """Periodic tasks without variation, so that a run and its simulation have the same jobs."""
    # Few GPU hosts grant SCHED_FIFO, and without it tasks that share a CPU do not follow EDF.
    count = min(rng.randint(*TASKS), max(platform.cpu_count or 0, 2))
    kernel_loads = _split(rng, rng.uniform(*ranges.kernel_load) * platform.gpus, count)
    copy_loads = [_split(rng, rng.uniform(*ranges.copy_load), count) for _ in ("in", "out")]
    tasks = []
    for index, (kernel_load, *copies) in enumerate(zip(kernel_loads, *copy_loads, strict=True)):
        period_ns = _rounded_up(math.exp(rng.uniform(*map(math.log, ranges.periods_ns))), _US)
        input_bytes, output_bytes = (
            _rounded_up(load * period_ns * bytes_per_s / 1e9, 4 * _KIB) for load in copies
        )
        kernels_ns = _split(rng, kernel_load * period_ns, rng.randint(1, 4))
        cost = JobCost(
            cpu_ns=_rounded_up(rng.uniform(*CPU_LOAD) * period_ns, _US),
            input_bytes=input_bytes,
            kernels_ns=tuple(_rounded_up(time_ns, _US) for time_ns in kernels_ns),
            output_bytes=output_bytes,
            state_bytes=rng.randint(1, 4) * 256 * _KIB if platform.gpus > 1 else 0,
        )
        phase_ns = _rounded_up(rng.uniform(0, period_ns), _US)
        tasks.append(Task(name=f"task-{index}", period_ns=period_ns, phase_ns=phase_ns, cost=cost))
    gpusync = GpuSync(
        tokens_per_gpu=rng.choice(ranges.tokens),
        engine_order=rng.choice(list(EngineOrder)),
        chunk_bytes=rng.choice(_CHUNKS),
        # With it a task may keep its first GPU for good, which a close race at the start chose.
        affinity=False,
    )
    return TaskSet(tasks=tuple(tasks), platform=platform, gpusync=gpusync)
