# SPDX-License-Identifier: MIT
"""load_keeper.py KIND WORKERS [ARGUMENT...]: a load on the host, until standard input ends.

It leads a process group, and ends by killing that. The input ends when the command does, even by
SIGKILL. It is run as a file and imports nothing of rtgpu's, so that its many workers stay small.
"""

import contextlib
import mmap
import os
import select
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

LONGEST_S = 600  # for a command that was suspended and then forgotten


def _spin() -> None:
    for _ in range(1_000_000):
        pass


def _eat_memory(size_bytes: str) -> None:
    with mmap.mmap(-1, int(size_bytes), flags=mmap.MAP_PRIVATE) as memory:
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


def _run_program(*command: str) -> None:
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)


_STEPS: dict[str, Callable[..., None]] = {
    "cpu": _spin,
    "memory": _eat_memory,
    "hackbench": _run_program,
}


def _work(keeper: int, kind: str, arguments: list[str]) -> NoReturn:
    """Each step is short, so the load ends soon even if the keeper is killed."""
    try:
        while os.getppid() == keeper:
            _STEPS[kind](*arguments)
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _end(*_signal: object) -> None:
    os.killpg(os.getpid(), signal.SIGKILL)


def main(kind: str, workers: str, *arguments: str) -> None:
    keeper = os.getpid()
    try:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # whatever rtgpu runs as
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        # A worker that ends has failed, and a part of the load must not pass for the whole.
        signal.signal(signal.SIGCHLD, _end)
        for _ in range(int(workers)):
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _work(keeper, kind, [*arguments])
        print("ready", flush=True)
        select.select([sys.stdin], [], [], LONGEST_S)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        _end()


if __name__ == "__main__":
    main(*sys.argv[1:])
