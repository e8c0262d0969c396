# SPDX-License-Identifier: MIT
"""Says who held the others up, and who exceeded bounds or costs, for page and terminal."""

from collections.abc import Iterator, Sequence

from rtgpu_analysis.results.summary import Incidents, Stall, Summary, TaskSummary, Throttling
from rtgpu_analysis.units import show_time

_NAMES_LISTED = 5
_TASKS_FLAGGED = 3


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def _stalled(stall: Stall) -> str:
    held = " and ".join((f"a token of GPU {stall.gpu}", *stall.engines))
    when = f"at {show_time(stall.start_ns)}" if stall.start_ns else "at the start"
    if stall.duration_ns:
        when = f"for {show_time(stall.duration_ns)} or more, first seen {when}"
    if not stall.stopped:
        return f"{stall.task} held {held} {when}."
    where = " inside the state mutex" if stall.in_state_mutex else ""
    holding = "" if stall.gpu is None else f", while it held {held}"
    return f"{stall.task} was stopped{where} {when}{holding}."


def _throttled(found: Throttling) -> str:
    cpus = f"CPU{'s' if found.cpus[1:] else ''} {listed([*map(str, found.cpus)])}"
    return (
        f"Real-time throttling: for {show_time(found.duration_ns)} or more the tasks used all that "
        f"they may of {cpus}. There {found.source} pauses them for up to "
        f"{show_time(found.period_ns - found.runtime_ns)} in every {show_time(found.period_ns)}; "
        "lower the load, or see rtgpu doctor."
    )


def _incidents(incidents: Incidents) -> Iterator[str]:
    yield from map(_stalled, incidents.stalls[:_TASKS_FLAGGED])
    if rest := dict.fromkeys(stall.task for stall in incidents.stalls[_TASKS_FLAGGED:]):
        yield f"These were stopped, or held a token for long, too: {listed([*rest])}."
    if incidents.hung:
        yield f"Did not exit after the run, and had to be ended: {listed(incidents.hung)}."
    if incidents.throttling:
        yield _throttled(incidents.throttling)


def _over_bound(task: TaskSummary) -> str:
    bound_ns, max_ns = task.response_bound_ns or 0, task.response_max_ns or 0
    worst = f"up to {show_time(max_ns)}" if max_ns > bound_ns else "unfinished"
    return (
        f"{task.name} exceeded its bound of {show_time(bound_ns)} in {task.jobs_over_bound:,} of "
        f"{task.released:,} jobs ({worst})."
    )


def _over_costs(task: TaskSummary) -> str:
    costs = "; ".join(
        f"{excess.cost} up to {show_time(excess.max_ns)}, declared "
        f"{show_time(excess.declared_ns) if excess.declared_ns else 'none'}"
        for excess in task.costs_exceeded
    )
    return (
        f"{task.name} exceeded its declared costs in {task.jobs_over_costs:,} of {task.jobs:,} "
        f"jobs ({costs})."
    )


def _flags(summary: Summary) -> Iterator[str]:
    for count, sentence, what in (
        ("jobs_over_bound", _over_bound, "bounds"),
        ("jobs_over_costs", _over_costs, "declared costs"),
    ):
        tasks = [task for task in summary.tasks if getattr(task, count)]
        tasks.sort(key=lambda task: -getattr(task, count) / task.released)
        shown = len(tasks) if len(tasks) <= _TASKS_FLAGGED + 1 else _TASKS_FLAGGED
        yield from map(sentence, tasks[:shown])
        if rest := [task.name for task in tasks[shown:]]:
            yield f"These exceeded their {what} too: {listed(rest)}."


def flags_of(summary: Summary) -> list[str]:
    flags = [
        f"Graph {graph.name} exceeded its bound of {show_time(graph.response_bound_ns or 0)} in "
        f"{graph.frames_over_bound:,} of {graph.released:,} frames."
        for graph in summary.graphs
        if graph.frames_over_bound
    ]
    is_over = bool(flags) or any(task.jobs_over_bound for task in summary.tasks)
    flags += [
        f"Graph {graph.name} lost {graph.periods_lost:,} of "
        f"{graph.released + graph.periods_lost:,} periods: full channels or late inputs put its "
        "releases off."
        for graph in summary.graphs
        if graph.periods_lost
    ]
    flags += _flags(summary)
    if is_over and not summary.cpu_priorities_enforced:
        flags.append("The bounds assume CPU priorities, which this run did not have.")
    return [*_incidents(summary.incidents), *flags]
