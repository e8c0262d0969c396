# SPDX-License-Identifier: MIT
"""Takes the tasks from their start, through the common release, to their exit.

This thread is not real-time, and the tasks may starve it. So nothing waits for it once they are
released, and it looks at their state again before it acts on any time limit.
"""

import math
import signal
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import rtgpu
from rtgpu_analysis.errors import RunError
from rtgpu_analysis.taskset import Task
from rtgpu_analysis.units import format_time
from rtgpu_cli.installed import describe_exit
from rtgpu_cli.run.lookout import Sightings
from rtgpu_cli.run.processes import Process, Processes
from rtgpu_cli.run.programs import Program
from rtgpu_cli.run.progress import ProgressBar
from rtgpu_cli.run.signals import Signals
from rtgpu_cli.terminal import counted

# Between the release call and time 0, every task has to wake and set its timer.
_LEAD_NS = 50_000_000
_LEAD_PER_TASK_NS = 500_000
# The last jobs get until their deadlines, within these limits.
_SHORTEST_DRAIN_S = 1.0
_LONGEST_DRAIN_S = 60.0
# Time to save files and exit. CUDA tears contexts down one at a time.
_GRACE_S = 5.0
_GRACE_PER_CONTEXT_S = 0.5
_NAMES_SHOWN = 5


def _readiness(program: Program) -> str:
    if program.is_unmodified:
        return "under the shim a task is ready at its first GPU work, or its first marker"
    return "a task is ready at its first lgpu_job_wait"


