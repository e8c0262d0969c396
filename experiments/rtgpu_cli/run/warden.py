# SPDX-License-Identifier: MIT
"""warden.py RUNNER MARK: kills all that a run has started, once the runner has died.

A process can leave its group, its session, its parent and its environment behind, but it keeps its
resource limits. Linux has not enforced RLIMIT_LOCKS since 2.4.25, so that limit carries the run's
mark. Unlike a cgroup or a PID namespace, it needs no privilege. Where a hard limit or a sandbox
refuses it, the environment carries the mark instead.

This is run as a file and imports nothing of rtgpu's, so that it starts quickly and stays small.
"""

import contextlib
import ctypes
import os
import resource
import signal
import sys
import time
from collections.abc import Callable

RLIMIT_LOCKS = 10
VARIABLE = "RTGPU_RUN_MARK"
_PR_SET_PDEATHSIG = 1
_GRACE_S = 1.0  # for the tasks, which get SIGTERM from the kernel, to save their files

Bears = Callable[[int, int], bool]  # whether a process has a mark


def _pids() -> list[int]:
    try:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []


def in_limit(pid: int, mark: int) -> bool:
    try:
        return resource.prlimit(pid, RLIMIT_LOCKS)[0] == mark
    except (OSError, ValueError):  # the second stands for EINVAL
        return False


def in_environment(pid: int, mark: int) -> bool:
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:  # noqa: PTH123
            return f"{VARIABLE}={mark}".encode() in file.read().split(b"\0")
    except OSError:
        return False


def own_mark(mark: int) -> int:
    """The warden's, which no run's warden looks for."""
    return mark ^ 1


def find_carrier(warden: int, runner: int, mark: int) -> Bears | None:
    """The first that tells the warden from the runner, on this kernel."""
    for bears in (in_limit, in_environment) if warden in _pids() else ():
        if bears(warden, own_mark(mark)) and not bears(runner, own_mark(mark)):
            return bears
    return None


def _kill(pid: int, mark: int, bears: Bears) -> None:
    """The id may be a stranger's since it was found. A pidfd ties the signal to a second look."""
    try:
        pidfd = os.pidfd_open(pid)
        try:
            if bears(pid, mark):
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        finally:
            os.close(pidfd)
    except (OSError, AttributeError):  # before Linux 5.3, or in a sandbox
        with contextlib.suppress(OSError):
            if bears(pid, mark):
                os.kill(pid, signal.SIGKILL)


def kill_marked(mark: int, bears: Bears) -> None:
    """A process with SIGKILL pending cannot fork, so a pass that finds no new one is the last."""
    done: set[int] = set()
    while found := {pid for pid in _pids() if bears(pid, mark)} - done:
        for pid in found:
            _kill(pid, mark, bears)
        done |= found


def _outrank_the_tasks() -> None:
    with contextlib.suppress(OSError, ValueError):
        top = os.sched_get_priority_max(os.SCHED_FIFO)
        for priority in (top, resource.getrlimit(resource.RLIMIT_RTPRIO)[0]):
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
                return


def main(runner: int, mark: int) -> None:
    # A pipe would close only with the runner's last thread, and a spinning task can starve its
    # recorder for ever. This signal comes as soon as the main thread is gone.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGRTMIN))
    if os.getppid() != runner:
        return
    bears = find_carrier(os.getpid(), runner, mark)
    _outrank_the_tasks()
    os.write(sys.stdout.fileno(), b"ready\n")
    signal.sigwait({signal.SIGRTMIN})
    time.sleep(_GRACE_S)
    if bears:
        kill_marked(mark, bears)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
