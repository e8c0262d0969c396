# SPDX-License-Identifier: MIT
"""Pairs events into spans: who ran, waited, held or worked, where, from when until when."""

from collections.abc import Iterator
from enum import IntEnum
from heapq import heappop, heappush

import numpy as np

from rtgpu_analysis.trace.model import (
    EVENT,
    NONE,
    EventType,
    Ints,
    Mask,
    Records,
    Trace,
    join,
    select,
    sorted_by_task,
)


class SpanKind(IntEnum):
    CPU = 0
    JOB = 1
    TOKEN_WAIT = 2
    TOKEN_HOLD = 3
    ENGINE_WAIT = 4
    ENGINE_HOLD = 5
    WORK = 6
    # These have no length.
    PRIORITY = 7
    DONATE = 8
    DEATH = 9


# The event that opened the span, with its kind in place of its type, and its end.
SPAN = np.dtype(
    [
        ("start_ns", "<i8"),
        ("end_ns", "<i8"),
        ("kind", "u1"),
        *((name, EVENT[name]) for name in EVENT.names or () if name not in ("time_ns", "type")),
    ],
    align=True,
)

_E = EventType
_PAIRS = {
    SpanKind.JOB: (_E.JOB_START, (_E.JOB_FINISH,)),
    SpanKind.TOKEN_WAIT: (_E.TOKEN_WAIT, (_E.TOKEN_GRANT, _E.TOKEN_ABORT)),
    SpanKind.TOKEN_HOLD: (_E.TOKEN_GRANT, (_E.TOKEN_RELEASE,)),
    SpanKind.ENGINE_WAIT: (_E.ENGINE_WAIT, (_E.ENGINE_GRANT, _E.ENGINE_ABORT)),
    SpanKind.ENGINE_HOLD: (_E.ENGINE_GRANT, (_E.ENGINE_RELEASE,)),
    SpanKind.WORK: (_E.SUBMIT, (_E.COMPLETE,)),
}
_INSTANTS = {SpanKind.PRIORITY: _E.PRIORITY, SpanKind.DONATE: _E.DONATE, SpanKind.DEATH: _E.DEATH}
ON_AN_ENGINE = (SpanKind.ENGINE_WAIT, SpanKind.ENGINE_HOLD, SpanKind.WORK)


def _spans(kind: SpanKind, openers: Records, end_ns: Ints) -> Records:
    spans = np.empty(len(openers), SPAN)
    spans["start_ns"], spans["end_ns"], spans["kind"] = openers["time_ns"], end_ns, kind
    for name in (SPAN.names or ())[3:]:
        spans[name] = openers[name]
    forward = end_ns >= openers["time_ns"]
    return spans if forward.all() else select(spans, forward)


def _differs_from_previous(values: Ints) -> Mask:
    return np.concatenate(([True], values[1:] != values[:-1]))[: len(values)]


def _pair(kind: SpanKind, events: Records) -> tuple[Records, Records]:
    """Returns the spans, and the openers that nothing has closed yet.

    Within one job and engine, the first opened is the first closed. A closer that finds nothing
    open is ignored: a grant without a wait, or one whose opener was lost.
    """
    key = events["task"].astype(np.int64) << 48 | events["job"]
    if kind in ON_AN_ENGINE:
        key |= events["engine"].astype(np.int64) << 32
    order = np.argsort(key, kind="stable")
    opens = (events["type"] == _PAIRS[kind][0])[order]
    first = _differs_from_previous(key[order])
    group = np.cumsum(first) - 1

    # Within a group, a closer finds nothing open just when the balance reaches a new low below 0.
    # Each group is shifted beneath the one before, so that one running minimum serves them all.
    step = np.where(opens, 1, -1)
    total = np.cumsum(step)
    floor = -group * (len(events) + 1)
    balance = total - (total - step)[first][group] + floor
    lowest = np.minimum(np.minimum.accumulate(np.concatenate(([0], balance)))[:-1], floor)
    closers = np.flatnonzero(~opens & (balance >= lowest))

    opened = np.cumsum(opens)
    rank = opened - (opened - opens)[first][group]
    closed = opens & (rank <= np.bincount(group[closers], minlength=len(events))[group])
    spans = _spans(kind, events.take(order[closed]), events["time_ns"][order[closers]])
    return spans, events.take(order[opens & ~closed])


