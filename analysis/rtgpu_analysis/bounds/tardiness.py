# SPDX-License-Identifier: MIT
"""Response bounds under global EDF that hold whenever the load fits. They round up last."""

from rtgpu_analysis.bounds.load import Load


def _carriers(load: Load) -> int:
    """Lambda = ceil(U) - 1: how many tasks can carry late work into a busy interval."""
    return max(-(-load.total_share // load.hyperperiod_ns) - 1, 0)


def devi_anderson(load: Load) -> list[int]:
    """Devi and Anderson, "Tardiness bounds under global EDF scheduling on a multiprocessor".

    x = max(0, Lambda largest C - least C) / (m - (Lambda - 1) largest u), and tardiness is at most
    x + C. Deadlines must equal periods.
    """
    if load.cpus == 1:
        return list(load.deadlines_ns)
    carriers = _carriers(load)
    demands_ns = sorted(load.demands_ns, reverse=True)
    excess_ns = max(sum(demands_ns[:carriers]) - demands_ns[-1], 0)
    heaviest = sum(sorted(load.shares, reverse=True)[: max(carriers - 1, 0)])
    x_ns = -(-excess_ns * load.hyperperiod_ns // (load.cpus * load.hyperperiod_ns - heaviest))
    return [d + x_ns + c for c, _, d in load.tasks]


def compliant_vector(load: Load) -> list[int]:
    """Erickson, Anderson and Ward, "Fair lateness scheduling", for any deadlines.

    With Y = D - least D, S = C max(0, 1 - Y/T) and x = (s - C) / m, s solves
    s = sum of S + the Lambda largest (x u + C - S), and a response is at most Y + x + C.
    """
    cpus, whole, carriers = load.cpus, load.hyperperiod_ns, _carriers(load)
    earliest_ns = min(load.deadlines_ns)
    # Times m * hyperperiod, each x u + C - S is a line in s with whole coefficients.
    lines = []
    constant = 0
    for (c, t, d), share in zip(load.tasks, load.shares, strict=True):
        early = share * max(t - d + earliest_ns, 0)
        constant += cpus * early
        lines.append((share, cpus * (c * whole - early) - c * share))

    # The right side is convex with a slope below 1, so solving for the lines that are highest at
    # one s never overshoots. Only the ceiling of s matters to that of (s - C) / m.
    s_ns = -(-constant // (cpus * whole))
    while carriers:
        highest = sorted([(slope * s_ns + offset, slope) for slope, offset in lines])[-carriers:]
        values, slopes = zip(*highest, strict=True)
        excess = constant + sum(values) - s_ns * cpus * whole
        if excess <= 0:
            break
        s_ns += -(-excess // (cpus * whole - sum(slopes)))
    return [d - earliest_ns - (c - s_ns) // cpus + c for c, _, d in load.tasks]
