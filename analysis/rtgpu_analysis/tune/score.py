# SPDX-License-Identifier: MIT
"""Ranks analyses of one set of tasks. Lower is better."""

from fractions import Fraction
from typing import NamedTuple

from rtgpu_analysis.bounds import Analysis
from rtgpu_analysis.taskset import TaskSet

# Ratios are compared in millionths, so that a few nanoseconds of rounding change no setting.
_STEPS = 10**6


class Score(NamedTuple):
    unschedulable: bool
    may_miss: bool
    unknown_demands: int
    overload: int  # the most by which a task or a cluster exceeds its CPUs; 0 if all fit
    excess: int  # the same, summed: it falls with a step that mends just one of several
    worst: int  # of response / deadline
    total: int  # of response / deadline


def _over(load: Fraction | None, capacity: int) -> int:
    if load is None:
        return 0
    return max(-(-load.numerator * _STEPS // (load.denominator * capacity)) - _STEPS, 0)


def score_of(taskset: TaskSet, analysis: Analysis) -> Score:
    overloads = [_over(cluster.utilisation, cluster.cpus) for cluster in analysis.clusters]
    ratios = []
    unknown = 0
    for task, bounds in zip(taskset.tasks, analysis.tasks, strict=True):
        if task.period_ns is None or task.deadline_ns is None:
            continue
        demand_ns = bounds.demand_ns
        if demand_ns is None:
            unknown += 1
        elif demand_ns > task.period_ns:
            overloads.append(_over(Fraction(demand_ns), task.period_ns))
        if bounds.response_ns is not None:
            ratios.append(bounds.response_ns * _STEPS // task.deadline_ns)
    ratios += [
        graph.response_ns * _STEPS // graph.deadline_ns
        for graph in analysis.graphs
        if graph.response_ns is not None
    ]
    return Score(
        not analysis.schedulable,
        not analysis.deadlines_met,
        unknown,
        max(overloads),
        sum(overloads),
        max(ratios, default=0),
        sum(ratios),
    )
