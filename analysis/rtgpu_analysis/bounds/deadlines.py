# SPDX-License-Identifier: MIT
"""Sufficient tests that global EDF meets every deadline of a load that fits.

Each gives response bounds, none of them past its deadline, or None if it cannot tell.
"""

from rtgpu_analysis.bounds.load import Load

# At a utilisation of nearly 1 the exact test can take as long as the hyperperiod.
_DEMAND_STEPS = 10_000


def density(load: Load) -> list[int] | None:
    """Goossens, Funk and Baruah: the sum of C / min(D, T) is at most m - (m - 1) * the largest."""
    fluid = load
    if not load.has_implicit_deadlines:
        windows_ns = [min(t, d) for _, t, d in load.tasks]
        fluid = Load(load.cpus, load.demands_ns, windows_ns, windows_ns)
    capacity = load.cpus * fluid.hyperperiod_ns
    if fluid.total_share + (load.cpus - 1) * max(fluid.shares) > capacity:
        return None
    if not load.has_constrained_deadlines:
        return list(load.deadlines_ns)
    # EDF is never behind the fluid schedule, so it has at most D * the others' density to do first.
    return [
        c - d * (share - fluid.total_share) // capacity
        for (c, _, d), share in zip(load.tasks, fluid.shares, strict=True)
    ]


def processor_demand(load: Load) -> list[int] | None:
    """One CPU: no interval holds more work than its length. Walked as by Zhang and Burns (QPA)."""
    idle = load.hyperperiod_ns - load.total_share
    length_ns = max(load.deadlines_ns)
    if idle:
        early = sum(s * (t - d) for (_, t, d), s in zip(load.tasks, load.shares, strict=True))
        length_ns = max(length_ns, early // idle)
    else:
        length_ns += load.hyperperiod_ns
    for _ in range(_DEMAND_STEPS):
        work_ns = sum(((length_ns - d) // t + 1) * c for c, t, d in load.tasks if d <= length_ns)
        if work_ns > length_ns:
            return None
        if not work_ns:
            return list(load.deadlines_ns)
        length_ns = work_ns - 1  # every length from work_ns up holds no more than work_ns
    return None


def window_interference(load: Load) -> list[int] | None:
    """Bertogna, Cirinei and Lipari: the others cannot fill all CPUs for longer than D - C.

    One pass, from the longest deadline down, so that the tight tasks gain from the others' slack.
    """
    if not load.has_constrained_deadlines:
        return None
    others = [(c, t, 0) for c, t, _ in load.tasks]
    responses_ns = list(load.deadlines_ns)
    for own in sorted(range(len(others)), key=load.deadlines_ns.__getitem__, reverse=True):
        demand_ns, period_ns, deadline_ns = load.tasks[own]
        too_long_ns = deadline_ns - demand_ns + 1
        if too_long_ns <= 0:
            return None
        others[own] = (0, period_ns, 0)
        total_ns = 0
        for c, t, slack_ns in others:
            work_ns = deadline_ns // t * c
            carried_ns = deadline_ns % t - slack_ns
            if carried_ns > 0:
                work_ns += c if c < carried_ns else carried_ns
            total_ns += work_ns if work_ns < too_long_ns else too_long_ns
        responses_ns[own] = demand_ns + total_ns // load.cpus
        if responses_ns[own] > deadline_ns:
            return None
        others[own] = (demand_ns, period_ns, deadline_ns - responses_ns[own])
    return responses_ns
