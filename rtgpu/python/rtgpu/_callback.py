# SPDX-License-Identifier: MIT
"""Python code that the library calls on a thread that may handle signals."""

import ctypes
from collections.abc import Callable, Generator
from typing import Any


def _catching(
    body: Callable[[Any], object], caught: list[BaseException]
) -> Generator[int, Any, None]:
    while True:
        try:
            while True:
                body((yield len(caught)))
        except GeneratorExit:
            return
        except BaseException as error:
            caught.append(error)


def callback(kind: Any, body: Callable[[Any], object], caught: list[BaseException]) -> Any:
    """A C function that passes its first argument to `body`, and gives 0 unless `caught` has any.

    ctypes drops an exception that leaves a callback, and Python runs signal handlers as a function
    begins, ahead of its first `try`. A generator resumes inside one.
    """
    steps = _catching(body, caught)
    next(steps)
    return ctypes.CFUNCTYPE(ctypes.c_int, kind)(steps.send)
