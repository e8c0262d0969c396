# SPDX-License-Identifier: MIT
"""The progress bar. It is drawn only on a terminal, and by the runner's own thread."""

import contextlib
import sys
import time
from collections.abc import Callable
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from rtgpu_cli.terminal import console

_REDRAW_S = 0.2


class ProgressBar:
    def __init__(self, title: str) -> None:
        self._is_shown = sys.stderr.isatty()
        self._next_draw_s = 0.0
        self._progress = Progress(
            TextColumn(title, markup=False),
            BarColumn(),
            TextColumn("{task.description}", markup=False),
            console=console(sys.stderr),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._bar = self._progress.add_task("", total=1)

    def __enter__(self) -> Self:
        if self._is_shown:
            with contextlib.suppress(OSError):
                self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_shown:
            with contextlib.suppress(OSError):
                self._progress.stop()

    def update(self, share: float, caption: Callable[[], str]) -> None:
        """`caption` is called only when the bar is drawn, as it may have to ask the domain."""
        if self._is_shown and time.monotonic() >= self._next_draw_s:
            self._next_draw_s = time.monotonic() + _REDRAW_S
            with contextlib.suppress(OSError):
                self._progress.update(self._bar, completed=share, description=caption())
                self._progress.refresh()
