# SPDX-License-Identifier: MIT
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgpu_analysis.simulation import simulate
from rtgpu_analysis.taskset import parse_taskset
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import EVENT, join
from rtgpu_analysis.trace.model import EventType as E
from rtgpu_analysis.trace.spans import (
    SPAN,
    SpanKind,
    lanes_of,
    of_kind,
    resolve_preemptions,
    walk_spans,
)
from rtgpu_analysis.trace.window import Wish, cut_windows

from .trace_file import MS, TraceFile, two_tasks


def spans_of(trace, kind, *fields):
    spans = of_kind(join(walk_spans(trace), SPAN), kind)
    return sorted(spans[["start_ns", "end_ns", *fields]].tolist())


def in_batches(trace, size):
    events = join(trace.events(), EVENT)
    batches = [events[first : first + size] for first in range(0, len(events), size)]
    return replace(trace, events=lambda: batches)


def trace_of(folder, events, **run):
    file = TraceFile()
    for task in range(3):
        file.task(task, f"t{task}")
    for task, time, kind, more in events:
        file.event(task, time, kind, **more)
    return read_trace(file.run(100, **run).save(folder))


def intervals(triples):
    spans = np.zeros(len(triples), SPAN)
    for index, (start, length, cpu) in enumerate(triples):
        spans[["start_ns", "end_ns", "cpu", "task"]][index] = (start, start + length, cpu, index)
    return spans


INTERVALS = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 20), st.integers(0, 1)))


def test_a_job_falls_into_its_waits_holds_and_work(tmp_path):
    file = TraceFile()
    file.task(0, "a")
    file.gpu_job(0, 0, wait=4 * MS)
    trace = read_trace(file.run().save(tmp_path))
    assert spans_of(trace, SpanKind.JOB) == [(0, 7 * MS)]
    assert spans_of(trace, SpanKind.TOKEN_WAIT) == []
    assert spans_of(trace, SpanKind.TOKEN_HOLD, "gpu") == [(MS, 7 * MS, 0)]
    assert spans_of(trace, SpanKind.ENGINE_WAIT) == [(MS, 5 * MS)]
    assert spans_of(trace, SpanKind.ENGINE_HOLD) == [(5 * MS, 7 * MS)]
    assert spans_of(trace, SpanKind.WORK, "engine") == [(5 * MS, 7 * MS, 0)]


@pytest.mark.parametrize("size", [1, 2, 7])
def test_spans_do_not_depend_on_where_batches_end(tmp_path, size):
    trace = read_trace(two_tasks().save(tmp_path))
    for kind in SpanKind:
        assert spans_of(in_batches(trace, size), kind, "task") == spans_of(trace, kind, "task")


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.booleans())), st.integers(1, 9))
def test_work_is_paired_first_in_first_out(tmp_path_factory, steps, size):
    events, queues, expected = [], defaultdict(list), []
    for time, (task, engine, submits) in enumerate(steps):
        events.append((task, time, E.SUBMIT if submits else E.COMPLETE, {"engine": engine}))
        if submits:
            queues[task, engine].append(time)
        elif queues[task, engine]:
            expected.append((queues[task, engine].pop(0), time, task, engine))
    expected += [(start, 100, *key) for key, starts in queues.items() for start in starts]
    trace = in_batches(trace_of(tmp_path_factory.getbasetemp(), events), size)
    assert spans_of(trace, SpanKind.WORK, "task", "engine") == sorted(expected)


def test_a_lost_end_spoils_only_its_own_job(tmp_path):
    events = [(0, 10, E.SUBMIT, {}), (0, 20, E.SUBMIT, {"job": 1}), (0, 25, E.COMPLETE, {"job": 1})]
    assert spans_of(trace_of(tmp_path, events, lost=(1, 0)), SpanKind.WORK) == [(20, 25)]


def test_what_a_task_holds_ends_at_its_death(tmp_path):
    events = [
        (0, 0, E.JOB_START, {"job": 4}),
        (0, 5, E.TOKEN_GRANT, {"job": 4}),
        (0, 30, E.DEATH, {}),
    ]
    trace = trace_of(tmp_path, events)
    assert spans_of(trace, SpanKind.TOKEN_HOLD) == [(5, 30)]
    assert spans_of(trace, SpanKind.CPU) == [(0, 30)]
    assert trace.died == {0}


