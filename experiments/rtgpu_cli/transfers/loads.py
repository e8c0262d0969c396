# SPDX-License-Identifier: MIT
"""The loads that compete with a task that copies. All are normal tasks, and all are bounded."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rtgpu_analysis.errors import RunError
from rtgpu_cli.installed import adopt_orphans
from rtgpu_cli.options import Load

HACKBENCH_CURE = "apt-get install rt-tests"

_SPINNERS_PER_CPU = 4
_MOST_EATEN_BYTES = 4 * 2**30
_SETTLING_S = 0.2  # until hackbench has made its processes


def _cgroup_room_bytes(root: Path) -> Iterator[int]:
    """Below each limit that binds this process, in either version of cgroups."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        files = ("limit_in_bytes", "usage_in_bytes") if controllers else ("max", "current")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            where = root / "sys/fs/cgroup" / controllers / folder
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                limit, used = (int((where / f"memory.{name}").read_text()) for name in files)
                yield limit - used


def eaten_bytes(root: Path = Path("/")) -> int:
    """A quarter of what is free, so that no other program is swapped out or killed."""
    found = re.search(r"^MemAvailable: *(\d+) kB", (root / "proc/meminfo").read_text(), re.M)
    free_bytes = [int(found[1]) * 1024 if found else 0]
    with contextlib.suppress(OSError):
        free_bytes += _cgroup_room_bytes(root)
    return min(max(min(free_bytes), 0) // 4, _MOST_EATEN_BYTES)


def _keeper_arguments(load: Load) -> list[object]:
    cpus = len(os.sched_getaffinity(0))
    if load is Load.CPU:
        return [_SPINNERS_PER_CPU * cpus]
    if load is Load.MEMORY:
        workers = max(cpus // 2, 1)
        return [workers, max(eaten_bytes() // workers, 2**20)]
    groups = min(max(cpus // 4, 1), 16)  # each of 40 processes, which talk over pipes
    return [1, shutil.which("hackbench"), "-p", "-g", groups, "-l", 5000]


def _stop(keeper: subprocess.Popen[bytes]) -> None:
    """Returns once the whole group is gone, so that none of it meets the next pass."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(keeper.pid, signal.SIGKILL)
    keeper.wait()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-keeper.pid, 0)


@contextlib.contextmanager
def applied(load: Load) -> Iterator[None]:
    """Raises RunError if the load did not last for the whole block."""
    if load is Load.NONE:
        yield
        return
    script = Path(__file__).with_name("load_keeper.py")
    adopt_orphans()
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [sys.executable, "-I", script, load.value, *map(str, _keeper_arguments(load))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            # Not a session of its own: with autogroups, all of that would weigh as one task.
            process_group=0,
        ) as keeper,
    ):
        try:
            assert keeper.stdout
            keeper.stdout.readline()
            time.sleep(_SETTLING_S)
            yield
            has_lasted = keeper.poll() is None
        finally:
            _stop(keeper)
        if not has_lasted:
            errors.seek(0)
            said = errors.readline(500).decode(errors="replace").strip()
            cause = said.rstrip(".") or "it was killed"
            raise RunError(f"the load '{load}' ended early: {cause}; --load names the others")
