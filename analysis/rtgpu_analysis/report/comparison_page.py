# SPDX-License-Identifier: MIT
"""The page that compares runs. Tasks are matched by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rtgpu_analysis.report import palette, schedule_rows, text
from rtgpu_analysis.report.bars import draw_parts, draw_ranges
from rtgpu_analysis.report.canvas import Key
from rtgpu_analysis.report.distributions import (
    Curve,
    Limit,
    Panels,
    bound_keys,
    deadline_key,
    draw_distributions,
)
from rtgpu_analysis.report.groups import Group, Pool, group_tasks, pools_of, task_colours
from rtgpu_analysis.report.page import publish, render
from rtgpu_analysis.report.plots import Plot
from rtgpu_analysis.report.schedule import draw_schedule
from rtgpu_analysis.report.verdict import Verdict, facts_of, notes_of, verdict_of, worst_job
from rtgpu_analysis.results.files import COMPARISON_PLOTS, SCHEDULES_COMPARED
from rtgpu_analysis.results.flags import flags_of
from rtgpu_analysis.results.statistics import RunStatistics, WorstJob
from rtgpu_analysis.trace.window import Window


@dataclass(frozen=True)
class _Run:
    name: str
    colour: str
    verdict: Verdict
    facts: dict[str, str]
    worst_job: str


def _names(runs: Sequence[RunStatistics], folders: Sequence[str]) -> list[str]:
    """The first kind of name that tells all the runs apart."""
    labels = [run.summary.label or folder for run, folder in zip(runs, folders, strict=True)]
    for names in (labels, list(folders), [text.arbitration(run.summary) for run in runs]):
        if len(set(names)) == len(runs):
            return names
    return [f"{label} ({number})" for number, label in enumerate(labels, 1)]


def _notes(runs: Sequence[RunStatistics], names: Sequence[str]) -> Iterator[str]:
    if len({(run.summary.device, run.summary.hardware) for run in runs}) > 1:
        yield "The runs were made on different hardware."
    if (
        len(
            {frozenset((t.name, t.period_ns, t.deadline_ns) for t in r.summary.tasks) for r in runs}
        )
        > 1
    ):
        yield "The runs differ in their tasks, periods or deadlines. Tasks are matched by name."
    holders: dict[str, list[str]] = {}
    for run, name in zip(runs, names, strict=True):
        for note in (*flags_of(run.summary), *notes_of(run.summary)):
            holders.setdefault(note, []).append(name)
    for note, among in holders.items():
        yield note if len(among) == len(runs) else f"{', '.join(among)}: {note}"


def _figures(
    rows: Sequence[Sequence[Pool]], runs: Sequence[_Run], origin: str
) -> Iterator[tuple[str, Plot]]:
    rows = [pools for pools in rows if any(pool.total("jobs") for pool in pools)]
    if not rows:
        return
    keys = [Key(run.name, run.colour, line={"linewidth": 4}) for run in runs]
    yield "ranges", draw_ranges(rows, keys, origin)
    panels, bars = [], []
    for pools in rows:
        finished = [(r, pool) for r, pool in zip(runs, pools, strict=True) if pool.total("jobs")]
        curves = [
            Curve(r.colour, pool.response.ascending_ns, name=r.name, bound_ns=pool.bound_ns)
            for r, pool in finished
        ]
        deadlines_ns = sorted({due_ns for pool in pools for due_ns in pool.deadlines_ns[:1]})
        limits = [Limit(due_ns, palette.MUTED) for due_ns in deadlines_ns]
        panels.append(Panels(pools[0].name, curves, limits))
        bars += [replace(pool, name=f"{pool.name}: {run.name}") for run, pool in finished]
    keys.append(deadline_key())
    keys += bound_keys([curve for row in panels for curve in row.curves])
    yield "responses", draw_distributions(panels, keys, origin)
    yield "parts", draw_parts(bars, origin)


def _schedule(
    run: RunStatistics, name: str, window: Window, focus: WorstJob | None, groups: Sequence[Group]
) -> Plot:
    shown = schedule_rows.nearest(run, window, focus)
    origin = f"{text.one_line(name, 40)} · {text.origin(run.summary)}"
    return draw_schedule(run, window, shown, task_colours(run, groups), focus, origin)


def comparison_page(
    statistics: Sequence[RunStatistics],
    folders: Sequence[str],
    worst: Sequence[Window],
    first: Sequence[Window],
    plots: Path,
) -> str:
    """Saves its pictures in the folder `plots` too."""
    names = _names(statistics, folders)
    runs = [
        _Run(name, palette.series(i), verdict_of(run), facts_of(run), worst_job(run))
        for i, (name, run) in enumerate(zip(names, statistics, strict=True))
    ]
    tasks = {task.name: task for run in statistics for task in run.summary.tasks}
    groups = group_tasks(list(tasks.values()), singly=0)
    rows = list(zip(*(pools_of(run, groups) for run in statistics), strict=True))
    # Where a window had to be narrowed, the others follow, so that all have one scale.
    length_ns = min(window.end_ns - window.start_ns for window in first)

    def figures() -> Iterator[tuple[str, Plot]]:
        yield from _figures(rows, runs, text.origin(*(run.summary for run in statistics)))
        for i, run in enumerate(statistics[:SCHEDULES_COMPARED]):
            if len(first[i].spans):
                window = replace(first[i], end_ns=first[i].start_ns + length_ns)
                yield f"start-{i}", _schedule(run, names[i], window, None, groups)
            if run.worst and len(worst[i].spans):
                yield f"worst-{i}", _schedule(run, names[i], worst[i], run.worst, groups)

    pictures = publish(figures(), plots, COMPARISON_PLOTS)
    return render(
        "comparison.html",
        name=" · ".join(names),
        runs=runs,
        rows=rows,
        notes=list(_notes(statistics, names)),
        fact_names=list(dict.fromkeys(fact for run in runs for fact in run.facts)),
        pictures=pictures,
        scheduled=runs[:SCHEDULES_COMPARED] if any(len(w.spans) for w in (*first, *worst)) else [],
        inferred=any(not run.platform.sees_context_switches for run in statistics),
    )
