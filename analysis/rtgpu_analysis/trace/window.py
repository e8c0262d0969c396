# SPDX-License-Identifier: MIT
"""Cuts stretches of the schedule out of a run that may be too long to hold or to draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rtgpu_analysis.trace.model import (
    EventType,
    Floats,
    Ints,
    Mask,
    Outcome,
    Records,
    Trace,
    join,
    select,
)
from rtgpu_analysis.trace.spans import SPAN, SpanKind, of_kind, resolve_preemptions, walk_spans


@dataclass(frozen=True)
class Wish:
    """A stretch of time, which shrinks towards its anchor until it has few enough spans."""

    start_ns: int
    anchor_ns: int
    end_ns: int
    max_spans: int


@dataclass(frozen=True)
class Window:
    start_ns: int
    end_ns: int
    run_end_ns: int
    narrowed: bool  # it is shorter than was wished
    spans: Records  # all that touch the window, uncut; those of one CPU do not overlap
    jobs: Records  # all that are pending in it, or not yet due


class _Collector:
    def __init__(self, wish: Wish) -> None:
        self._wish = wish
        self._before_ns = max(wish.anchor_ns - wish.start_ns, 1)
        self._after_ns = max(wish.end_ns - wish.anchor_ns, 1)
        self._scale = 1.0
        self._parts: list[Records] = []
        self._held = 0

    def _scale_needed(self, start_ns: Ints, end_ns: Ints) -> Floats:
        anchor_ns = float(self._wish.anchor_ns)
        earlier = (anchor_ns - end_ns) / self._before_ns
        later = (start_ns - anchor_ns) / self._after_ns
        return np.asarray(np.maximum(np.maximum(earlier, later), 0.0))

    def within_reach(self, jobs: Records) -> Mask:
        """Which of the finished jobs may have spans in the window. Each has at least two, so the
        window narrows here already, before any event is read."""
        finished = jobs["outcome"] == Outcome.FINISHED
        needed = self._scale_needed(jobs["start_ns"], jobs["finish_ns"])
        most = self._wish.max_spans // 2
        if finished.sum() > most:
            self._scale = min(self._scale, float(np.partition(needed[finished], most)[most]))
        first_ns = np.minimum(jobs["release_ns"], jobs["start_ns"])
        return self._scale_needed(first_ns, jobs["finish_ns"]) <= self._scale

    def add(self, spans: Records) -> None:
        near = select(spans, self._scale_needed(spans["start_ns"], spans["end_ns"]) <= self._scale)
        self._parts.append(near)
        self._held += len(near)
        if self._held > 2 * self._wish.max_spans:
            self._shrink()

    def _shrink(self) -> None:
        spans, limit = join(self._parts, SPAN), self._wish.max_spans
        if len(spans) > limit:
            needed = self._scale_needed(spans["start_ns"], spans["end_ns"])
            nearest = np.argpartition(needed, limit)
            self._scale = float(np.nextafter(needed[nearest[limit]], 0))
            spans = spans.take(np.sort(nearest[:limit]))
        self._parts, self._held = [spans], len(spans)

    def window(self, trace: Trace) -> Window:
        self._shrink()
        start_ns, end_ns = self._wish.start_ns, self._wish.end_ns
        if self._scale < 1:
            start_ns = self._wish.anchor_ns - int(self._before_ns * self._scale)
            end_ns = self._wish.anchor_ns + int(self._after_ns * self._scale)
        spans = self._parts[0]
        others = select(spans, spans["kind"] != SpanKind.CPU)
        spans = join((resolve_preemptions(of_kind(spans, SpanKind.CPU)), others), SPAN)
        jobs = trace.jobs
        last_ns = np.maximum(left_at_ns(jobs, trace.end_ns), jobs["deadline_ns"])
        jobs = select(jobs, (jobs["release_ns"] <= end_ns) & (last_ns >= start_ns))
        end_ns = max(end_ns, start_ns + 1)
        return Window(start_ns, end_ns, trace.end_ns, self._scale < 1, spans, jobs)


def left_at_ns(jobs: Records, end_ns: int) -> Ints:
    """When each job stopped being pending: a skipped one at its deadline, or else the run's end."""
    gone_ns = np.where(jobs["outcome"] == Outcome.SKIPPED, jobs["deadline_ns"], end_ns)
    return np.where(jobs["outcome"] == Outcome.FINISHED, jobs["finish_ns"], gone_ns)


def _events_without(trace: Trace, far: Mask) -> Iterator[Records]:
    """Leaves out those of the `far` jobs. Where a job's record is in doubt, its events stay."""
    tasks, numbers = trace.jobs["task"].copy(), trace.jobs["job"].astype(np.uint32)
    firsts = np.minimum(np.searchsorted(tasks, np.arange(len(trace.tasks))), len(tasks) - 1)
    offsets = firsts - numbers[firsts]
    for events in trace.events():
        task, job = events["task"].copy(), events["job"].copy()
        at = np.clip(offsets[task] + job, 0, len(far) - 1)
        unwanted = far[at] & (numbers[at] == job) & (tasks[at] == task)
        if len(kept := select(events, ~unwanted | (events["type"] == EventType.DEATH))):
            yield kept


def cut_windows(trace: Trace, wishes: Sequence[Wish]) -> list[Window]:
    """One pass over the events serves all the wishes."""
    collectors = [_Collector(wish) for wish in wishes]
    # Pairing events is most of a long run's report. A task's last job says what stayed open.
    jobs = trace.jobs
    far = (jobs["outcome"] == Outcome.FINISHED) & (jobs["task"] == np.append(jobs["task"][1:], -1))
    for collector in collectors:
        far &= ~collector.within_reach(jobs)
    near = replace(trace, events=partial(_events_without, trace, far)) if far.any() else trace
    for spans in walk_spans(near):
        for collector in collectors:
            collector.add(spans)
    return [collector.window(trace) for collector in collectors]
