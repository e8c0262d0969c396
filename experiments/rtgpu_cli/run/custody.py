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


def _take(mark: int) -> None:
    """A hard limit, or a sandbox, may refuse it."""
    with contextlib.suppress(OSError, ValueError):
        _, hard = resource.getrlimit(warden.RLIMIT_LOCKS)
        resource.setrlimit(warden.RLIMIT_LOCKS, (mark, hard))


class Custody:
    """No child started with preexec_fn(), nor any of its descendants, outlives the block."""

    def __init__(self) -> None:
        self._mark = 2**62 | secrets.randbits(62)

    def preexec_fn(self) -> Callable[[], None]:
        """Puts a child in custody. If we die, it gets SIGTERM before the warden kills it."""
        tie = tied_to_this_process()

        def submit() -> None:
            _take(self._mark)
            tie()

        return submit

    def __enter__(self) -> Self:
        try:
            self._warden = subprocess.Popen(
                [sys.executable, "-I", "-S", warden.__file__, str(os.getpid()), str(self._mark)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # out of reach of a signal to the runner's group
                preexec_fn=lambda: _take(self._mark ^ 1),  # and of any run's warden
            )
        except OSError as error:
            raise RunError(
                f"cannot start the tasks' warden ({error.strerror}); check ulimit -u and -n"
            ) from None
        with self._warden.stdout or contextlib.nullcontext() as output:
            if not output or b"ready\n" not in output:  # the loader may have had its say first
                warn(
                    f"the tasks' warden, {warden.__file__}, did not start; if rtgpu is killed, "
                    "a task may outlive it"
                )
        return self

    def __exit__(self, *exception: object) -> None:
        warden.kill_marked(self._mark)
        self._warden.kill()
        self._warden.wait()
