# SPDX-License-Identifier: MIT
"""The tasks' processes, each the leader of a process group of its own."""

import contextlib
import errno
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from rtgpu_analysis.errors import RunError
from rtgpu_cli.installed import adopt_orphans
from rtgpu_cli.run.custody import Custody
from rtgpu_cli.run.programs import Program
from rtgpu_cli.run.signals import Signals
from rtgpu_cli.terminal import warn

_AFTER_SIGTERM_S = 2.0
_AFTER_SIGKILL_S = 20.0
_TAIL_BYTES = 2000
_TAIL_LINES = 12
_START_CURES = {
    errno.ENOEXEC: "begin a script with a #! line",
    errno.ENOENT: "check the interpreter that it names",
    errno.E2BIG: "give it fewer arguments or kernels",
    errno.EAGAIN: "raise the limit on processes (ulimit -u)",
}


class Process:
    def __init__(self, program: Program, domain: str, logs: Path, custody: Custody) -> None:
        self.program = program
        self.log = logs / program.log_name
        self.status: int | None = None  # negative for a signal
        self.was_stopped = False  # by our signal, so that its status says nothing about the task
        self.hung_ids: Sequence[int] = ()  # the tasks that kept it from exiting after the run
        inherited = {name: value for name, value in os.environ.items() if name != "LGPU_TASK"}
        with self.log.open("xb") as log:
            try:
                self._child = subprocess.Popen(
                    program.argv,
                    env={
                        **inherited,
                        **program.env,
                        **custody.environment(),
                        "LGPU_DOMAIN": domain,
                    },
                    cwd=program.cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=0,
                    preexec_fn=custody.preexec_fn(),
                )
            except OSError as error:
                cure = _START_CURES.get(error.errno or 0, "check its command and cwd")
                raise RunError(
                    f"{program.title}: cannot start {program.argv[0]} ({error.strerror}); {cure}"
                ) from None

    def has_exited(self) -> bool:
        """Leaves a zombie, which keeps the group's number from being given to a stranger."""
        if self.status is None:
            end = os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if end is not None:
                self.status = end.si_status if end.si_code == os.CLD_EXITED else -end.si_status
        return self.status is not None

    def send(self, number: int) -> None:
        self.was_stopped |= not self.has_exited()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)

    def reap(self) -> bool:
        """Whether the whole group is gone. Once this has been called, send() must not be."""
        if not self.has_exited():
            return False
        self._child.wait()
        try:
            while os.waitid(os.P_PGID, self._child.pid, os.WEXITED | os.WNOHANG):
                pass
        except ChildProcessError:
            return True
        return False

    def last_words(self) -> str:
        """The end of its output, as the end of a message."""
        with contextlib.suppress(OSError), self.log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            if lines := log.read().decode(errors="replace").strip().splitlines():
                return "; its output ends:" + "".join(f"\n    {x}" for x in lines[-_TAIL_LINES:])
        return "; it printed nothing"


class Processes:
    """On leaving, or if this process is killed, nothing that a task has started is left."""

    def __init__(self, signals: Signals) -> None:
        self.all: list[Process] = []
        self._signals = signals
        self._custody = Custody()

    def __enter__(self) -> Self:
        adopt_orphans()
        self._custody.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.end(self.all)
        finally:
            self._custody.__exit__()

        left, limit = self.all, time.monotonic() + _AFTER_SIGKILL_S
        while (left := [p for p in left if not p.reap()]) and time.monotonic() < limit:
            self._signals.sleep(0.05)
        for process in left:
            warn(f"{process.program.title} outlives SIGKILL; it may be stuck in the GPU's driver")

    def start(self, program: Program, domain: str, logs: Path) -> None:
        self.all.append(Process(program, domain, logs, self._custody))

    def end(self, some: Sequence[Process]) -> None:
        """SIGTERM, and then SIGKILL. A second signal to the runner cuts the time between short."""
        for process in some:
            process.send(signal.SIGTERM)
            process.send(signal.SIGCONT)
        self.wait(
            _AFTER_SIGTERM_S,
            unless=lambda: len(self._signals.received) > 1 or all(p.has_exited() for p in some),
        )
        for process in some:
            process.send(signal.SIGKILL)

    def wait(self, seconds: float, unless: Callable[[], bool]) -> None:
        """Until every leader has exited, the time is up, or `unless` holds."""
        limit = time.monotonic() + seconds
        while not unless() and not all(process.has_exited() for process in self.all):
            if (left := limit - time.monotonic()) <= 0:
                return
            self._signals.sleep(min(left, 0.25))
