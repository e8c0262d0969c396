# SPDX-License-Identifier: MIT
"""Real runs of random task sets, beside their simulations and their bounds.

All that the simulator and the analysis know of the host is one calibration: the simulator gets its
medians, and the analysis the table that `rtgpu calibrate` prints by default. Overheads have long
tails, which move their means and not the median job.
"""

import os
import random
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

import rtgpu
from rtgpu_analysis.bounds import Bounds, analyze
from rtgpu_analysis.errors import RunError
from rtgpu_analysis.results.measures import percentile
from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import Costs, Platform, TaskSet
from rtgpu_analysis.trace import Trace
from rtgpu_analysis.trace.model import Ints, Outcome, Records
from rtgpu_analysis.units import show_time
from rtgpu_cli.benches.fidelity_sets import (
    LEAST_KERNEL_LOAD,
    NARROW,
    SHARED,
    WIDE,
    Ranges,
    draw_set,
)
from rtgpu_cli.benches.recording import record
from rtgpu_cli.benches.result import BenchResult
from rtgpu_cli.calibrate import cost_table, costs_of, measure
from rtgpu_cli.options import CostStatistic

SEED = 2
SETS = 20
DURATION_NS = 1500 * 10**6
# The higher a host's overheads, the longer the periods of a schedulable set have to be.
_STRETCHES = (1, 1.5, 2, 3)
_DRAWS_PER_STRETCH = 1000
_PARTS = {"copy_in": "copies in", "execute": "kernels", "copy_out": "copies out"}


@dataclass(frozen=True)
class _Kind:
    ranges: Ranges  # unless WIDE, it is drawn until it is schedulable
    threads: bool = False
    partitions: int = 1


# Few are processes, as each of those takes over a second to open and close a card.
_KINDS = (
    _Kind(NARROW),
    _Kind(WIDE, threads=True, partitions=2),
    _Kind(SHARED, threads=True),
    _Kind(WIDE),
    _Kind(NARROW, threads=True),
    _Kind(WIDE, threads=True),
    _Kind(SHARED, threads=True),
    _Kind(WIDE, threads=True),
)


@dataclass(frozen=True)
class Host:
    cpus: int
    max_partitions: int
    typical: Costs
    worst: Costs


@dataclass(frozen=True)
class Case:
    taskset: TaskSet
    threads: bool


@dataclass(frozen=True)
class Comparison:
    """Of one task."""

    measured_p50_ns: int
    simulated_p50_ns: int
    measured_max_ns: int
    bound_ns: int | None
    jobs: int
    over_bound: int
    # Where these lie far apart, one job more on either side moves the median by as much.
    measured_p40_ns: int
    measured_p60_ns: int
    simulated_p40_ns: int
    simulated_p60_ns: int

    @property
    def error(self) -> float:
        return abs(self.simulated_p50_ns - self.measured_p50_ns) / self.measured_p50_ns


def _bounds_ns(case: Case, host: Host) -> Sequence[int | None]:
    taskset = replace(case.taskset, costs=host.worst)
    analysis = analyze(taskset, bounds=Bounds.FINE, threads=case.threads)
    return [task.response_ns if analysis.schedulable else None for task in analysis.tasks]


def _simulated_ns(case: Case, costs: Costs, duration_ns: int) -> list[Ints]:
    """Each task's sorted responses."""
    taskset = replace(case.taskset, costs=costs)
    simulation = simulate(taskset, duration_ns=duration_ns, threads=case.threads)
    return [np.sort(simulation.responses_ns(task)) for task in range(len(taskset.tasks))]


def _keeps_up(case: Case, host: Host) -> bool:
    """The GPUSync paper's test, at the high overheads.

    On the edge of overload a few microseconds decide whether a backlog grows, and with it a median.
    """
    return all(
        len(responses_ns) and responses_ns.mean() < (task.period_ns or 0)
        for task, responses_ns in zip(
            case.taskset.tasks, _simulated_ns(case, host.worst, DURATION_NS), strict=True
        )
    )


def draw_case(index: int, host: Host, seed: int = SEED) -> Case:
    """If the overheads are too high for a schedulable set, it settles for one that keeps up."""
    kind = _KINDS[index % len(_KINDS)]
    rng = random.Random(f"{seed} {index}")
    platform = Platform(cpus=host.cpus, partitions=min(kind.partitions, host.max_partitions))
    bytes_per_s = host.typical.copy_bandwidth_bytes_per_s
    for needs_bounds, stretch in product((kind.ranges is not WIDE, False), _STRETCHES):
        ranges = kind.ranges.stretched(stretch)
        for _ in range(_DRAWS_PER_STRETCH):
            case = Case(draw_set(rng, platform, ranges, bytes_per_s), kind.threads)
            if (not needs_bounds or all(_bounds_ns(case, host))) and _keeps_up(case, host):
                return case
    raise RunError("no random set keeps up at the measured overheads; try on an idle host")


def compare_task(
    jobs: Records, simulated_ns: Ints, bound_ns: int | None, duration_ns: int
) -> Comparison:
    """A job that never finished counts as over its bound if the run outlasted that."""
    finished = jobs["outcome"] == Outcome.FINISHED
    ages_ns = np.where(finished, jobs["finish_ns"], duration_ns) - jobs["release_ns"]
    responses_ns = np.sort(ages_ns[finished])
    measured_ns, expected_ns = percentile(responses_ns, 50), percentile(simulated_ns, 50)
    if not measured_ns or not expected_ns:
        raise RunError("a task finished no job; run the benchmark on an idle host")
    over = ages_ns > bound_ns if bound_ns else np.zeros(len(jobs), bool)
    return Comparison(
        measured_p50_ns=measured_ns,
        simulated_p50_ns=expected_ns,
        measured_max_ns=int(responses_ns[-1]),
        bound_ns=bound_ns,
        jobs=int(np.count_nonzero(finished | over)),
        over_bound=int(np.count_nonzero(over)),
        measured_p40_ns=percentile(responses_ns, 40) or 0,
        measured_p60_ns=percentile(responses_ns, 60) or 0,
        simulated_p40_ns=percentile(simulated_ns, 40) or 0,
        simulated_p60_ns=percentile(simulated_ns, 60) or 0,
    )


