# SPDX-License-Identifier: MIT
"""Task sets generated and tested per second, as `rtgpu sweep` does it on one core."""

import platform
import statistics
import time
from dataclasses import replace

from rtgpu_analysis.bounds import Bounds
from rtgpu_analysis.sweep import Case, Recipe, generate
from rtgpu_analysis.sweep.batches import Batch, code_digest, count_accepted
from rtgpu_analysis.taskset import Costs, Platform
from rtgpu_cli.benches.result import BenchResult, processor

ROUNDS = 5
SETS_PER_LOAD = 50
LOADS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0)  # both verdicts occur, as along a curve

_USUAL = Case(
    recipe=Recipe(utilisation=1, count=20, gpu_tasks=1, gpu_share=(0.02, 0.08), kernels=(1, 3)),
    platform=Platform(cpus=8, cards=2),
    costs=Costs(copy_setup_ns=5000, launch_ns=5000, lock_ns=200, wakeup_ns=10_000),
)
_CASES = {
    "sets_per_s": _USUAL,
    "fine_sets_per_s": replace(_USUAL, bounds=Bounds.FINE),
    "clustered_sets_per_s": replace(_USUAL, platform=Platform(cpus=8, cluster_size=4, cards=2)),
}


def _along_a_curve(case: Case) -> list[Case]:
    return [replace(case, recipe=replace(case.recipe, utilisation=load)) for load in LOADS]


def _sweep(case: Case, samples: range) -> tuple[float, int]:
    """The CPU seconds taken, and the sets shown schedulable."""
    batches = [Batch((each,), 1, samples, code_digest()) for each in _along_a_curve(case)]
    start_s = time.process_time()
    accepted = sum(count_accepted(batch)[0] for batch in batches)
    return time.process_time() - start_s, accepted


def _generate_only(samples: range) -> float:
    cases = _along_a_curve(_USUAL)
    start_s = time.process_time()
    for case in cases:
        for sample in samples:
            generate(case.recipe, 1, sample)
    return time.process_time() - start_s


def run() -> BenchResult:
    sets = SETS_PER_LOAD * len(LOADS)
    seconds: dict[str, list[float]] = {name: [] for name in (*_CASES, "generated_per_s")}
    accepted = 0
    for turn in range(ROUNDS):
        samples = range(turn * SETS_PER_LOAD, (turn + 1) * SETS_PER_LOAD)
        for name, case in _CASES.items():
            taken_s, count = _sweep(case, samples)
            seconds[name].append(taken_s)
            accepted += count if case is _USUAL else 0
        seconds["generated_per_s"].append(_generate_only(samples))
    figures = {name: sets / statistics.median(times) for name, times in seconds.items()}
    return BenchResult(
        "analysis",
        f"one core of {processor()}, Python {platform.python_version()}",
        figures | {"schedulable_share": accepted / (sets * ROUNDS)},
        raw={name.replace("_per_s", "_round_cpu_s"): times for name, times in seconds.items()},
        notes=[
            f"The median of {ROUNDS} rounds of {sets} new sets, by CPU time. A set has 20 tasks,"
            " all with copies and 1 to 3 kernels, on 8 CPUs and 2 GPUs; RandFixedSum,"
            f" utilisations {LOADS[0]:g} to {LOADS[-1]:g}, safe bounds, overheads included."
            " fine: the fine bounds. clustered: two clusters, so with placement."
        ],
    )
