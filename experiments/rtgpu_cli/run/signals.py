# SPDX-License-Identifier: MIT
"""Requests to stop, held as a state that the runner looks at between its steps.

No exception is raised at an arbitrary instruction, so no step, a clean-up least of all, is ever
left half done.
"""

import contextlib
import os
import select
import signal
from typing import Self

from rtgpu_analysis.errors import Error


class InterruptedRunError(Error):
    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + number


class Signals:
    def __init__(self) -> None:
        self.received: list[int] = []
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._bell, ringer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._undo.callback(os.close, self._bell)
        self._undo.callback(os.close, ringer)
        previous = signal.set_wakeup_fd(ringer, warn_on_full_buffer=False)
        self._undo.callback(signal.set_wakeup_fd, previous)

        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGCHLD]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        for number in numbers:
            self._undo.callback(signal.signal, number, signal.signal(number, self._note))
            signal.siginterrupt(number, False)
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def _note(self, number: int, _frame: object) -> None:
        if number != signal.SIGCHLD:
            self.received.append(number)

    def sleep(self, seconds: float) -> None:
        """Returns early at a signal, or when a child exits."""
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        if poller.poll(max(seconds, 0) * 1000):
            os.read(self._bell, 4096)

    def refuse_to_start(self) -> None:
        if self.received:
            raise InterruptedRunError(
                "interrupted before the tasks were released; there are no results", self.received[0]
            )