def _pair_on_cpus(events: Records) -> tuple[Records, Records]:
    """Returns the spans, and a RESUME for each task that is on a CPU after its last event.

    A task runs from JOB_START or RESUME until SUSPEND or JOB_FINISH, on the CPU where it was last
    seen. `events` is sorted by task.
    """
    kind = events["type"].copy()
    starts = (kind == _E.JOB_START) | (kind == _E.RESUME)
    stops = (kind == _E.SUSPEND) | (kind == _E.JOB_FINISH) | (kind == _E.DEATH)
    switches = starts | stops | _differs_from_previous(events["task"])
    running = starts[np.maximum.accumulate(np.where(switches, np.arange(len(events)), 0))]
    at = np.flatnonzero(switches | (running & _differs_from_previous(events["cpu"])))
    marks, running = events.take(at), running[at]

    has_next = ~np.roll(_differs_from_previous(marks["task"]), -1)
    ended = np.roll(marks["type"] == _E.DEATH, -1) | (marks["job"] == np.roll(marks["job"], -1))
    whole = np.flatnonzero(running & has_next & ended)
    still_running = select(marks, running & ~has_next)
    still_running["type"] = _E.RESUME
    return _spans(SpanKind.CPU, marks.take(whole), marks["time_ns"][whole + 1]), still_running


def walk_spans(trace: Trace) -> Iterator[Records]:
    """All spans, in batches and in no order.

    What is open when a task dies ends there. What is open at the end of the trace ends there if
    it belongs to the task's last job; else its end was lost, and it is left out.
    """
    unclosed = {kind: np.empty(0, EVENT) for kind in (SpanKind.CPU, *_PAIRS)}
    last_job = np.zeros(len(trace.tasks), np.uint32)
    gone_ns = np.full(len(trace.tasks), trace.end_ns)
    for batch in trace.events():
        events = sorted_by_task(batch)
        types = events["type"].copy()
        alive = types != _E.DEATH
        last_job[events["task"][alive]] = events["job"][alive]
        gone_ns[events["task"][~alive]] = events["time_ns"][~alive]

        with_earlier = sorted_by_task(join((unclosed[SpanKind.CPU], events), EVENT))
        spans, unclosed[SpanKind.CPU] = _pair_on_cpus(with_earlier)
        yield spans
        for kind, (opener, closers) in _PAIRS.items():
            ends = select(events, np.isin(types, (opener, *closers), kind="sort"))
            spans, rest = _pair(kind, join((unclosed[kind], ends), EVENT))
            unclosed[kind] = select(rest, rest["job"] == last_job[rest["task"]])
            yield spans
        for kind, event_type in _INSTANTS.items():
            instants = select(events, types == event_type)
            yield _spans(kind, instants, instants["time_ns"])

    # Once records were lost, a last event may only be the last that was kept.
    if not trace.events_lost:
        for kind, rest in unclosed.items():
            yield _spans(kind, rest, gone_ns[rest["task"]])


def of_kind(spans: Records, *kinds: SpanKind) -> Records:
    return select(spans, np.isin(spans["kind"], kinds))


def resolve_preemptions(spans: Records) -> Records:
    """Makes the CPU spans of each CPU disjoint: where two overlap, the later arrival preempts."""
    spans = select(spans, (spans["cpu"] != NONE) & (spans["end_ns"] > spans["start_ns"]))
    spans = spans.take(np.lexsort((spans["start_ns"], spans["cpu"])))
    starts, ends, cpus = (spans[name].tolist() for name in ("start_ns", "end_ns", "cpu"))
    pieces: list[tuple[int, int, int]] = []
    arrived: list[int] = []
    for index, now_ns in enumerate(starts):
        arrived.append(index)
        is_last = index + 1 == len(starts) or cpus[index + 1] != cpus[index]
        next_arrival_ns = 2**63 if is_last else starts[index + 1]
        while arrived and now_ns < next_arrival_ns:
            until_ns = min(ends[arrived[-1]], next_arrival_ns)
            if until_ns > now_ns:
                pieces.append((arrived[-1], now_ns, until_ns))
                now_ns = until_ns
            if ends[arrived[-1]] <= now_ns:
                arrived.pop()

    origin, start_ns, end_ns = np.array(pieces, np.int64).reshape(-1, 3).T
    resolved = spans.take(origin)
    resolved["start_ns"], resolved["end_ns"] = start_ns, end_ns
    return resolved


def lanes_of(spans: Records) -> Ints:
    """Numbers lanes from 0, as few as will do, so that the spans of one lane do not overlap."""
    lanes = np.zeros(len(spans), np.int64)
    starts, ends = spans["start_ns"].tolist(), spans["end_ns"].tolist()
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for index in np.argsort(spans["start_ns"], kind="stable").tolist():
        while busy and busy[0][0] <= starts[index]:
            heappush(free, heappop(busy)[1])
        lanes[index] = lane = heappop(free) if free else len(busy)
        heappush(busy, (ends[index], lane))
    return lanes
