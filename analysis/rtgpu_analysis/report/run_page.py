# SPDX-License-Identifier: MIT
"""The report of one run."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from rtgpu_analysis.report import palette, schedule_rows, text, verdict
from rtgpu_analysis.report.bars import draw_costs, draw_parts
from rtgpu_analysis.report.canvas import Key
from rtgpu_analysis.report.distributions import (
    Curve,
    Limit,
    Panels,
    bound_keys,
    deadline_key,
    draw_distributions,
)
from rtgpu_analysis.report.graphs import graph_figures, where
from rtgpu_analysis.report.groups import Pool, group_tasks, pools_of, task_colours
from rtgpu_analysis.report.page import publish, render
from rtgpu_analysis.report.plots import Plot
from rtgpu_analysis.report.schedule import draw_schedule
from rtgpu_analysis.report.timeline import draw_timeline
from rtgpu_analysis.results.files import RUN_PLOTS
from rtgpu_analysis.results.flags import flags_of
from rtgpu_analysis.results.statistics import RunStatistics, prediction_errors
from rtgpu_analysis.results.summary import Overhead
from rtgpu_analysis.trace.window import Window

_LISTED_TASKS = 24  # up to here, every task has its own row, bar and faint curve
_WORST_LISTED = 10
_COLUMNS_UNLESS_ZERO = {
    "skipped": "Skipped",
    "unfinished": "Unfinished",
    "migrations": "Migrations",
    "budget_overruns": "Overruns",
    "jobs_over_bound": "Over bound",
    "jobs_over_costs": "Over costs",
}


def _responses(pools: Sequence[Pool], with_members: bool, origin: str) -> Plot:
    keys = [Key(pool.name, pool.colour, line={}) for pool in pools]
    members = [
        Curve(palette.pale(pool.colour, 0.35), task.responses_ns, width=0.9, name=task.summary.name)
        for pool in pools
        for task in pool.tasks
        if with_members and len(pool.tasks) > 1 and task.summary.jobs
    ]
    papers = [
        Curve(pool.colour, pool.paper_response.ascending_ns, 1.6, "dotted", pool.name, "paper")
        for pool in pools
        if not np.array_equal(pool.paper_response.ascending_ns, pool.response.ascending_ns)
    ]
    limits = [Limit(due_ns, p.colour, name=p.name) for p in pools for due_ns in p.deadlines_ns[:1]]
    if members:
        keys.append(Key("single tasks", palette.RULE, line={"linewidth": 0.9}))
    if papers:
        keys.append(Key("paper's response", palette.MUTED, line={"ls": "dotted", "linewidth": 1.6}))
    if limits:
        mixed = any(len(pool.deadlines_ns) > 1 for pool in pools)
        keys.append(deadline_key("shortest deadline" if mixed else "deadline"))
    curves = [
        Curve(p.colour, p.response.ascending_ns, name=p.name, bound_ns=p.bound_ns) for p in pools
    ]
    mixed = any(len({task.summary.response_bound_ns for task in pool.tasks}) > 1 for pool in pools)
    keys += bound_keys(curves, "largest bound" if mixed else "bound")
    panels = Panels("", [*members, *papers, *curves], limits)
    return draw_distributions([panels], keys, origin)


def _statistics_figures(
    run: RunStatistics, pools: Sequence[Pool], tasks: Sequence[Pool], origin: str
) -> Iterator[tuple[str, Plot]]:
    few = len(tasks) <= _LISTED_TASKS
    if finished := [pool for pool in pools if pool.total("jobs")]:
        yield "responses", _responses(finished, few, origin)
        rows = [pool for pool in tasks if pool.total("jobs")] if few else finished
        yield "parts", draw_parts(rows, origin)
    if real_time := [pool for pool in pools if pool.deadlines_ns and pool.total("released")]:
        yield "timeline", draw_timeline(real_time, run.bin_edges_ns, origin)
    if predicted := [pool for pool in pools if any(len(t.holds.distance) for t in pool.tasks)]:
        yield "costs", draw_costs(predicted, origin)


def _schedule_figures(
    run: RunStatistics, worst: Window, first: Window, colours: Sequence[str], origin: str
) -> Iterator[tuple[str, Plot]]:
    window = worst if run.worst else first
    if not len(window.spans):
        return
    shown, everything = (
        schedule_rows.nearest(run, window, run.worst),
        schedule_rows.all_resources(run),
    )
    yield "schedule", draw_schedule(run, window, shown, colours, run.worst, origin)
    if len(shown.cpus) < len(everything.cpus) or len(shown.gpus) < len(everything.gpus):
        yield "schedule-all", draw_schedule(run, window, everything, colours, run.worst, origin)
    if run.worst and len(first.spans):
        shown = schedule_rows.nearest(run, first, None)
        yield "schedule-start", draw_schedule(run, first, shown, colours, None, origin)


def run_page(
    run: RunStatistics,
    *,
    name: str,
    overheads: Sequence[Overhead],
    kernel_overheads: Sequence[Overhead],
    worst: Window,
    first: Window,
    exported: Window,
    taskset: str | None,
    plots: Path,
) -> str:
    """Saves its pictures in the folder `plots` too."""
    summary = run.summary
    groups = group_tasks(summary.tasks)
    pools, colours = pools_of(run, groups), task_colours(run, groups)
    tasks = [Pool(t.summary.name, c, (t,)) for t, c in zip(run.tasks, colours, strict=True)]
    origin = text.origin(summary)
    if summary.gpus:
        origin = f"Arbitration: {text.arbitration(summary)} · {origin}"
    figures = chain(
        graph_figures(run.graphs, origin),
        _statistics_figures(run, pools, tasks, origin),
        _schedule_figures(run, worst, first, colours, origin),
    )
    pictures = publish(figures, plots, RUN_PLOTS)
    by_danger = sorted(tasks, key=lambda task: (-task.total("misses"), -(task.worst_share or 0)))
    return render(
        "run.html",
        name=name,
        run=run,
        verdict=verdict.verdict_of(run),
        worst_job=verdict.worst_job(run),
        notes=verdict.notes_of(summary),
        facts=verdict.facts_of(run),
        tasks=tasks,
        pools=pools,
        columns={f: t for f, t in _COLUMNS_UNLESS_ZERO.items() if any(p.total(f) for p in pools)},
        worst_tasks=by_danger[:_WORST_LISTED] if len(tasks) > _LISTED_TASKS else None,
        pictures=pictures,
        errors=prediction_errors(run),
        overheads=overheads,
        kernel_overheads=kernel_overheads,
        flags=flags_of(summary),
        bound_notes=list(verdict.bound_notes(run)),
        worst_window=worst,
        exported=exported,
        taskset=taskset,
        where=where,
        listed_ptasks=_LISTED_TASKS,
    )
