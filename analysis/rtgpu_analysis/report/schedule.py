# SPDX-License-Identifier: MIT
"""A window of the schedule: a row for each CPU, each engine and each task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes

from rtgpu_analysis.report import palette, schedule_data
from rtgpu_analysis.report.boxes import Boxes, Paint
from rtgpu_analysis.report.canvas import (
    BELOW_AXES,
    WIDTH,
    Canvas,
    Key,
    as_rows,
    fitted,
    text_width,
    time_axis,
)
from rtgpu_analysis.report.plots import Plot
from rtgpu_analysis.report.schedule_rows import Shown
from rtgpu_analysis.report.text import one_line
from rtgpu_analysis.results.measures import is_miss
from rtgpu_analysis.results.statistics import RunStatistics, WorstJob
from rtgpu_analysis.trace.model import NO_TIME, Records, Work, select
from rtgpu_analysis.trace.spans import SpanKind, lanes_of, of_kind
from rtgpu_analysis.trace.window import Window, left_at_ns

_LEFT = 150
_PLOT_WIDTH = WIDTH - _LEFT - 24
_LABEL_SIZE = 11
_MOST_LABELS = 160
_THINNEST = 0.7  # a span is never drawn narrower, so that none is invisible

_SAMPLE = "#4a6785"
_PENDING = Paint(palette.RULE)
_TOKEN_WAIT = Paint("#ffffff", 1, palette.MUTED, "//////", 0.5)
_ENGINE_WAIT = Paint("#ffffff", 1, palette.MUTED, edge_width=0.5)
_MIGRATION = Paint("none", 4, "#ffffff", "xxxx")
_FOCUS = Paint("none", 5, palette.INK, edge_width=1.3)
_MARKS = {
    "release": ("^", palette.INK),
    "deadline": ("v", palette.MUTED),
    "missed deadline": ("v", palette.MISS),
}


@dataclass
class _Sheet:
    """The picture's contents, row by row, before its height is known."""

    window: Window
    names: Sequence[str]
    colours: Sequence[str]
    focus: WorstJob | None
    bar: int  # the height of a plain row's bars
    y: float = 0
    boxes: Boxes = field(default_factory=Boxes)
    headings: list[tuple[float, str]] = field(default_factory=list)
    rows: list[tuple[float, float, str, bool]] = field(default_factory=list)
    labels: list[tuple[float, float, float, int]] = field(default_factory=list)
    marks: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)  # what the legend must explain

    @property
    def ns_per_point(self) -> float:
        return (self.window.end_ns - self.window.start_ns) / _PLOT_WIDTH

    def heading(self, title: str) -> None:
        self.headings.append((self.y + 15, title))
        self.y += 26

    def end_row(self, label: str, height: float, in_focus: bool = False) -> None:
        self.rows.append((self.y, height + self.bar / 3, label, in_focus))
        self.y += height + self.bar / 3

    def box(self, paint: Paint, start_ns: int, end_ns: int, top: float, height: float) -> float:
        """Returns its width in points. A wide one ends early, to stand apart from the next."""
        left_ns, right_ns = max(start_ns, self.window.start_ns), min(end_ns, self.window.end_ns)
        width = (right_ns - left_ns) / self.ns_per_point
        if width >= 0:
            width = width - 0.6 if width > 3 else max(width, _THINNEST)
            right = left_ns + width * self.ns_per_point
            self.boxes.add(paint, left_ns, right, self.y + self.bar / 6 + top, height)
        return width

    def lanes(self, spans: Records, top: float, height: float, pale: bool, named: bool) -> None:
        """Spans in their tasks' colours. Those that overlap share the height."""
        lanes = lanes_of(spans)
        pitch = height / (lanes.max(initial=0) + 1)
        thickness = pitch - min(1, pitch / 4) if pitch < height else pitch
        fields = spans[["start_ns", "end_ns", "task", "job", "work", "kind"]].tolist()
        for (start_ns, end_ns, task, job, work, kind), lane in zip(fields, lanes, strict=True):
            colour = palette.pale(self.colours[task]) if pale else self.colours[task]
            place = (start_ns, end_ns, top + lane * pitch, thickness)
            width = self.box(Paint(colour, 1 if pale else 3), *place)
            if kind == SpanKind.WORK and work == Work.MIGRATION:
                self.box(_MIGRATION, *place)
                self.used.add("migration")
            elif named and width > 11 and thickness >= _LABEL_SIZE:
                middle_ns = max(start_ns, self.window.start_ns) + width * self.ns_per_point / 2
                y = self.y + self.bar / 6 + place[2] + thickness / 2
                self.labels.append((width, middle_ns, y, task))
            in_focus = self.focus and (task, job) == (self.focus.task, self.focus.job % 2**32)
            if in_focus and named and width > 5:
                self.box(_FOCUS, *place)
                self.used.add("the worst job")


