# SPDX-License-Identifier: MIT
"""Says why a cluster is not shown schedulable, and which term is too large."""

from collections.abc import Sequence
from fractions import Fraction

from rtgpu_analysis.bounds.clusters import Cluster
from rtgpu_analysis.bounds.solve import Solution
from rtgpu_analysis.units import LARGEST, show_time

# In the order of _terms_ns(), each with what shrinks it.
_TERMS = (
    ("CPU time", "more CPUs or longer periods"),
    ("own GPU time", "less GPU work or longer periods"),
    ("token blocking", "more tokens per GPU, smaller clusters or shorter token holds"),
    ("blocking at the execution engine", "fewer tokens per GPU or shorter kernels"),
    ("blocking at the copy engines", "fewer tokens per GPU, group locks or pins to GPUs"),
    ("other jobs' GPU work", "longer periods or fewer tasks in the cluster"),
)
_SHARE_STEPS = 10**6  # shares are only ranked and shown


def _terms_ns(solution: Solution, index: int) -> Sequence[int]:
    job, blocking = solution.jobs[index], solution.blocking[index]
    if job is None or blocking is None:
        return [0] * len(_TERMS)
    return (
        job.cpu_ns,
        job.gpu_ns,
        blocking.token_ns,
        blocking.execution_ns,
        blocking.copy_ns,
        blocking.workload_ns,
    )


def show_bound(time_ns: int) -> str:
    """Nested locks can give bounds that no unit suits."""
    return show_time(time_ns) if time_ns <= LARGEST else "centuries"


def show_cpus(utilisation: Fraction) -> str:
    """Rounded up, so that an overload never reads as a fit."""
    hundredths = -(-utilisation.numerator * 100 // utilisation.denominator)
    return f"{hundredths / 100:,.2f}" if hundredths < 10**8 else "over a million"


def _largest_of_task(terms_ns: Sequence[int]) -> str:
    name, cure = _TERMS[terms_ns.index(max(terms_ns))]
    return f"the largest term is {name}, {show_bound(max(terms_ns))}; try {cure}"


def _largest_of_cluster(rows: Sequence[tuple[int, Sequence[int]]]) -> str:
    columns = zip(*(terms_ns for _, terms_ns in rows), strict=True)
    shares = [
        sum([ns * _SHARE_STEPS // row[0] for ns, row in zip(column, rows, strict=True)])
        for column in columns
    ]
    name, cure = _TERMS[shares.index(max(shares))]
    cpus = show_cpus(Fraction(max(shares), _SHARE_STEPS))
    return f"the largest term is {name}, {cpus} CPUs; try {cure}"


def _rows(cluster: Cluster, solution: Solution) -> list[tuple[int, Sequence[int]]]:
    tasks = enumerate(cluster.tasks)
    return [(task.period_ns, _terms_ns(solution, i)) for i, task in tasks if task.period_ns]


def _overload(cluster: Cluster, solution: Solution) -> str | None:
    rows = _rows(cluster, solution)
    loads = [sum(terms_ns) * _SHARE_STEPS // period_ns for period_ns, terms_ns in rows]
    too_long = [i for i, (period_ns, terms_ns) in enumerate(rows) if sum(terms_ns) > period_ns]
    if too_long:
        worst = max(too_long, key=loads.__getitem__)
        period_ns, terms_ns = rows[worst]
        name = [task.name for task in cluster.tasks if task.period_ns][worst]
        return (
            f"a job of task {name!r} can need {show_bound(sum(terms_ns))}, more than its period "
            f"of {show_time(period_ns)}: {_largest_of_task(terms_ns)}"
        )
    utilisation = solution.responses.utilisation
    if utilisation is not None and utilisation > cluster.cpus:
        return (
            f"the tasks can need {show_cpus(utilisation)} CPUs, and there are only "
            f"{cluster.cpus}: {_largest_of_cluster(rows)}"
        )
    return None


def _too_late(cluster: Cluster, solution: Solution, index: int) -> str:
    task, terms_ns = cluster.tasks[index], _terms_ns(solution, index)
    deadline_ns, allowed_ns = task.deadline_ns or 0, task.max_tardiness_ns or 0
    late_ns = (solution.responses.times_ns[index] or 0) - deadline_ns
    if sum(terms_ns) > deadline_ns + allowed_ns:
        cause = f"in its own demand {_largest_of_task(terms_ns)}"
    else:
        cause = f"in the cluster's load {_largest_of_cluster(_rows(cluster, solution))}"
    return (
        f"task {task.name!r} can be {show_bound(late_ns)} late, and its max_tardiness is "
        f"{show_time(allowed_ns)}: {cause}"
    )


def failing_tasks(cluster: Cluster, solution: Solution) -> list[int]:
    """The real-time tasks that have no bound, or one past their max_tardiness."""
    times_ns = solution.responses.times_ns
    return [
        index
        for index, (task, time_ns) in enumerate(zip(cluster.tasks, times_ns, strict=True))
        if task.deadline_ns
        and (
            time_ns is None
            or (
                task.max_tardiness_ns is not None
                and time_ns > task.deadline_ns + task.max_tardiness_ns
            )
        )
    ]


def reason_of(cluster: Cluster, solution: Solution) -> str | None:
    """None if the cluster is schedulable."""
    failing = failing_tasks(cluster, solution)
    if not failing:
        return None
    reason: str | None
    if solution.overspending:
        reason = solution.overspending
    elif all(solution.responses.times_ns[index] is not None for index in failing):
        reason = _too_late(cluster, solution, failing[0])
    elif solution.responses.utilisation is not None:
        reason = _overload(cluster, solution)
    elif solution.last_finite and (overload := _overload(cluster, solution.last_finite)):
        reason = f"{solution.obstacle}, until {overload}"
    else:
        reason = solution.obstacle
    return f"cluster {cluster.number}: {reason}"
