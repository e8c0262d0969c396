# SPDX-License-Identifier: MIT
"""The runner's side of warden.py."""

import contextlib
import os
import resource
import secrets
import subprocess
import sys
from typing import Self

from rtgpu_analysis.errors import RunError
from rtgpu_cli.run import warden


class Custody:
    """No process that called submit(), nor any of its descendants, outlives the block."""

    def __init__(self) -> None:
        self._mark = 2**62 | secrets.randbits(62)

    def submit(self) -> None:
        """Between fork and exec. A hard limit, or a sandbox, may refuse the mark."""
        with contextlib.suppress(OSError, ValueError):
            _, hard = resource.getrlimit(warden.RLIMIT_LOCKS)
            resource.setrlimit(warden.RLIMIT_LOCKS, (self._mark, hard))

    def __enter__(self) -> Self:
        try:
            self._warden = subprocess.Popen(
                [sys.executable, "-I", "-S", warden.__file__, str(os.getpid()), str(self._mark)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # out of reach of a signal to the runner's group
                preexec_fn=self.submit,  # and of the warden of a run that has started this one
            )
        except OSError as error:
            raise RunError(
                f"cannot start the tasks' warden ({error.strerror}); check ulimit -u and -n"
            ) from None
        with self._warden.stdout or contextlib.nullcontext() as output:
            if output and output.readline() == b"ready\n":
                return self
        self._dismiss()
        raise RunError(f"the tasks' warden, {warden.__file__}, did not start; install rtgpu again")

    def __exit__(self, *exception: object) -> None:
        warden.kill_marked(self._mark, spare=self._warden.pid)
        self._dismiss()

    def _dismiss(self) -> None:
        self._warden.kill()
        self._warden.wait()
