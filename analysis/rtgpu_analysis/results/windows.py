# SPDX-License-Identifier: MIT
"""Chooses the stretches of the schedule that the report draws and that Perfetto gets."""

from rtgpu_analysis.results.statistics import RunStatistics
from rtgpu_analysis.trace.model import Trace
from rtgpu_analysis.trace.window import Wish

PERFETTO_SPANS = 300_000
_JOBS_DRAWN = 4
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
    """With its deadline, unless that is far off.

    Of a long backlog it has the last few jobs; of a job that hangs, the first few periods.
    """
    worst = run.worst
    if not worst:
        return first_periods(trace, run)
    task = trace.tasks[worst.task]
    start_ns, end_ns = worst.release_ns, worst.end_ns
    if worst.finished:
        own_ns = max(end_ns - worst.eligible_ns, task.period_ns or 0)
        start_ns, anchor_ns = max(start_ns, end_ns - _JOBS_DRAWN * own_ns), end_ns
    else:
        start_ns = anchor_ns = min(worst.eligible_ns, end_ns)
        end_ns = min(
            end_ns, start_ns + _JOBS_DRAWN * max(task.period_ns or 0, task.deadline_ns or 0)
        )
    length_ns = max(end_ns - start_ns, 1000)
    due_ns = worst.release_ns + (task.deadline_ns or 0)
    if end_ns < due_ns <= end_ns + length_ns:
        end_ns = due_ns
    margin_ns = length_ns // 12
    return Wish(start_ns - margin_ns, anchor_ns, end_ns + margin_ns, _drawn_spans(trace))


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