def _where(spans: Records, kind: SpanKind, column: str, value: int) -> Records:
    return select(spans, (spans["kind"] == kind) & (spans[column] == value))


def _depth(spans: Records) -> int:
    return int(lanes_of(spans).max(initial=-1)) + 1


def _cpu_rows(sheet: _Sheet, cpus: Sequence[int], inferred: bool) -> None:
    sheet.heading("CPUs (inferred)" if inferred else "CPUs")
    for cpu in cpus:
        spans = _where(sheet.window.spans, SpanKind.CPU, "cpu", cpu)
        sheet.lanes(spans, 0, sheet.bar, pale=False, named=True)
        sheet.end_row(f"CPU {cpu}", sheet.bar)


def _engine_row(sheet: _Sheet, number: int, name: str) -> None:
    work, holds, waits = (
        _where(sheet.window.spans, kind, "engine", number)
        for kind in (SpanKind.WORK, SpanKind.ENGINE_HOLD, SpanKind.ENGINE_WAIT)
    )
    height = sheet.bar * min(max(_depth(work) * 0.75, 1), 3.5)
    sheet.lanes(holds, 0, height, pale=True, named=False)
    sheet.lanes(work, 0, height, pale=False, named=True)
    queue = min(_depth(waits) * 3, sheet.bar)
    sheet.lanes(waits, height + 2, queue - 1 if queue == 3 else queue, pale=False, named=False)
    sheet.used.update(["lock or token held"] * bool(len(holds)), ["queued for the lock"] * queue)
    sheet.end_row(name, height + queue + (2 if queue else 0))


def _gpu_rows(sheet: _Sheet, run: RunStatistics, shown: Shown) -> None:
    sheet.heading("Engines")
    with_tokens = shown.tasks and run.platform.arbitration != "driver"
    untold = set(shown.gpus) if with_tokens else set()
    for engine in run.platform.engines:
        if set(engine.gpus).isdisjoint(shown.gpus):
            continue
        for gpu in sorted(untold.intersection(engine.gpus)):
            untold.remove(gpu)
            sheet.y += 0 if gpu == shown.gpus[0] else 8
            holds = _where(sheet.window.spans, SpanKind.TOKEN_HOLD, "gpu", gpu)
            sheet.lanes(holds, 0, sheet.bar, pale=True, named=False)
            sheet.used.add("lock or token held")
            sheet.end_row(f"GPU {gpu} tokens", sheet.bar)
        _engine_row(sheet, engine.number, engine.name)


