# SPDX-License-Identifier: MIT
"""Cuts stretches of the schedule out of a run that may be too long to hold or to draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtgpu_analysis.trace.model import Floats, Ints, Outcome, Records, Trace, join, select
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

    def _scale_needed(self, spans: Records) -> Floats:
        anchor_ns = float(self._wish.anchor_ns)
        earlier = (anchor_ns - spans["end_ns"]) / self._before_ns
        later = (spans["start_ns"] - anchor_ns) / self._after_ns
        return np.asarray(np.maximum(np.maximum(earlier, later), 0.0))

    def add(self, spans: Records) -> None:
        near = select(spans, self._scale_needed(spans) <= self._scale)
        self._parts.append(near)
        self._held += len(near)
        if self._held > 2 * self._wish.max_spans:
            self._shrink()

    def _shrink(self) -> None:
        spans, limit = join(self._parts, SPAN), self._wish.max_spans
        if len(spans) > limit:
            needed = self._scale_needed(spans)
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


def cut_windows(trace: Trace, wishes: Sequence[Wish]) -> list[Window]:
    """One pass over the events serves all the wishes."""
    collectors = [_Collector(wish) for wish in wishes]
    for spans in walk_spans(trace):
        for collector in collectors:
            collector.add(spans)
    return [collector.window(trace) for collector in collectors]
