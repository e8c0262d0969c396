# SPDX-License-Identifier: MIT
"""Single keys from the terminal."""

import contextlib
import os
import re
import select
import sys
import termios
import time
from collections.abc import Iterator

SUSPEND = "\x1a"
_KEY = re.compile(r"\x1b[\[O][0-9;]*[A-Za-z~]|.", re.DOTALL)


@contextlib.contextmanager
def unbuffered() -> Iterator[None]:
    """Ctrl-C stays a signal. Ctrl-Z becomes a key, so that the screen can be left first."""
    if not sys.stdin.isatty():
        yield
        return
    before, during = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    during[3] &= ~(termios.ECHO | termios.ICANON)
    during[6][termios.VMIN], during[6][termios.VTIME], during[6][termios.VSUSP] = 1, 0, 0
    try:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, during)
        yield
    finally:
        with contextlib.suppress(termios.error):  # it may have hung up
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def keys(timeout_s: float) -> list[str]:
    """Those that are pressed within that time. A terminal that has hung up gives "q"."""
    if not sys.stdin.isatty():
        time.sleep(timeout_s)
    elif select.select([sys.stdin], [], [], timeout_s)[0]:
        return _KEY.findall(os.read(sys.stdin.fileno(), 256).decode(errors="replace") or "q")
    return []
