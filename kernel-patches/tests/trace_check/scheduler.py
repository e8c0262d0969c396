# SPDX-License-Identifier: GPL-2.0-only
"""Clustered EDF: each cluster links its m highest effective priorities, and its CPUs follow."""

from collections import Counter
from dataclasses import dataclass, field

from trace_check.events import NO_RANK, Event, Flag, Priority, Source, Type, Unready, require


@dataclass
class Task:
    """A thread in policy 7."""

    pid: int
    cluster: int
    release_ns: int = 0
    deadline_ns: int = 0
    is_asleep: bool = False


@dataclass(frozen=True)
class Contender:
    cluster: int
    priority: Priority
    is_inherited: bool
    pinned_to: int | None

    @property
    def order(self) -> tuple[Priority, bool]:
        return self.priority, self.is_inherited


@dataclass
class Cpu:
    linked: int = 0
    running: int = 0
    behind_since_ns: int | None = None  # while it does not run what is linked to it


@dataclass
class Scheduler:
    cpus: list[Cpu]
    cluster_size: int
    follow_ns: int
    checks_inheritance: bool
    seen: Counter[str]
    tasks: dict[int, Task] = field(default_factory=dict)
    ready: dict[int, Contender] = field(default_factory=dict)
    ranks: dict[int, int] = field(default_factory=dict)
    inherited: dict[int, dict[int, Priority]] = field(default_factory=dict)  # by pid and source
    _unsettled: set[int] = field(default_factory=set)
    _last_cpu: dict[int, int] = field(default_factory=dict)

    def base(self, pid: int) -> Priority | None:
        task = self.tasks.get(pid)
        return Priority(True, task.deadline_ns, self.ranks.get(pid, NO_RANK), pid) if task else None

    def require_at_least(self, pid: int, priority: Priority, why: str) -> None:
        """If the task competes at all, then with this priority or a higher one."""
        if self.checks_inheritance and (contender := self.ready.get(pid)):
            require(
                contender.priority <= priority,
                f"{pid} is scheduled at {contender.priority}, below {priority}: {why}",
            )

    def on(self, event: Event) -> None:
        for number, cpu in enumerate(self.cpus):
            if cpu.behind_since_ns is not None:
                late_ns = event.time_ns - cpu.behind_since_ns
                require(
                    late_ns <= self.follow_ns,
                    f"CPU {number} has not followed its link to {cpu.linked} in {late_ns} ns",
                )
        match event.type:
            case Type.ADMIT:
                self.tasks[event.pid] = Task(event.pid, event.cluster)
            case Type.LEAVE:
                require(self.tasks.pop(event.pid, None), f"{event.pid} was never admitted")
            case Type.JOB:
                self._start_job(event)
            case Type.INHERIT:
                sources = self.inherited.setdefault(event.pid, {})
                sources.pop(event.c, None)
                sources.update({event.c: event.priority} if event.b else {})
            case Type.GPUSYNC_JOIN:
                self.ranks[event.pid] = event.a
            case Type.GPUSYNC_LEAVE:
                self.ranks.pop(event.pid, None)
            case Type.READY:
                self._compete(event)
            case Type.UNREADY:
                self._withdraw(event)
            case Type.LINK:
                self._link(event)
            case Type.SETTLED:
                self._settle(event.cluster)
            case Type.SWITCH:
                self._switch(event)

    def finish(self) -> None:
        require(not self._unsettled, f"clusters {self._unsettled} never decided what to run")
        for number, cpu in enumerate(self.cpus):
            require(cpu.linked == cpu.running, f"CPU {number} never followed its last link")

    def _cpus_of(self, cluster: int) -> dict[int, Cpu]:
        first = cluster * self.cluster_size
        require(first < len(self.cpus), f"there is no cluster {cluster}")
        return {number: self.cpus[number] for number in range(first, first + self.cluster_size)}

    def _start_job(self, event: Event) -> None:
        require(event.pid in self.tasks, f"{event.pid} has a job, but was never admitted")
        task = self.tasks[event.pid]
        task.deadline_ns, task.release_ns = event.signed_a, event.b

    def _compete(self, event: Event) -> None:
        pid = event.pid
        contender = Contender(
            event.cluster,
            event.priority,
            bool(event.flags & Flag.INHERITED),
            event.c if event.flags & Flag.PINNED else None,
        )
        before = self.ready.get(pid, contender)
        require(before.cluster == event.cluster, f"{pid} competes in two clusters")
        self.ready[pid] = contender
        self._unsettled.add(event.cluster)
        if task := self.tasks.get(pid):
            require(task.cluster == event.cluster, f"{pid} has left its cluster, {task.cluster}")
            task.is_asleep = False
        self._check_priority(pid)

    def _check_priority(self, pid: int) -> None:
        """It is the highest of its job's and those that it inherits."""
        contender, task = self.ready[pid], self.tasks.get(pid)
        priority, sources = contender.priority, self.inherited.get(pid, {})
        for source, due in sources.items():
            if task or source != Source.FMLP:  # the FMLP draws no thread into the class
                self.require_at_least(pid, due, "it inherits that")
        # A rank takes effect just before the record that tells of it.
        own = task and Priority(True, task.deadline_ns, priority.rank, pid)
        require(not own or priority <= own, f"{pid} is scheduled at {priority}, below its job")
        require(
            priority in sources.values() if contender.is_inherited else priority == own,
            f"{pid} is scheduled at {priority}, which is neither its own nor inherited",
        )

    def _withdraw(self, event: Event) -> None:
        require(self.ready.pop(event.pid, None), f"{event.pid} was not ready")
        self._unsettled.add(event.cluster)
        if task := self.tasks.get(event.pid):
            task.is_asleep = event.c == Unready.BLOCKED

    def _note_lag(self, cpu: Cpu, now_ns: int) -> None:
        if cpu.linked == cpu.running:
            cpu.behind_since_ns = None
        elif cpu.behind_since_ns is None:
            cpu.behind_since_ns = now_ns

    def _link(self, event: Event) -> None:
        require(event.c in self._cpus_of(event.cluster), f"CPU {event.c} is another cluster's")
        self.cpus[event.c].linked = event.pid
        self._unsettled.add(event.cluster)
        self._note_lag(self.cpus[event.c], event.time_ns)

    def _settle(self, cluster: int) -> None:
        cpus = self._cpus_of(cluster)
        waiting = {pid: each for pid, each in self.ready.items() if each.cluster == cluster}
        for number, cpu in cpus.items():
            if cpu.linked:
                require(
                    cpu.linked in waiting,
                    f"{cpu.linked} is linked twice, or is not ready in cluster {cluster}",
                )
                pinned_to = waiting.pop(cpu.linked).pinned_to
                require(pinned_to in (None, number), f"{cpu.linked} is pinned to CPU {pinned_to}")
        for pid, contender in waiting.items():
            for number, cpu in cpus.items():
                if contender.pinned_to in (None, number):
                    require(cpu.linked, f"CPU {number} is left idle while {pid} is ready")
                    require(
                        self.ready[cpu.linked].order <= contender.order,
                        f"{cpu.linked} is linked to CPU {number}, though {pid} outranks it",
                    )
        self.seen["contended decisions"] += bool(waiting)
        self._unsettled.discard(cluster)

    def _switch(self, event: Event) -> None:
        pid, number = event.pid, event.c
        require(number < len(self.cpus), f"there is no CPU {number}")
        cpu, cluster = self.cpus[number], number // self.cluster_size
        require(cluster not in self._unsettled, f"cluster {cluster} has not decided what to run")
        if event.flags & Flag.NP:
            require(
                pid in self.ready and self._last_cpu.get(pid) == number,
                f"{pid} cannot be non-preemptive here",
            )
            self.seen["delayed preemptions"] += pid != cpu.linked
        else:
            require(
                pid in (0, cpu.linked), f"CPU {number} runs {pid}, but is linked to {cpu.linked}"
            )
        if pid in self.tasks:
            self._check_priority(pid)
        if pid and pid != cpu.running:
            require(all(pid != other.running for other in self.cpus), f"{pid} runs on two CPUs")
            self.seen["preemptions"] += cpu.running in self.ready
            self.seen["migrations"] += self._last_cpu.get(pid, number) != number
            self._last_cpu[pid] = number
        cpu.running = pid
        self._note_lag(cpu, event.time_ns)
