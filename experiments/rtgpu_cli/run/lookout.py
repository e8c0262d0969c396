# SPDX-License-Identifier: MIT
"""Notes what no trace can show: tasks that are stopped or keep their locks, and throttling.

It looks from outside, as `rtgpu top` does, so a task that is stopped inside the state mutex cannot
block it. What it finds goes to run.json at once, in case the runner is killed.
"""

import contextlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import rtgpu
from rtgpu.snapshot import Health, Locks, Place, Snapshot, TaskSnapshot, Watch
from rtgpu_analysis.errors import Error
from rtgpu_analysis.results.run_info import note_incidents
from rtgpu_analysis.results.summary import Incidents, Stall
from rtgpu_cli import throttling
from rtgpu_cli.holders import LONG_HOLD_NS, engine_kinds, holds_too_long

_SHORTEST_GAP_NS = 240_000_000
_GAP_PER_COST = 50  # so that it takes at most 2% of a CPU, however many tasks there are
_AT_WORK = (rtgpu.TaskState.STARTED, rtgpu.TaskState.READY)


def _is_suspect(task: TaskSnapshot, seen: Snapshot) -> bool:
    age_ns = seen.time_ns - (task.release_ns or seen.time_ns)
    return task.health is Health.STOPPED or age_ns >= max(LONG_HOLD_NS, task.deadline_ns)


def _severity(stall: Stall) -> tuple[bool, bool, int]:
    return stall.in_state_mutex, stall.gpu is not None, stall.duration_ns


class Sightings:
    """Tasks' ids, as of the latest look. Without a Lookout there are never any."""

    def __init__(self) -> None:
        self.at_work: set[int] = set()
        self.in_job: set[int] = set()
        self.stalled: set[int] = set()

    def look(self) -> None:
        pass


class Lookout(Sightings):
    def __init__(self, info: rtgpu.DomainInfo, folder: Path) -> None:
        super().__init__()
        self._info, self._folder, self._kinds = info, folder, engine_kinds(info)
        self._open = contextlib.ExitStack()
        self._kernel_watch: Watch | None = None
        self._due_ns = self._meter_due_ns = 0
        self._stopped_since_ns: dict[int, int] = {}
        self._stalls: dict[tuple[int, bool], Stall] = {}  # a task's worst stop, and longest hold
        self._saved = Incidents()
        self._meter = None
        is_fifo = info.backend is rtgpu.Backend.POSIX and info.cpu_priorities_enforced
        if is_fifo and (limits := throttling.limits()):
            self._meter = throttling.Meter(limits[0], [c for cpus in info.clusters for c in cpus])

    def __enter__(self) -> Self:
        self._watch = self._open.enter_context(Watch(self._info.name))
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()

    def look(self) -> None:
        """If a look is due. It never fails a run: finish() says if run.json cannot be written."""
        if rtgpu.now_ns() < self._due_ns:
            return
        began_ns = time.thread_time_ns()
        with contextlib.suppress(rtgpu.LibraryError, Error):
            seen = self._snapshot()
            self._note(seen)
            self._measure(seen)
            self._save(())
        cost_ns = time.thread_time_ns() - began_ns
        self._due_ns = rtgpu.now_ns() + max(_SHORTEST_GAP_NS, _GAP_PER_COST * cost_ns)

    def finish(self, hung: Iterable[str]) -> None:
        self._save(tuple(hung))

    def _snapshot(self) -> Snapshot:
        """Where reading the kernel's locks delays the tasks, it waits until one is in trouble."""
        seen = self._watch.snapshot()
        is_hidden = any(cluster.locks is Locks.IN_KERNEL for cluster in seen.clusters)
        if is_hidden and any(_is_suspect(task, seen) for task in seen.tasks):
            with contextlib.suppress(rtgpu.LibraryError):  # it needs CAP_SYS_NICE
                if self._kernel_watch is None:
                    watch = Watch(self._info.name, ask_kernel=True)
                    self._kernel_watch = self._open.enter_context(watch)
                return self._kernel_watch.snapshot()
        return seen

    def _stalls_in(self, seen: Snapshot) -> Iterator[tuple[int, Stall]]:
        in_mutex = {c.mutex_tid for c in seen.clusters if c.mutex_health is Health.STOPPED}
        for task in seen.tasks:
            stopped = task.health is Health.STOPPED
            if stopped or (task.health is Health.GOOD and holds_too_long(task)):
                since_ns = self._stopped_since_ns.get(task.id, seen.time_ns - task.held_ns)
                stall = Stall(
                    task=task.name,
                    stopped=stopped,
                    gpu=task.gpu if task.place is Place.HOLDER else None,
                    engines=tuple(self._kinds.get(engine, "an engine") for engine in task.owns),
                    in_state_mutex=task.tid in in_mutex,
                    start_ns=max(since_ns - (seen.start_ns or since_ns), 0),
                    duration_ns=seen.time_ns - since_ns,
                )
                yield task.id, stall

    def _note(self, seen: Snapshot) -> None:
        alive = [task for task in seen.tasks if task.health is not Health.DEAD]
        self.at_work = {task.id for task in alive if task.state in _AT_WORK}
        self.in_job = {task.id for task in alive if task.release_ns}
        self._stopped_since_ns = {
            task.id: self._stopped_since_ns.get(task.id, seen.time_ns)
            for task in alive
            if task.health is Health.STOPPED
        }
        self.stalled = set()
        for task_id, stall in self._stalls_in(seen):
            self.stalled.add(task_id)
            key = task_id, stall.stopped
            self._stalls[key] = max(self._stalls.get(key, stall), stall, key=_severity)

    def _measure(self, seen: Snapshot) -> None:
        if self._meter and seen.time_ns >= self._meter_due_ns:
            self._meter_due_ns = seen.time_ns + max(self._meter.limit.period_ns, 10**9)
            self._meter.sample((t.tid for t in seen.tasks if t.id in self.at_work), rtgpu.now_ns())

    def _save(self, hung: tuple[str, ...]) -> None:
        incidents = Incidents(
            stalls=tuple(sorted(self._stalls.values(), key=_severity, reverse=True)),
            hung=hung,
            throttling=self._meter.found() if self._meter else None,
        )
        if incidents != self._saved:
            note_incidents(self._folder, incidents)
            self._saved = incidents
