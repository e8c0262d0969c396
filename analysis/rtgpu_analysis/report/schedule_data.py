# SPDX-License-Identifier: MIT
"""The table behind a picture of the schedule."""

from collections.abc import Iterator

import numpy as np

from rtgpu_analysis.report.schedule_rows import Shown
from rtgpu_analysis.results.measures import is_miss
from rtgpu_analysis.results.statistics import RunStatistics
from rtgpu_analysis.results.tables import Cell
from rtgpu_analysis.trace.model import NO_TIME, NONE, Work, select
from rtgpu_analysis.trace.spans import ON_AN_ENGINE, SpanKind
from rtgpu_analysis.trace.window import Window

COLUMNS = ("what", "task", "job", "start_ns", "end_ns", "cpu", "gpu", "engine")
_SPAN_NAMES = {kind.value: kind.name.lower() for kind in SpanKind}
_WORK_NAMES = {work.value: work.name.lower() for work in Work if work}


def _spans(run: RunStatistics, window: Window, shown: Shown) -> Iterator[tuple[Cell, ...]]:
    engines = {engine.number: engine.name for engine in run.platform.engines}
    drawn = [e.number for e in run.platform.engines if not set(e.gpus).isdisjoint(shown.gpus)]
    spans, kinds = window.spans, window.spans["kind"]
    wanted = (
        np.isin(spans["task"], shown.tasks) & (kinds != SpanKind.JOB) & (kinds <= SpanKind.WORK)
    )
    wanted |= (kinds == SpanKind.CPU) & np.isin(spans["cpu"], shown.cpus)
    wanted |= (kinds == SpanKind.TOKEN_HOLD) & np.isin(spans["gpu"], shown.gpus)
    wanted |= np.isin(kinds, ON_AN_ENGINE) & np.isin(spans["engine"], drawn)
    wanted &= (spans["end_ns"] >= window.start_ns) & (spans["start_ns"] <= window.end_ns)
    spans = select(spans, wanted)
    spans = spans.take(np.argsort(spans["start_ns"], kind="stable"))
    fields = ["kind", "work", "task", "job", "start_ns", "end_ns", "cpu", "gpu", "engine"]
    for kind, work, task, job, start_ns, end_ns, cpu, gpu, engine in spans[fields].tolist():
        what = _WORK_NAMES.get(work, "work") if kind == SpanKind.WORK else _SPAN_NAMES[kind]
        place = (
            cpu if kind == SpanKind.CPU else None,
            None if kind == SpanKind.CPU or gpu == NONE else gpu,
            engines.get(engine) if kind in ON_AN_ENGINE else None,
        )
        yield what, run.summary.tasks[task].name, job, start_ns, end_ns, *place


def _marks(run: RunStatistics, window: Window, shown: Shown) -> Iterator[tuple[Cell, ...]]:
    jobs = window.jobs
    jobs = select(jobs, np.isin(jobs["task"], shown.tasks) & (jobs["deadline_ns"] != NO_TIME))
    missed = is_miss(jobs, window.run_end_ns)
    for what, column, among in (
        ("release", "release_ns", True),
        ("deadline", "deadline_ns", ~missed),
        ("missed_deadline", "deadline_ns", missed),
    ):
        inside = among & (jobs[column] >= window.start_ns) & (jobs[column] <= window.end_ns)
        for task, job, time_ns in select(jobs, inside)[["task", "job", column]].tolist():
            yield what, run.summary.tasks[task].name, job, time_ns, time_ns, None, None, None


def rows(run: RunStatistics, window: Window, shown: Shown) -> Iterator[tuple[Cell, ...]]:
    """The spans are uncut, so the first and the last may reach beyond the window."""
    yield from _spans(run, window, shown)
    yield from _marks(run, window, shown)
