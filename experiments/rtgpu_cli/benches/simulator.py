# SPDX-License-Identifier: MIT
"""The simulator's speed on the GPUSync paper's set, and on two sets of ten times its tasks.

A time is the CPU time of a whole call of simulate(), which keeps every job's record and no trace.
"""

import platform
import statistics
import time
from dataclasses import replace

import numpy as np

from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import TaskSet, read_taskset
from rtgpu_analysis.trace.model import Outcome
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.paper.scenarios import PAPER_SET, SCENARIOS

JOBS = 200_000
ROUNDS = 5

# The costs that the paper omits are fixed here, so that the figure does not follow their tuning.
_SETTINGS = (
    "costs.copy_bandwidth=3GB/s",
    *(
        f"task.{streams}.{cost}"
        for streams in ("fast", "slow")
        for cost in ("cpu=8ms", "kernels=[6ms,6ms,6ms]", "variation=0")
    ),
)


def paper_set(*, tasks: int = 1, hosts: int = 1) -> TaskSet:
    """That many times the paper's tasks and its host. The periods stretch to keep the load."""
    paper = SCENARIOS["AEdG,2MB"].applied_to(read_taskset(PAPER_SET, _SETTINGS))
    host = paper.platform
    streams = []
    for task in paper.tasks:
        period_ns = (task.period_ns or 0) * tasks // hosts
        streams += [
            replace(task, name=f"{task.name}.{copy}", period_ns=period_ns, deadline_ns=period_ns)
            for copy in range(tasks)
        ]
    host = replace(host, cpus=(host.cpu_count or 0) * hosts, cards=host.cards * hosts)
    return replace(paper, platform=host, tasks=tuple(streams))


def _ns_per_job(taskset: TaskSet, jobs: int) -> float:
    jobs_per_ns = sum(1 / task.period_ns for task in taskset.tasks if task.period_ns)
    start_ns = time.process_time_ns()
    simulation = simulate(taskset, duration_ns=round(jobs / jobs_per_ns))
    elapsed_ns = time.process_time_ns() - start_ns
    return elapsed_ns / int(np.count_nonzero(simulation.jobs["outcome"] == Outcome.FINISHED))


def run(jobs: int = JOBS, rounds: int = ROUNDS) -> BenchResult:
    sets = {
        "job_ns": paper_set(),
        "job_same_host_ns": paper_set(tasks=10),
        "job_larger_host_ns": paper_set(tasks=10, hosts=8),  # 64 GPUs are the limit
    }
    raw: dict[str, list[float]] = {name: [] for name in sets}
    for _ in range(rounds):
        for name, taskset in sets.items():
            raw[name].append(_ns_per_job(taskset, jobs))
    medians = {name: statistics.median(times_ns) for name, times_ns in raw.items()}
    paper_ns, *larger_ns = medians.values()
    return BenchResult(
        bench="simulator",
        hardware=f"one {platform.machine()} core",
        figures={"jobs_per_s": 1e9 / paper_ns, "growth": max(larger_ns) / paper_ns, **medians},
        raw=raw,
        notes=[
            f"CPU time per finished job, as the median of {rounds} rounds of {jobs:,} jobs.",
            "growth is the worse of two sets of 200 tasks at the paper's load: on its host of 12 "
            "CPUs and 8 GPUs, and on eight times that.",
        ],
    )