def test_a_task_runs_on_the_cpu_where_it_was_last_seen(tmp_path):
    events = [
        (0, 0, E.JOB_START, {"cpu": 0}),
        (0, 4, E.TOKEN_WAIT, {"cpu": 1}),
        (0, 5, E.SUSPEND, {"cpu": 1}),
        (0, 8, E.TOKEN_GRANT, {"cpu": 0}),
        (0, 9, E.RESUME, {"cpu": 0}),
        (0, 12, E.JOB_FINISH, {"cpu": 0}),
        (0, 13, E.PRIORITY, {"cpu": 1}),
    ]
    trace = trace_of(tmp_path, events)
    assert spans_of(trace, SpanKind.CPU, "cpu") == [(0, 4, 0), (4, 5, 1), (9, 12, 0)]


@given(INTERVALS)
def test_the_latest_arrival_has_the_cpu(triples):
    expected = {}
    for task, (start, length, cpu) in sorted(enumerate(triples), key=lambda item: item[1][0]):
        expected.update({(cpu, time): task for time in range(start, start + length)})
    pieces = resolve_preemptions(intervals(triples))[["start_ns", "end_ns", "cpu", "task"]].tolist()
    found = [((cpu, time), task) for start, end, cpu, task in pieces for time in range(start, end)]
    assert sorted(found) == sorted(expected.items())


@given(INTERVALS)
def test_lanes_are_as_few_as_keep_spans_apart(triples):
    lanes = lanes_of(intervals(triples)).tolist()
    at = [
        [lane for lane, (s, n, _) in zip(lanes, triples, strict=True) if s <= t < s + n]
        for t in range(50)
    ]
    assert all(len(set(busy)) == len(busy) for busy in at)
    assert max(lanes, default=-1) + 1 == max(map(len, at))


def test_a_window_has_spans_that_began_before_it(tmp_path):
    trace = read_trace(two_tasks().save(tmp_path))
    (window,) = cut_windows(trace, [Wish(14 * MS, 14 * MS, 19 * MS, 1000)])
    work = of_kind(window.spans, SpanKind.WORK)
    assert work[["start_ns", "end_ns", "task"]].tolist() == [(13 * MS, 15 * MS, 1)]
    assert window.jobs[["task", "job"]].tolist() == [(0, 1), (1, 1)]
    assert not window.narrowed


def test_a_crowded_window_shrinks_towards_its_anchor_and_misses_nothing_within(tmp_path):
    trace = in_batches(read_trace(two_tasks().save(tmp_path)), 10)
    (window,) = cut_windows(trace, [Wish(0, 62 * MS, 100 * MS, 40)])
    assert window.narrowed
    assert 0 < window.start_ns < 62 * MS < window.end_ns < 100 * MS
    assert len(window.spans) <= 40
    within = {
        (start, end)
        for start, end in spans_of(trace, SpanKind.WORK)
        if end >= window.start_ns and start <= window.end_ns
    }
    assert within
    assert within <= set(of_kind(window.spans, SpanKind.WORK)[["start_ns", "end_ns"]].tolist())


def test_a_backlog_narrows_no_window_and_far_jobs_take_nothing_from_it(tmp_path):
    text = '[[task]]\nname = "t"\ncount = 2\nperiod = "1ms"\ncpu = "1ms"\nkernels = ["1ms"]'
    path = tmp_path / "trace.bin"
    simulate(parse_taskset(text, ["platform.cpus=2"]), duration_ns=2000 * MS, trace=path)
    trace = read_trace(path)
    (window,) = cut_windows(trace, [Wish(995 * MS, 1000 * MS, 1005 * MS, 200)])
    assert not window.narrowed
    for kind in (SpanKind.JOB, SpanKind.TOKEN_HOLD, SpanKind.WORK):
        within = [(a, b) for a, b in spans_of(trace, kind) if b >= 995 * MS and a <= 1005 * MS]
        assert len(within) >= 10
        assert sorted(of_kind(window.spans, kind)[["start_ns", "end_ns"]].tolist()) == within
