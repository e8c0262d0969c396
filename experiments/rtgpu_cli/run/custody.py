# SPDX-License-Identifier: MIT
"""The runner's side of warden.py."""

import contextlib
import os
import resource
import secrets
import subprocess
import sys
from collections.abc import Callable
from typing import Self

from rtgpu_analysis.errors import RunError
from rtgpu_cli.installed import tied_to_this_process
from rtgpu_cli.run import warden
from rtgpu_cli.terminal import warn

_RISK = "if rtgpu is killed, a task may outlive it"


def _take(mark: int) -> None:
    """A hard limit, or a sandbox, may refuse it."""
    with contextlib.suppress(OSError, ValueError):
        _, hard = resource.getrlimit(warden.RLIMIT_LOCKS)
        resource.setrlimit(warden.RLIMIT_LOCKS, (mark, hard))


class Custody:
    """No child started with environment() and preexec_fn(), nor its descendants, outlives it."""

    def __init__(self) -> None:
        self._mark = 2**62 | secrets.randbits(62)
        self._bears: warden.Bears | None = None

    def environment(self) -> dict[str, str]:
        return {warden.VARIABLE: str(self._mark)} if self._bears is warden.in_environment else {}

    def preexec_fn(self) -> Callable[[], None]:
        """Puts a child in custody. If we die, it gets SIGTERM before the warden kills it."""
        tie = tied_to_this_process()

        def submit() -> None:
            _take(self._mark)
            tie()

        return submit

    def __enter__(self) -> Self:
        own_mark = warden.own_mark(self._mark)
        try:
            self._warden = subprocess.Popen(
                [sys.executable, "-I", "-S", warden.__file__, str(os.getpid()), str(self._mark)],
                env=os.environ | {warden.VARIABLE: str(own_mark)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # out of reach of a signal to the runner's group
                preexec_fn=lambda: _take(own_mark),
            )
        except OSError as error:
            raise RunError(
                f"cannot start the tasks' warden ({error.strerror}); check ulimit -u and -n"
            ) from None
        with self._warden.stdout or contextlib.nullcontext() as output:
            is_ready = output and b"ready\n" in output  # the loader may have had its say first
        self._bears = warden.find_carrier(self._warden.pid, os.getpid(), self._mark)
        if not is_ready:
            warn(f"the tasks' warden, {warden.__file__}, did not start; {_RISK}")
        elif not self._bears:
            warn(f"/proc or other processes' limits and environments are hidden here; {_RISK}")
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bears:
            warden.kill_marked(self._mark, self._bears)
        self._warden.kill()
        self._warden.wait()
