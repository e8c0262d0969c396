# SPDX-License-Identifier: MIT
"""Chooses the stretches of the schedule that the report draws and that Perfetto gets."""

from rtgpu_analysis.results.statistics import RunStatistics
from rtgpu_analysis.trace.model import Trace
from rtgpu_analysis.trace.window import Wish

PERFETTO_SPANS = 300_000
_DRAWN_SPANS_PER_ROW = 300
_DRAWN_SPANS = (2_500, 20_000)


def _drawn_spans(trace: Trace) -> int:
    rows = sum(map(len, trace.platform.clusters)) + len(trace.platform.engines)
    least, most = _DRAWN_SPANS
    return min(max(rows * _DRAWN_SPANS_PER_ROW, least, 8 * len(trace.tasks)), most)


def whole_run(trace: Trace, run: RunStatistics) -> Wish:
    anchor_ns = run.worst.end_ns if run.worst else min(run.summary.warmup_ns, trace.end_ns)
    return Wish(0, anchor_ns, trace.end_ns, PERFETTO_SPANS)


def around_worst_job(trace: Trace, run: RunStatistics) -> Wish:
    """With room for what the job found under way, and for its deadline unless that is far off."""
    if not run.worst:
        return first_periods(trace, run)
    release_ns, end_ns = run.worst.release_ns, run.worst.end_ns
    response_ns = max(end_ns - release_ns, 1000)
    due_ns = release_ns + (trace.tasks[run.worst.task].deadline_ns or 0)
    last_ns = due_ns if end_ns < due_ns <= end_ns + response_ns else end_ns
    # A job that never finished is best understood from where it got stuck.
    anchor_ns = end_ns if run.worst.finished else release_ns
    margin_ns = response_ns // 6
    return Wish(release_ns - margin_ns, anchor_ns, last_ns + margin_ns, _drawn_spans(trace))


def first_periods(trace: Trace, run: RunStatistics) -> Wish:
    """From the end of the warm-up: the longest period, but 3 to 12 of the shortest."""
    start_ns = min(run.summary.warmup_ns, trace.end_ns)
    periods_ns = [task.period_ns for task in trace.tasks if task.period_ns]
    if not periods_ns:
        periods_ns = [max((task.response_p50_ns or 0 for task in run.summary.tasks), default=0)]
    length_ns = min(max(*periods_ns, 3 * min(periods_ns)), 12 * min(periods_ns))
    length_ns = max(min(length_ns, trace.end_ns - start_ns), 1000)
    margin_ns = length_ns // 50
    end_ns = start_ns + length_ns + margin_ns
    return Wish(start_ns - margin_ns, start_ns, end_ns, _drawn_spans(trace))
