# SPDX-License-Identifier: MIT
"""One thread's jobs and events, from its schedule records. Times are still the kernel's."""

from dataclasses import dataclass

import numpy as np

from rtgpu_analysis.litmus.layout import Sched
from rtgpu_analysis.litmus.threads import Thread
from rtgpu_analysis.trace.model import (
    EVENT,
    JOB,
    NO_DISTANCE,
    NO_TIME,
    NONE,
    EventType,
    Ints,
    Mask,
    Outcome,
    Records,
    select,
)

_CLOCK_SKEW_NS = 50_000


@dataclass(frozen=True)
class ThreadJobs:
    jobs: Records  # by number
    lost: int  # known only by a gap in the numbers, or by one of their two records
    forced: int  # ended by their budget
    early: int  # finished before their nominal release
    left_overdue: bool  # it was running, past its deadline, when it left real-time mode


def last_of_each_job(records: Records) -> Records:
    """By job number."""
    _, from_end = np.unique(records["job"][::-1], return_index=True)
    return records.take(len(records) - 1 - from_end)


def look_up(numbers: Ints, records: Records) -> tuple[Ints, Mask]:
    """Where each record's job is among the ascending `numbers`, and whether it is there."""
    at = np.searchsorted(numbers, records["job"])
    return at, np.append(numbers, -1)[at] == records["job"]


def _switches(thread: Thread) -> Records:
    kinds = (Sched.SWITCH_TO, Sched.SWITCH_AWAY, Sched.COMPLETION)
    return select(thread.records, np.isin(thread.records["type"], kinds))


def _add_time_on_cpus(jobs: Records, switches: Records) -> None:
    """A job has a CPU from each SWITCH_TO until the thread's next switch or completion."""
    arrivals, following = switches[:-1], switches[1:]
    at, known = look_up(jobs["job"], arrivals)
    known &= arrivals["type"] == Sched.SWITCH_TO
    np.minimum.at(jobs["start_ns"], at[known], arrivals["time_ns"][known])
    known &= (following["type"] != Sched.SWITCH_TO) & (following["job"] == arrivals["job"])
    np.add.at(jobs["cpu_ns"], at[known], (following["time_ns"] - arrivals["time_ns"])[known])


def _without_exit(thread: Thread, completions: Records, is_old: bool) -> tuple[Records, Records]:
    """Leaving real-time mode is recorded as a forced completion that no further job follows."""
    last = completions[-1:]
    if len(last) and (is_old or last["value"][0] & 1):
        scheduled = thread.records["job"][thread.records["type"] <= Sched.RESUME]
        if scheduled.max() == last["job"][0]:
            return completions[:-1], last
    return completions, completions[:0]


def _left_overdue(thread: Thread, exits: Records, releases: Records) -> bool:
    """A process may sleep long in its exit, so the job counts only until it last blocked."""
    if not len(exits) or not len(releases) or releases["job"][-1] != exits["job"][0]:
        return False
    own = select(thread.records, thread.records["job"] == exits["job"][0])
    sleeps = select(own, np.isin(own["type"], (Sched.BLOCK, Sched.RESUME)))[-1:]
    last = sleeps if (sleeps["type"] == Sched.BLOCK).any() else exits
    return bool(last["time_ns"][0] > releases["value"][-1])


def _count_lost(thread: Thread, jobs: Records, exits: Records, start_ns: int) -> int:
    """Between the first release and the last job, every number should have finished."""
    counted = select(jobs, jobs["release_ns"] >= start_ns)
    if not len(counted):
        return 0
    kind = thread.records["type"]
    last = int(thread.records["job"][kind <= Sched.RESUME].max())
    finished = counted["outcome"] == Outcome.FINISHED
    last_is_open = (
        bool(len(exits)) or not ((thread.records["job"] == last) & (kind == Sched.COMPLETION)).any()
    )
    return max(last + 1 - int(counted["job"][0]) - int(finished.sum()) - last_is_open, 0)


def jobs_of(thread: Thread, start_ns: int, is_old: bool) -> ThreadJobs:
    # A common release moves the release of the job that waits for it, so the last record counts.
    releases = last_of_each_job(thread.of_type(Sched.RELEASE))
    completions, exits = _without_exit(
        thread, last_of_each_job(thread.of_type(Sched.COMPLETION)), is_old
    )
    jobs = np.zeros(len(releases), JOB)
    jobs["gpu"], jobs["distance"], jobs["outcome"] = NONE, NO_DISTANCE, Outcome.UNFINISHED
    jobs["job"], jobs["release_ns"] = releases["job"], releases["time_ns"]
    jobs["deadline_ns"] = np.clip(releases["value"], 0, 2**61)

    at, known = look_up(jobs["job"], completions)
    at, completions = at[known], select(completions, known)
    jobs["outcome"][at] = Outcome.FINISHED
    jobs["finish_ns"][at] = jobs["start_ns"][at] = completions["time_ns"]
    _add_time_on_cpus(jobs, _switches(thread))
    eligible_ns = np.maximum(jobs["release_ns"], np.append(0, jobs["finish_ns"])[:-1])
    unseen = jobs["start_ns"] == jobs["finish_ns"]
    jobs["start_ns"][unseen] = np.minimum(eligible_ns, jobs["finish_ns"])[unseen]

    # Older kernels leave noise where the CPU time and the forced bit are now.
    used_ns = completions["value"] >> 1
    room_ns = (jobs["finish_ns"] - np.minimum(jobs["release_ns"], jobs["start_ns"]))[at]
    plausible = (used_ns > 0) & (used_ns <= room_ns + _CLOCK_SKEW_NS)
    trusted = not is_old and plausible.sum() >= 0.98 * len(plausible)
    if trusted:
        jobs["cpu_ns"][at[plausible]] = used_ns[plausible]

    finished = jobs["outcome"] == Outcome.FINISHED
    lost = _count_lost(thread, jobs, exits, start_ns)
    early = finished & (jobs["finish_ns"] < jobs["release_ns"])
    jobs["release_ns"][early] = jobs["start_ns"][early]
    jobs["start_ns"][~finished] = jobs["finish_ns"][~finished] = NO_TIME
    last = thread.records["job"][thread.records["type"] <= Sched.RESUME].max(initial=0)
    under_way = (jobs["job"] == last) & (not len(exits))
    return ThreadJobs(
        jobs=select(jobs, finished | under_way),
        lost=lost,
        forced=int((completions["value"] & 1).sum()) if trusted else 0,
        early=int(early.sum()),
        left_overdue=_left_overdue(thread, exits, releases),
    )


def events_of(thread: Thread) -> Records:
    """In a trace that sees context switches, a preemption is a suspension too."""
    switches = _switches(thread)
    events = np.zeros(len(switches), EVENT)
    for column in ("time_ns", "job", "cpu"):
        events[column] = switches[column]
    events["other"] = events["gpu"] = events["engine"] = NONE
    events["type"] = EventType.SUSPEND
    events["type"][switches["type"] == Sched.COMPLETION] = EventType.JOB_FINISH
    arrivals = np.flatnonzero(switches["type"] == Sched.SWITCH_TO)
    events["type"][arrivals] = EventType.RESUME
    _, first = np.unique(switches["job"][arrivals], return_index=True)
    events["type"][arrivals[first]] = EventType.JOB_START
    return events
