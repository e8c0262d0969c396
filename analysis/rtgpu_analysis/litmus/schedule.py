# SPDX-License-Identifier: MIT
"""Reads a recording's schedule traces into the model that every report is drawn from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.litmus.jobs import ThreadJobs, events_of, jobs_of, last_of_each_job
from rtgpu_analysis.litmus.layout import Sched
from rtgpu_analysis.litmus.recording import Recording
from rtgpu_analysis.litmus.threads import Merged, Thread, merge
from rtgpu_analysis.trace.model import (
    EVENT,
    JOB,
    NO_GPU,
    NONE,
    Outcome,
    Platform,
    Records,
    Task,
    Trace,
    join,
    select,
)

_WRAP_NS = 2**32
_EVENTS_AT_ONCE = 2**18


def _names(threads: Sequence[Thread]) -> Iterator[str]:
    """The pid tells apart threads that have one name, or none."""
    sharers = Counter(thread.name for thread in threads)
    taken: Counter[str] = Counter()
    for thread in threads:
        name = thread.name
        if not name or sharers[name] > 1:
            name = f"{name or 'pid'}-{thread.pid}"
        taken[name] += 1
        yield name if taken[name] == 1 else f"{name} ({taken[name]})"


def _task(name: str, thread: Thread) -> Task:
    releases = last_of_each_job(thread.of_type(Sched.RELEASE))
    relative_ns = np.sort(np.clip(releases["value"], 0, 2**61) - releases["time_ns"])
    # The first gap may end at a common release.
    gaps_ns = np.diff(releases["time_ns"])[np.diff(releases["job"]) == 1]
    gaps_ns = gaps_ns[1:] if len(gaps_ns) > 1 else gaps_ns
    shortest_ns = int(gaps_ns[gaps_ns > 0].min()) if (gaps_ns > 0).any() else 0
    deadline_ns = int(relative_ns[len(relative_ns) // 2]) if len(releases) else 0

    period_ns, cost_ns = thread.period_ns or shortest_ns or deadline_ns, thread.cost_ns
    if shortest_ns >= _WRAP_NS and shortest_ns % _WRAP_NS == thread.period_ns:
        period_ns, cost_ns = shortest_ns, None  # the cost may have wrapped too
    period_ns = max(period_ns, 1)
    return Task(name, period_ns, max(deadline_ns or period_ns, 1), cost_ns=cost_ns or None)


def _walk_events(threads: Sequence[Thread], zero_ns: int) -> Iterator[Records]:
    pending: list[Records] = []
    for index, thread in enumerate(threads):
        events = events_of(thread)
        events["task"] = index
        events["time_ns"] -= zero_ns
        pending.append(events)
        if sum(map(len, pending)) >= _EVENTS_AT_ONCE or index == len(threads) - 1:
            events = join(pending, EVENT)
            pending.clear()
            yield from np.array_split(events, len(events) // _EVENTS_AT_ONCE + 1)


def _platform(recording: Recording, merged: Merged) -> Platform:
    host = recording.tag("host")
    return Platform(
        backend="litmus",
        device=NO_GPU,
        hardware=f"host {host}" if host else "unknown hardware",
        arbitration=NO_GPU,
        cpu_priorities_enforced=True,
        why_unenforced="",
        clusters=(merged.cpus,),
        gpus=0,
        partitions=1,
        engines=(),
        tokens_per_gpu=None,
        engine_order="",
        chunk_bytes=None,
        scheduler=recording.tag("scheduler"),
    )


def _warnings(merged: Merged, read: Sequence[ThreadJobs], jobs: Records) -> Iterator[str]:
    for count, sentence in (
        (merged.damaged, "Damaged records in the trace, which count as lost"),
        (
            int((jobs["release_ns"] < 0).sum()),
            "Jobs released before the common release, which count as warm-up",
        ),
        (sum(own.forced for own in read), "Jobs that count as finished when their budget ran out"),
        (
            sum(own.early for own in read),
            "Jobs that finished ahead of their release, and count as released when they started",
        ),
        (
            sum(own.left_overdue for own in read),
            "Tasks that left real-time mode within an overdue job, which is not counted",
        ),
    ):
        if count:
            yield f"{sentence}: {count:,}."
    if read and merged.start_ns is None:
        yield "The trace has no common release, so time 0 is its first release."


def _refuse_unusable(recording: Recording, threads: Sequence[Thread]) -> None:
    if len(threads) >= NONE:
        raise InputError(f"{recording.folder}: over {NONE - 1:,} tasks; record a shorter run")
    for kind, event in ((Sched.RELEASE, 503), (Sched.COMPLETION, 506)):
        seen = any((thread.records["type"] == kind).any() for thread in threads)
        if recording.schedules and not seen and not recording.overheads:
            raise InputError(
                f"{recording.folder}: the schedule traces have no {kind.name} record, and so no "
                f"whole job; record while real-time tasks run, with event {event} enabled"
            )


def read_schedule(recording: Recording) -> Trace:
    """A recording of overheads alone gives a trace without tasks."""
    merged = merge(recording.schedules)
    threads = [t for t in merged.threads if t.period_ns or len(t.of_type(Sched.RELEASE))]
    _refuse_unusable(recording, threads)
    firsts_ns = (t.of_type(Sched.RELEASE)["time_ns"].min(initial=merged.end_ns) for t in threads)
    zero_ns = int(min(firsts_ns, default=0)) if merged.start_ns is None else merged.start_ns

    read = [jobs_of(thread, zero_ns, merged.is_old) for thread in threads]
    for index, own in enumerate(read):
        own.jobs["task"] = index
    jobs = join((own.jobs for own in read), JOB)
    finished = jobs["outcome"] == Outcome.FINISHED
    lost = sum(own.lost for own in read)
    complete = set(recording.cut_off).isdisjoint(recording.schedules)
    # Where records are missing, a job without an end may have had one.
    whole = complete and not lost and not merged.damaged
    jobs = select(jobs, finished | (whole & (jobs["release_ns"] <= merged.end_ns)))
    finished = jobs["outcome"] == Outcome.FINISHED
    for column in ("release_ns", "deadline_ns"):
        jobs[column] -= zero_ns
    for column in ("start_ns", "finish_ns"):
        jobs[column][finished] -= zero_ns
    end_ns = max(merged.end_ns - zero_ns, 0)
    return Trace(
        platform=_platform(recording, merged),
        tasks=tuple(map(_task, _names(threads), threads)),
        jobs=jobs,
        events=partial(_walk_events, threads, zero_ns),
        duration_ns=end_ns,
        end_ns=end_ns,
        complete=complete,
        events_lost=merged.damaged,
        jobs_lost=lost,
        warnings=(*recording.warnings, *_warnings(merged, read, jobs)),
    )
