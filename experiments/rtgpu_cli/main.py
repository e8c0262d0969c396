# SPDX-License-Identifier: MIT
"""The entry point. It imports little, so that even an early Ctrl-C shows no traceback."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from rtgpu_analysis.errors import Error, RunError

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def _describe(error: Exception) -> str:
    if isinstance(error, Error):
        return str(error)
    from rtgpu import LibraryError

    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, LibraryError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; use a shorter run or fewer tasks"
    return f"internal error, {error!r}; please report it, with the output under RTGPU_TRACEBACK=1"


def _interrupt_once(_number: int, _frame: object) -> None:
    # A second KeyboardInterrupt would land in the handling of the first.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt


def guarded(command: Callable[[], object]) -> NoReturn:
    """Runs a command, and turns any failure into one message and an exit status."""
    try:
        try:
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, _interrupt_once)
            command()
        finally:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_BROKEN_PIPE)
    except Exception as error:
        if os.environ.get("RTGPU_TRACEBACK"):
            raise
        from rtgpu_cli.terminal import warn

        warn(_describe(error))
        sys.exit(error.exit_status if isinstance(error, Error) else RunError.exit_status)
    sys.exit(0)


def _rtgpu() -> None:
    if os.environ.get("_RTGPU_COMPLETE"):
        # Typer would load Rich at each Tab, only to strip markup that our help does not have.
        sys.modules["rich"] = None  # type: ignore[assignment]
    gc.disable()  # until the command is known; see app.py
    from rtgpu_cli.app import make_app

    make_app("".join(sys.argv[1:2]))(prog_name="rtgpu")


def main() -> NoReturn:
    guarded(_rtgpu)