def compare(case: Case, trace: Trace, host: Host) -> list[Comparison]:
    simulated_ns = _simulated_ns(case, host.typical, trace.duration_ns)
    return [
        compare_task(trace.jobs_of(task), simulated_ns[task], bound_ns, trace.duration_ns)
        for task, bound_ns in enumerate(_bounds_ns(case, host))
    ]


def drift_of(case: Case, trace: Trace, host: Host) -> dict[str, float]:
    """By engine, the set's measured time there over its simulated one.

    It tells a host that has changed since its calibration from a wrong schedule.
    """
    taskset = replace(case.taskset, costs=host.typical)
    simulated = simulate(taskset, duration_ns=trace.duration_ns, threads=case.threads).jobs
    return {
        part: float(trace.jobs[f"{part}_ns"].sum() / simulated[f"{part}_ns"].sum())
        for part in _PARTS
    }


def figures_of(sets: Sequence[Sequence[Comparison]]) -> dict[str, float]:
    """The bounds are judged only if at least half of the sets have them."""
    errors = [task.error for tasks in sets for task in tasks]
    schedulable = [tasks for tasks in sets if all(task.bound_ns for task in tasks)]
    figures = {
        "p50_error": max(errors),
        "p50_error_second": sorted(errors)[-2:][0],
        "p50_error_median": statistics.median(errors),
        "sets": len(sets),
        "tasks": len(errors),
        "schedulable_sets": len(schedulable),
    }
    if 2 * len(schedulable) < len(sets):
        return figures
    bounded = [(task.bound_ns or 0, task) for tasks in schedulable for task in tasks]
    jobs = sum(task.jobs for _, task in bounded)
    over_max = [bound_ns / task.measured_max_ns for bound_ns, task in bounded]
    over_p50 = [bound_ns / task.measured_p50_ns for bound_ns, task in bounded]
    return figures | {
        "within_bound": 1 - sum(task.over_bound for _, task in bounded) / jobs,
        "bounded_jobs": jobs,
        "bound_over_max_least": min(over_max),
        "bound_over_max_median": statistics.median(over_max),
        "bound_over_p50_median": statistics.median(over_p50),
    }


def _raw(sets: Sequence[Sequence[Comparison]]) -> dict[str, list[float]]:
    """An item for each task."""
    rows = [{"set": index, **vars(task)} for index, tasks in enumerate(sets) for task in tasks]
    return {key: [np.nan if row[key] is None else row[key] for row in rows] for key in rows[0]}


def _worst_task(sets: Sequence[Sequence[Comparison]], drifts: Sequence[dict[str, float]]) -> str:
    rows = [(task, index) for index, tasks in enumerate(sets) for task in tasks]
    task, index = max(rows, key=lambda row: row[0].error)
    measured, simulated = (
        ", ".join(show_time(getattr(task, f"{kind}_p{percent}_ns")) for percent in (40, 50, 60))
        for kind in ("measured", "simulated")
    )
    parts = ", ".join(f"{name} {drifts[index][part]:.2f}" for part, name in _PARTS.items())
    return (
        f"The worst task is in set {index}. Its 40th, 50th and 60th percentiles are {measured} as "
        f"measured, and {simulated} as simulated. That set's measured over its simulated time on "
        f"the engines: {parts}."
    )


def run(sets: int = SETS, duration_ns: int = DURATION_NS) -> BenchResult:
    calibration = measure()
    host = Host(
        cpus=len(os.sched_getaffinity(0)),
        max_partitions=2 if calibration.is_emulated else rtgpu.probe_host().cards[0].max_partitions,
        typical=costs_of(calibration, CostStatistic.P50),
        worst=costs_of(calibration, CostStatistic.P99),
    )
    medians = cost_table(calibration, CostStatistic.P50)
    compared, drifts = [], []
    for case in [draw_case(index, host) for index in range(sets)]:
        with tempfile.TemporaryDirectory(prefix="rtgpu-fidelity-") as folder:
            trace = record(case.taskset, Path(folder), duration_ns, threads=case.threads)
            compared.append(compare(case, trace, host))
            drifts.append(drift_of(case, trace, host))
    return BenchResult(
        bench="fidelity",
        hardware=calibration.hardware,
        figures=figures_of(compared),
        raw=_raw(compared)
        | {f"set_{part}_drift": [drift[part] for drift in drifts] for part in _PARTS}
        | {f"calibration_{key}": [value] for key, value in calibration.figures.items()},
        notes=[
            f"{sets} sets ran for {duration_ns / 1e9:g} s each; in all, kernels alone keep an "
            f"execution engine at least {LEAST_KERNEL_LOAD:.0%} busy.",
            "bound_over_max is a task's response bound (--bounds fine) over its longest measured "
            "response. The bounds are judged only if half of the sets are schedulable.",
            _worst_task(compared, drifts),
            f"Simulated with {', '.join(f'{key} {value}' for key, value in medians.items())}.",
            *calibration.notes,
        ],
    )
