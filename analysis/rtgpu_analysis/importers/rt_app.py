# SPDX-License-Identifier: MIT
"""rt-app's JSON: each thread becomes a task that does its heaviest phase for ever."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

from rtgpu_analysis.importers import lenient_json
from rtgpu_analysis.importers.draft import Draft, Entry
from rtgpu_analysis.importers.lenient_json import Member, Object
from rtgpu_analysis.importers.rt_app_pace import Job, jobs_of
from rtgpu_analysis.importers.rt_app_threads import Phase, Thread, ThreadReader
from rtgpu_analysis.taskset import values
from rtgpu_analysis.taskset.model import MAX_TASKS
from rtgpu_analysis.taskset.values import shown
from rtgpu_analysis.units import format_time

_START = re.compile(lenient_json.BLANK + r"(?:\{|\[\s*\{)")
_NICE_POLICIES = ("SCHED_OTHER", "SCHED_BATCH")


def recognises(text: str) -> bool:
    return bool(_START.match(text))


def read(text: str, draft: Draft) -> None:
    document = lenient_json.parse(text, draft)
    if not isinstance(document, Object) or not any(part.key == "tasks" for part in document):
        raise draft.error(1, 'this JSON is not rt-app\'s; its top object needs a "tasks" object')
    members: list[Member] = []
    policy = "SCHED_OTHER"
    for part in document:
        if part.key not in ("tasks", "global"):
            draft.dropped.add(f"the top-level key {shown(part.key)}")
        elif not isinstance(part.value, Object):
            raise draft.error(part.line, f"{part.key} must be an object; write {{ ... }}")
        elif part.key == "tasks":
            members += part.value
        else:
            policy = _read_global(part.value, draft) or policy

    threads = [*_threads(members, draft)]
    jobs = jobs_of(threads, draft)
    for thread in threads:
        draft.add(_entry(thread, jobs[thread.name], policy, draft))
    _note_shared_timers(threads, draft)


def _read_global(members: Object, draft: Draft) -> str | None:
    """Returns the default policy."""
    policy = None
    for key, value, _ in members:
        if key == "default_policy":
            policy = str(value)
        elif key == "duration" and isinstance(value, int | float) and value > 0:
            draft.dropped.add(f"the duration; give run or simulate --duration {shown(value)}s")
        else:
            draft.dropped.add("global settings of rt-app itself", shown(key))
    return policy


def _threads(members: Sequence[Member], draft: Draft) -> Iterator[Thread]:
    if len(members) > MAX_TASKS:
        raise draft.error(members[MAX_TASKS].line, f"the limit is {MAX_TASKS} tasks; remove some")
    seen: Counter[str] = Counter()
    for member in members:
        name = str(draft.value(member.line, "a thread's name", "name", member.key))
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name}.{seen[name]}"
            draft.assumed.add("a repeated thread name is one more thread, renamed", shown(name))
        thread = ThreadReader(draft, name).thread(member)
        thread.phases = [*_reached(thread, draft)]
        if thread.instances and thread.loops and thread.phases:
            yield thread
        else:
            draft.dropped.add("the thread, as it has no instance, loop or phase", shown(name))


def _reached(thread: Thread, draft: Draft) -> Iterator[Phase]:
    is_stuck = False
    for phase in thread.phases:
        if is_stuck or not phase.loops:
            draft.dropped.add(f"phase {shown(phase.name)}, which never runs", shown(thread.name))
        else:
            is_stuck = phase.loops == -1
            yield phase


def _entry(thread: Thread, jobs: Sequence[Job], default_policy: str, draft: Draft) -> Entry:
    reader, who = ThreadReader(draft, thread.name), shown(thread.name)
    entry = Entry(thread.line, {"name": thread.name})
    if thread.instances > 1:
        entry.values["count"] = thread.instances
    if thread.delay_ns:
        entry.values["phase"] = format_time(thread.delay_ns)

    job = max(jobs, key=lambda job: job.weight, default=None)
    phase = job.phase if job else max(thread.phases, key=lambda phase: phase.run_ns)
    policy = str(phase.settings["policy"].value) if "policy" in phase.settings else default_policy
    entry.values["cpu"] = format_time(job.cpu_ns if job else phase.run_ns)
    if job:
        _make_periodic(entry, job, policy, reader, draft)
    else:
        _make_best_effort(entry, phase, policy, reader, draft)
    if (cpus := phase.settings.get("cpus")) and cpus.value != []:
        numbers = cpus.value if isinstance(cpus.value, list) else [cpus.value]
        listed = reader.read(cpus._replace(value=numbers), values.cpus)
        entry.affinity = frozenset(cast(tuple[int, ...], listed))

    _note_other_phases(thread, phase, jobs, draft)
    if thread.loops > 0 and thread.phases[-1].loops != -1:
        draft.dropped.add("the number of loops; a task goes on until the run ends", who)
    if phase.yields:
        draft.dropped.add("yield events", who)
    if any(each.wakes or each.waits for each in thread.phases):
        draft.dropped.add("the order that wake-ups impose; tasks are released independently", who)
    return entry


def _make_periodic(entry: Entry, job: Job, policy: str, reader: ThreadReader, draft: Draft) -> None:
    settings, who = job.phase.settings, shown(entry.values["name"])
    runtime_ns, period_ns, deadline_ns, old_deadline_ns = (
        reader.time_ns(settings.get(key))
        for key in ("dl-runtime", "dl-period", "dl-deadline", "deadline")
    )
    entry.values["period"] = format_time(job.period_ns)
    deadline_ns = deadline_ns or old_deadline_ns or period_ns
    if deadline_ns not in (0, job.period_ns):
        entry.values["deadline"] = format_time(deadline_ns)
    if runtime_ns:
        entry.values["budget"] = format_time(runtime_ns)
        draft.dropped.add(
            "throttling at dl-runtime; it is a budget whose overruns are counted", who
        )
    if period_ns not in (0, job.period_ns):
        draft.dropped.add("dl-period, which differs from the timer's period", who)
    if policy != "SCHED_DEADLINE":
        draft.dropped.add(f"the policy {shown(policy)}; tasks are scheduled by deadline", who)
        if any(key.startswith("dl-") for key in settings):
            draft.assumed.add("the dl- keys count, though the policy is not SCHED_DEADLINE", who)
    if "priority" in settings:
        draft.dropped.add("the priority", who)
    if job.phase.sleep_ns and (job.phase.timers or job.phase.waits or period_ns):
        draft.dropped.add("sleep events within a job", who)
    if job.reason:
        draft.assumed.add(f"{job.reason}, {format_time(job.period_ns)}", who)


def _make_best_effort(
    entry: Entry, phase: Phase, policy: str, reader: ThreadReader, draft: Draft
) -> None:
    who = shown(entry.values["name"])
    entry.values["best_effort"] = True
    draft.assumed.add(
        "nothing gives it a period, so it is best-effort and loops without pause", who
    )
    if policy not in _NICE_POLICIES:
        draft.dropped.add(f"the policy {shown(policy)} and any priority; it ranks last", who)
    elif nice := reader.integer(phase.settings.get("priority"), -20, 19, 0):
        entry.values["nice"] = nice
    if phase.sleep_ns:
        draft.dropped.add("sleep events within a job", who)
    for key in ("dl-runtime", "dl-deadline", "deadline"):
        if key in phase.settings:
            draft.dropped.add(f"{key}, for want of a period", who)


def _note_other_phases(thread: Thread, kept: Phase, jobs: Sequence[Job], draft: Draft) -> None:
    paced = {id(phase) for job in jobs for phase in (job.phase, *job.lead_in)}
    included = {id(phase) for job in jobs if job.phase is kept for phase in job.lead_in}
    lighter = []
    for phase in thread.phases:
        if phase is kept:
            continue
        if id(phase) in included:
            draft.assumed.add(
                f"phase {shown(phase.name)} has no timer, so it is part of {shown(kept.name)}",
                shown(thread.name),
            )
        elif jobs and id(phase) not in paced and phase.run_ns:
            draft.dropped.add(
                f"phase {shown(phase.name)}, which runs for {format_time(phase.run_ns)} with no "
                "period of its own",
                shown(thread.name),
            )
        else:
            lighter.append(shown(phase.name) + " again" * (phase.name == kept.name))
    if lighter:
        names = ", ".join(lighter[:8]) + (", ..." if lighter[8:] else "")
        draft.dropped.add(
            f"the other phases ({names}), as {shown(kept.name)} is heaviest", shown(thread.name)
        )


def _note_shared_timers(threads: Sequence[Thread], draft: Draft) -> None:
    """A timer is private only if its name begins with "unique"."""
    users: Counter[str] = Counter()
    for thread in threads:
        for name in dict.fromkeys(name for phase in thread.phases for name, _ in phase.timers):
            users[name] += thread.instances
    for name, count in users.items():
        if count > 1 and not name.startswith("unique"):
            draft.dropped.add(f"the sharing of timer {shown(name)}; each task has its full rate")
