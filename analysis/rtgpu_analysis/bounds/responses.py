# SPDX-License-Identifier: MIT
"""From the demands of a cluster's real-time tasks to the least response bounds that hold."""

from collections.abc import Sequence
from fractions import Fraction
from operator import le
from typing import NamedTuple

from rtgpu_analysis.bounds import deadlines, tardiness
from rtgpu_analysis.bounds.load import Load
from rtgpu_analysis.bounds.model import DeadlineTest


class Responses(NamedTuple):
    times_ns: Sequence[int | None]
    utilisation: Fraction | None
    deadline_test: DeadlineTest | None


def _shared_cpus(load: Load) -> tuple[list[int], DeadlineTest | None]:
    times_ns = tardiness.compliant_vector(load)
    if load.has_implicit_deadlines:
        times_ns = list(map(min, times_ns, tardiness.devi_anderson(load)))
    test, hard_ns = DeadlineTest.DENSITY, deadlines.density(load)
    if hard_ns is None and load.cpus == 1:
        test, hard_ns = DeadlineTest.DEMAND, deadlines.processor_demand(load)
    elif hard_ns is None:
        test, hard_ns = DeadlineTest.WINDOW, deadlines.window_interference(load)
    if hard_ns is not None:
        return list(map(min, times_ns, hard_ns)), test
    return times_ns, DeadlineTest.TARDINESS if all(map(le, times_ns, load.deadlines_ns)) else None


def bound_responses(
    cpus: int,
    demands_ns: Sequence[int | None],
    periods_ns: Sequence[int],
    deadlines_ns: Sequence[int],
) -> Responses:
    known_ns = [demand_ns for demand_ns in demands_ns if demand_ns is not None]
    load = utilisation = None
    if len(known_ns) == len(demands_ns):
        load = Load(cpus, known_ns, periods_ns, deadlines_ns)
        utilisation = Fraction(load.total_share, load.hyperperiod_ns)

    if len(demands_ns) <= cpus:
        # Every job is always among the m most urgent, whatever the other tasks do.
        own_ns = [
            c if c is not None and c <= t else None
            for c, t in zip(demands_ns, periods_ns, strict=True)
        ]
        met = all(c is not None and c <= d for c, d in zip(own_ns, deadlines_ns, strict=True))
        return Responses(own_ns, utilisation, DeadlineTest.OWN_CPU if met else None)
    if load is None or not load.fits:
        return Responses([None] * len(demands_ns), utilisation, None)
    times_ns, test = _shared_cpus(load)
    return Responses(times_ns, utilisation, test)
