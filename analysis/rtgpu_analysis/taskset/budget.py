# SPDX-License-Identifier: MIT
"""From a task's keys to the limits that a run or a simulation keeps its jobs to."""

import rtgpu
from rtgpu_analysis.taskset.model import JobCost, Task

_MOST_REQUESTS = 2**32 - 1


def budget_of(task: Task, chunk_bytes: int) -> rtgpu.Budget:
    """A hold's time does not limit how often it waits for engines, so its requests count too."""
    cost = task.cost if task.cost and task.hold_budget_ns else JobCost()
    chunks = sum(-(-size // chunk_bytes) for size in (cost.input_bytes, cost.output_bytes))
    return rtgpu.Budget(
        cpu_ns=task.budget_ns or 0,
        hold_ns=task.hold_budget_ns or 0,
        tokens=int(cost.uses_gpu),
        kernels=len(cost.kernels_ns),
        chunks=min(chunks, _MOST_REQUESTS),
        on_overrun=rtgpu.OnOverrun[task.on_overrun.name],
    )