class Supervisor:
    def __init__(
        self,
        domain: rtgpu.Domain,
        tasks: Sequence[Task],
        processes: Processes,
        signals: Signals,
        lookout: Sightings | None = None,
    ) -> None:
        self._domain = domain
        self._tasks = tasks
        self._processes = processes
        self._signals = signals
        self._lookout = lookout or Sightings()
        self._running = processes.all

    def start(self, programs: Sequence[Program], logs: Path, timeout_ns: int) -> None:
        """Returns once every task is ready. The timeout runs from the latest one to get there."""
        total = len(self._tasks)
        with ProgressBar("Starting") as bar:
            for program in programs:
                self._signals.refuse_to_start()
                self._processes.start(program, self._domain.info.name, logs)
                bar.update(0, lambda: f"{len(self._processes.all)} started")

            waiting, limit_ns = list(range(total)), time.monotonic_ns() + timeout_ns
            while True:
                is_late = time.monotonic_ns() > limit_ns
                still = [task_id for task_id in waiting if not self._is_ready(task_id)]
                self._signals.refuse_to_start()
                self._refuse_early_exit()
                if not still:
                    return
                if len(still) < len(waiting):
                    limit_ns = time.monotonic_ns() + timeout_ns
                elif is_late:
                    raise self._never_ready(still, timeout_ns)
                waiting = still
                ready = total - len(waiting)
                bar.update(ready / total, partial("{} of {} ready".format, ready, total))
                self._signals.sleep(0.02)

    def _is_ready(self, task_id: int) -> bool:
        return self._domain.task_status(task_id).state is rtgpu.TaskState.READY

    def _refuse_early_exit(self) -> None:
        for process in self._processes.all:
            if process.has_exited():
                cure = "" if process.status else f" ({_readiness(process.program)})"
                raise RunError(
                    f"{process.program.title} {describe_exit(process.status or 0)} before the "
                    f"release{cure}{process.last_words()}"
                )

    def _never_ready(self, task_ids: Sequence[int], timeout_ns: int) -> RunError:
        names = ", ".join(repr(self._tasks[i].name) for i in task_ids[:_NAMES_SHOWN])
        if task_ids[_NAMES_SHOWN:]:
            names += f" and {len(task_ids) - _NAMES_SHOWN} more"
        process = next(p for p in self._processes.all if task_ids[0] in p.program.task_ids)
        rule = _readiness(process.program)
        if self._tasks[task_ids[0]].started_by:
            rule = "its program must start it under exactly that name, for a ptask GRAPH/PTASK"
        return RunError(
            f"{'tasks' if task_ids[1:] else 'task'} {names} did not get ready within "
            f"{format_time(timeout_ns)} ({rule}; if it needs "
            f"longer, raise --ready-timeout){process.last_words()}"
        )

    def release(self, duration_ns: int) -> int:
        """Returns time 0, once it has come."""
        start_ns = rtgpu.now_ns() + _LEAD_NS + _LEAD_PER_TASK_NS * len(self._tasks)
        self._domain.release(start_ns, duration_ns)
        while (left_ns := start_ns - rtgpu.now_ns()) > 0:
            self._signals.refuse_to_start()
            self._signals.sleep(left_ns / 1e9)
        return start_ns

    def watch(self, start_ns: int, duration_ns: int) -> None:
        """Until the tasks have exited, their last deadlines have passed, or a signal comes."""
        deadline_s = max(task.deadline_ns or 0 for task in self._tasks) / 1e9
        drain_s = min(max(deadline_s, _SHORTEST_DRAIN_S), _LONGEST_DRAIN_S)
        longest_gap_ns = max((task.period_ns or 0) + task.jitter_ns for task in self._tasks)
        with ProgressBar("Running") as bar:

            def is_interrupted() -> bool:
                self._look()
                elapsed_ns = min(rtgpu.now_ns() - start_ns, duration_ns)
                bar.update(elapsed_ns / duration_ns, lambda: self._caption(elapsed_ns))
                return bool(self._signals.received)

            def left_ns() -> int:
                return start_ns + duration_ns - rtgpu.now_ns()

            self._processes.wait(left_ns() / 1e9 + drain_s, unless=is_interrupted)
            # A task exits after its last job. To end the run there would overstate every rate.
            while 0 < left_ns() <= longest_gap_ns and not is_interrupted():
                self._signals.sleep(min(left_ns() / 1e9, 0.25))

    def wind_down(self) -> None:
        """Gives the tasks of a stopped domain time to exit. A second signal cuts that short.

        Those that hold the others up are ended first, so that the others can still finish.
        """
        for process in self._running:
            if not process.program.learns_of_the_end:
                process.send(signal.SIGTERM)
        if not self._await_exits():
            return
        stalled = self._lookout.stalled
        if culprits := [p for p in self._running if stalled.intersection(p.program.task_ids)]:
            for process in culprits:
                self._give_up_on(process)
            self._processes.end(culprits)
            if not self._await_exits():
                return
        for process in self._running:
            if not process.program.is_unmodified:
                self._give_up_on(process)

    def _give_up_on(self, process: Process) -> None:
        """One that is past its last job has only been slow to exit, and has not hung."""
        stuck = self._lookout.in_job | self._lookout.stalled
        process.hung_ids = process.hung_ids or [i for i in process.program.task_ids if i in stuck]

    def _await_exits(self) -> bool:
        """For as long as tasks keep finishing. False if a second signal has cut that short."""
        contexts = len(self._running) if self._domain.info.device is rtgpu.Device.CUDA else 0
        grace_s = _GRACE_S + _GRACE_PER_CONTEXT_S * contexts
        fewest, limit_s = math.inf, math.inf

        def is_over() -> bool:
            nonlocal fewest, limit_s
            is_late = time.monotonic() > limit_s
            self._look()
            left = len(self._running) + len(self._lookout.at_work)
            if left < fewest:
                fewest, limit_s, is_late = left, time.monotonic() + grace_s, False
            return is_late or len(self._signals.received) > 1

        self._processes.wait(math.inf, unless=is_over)
        self._notice_exits()
        return len(self._signals.received) < 2

    def _look(self) -> None:
        self._lookout.look()
        self._notice_exits()

    def _notice_exits(self) -> None:
        running = []
        for process in self._running:
            if not process.has_exited():
                running.append(process)
                continue
            for task_id in process.program.task_ids:
                self._domain.task_status(task_id)  # frees the locks that it may have died with
        self._running = running

    def _caption(self, elapsed_ns: int) -> str:
        statuses = [self._domain.task_status(i) for i in range(len(self._tasks))]
        jobs = counted(sum(status.jobs for status in statuses), "job")
        misses = sum(status.misses for status in statuses)
        died = sum(status.state is rtgpu.TaskState.DIED for status in statuses)
        caption = f"{elapsed_ns / 1e9:.0f} s, {jobs}, {misses:,} late"
        return f"{caption}, {counted(died, 'task')} died" if died else caption
