# SPDX-License-Identifier: MIT
"""The simulator's speed on the GPUSync paper's set, and on two sets of ten times its tasks.

A time is the CPU time of a whole call of simulate(), which keeps every job's record and no trace.
"""

import platform
import statistics
import time

import numpy as np

from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import TaskSet, parse_taskset
from rtgpu_analysis.trace.model import Outcome
from rtgpu_cli.benches.result import BenchResult

JOBS = 200_000
ROUNDS = 5

_STREAMS = """
[[task]]
name = "{name}"
count = {count}
period = "{period_us}us"
cpu = "8ms"
input = "512KiB"
kernels = ["6ms", "6ms", "6ms"]
output = "512KiB"
state = "6.5MiB"
"""


def paper_set(*, tasks: int = 1, hosts: int = 1) -> TaskSet:
    """That many times the paper's tasks and its host. The periods stretch to keep the load."""
    text = f"""
        platform = {{ cpus = {12 * hosts}, cluster_size = 6, gpus = {8 * hosts}, copy_engines = 1 }}
        gpusync = {{ tokens_per_gpu = 2, chunk = "2MiB", two_locks = "nested" }}
        costs = {{ copy_bandwidth = "3GB/s" }}
    """
    for name, count, period_us in (("fast", 8, 50_000), ("slow", 12, 100_000)):
        text += _STREAMS.format(
            name=name, count=count * tasks, period_us=period_us * tasks // hosts
        )
    return parse_taskset(text)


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
