# SPDX-License-Identifier: MIT
"""What an rt-app file says of each thread. Its times are microseconds; here they become ns."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar, cast

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.draft import Draft
from rtgpu_analysis.importers.lenient_json import Member, Object
from rtgpu_analysis.taskset import values
from rtgpu_analysis.taskset.model import MAX_TASKS

T = TypeVar("T")

# rt-app knows an event by how its key begins, so run, run0 and runtime are all CPU time.
_WAKES = ("resume", "signal", "broad", "sync", "barrier", "sem_post")
_WAITS = ("suspend", "wait", "sync", "barrier", "sem_wait")
_LOST_EVENTS = {
    **dict.fromkeys(("lock", "unlock"), "lock and unlock events; tasks share only GPUs"),
    **dict.fromkeys(("mem", "iorun"), "mem and iorun events, whose time the file does not give"),
    "fork": "fork events, and the threads that they would start",
}
_EVENTS = ("run", "sleep", "timer", "yield", *_WAKES, *_WAITS, *_LOST_EVENTS)
_EVENT = re.compile("|".join(_EVENTS))
_DEADLINE_KEYS = ("dl-runtime", "dl-period", "dl-deadline")
_PHASE_KEYS = ("loop", "cpus", "policy", "priority", *_DEADLINE_KEYS)
_OLD_KEYS = ("exec", "period", "deadline")  # from before rt-app had events
_THREAD_KEYS = (*_PHASE_KEYS, "instance", "delay", "phases", *_OLD_KEYS)
_LOST_KEYS = ("util_min", "util_max", "taskgroup", "nodes_membind", "resources", "lock_order")
_MOST_LOOPS = 2**63
_MOST_HINTS = 256  # each takes a search


@lru_cache(maxsize=_MOST_HINTS)
def _hint(key: str, known: tuple[str, ...]) -> str:
    cure = values.suggest(key, (*known, *_EVENTS))
    return f" ({cure})" if cure.endswith("?") else ""


def _microseconds(value: object) -> int:
    """As nanoseconds."""
    if type(value) is int and 0 <= value <= units.LARGEST // 1000:
        return value * 1000
    text = value if isinstance(value, str) else values.shown(value)
    if not text.strip().lstrip("-+")[-1:].isdigit():
        raise InputError(f"{values.shown(value)} must be a number of microseconds")
    return units.parse_time(f"{text}us")


@dataclass(slots=True)
class Phase:
    name: str
    settings: dict[str, Member]  # its own, over its thread's
    loops: int = 1
    run_ns: int = 0
    sleep_ns: int = 0
    yields: bool = False
    timers: list[tuple[str, int]] = field(default_factory=list)  # each use: name, period
    wakes: dict[str, None] = field(default_factory=dict)  # the names of what is waited on
    waits: dict[str, bool] = field(default_factory=dict)  # whether each needs every waker

    @property
    def timer_ns(self) -> int:
        """Each use moves its timer on by a period, so the slowest timer sets the pace."""
        totals: Counter[str] = Counter()
        for name, period_ns in self.timers:
            totals[name] += period_ns
        return max(totals.values(), default=0)


@dataclass
class Thread:
    name: str
    line: int
    instances: int
    loops: int  # -1 is for ever
    delay_ns: int
    phases: list[Phase]


class ThreadReader:
    def __init__(self, draft: Draft, name: str) -> None:
        self._draft, self._name = draft, name
        self._who = values.shown(name)

    def _what(self, member: Member) -> str:
        return f"thread {self._who}, {values.shown(member.key)}"

    def read(self, member: Member, reader: values.Reader[T]) -> T:
        try:
            return reader(member.value)
        except InputError as error:
            raise self._draft.error(member.line, f"{self._what(member)}: {error}") from None

    def integer(self, member: Member | None, least: int, most: int, default: int) -> int:
        return self.read(member, values.integer(least, most)) if member else default

    def time_ns(self, member: Member | None) -> int:
        return self.read(member, _microseconds) if member else 0

    def _members(self, member: Member) -> Object:
        if not isinstance(member.value, Object):
            raise self._draft.error(
                member.line, f"{self._what(member)}: must be an object; write {{ ... }}"
            )
        return member.value

    def thread(self, member: Member) -> Thread:
        settings, events = self._split(self._members(member), _THREAD_KEYS)
        inherited = {key: value for key, value in settings.items() if key != "loop"}
        if "phases" in settings:
            if events:
                self._draft.dropped.add("events beside phases, which rt-app ignores", self._who)
            if "exec" in settings:
                self._draft.dropped.add("the key 'exec' beside phases", self._who)
            if "period" in settings:  # the old name
                inherited.setdefault("dl-period", settings["period"])
            phases = [self._phase(each, inherited) for each in self._members(settings["phases"])]
        else:
            phases = [self._with_events(Phase("", inherited), events)]
            phases[0].run_ns += self.time_ns(settings.get("exec"))
            if period_ns := self.time_ns(settings.get("period")):
                phases[0].timers.append(("unique period", period_ns))
        return Thread(
            self._name,
            member.line,
            instances=self.integer(settings.get("instance"), 0, MAX_TASKS, 1),
            loops=self.integer(settings.get("loop"), -1, _MOST_LOOPS, -1),
            delay_ns=self.time_ns(settings.get("delay")),
            phases=phases,
        )

    def _split(
        self, members: Object, known: tuple[str, ...]
    ) -> tuple[dict[str, Member], list[Member]]:
        """Settings by key, and events in order."""
        settings: dict[str, Member] = {}
        events = []
        for member in members:
            key = member.key
            if key in known:
                if key in settings:
                    self._draft.dropped.add(f"all but the last {key!r}, as in rt-app", self._who)
                settings[key] = member
            elif key in _LOST_KEYS or key in _THREAD_KEYS:
                self._draft.dropped.add(f"the key {key!r}", self._who)
            elif key.startswith(_EVENTS):
                events.append(member)
            else:
                hint = _hint(key, known) if len(self._draft.dropped) < _MOST_HINTS else ""
                self._draft.dropped.add(f"the unknown key {values.shown(key)}{hint}", self._who)
        return settings, events

    def _phase(self, member: Member, inherited: dict[str, Member]) -> Phase:
        settings, events = self._split(self._members(member), _PHASE_KEYS)
        loops = self.integer(settings.get("loop"), -1, _MOST_LOOPS, 1)
        return self._with_events(Phase(member.key, inherited | settings, loops), events)

    def _with_events(self, phase: Phase, events: Iterable[Member]) -> Phase:
        for event in events:
            kind = cast("re.Match[str]", _EVENT.match(event.key))[0]
            if kind == "run":
                phase.run_ns += self.time_ns(event)
            elif kind == "sleep":
                phase.sleep_ns += self.time_ns(event)
            elif kind == "timer":
                self._add_timer(phase, event)
            elif kind == "yield":
                phase.yields = True
            elif kind in _LOST_EVENTS:
                self._draft.dropped.add(_LOST_EVENTS[kind], self._who)
            else:
                target = self._target(event)
                if kind in _WAKES:
                    phase.wakes[target] = None
                if kind in _WAITS:
                    phase.waits[target] = kind == "barrier" or phase.waits.get(target, False)
        return phase

    def _target(self, event: Member) -> str:
        """A suspend that names nothing waits on the thread's own name."""
        target = event.value
        if isinstance(target, Object):
            target = next((member.value for member in target if member.key == "ref"), None)
        return str(target) if target else self._name

    def _add_timer(self, phase: Phase, event: Member) -> None:
        parts = {member.key: member for member in self._members(event)}
        if "period" not in parts:
            raise self._draft.error(
                event.line, f'{self._what(event)}: it has no period; add "period": 10000, say'
            )
        for key in parts:
            is_ours = key == "mode" and parts[key].value == "absolute"
            if key not in ("ref", "period") and not is_ours:
                self._draft.dropped.add(f"the timer's {values.shown(key)}", self._who)
        if period_ns := self.time_ns(parts["period"]):
            phase.timers.append(
                (str(parts["ref"].value) if "ref" in parts else "unique", period_ns)
            )
