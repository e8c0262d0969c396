# SPDX-License-Identifier: MIT
"""How often each phase of each rt-app thread runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from rtgpu_analysis.importers.draft import Draft
from rtgpu_analysis.importers.rt_app_threads import Phase, Thread, ThreadReader
from rtgpu_analysis.taskset.values import shown


@dataclass(frozen=True)
class Job:
    """One pass through a phase."""

    phase: Phase
    cpu_ns: int
    period_ns: int
    reason: str | None = None  # for the period, unless it is simply a timer's
    lead_in: tuple[Phase, ...] = ()  # the phases without a pace whose work it includes

    @property
    def weight(self) -> tuple[Fraction, int]:
        return Fraction(self.cpu_ns, self.period_ns), self.cpu_ns


class _Waker(NamedTuple):
    gap_ns: int
    instances: int


def _self_paced(phase: Phase, reader: ThreadReader) -> Job | None:
    if phase.timers:
        reason = "a job is one pass through all its timer events" if phase.timers[1:] else None
        return Job(phase, phase.run_ns, phase.timer_ns, reason)
    if period_ns := reader.time_ns(phase.settings.get("dl-period")):
        runtime_ns = reader.time_ns(phase.settings.get("dl-runtime"))
        pauses = phase.yields or phase.sleep_ns or phase.waits
        if runtime_ns and not (pauses and phase.run_ns):
            return Job(phase, runtime_ns, period_ns, "no timer, so dl-runtime in each dl-period")
        return Job(phase, phase.run_ns, period_ns, "no timer, so the period is dl-period")
    if phase.sleep_ns and not phase.waits:
        reason = "no timer, so the period is the run and sleep events summed"
        return Job(phase, phase.run_ns, phase.run_ns + phase.sleep_ns, reason)
    return None


def _with_lead_ins(jobs: list[Job], thread: Thread) -> list[Job]:
    """Phases that never pause are part of the next timer's pass, if they fit its period."""
    if not jobs or thread.loops == 1 or thread.phases[-1].loops == -1:
        return jobs  # they run once, to set up
    by_phase = {id(job.phase): job for job in jobs}
    start = 1 + [*map(id, thread.phases)].index(id(jobs[-1].phase))
    lead_in: list[Phase] = []
    for phase in thread.phases[start:] + thread.phases[:start]:
        job = by_phase.get(id(phase))
        if job is None:
            lead_in.append(phase)
            continue
        cpu_ns = job.cpu_ns + sum(each.run_ns * each.loops for each in lead_in)
        if phase.timers and cpu_ns <= job.period_ns and not any(each.waits for each in lead_in):
            by_phase[id(phase)] = replace(job, cpu_ns=cpu_ns, lead_in=tuple(lead_in))
        lead_in = []
    return [*by_phase.values()]


def _wake_gaps_ns(jobs: Sequence[Job]) -> dict[str, int]:
    """The shortest time between the passes in which a thread wakes each thing."""
    round_ns = sum(job.period_ns * abs(job.phase.loops) for job in jobs)
    wakers = defaultdict(list)
    for job in jobs:
        for target in job.phase.wakes:
            wakers[target].append(job)
    return {
        target: round_ns
        if len(some) == 1 and some[0].phase.loops == 1
        else min(job.period_ns for job in some)
        for target, some in wakers.items()
    }


def _pace_ns(wakers: Mapping[str, _Waker], is_barrier: bool) -> int:
    """Wakers add up, but a barrier waits for the slowest."""
    if is_barrier:
        return max(waker.gap_ns for waker in wakers.values())
    return max(int(1 / sum(Fraction(w.instances, w.gap_ns) for w in wakers.values())), 1)


def _woken(phase: Phase, wakers_of: Mapping[str, Mapping[str, _Waker]]) -> Job | None:
    """A pass needs everything that it waits on."""
    paces = [
        (_pace_ns(some, is_barrier), [*some])
        for target, is_barrier in phase.waits.items()
        if (some := wakers_of.get(target))
    ]
    if not paces:
        return None
    period_ns, wakers = max(paces)
    names = " and ".join(map(shown, wakers[:3])) + (" and others" if wakers[3:] else "")
    return Job(
        phase, phase.run_ns, period_ns, f"no timer, so the period is how often {names} wakes it"
    )


def jobs_of(threads: Sequence[Thread], draft: Draft) -> dict[str, list[Job]]:
    """By thread. A pace spreads from the threads that have their own along chains of wake-ups."""
    jobs = {}
    for thread in threads:
        reader = ThreadReader(draft, thread.name)
        own = [job for p in thread.phases if (job := _self_paced(p, reader))]
        jobs[thread.name] = _with_lead_ins(own, thread)
    wakers_of: dict[str, dict[str, _Waker]] = defaultdict(dict)  # by what is woken, then by name
    waiters: dict[str, set[int]] = defaultdict(set)  # places in `threads`, by what they wait on
    for place, thread in enumerate(threads):
        for phase in thread.phases:
            for target in phase.waits:
                waiters[target].add(place)
    newly_paced = [thread for thread in threads if jobs[thread.name]]
    while newly_paced:
        woken: set[int] = set()
        for thread in newly_paced:
            for target, gap_ns in _wake_gaps_ns(jobs[thread.name]).items():
                wakers_of[target][thread.name] = _Waker(gap_ns, thread.instances)
                woken.update(waiters.pop(target, ()))
        newly_paced = [threads[place] for place in sorted(woken) if not jobs[threads[place].name]]
        for thread in newly_paced:
            jobs[thread.name] = [job for p in thread.phases if (job := _woken(p, wakers_of))]
    return jobs
