# SPDX-License-Identifier: MIT
"""Starting the project's native programs."""

import ctypes
import os
import signal
from collections.abc import Callable
from pathlib import Path

from rtgpu.paths import INSTALL_CURE
from rtgpu_analysis.errors import RunError

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl
_prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def require(program: Path, cure: str = INSTALL_CURE) -> Path:
    if not os.access(program, os.X_OK):
        raise RunError(f"{program} is not installed; {cure}")
    return program


def describe_exit(status: int) -> str:
    """`status` is negative for a signal, as in subprocess."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def tied_to_this_process() -> Callable[[], None]:
    """A preexec_fn: the child gets SIGTERM if we die, even by SIGKILL."""
    parent = os.getpid()

    def tie() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
        if os.getppid() != parent:
            os._exit(1)

    return tie


def adopt_orphans() -> None:
    """Makes our children's orphans our children, so that we can wait until they are gone."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
