# SPDX-License-Identifier: MIT
"""Times as a program gives them."""

import functools
import re
from datetime import timedelta
from typing import TypeAlias

from rtgpu.records import FOREVER

Time: TypeAlias = timedelta | str

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"min": 60 * 10**9, "h": 3600 * 10**9}
_LARGEST_NS = 2**61
_ROUNDS_FROM_NS = 1000


@functools.lru_cache(maxsize=64)
def _parse(text: str, what: str) -> int:
    match = re.fullmatch(r"\s*(-?)(?=\.?[0-9])([0-9]{0,24})\.?([0-9]{0,24})\s*(\w*)\s*", text)
    if match and not match[4]:
        raise ValueError(f'{what} has no unit; write "{text.strip()}ms", say')
    if not match or match[4] not in _NANOSECONDS:
        raise ValueError(
            f'{what} is {text!r}; write a number and ns, us, ms, s, min or h, such as "5ms"'
        )
    sign, whole, decimals, unit = match.groups()
    scaled, scale = (
        int(sign + whole + decimals) * _NANOSECONDS[unit],
        int("1" + "0" * len(decimals)),
    )
    if scaled % scale and scaled // scale < _ROUNDS_FROM_NS:
        raise ValueError(f"{what} is {text!r}, which is no whole number of nanoseconds")
    return (scaled + scale // 2) // scale


def to_ns(time: Time, what: str) -> int:
    if isinstance(time, str):
        time_ns = _parse(time, what)
    elif isinstance(time, timedelta):
        time_ns = time // timedelta.resolution * 1000
    else:
        example = time if type(time) in (int, float) else 5
        raise TypeError(
            f'{what} is {time!r}, and needs a unit; write "{example}ms" or "{example}s", say, '
            "or give a timedelta"
        )
    if not 0 <= time_ns <= _LARGEST_NS:
        raise ValueError(f"{what} is {time}; a time is from 0 to 73 years")
    return time_ns


def positive_ns(time: Time | None, what: str) -> int:
    """0 for None. The library would take a time of 0 for one that was left out."""
    if time is None:
        return 0
    if time_ns := to_ns(time, what):
        return time_ns
    raise ValueError(f"{what} must be above 0")


def timeout_ns(timeout: Time | None) -> int:
    return FOREVER if timeout is None else to_ns(timeout, "timeout")