def _job_marks(sheet: _Sheet, jobs: Records, bar: int) -> None:
    """Under a backlog, a million jobs may be pending at once; each place is drawn only once."""
    window = sheet.window
    left_ns = np.maximum.accumulate(left_at_ns(jobs, window.run_end_ns))
    first = jobs["release_ns"] > np.concatenate(([NO_TIME], left_ns))[:-1]
    for start_ns, end_ns in zip(
        jobs["release_ns"][first], left_ns[np.roll(first, -1)], strict=True
    ):
        sheet.box(_PENDING, int(start_ns), int(end_ns), bar / 2 - 0.6, 1.2)

    jobs = select(jobs, jobs["deadline_ns"] != NO_TIME)
    missed = is_miss(jobs, window.run_end_ns)
    for mark, times_ns, y in (
        ("release", jobs["release_ns"], bar + 2),
        ("deadline", jobs["deadline_ns"][~missed], 4),
        ("missed deadline", jobs["deadline_ns"][missed], 4),
    ):
        times_ns = times_ns[(window.start_ns <= times_ns) & (times_ns <= window.end_ns)]
        _, apart = np.unique(times_ns // (4 * sheet.ns_per_point), return_index=True)
        for time_ns in times_ns[apart].tolist():
            sheet.marks.setdefault(mark, []).append((time_ns, sheet.y + y))


def _task_row(sheet: _Sheet, task: int) -> None:
    window, bar = sheet.window, sheet.bar - 4
    spans = select(window.spans, window.spans["task"] == task)
    _job_marks(sheet, select(window.jobs, window.jobs["task"] == task), bar)
    for kind, paint, meaning in (
        (SpanKind.TOKEN_WAIT, _TOKEN_WAIT, "token wait"),
        (SpanKind.ENGINE_WAIT, _ENGINE_WAIT, "engine wait"),
    ):
        for start_ns, end_ns in of_kind(spans, kind)[["start_ns", "end_ns"]].tolist():
            sheet.box(paint, start_ns, end_ns, bar * 0.15, bar * 0.7)
            sheet.used.add(meaning)
    own = Paint(sheet.colours[task], 3)
    for start_ns, end_ns in of_kind(spans, SpanKind.CPU)[["start_ns", "end_ns"]].tolist():
        sheet.box(own, start_ns, end_ns, bar * 0.3, bar * 0.4)
    for start_ns, end_ns in of_kind(spans, SpanKind.WORK)[["start_ns", "end_ns"]].tolist():
        sheet.box(own, start_ns, end_ns, 0, bar)
    sheet.used.update(("task on a CPU", "pending"))
    sheet.end_row(sheet.names[task], bar, bool(sheet.focus and sheet.focus.task == task))


def _keys(sheet: _Sheet) -> Iterator[Key]:
    def like(paint: Paint) -> dict[str, object]:
        return {"edgecolor": paint.edge, "hatch": paint.hatch, "linewidth": paint.edge_width}

    yield Key("at work", _SAMPLE)
    optional = (
        Key("migration", _SAMPLE, box=like(_MIGRATION)),
        Key("the worst job", palette.pale(_SAMPLE, 0.7), box=like(_FOCUS)),
        Key("lock or token held", palette.pale(_SAMPLE)),
        Key("queued for the lock", _SAMPLE, box={"height": 2}),
        Key("task on a CPU", _SAMPLE, box={"height": 5.6}),
        Key("token wait", _TOKEN_WAIT.fill, box={**like(_TOKEN_WAIT), "height": 10}),
        Key("engine wait", _ENGINE_WAIT.fill, box={**like(_ENGINE_WAIT), "height": 10}),
        Key("pending", _PENDING.fill, box={"height": 1.2}),
    )
    yield from (key for key in optional if key.label in sheet.used)
    for mark, (marker, colour) in _MARKS.items():
        if mark in sheet.marks:
            yield Key(mark, colour, line={"linestyle": "none", "marker": marker, "markersize": 7})


def _name_bars(axes: Axes, sheet: _Sheet) -> None:
    """The widest bars get their task's name, or else the number of its copy."""
    for width, middle_ns, y, task in sorted(sheet.labels, reverse=True)[:_MOST_LABELS]:
        name = one_line(sheet.names[task], 24)
        for label in (name, name.rpartition("-")[2]):
            if text_width(label, _LABEL_SIZE) + 4 < width:
                ink = palette.ink_on(sheet.colours[task])
                axes.text(
                    middle_ns,
                    y,
                    label,
                    size=_LABEL_SIZE,
                    color=ink,
                    ha="center",
                    va="center_baseline",
                )
                break


def draw_schedule(
    run: RunStatistics,
    window: Window,
    shown: Shown,
    colours: Sequence[str],
    focus: WorstJob | None,
    origin: str,
) -> Plot:
    names = [task.name for task in run.summary.tasks]
    compact = len(shown.cpus) + 3 * len(shown.gpus) > 64
    sheet = _Sheet(window, names, colours, focus, bar=9 if compact else 18)
    _cpu_rows(sheet, shown.cpus, not run.platform.sees_context_switches)
    if shown.gpus:
        _gpu_rows(sheet, run, shown)
    if shown.tasks:
        sheet.heading("Tasks")
    for task in shown.tasks:
        _task_row(sheet, task)

    height = sheet.y + 6
    canvas = Canvas(height + BELOW_AXES, origin, list(_keys(sheet)))
    axes = canvas.axes(_LEFT, 0, _PLOT_WIDTH, height, "x")
    time_axis(axes, window.start_ns, window.end_ns, 9)
    as_rows(axes, height)
    axes.set_xlabel("Time since the common release")
    bands = Boxes()
    for y, title in sheet.headings:
        canvas.title(4, y, title)
    for index, (top, row_height, label, in_focus) in enumerate(sheet.rows):
        style = {"size": 10 if compact else 12, "weight": "bold" if in_focus else "normal"}
        canvas.text(_LEFT - 8, top + row_height / 2, fitted(label, _LEFT - 12), ha="right", **style)
        if in_focus or index % 2 == 0:
            band = Paint("#fff6dd" if in_focus else palette.BAND, layer=-9)
            bands.add(band, window.start_ns, window.end_ns, top, row_height)
    bands.draw(axes)
    sheet.boxes.draw(axes)
    for mark, places in sheet.marks.items():
        marker, colour = _MARKS[mark]
        x, y_values = np.transpose(places)
        axes.plot(
            x, y_values, marker, c=colour, ms=8, mec="white", mew=0.8, rasterized=len(x) > 1000
        )
    _name_bars(axes, sheet)
    data = list(schedule_data.rows(run, window, shown))
    return Plot(canvas.figure, schedule_data.COLUMNS, data, origin)
