# SPDX-License-Identifier: MIT
"""Thousands of times at once, with the results that `units` gives for each.

A file may hold 700,000 kernel times, and Python takes microseconds for each. But they come in few
shapes: "7.31ms" and "2.50ms" are both "1.11ms". So `units` reads each shape once, which shows what
its digits count, and the rest is done by loops that run in C.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal, localcontext
from functools import lru_cache
from itertools import compress, filterfalse
from operator import mul, ne

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError

TO_FORM = bytes.maketrans(b"23456789", b"1" * 8)  # a text's form shows only where its zeros are
TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)

_TO_SHAPE = bytes.maketrans(b"023456789", b"1" * 9)
_NOT_OF_A_NUMBER = bytes(set(range(256)) - set(b"0123456789e-\0"))
_MOST_REMEMBERED = 2**17
_TRIAL = 2**13  # texts that are remembered before it shows whether that pays


def _numbers(joined: bytes) -> bytes:
    """Of each text, the digits and any exponent. The longer units' names have an e too."""
    return joined.translate(None, _NOT_OF_A_NUMBER).replace(b"e\0", b"\0")[:-1]


class TimeParser:
    """`respell` turns a text into one for `units`, and may go by its shape alone."""

    def __init__(self, respell: Callable[[str], str] = str) -> None:
        self._respell = respell
        self._known: dict[str, int] = {}
        self._texts = 0
        self._scale = lru_cache(maxsize=2**14)(self._find_scale)

    def parse(self, texts: Sequence[str]) -> list[int] | None:
        """Nanoseconds, all above zero; or None, for the caller to read the texts one by one."""
        known = self._known
        if len(known) > min(self._texts // 2 + _TRIAL, _MOST_REMEMBERED):  # too few are repeated
            return self._parse(texts) if texts else []
        self._texts += len(texts)
        if new := [*filterfalse(known.__contains__, texts)]:
            if not (found := self._parse(new)):
                return None
            known.update(zip(new, found, strict=True))
        return [*map(known.__getitem__, texts)]

    def _find_scale(self, shape: bytes) -> int | Decimal:
        """The nanoseconds that the last digit counts."""
        text = shape.decode().replace("\1", "0")
        exact_ns = units.exact_time(self._respell(text))
        if not exact_ns:
            raise InputError(f"{text!r} is zero")
        scale = units.EXACT.divide(exact_ns, Decimal(_numbers(text.encode() + b"\0").decode()))
        return int(scale) if scale == int(scale) else scale

    def _parse(self, texts: Sequence[str]) -> list[int] | None:
        text = "\0".join([*texts, ""])
        if text.count("\0") != len(texts) or "\1" in text:
            return None
        joined = units.folded(text).encode(errors="replace").lower()
        # A leading zero belongs to the shape, since 0,500 has a decimal comma and 1,500 may not.
        shaped = (b"\0" + joined).replace(b"\0" + b"0", b"\0\1").translate(_TO_SHAPE)
        shapes = shaped.split(b"\0")[1:-1]
        try:
            scales = {shape: self._scale(shape) for shape in set(shapes)}
        except InputError:
            return None
        return _products(_numbers(joined), shapes, scales)


def _products(
    numbers: bytes, shapes: Sequence[bytes], scales: dict[bytes, int | Decimal]
) -> list[int] | None:
    each_scale = map(scales.__getitem__, shapes)
    exact: Sequence[int | Decimal]
    if b"e" not in numbers and {*map(type, scales.values())} == {int}:
        exact = times_ns = [*map(mul, map(int, numbers.split(b"\0")), each_scale)]
    else:
        with localcontext(units.EXACT) as context:
            mantissas = map(context.create_decimal, numbers.decode().split("\0"))
            exact = decimals = [*map(mul, mantissas, each_scale)]
        times_ns = [*map(Decimal.__round__, decimals)]
    if (least := min(times_ns)) <= units.ROUNDS_FROM:
        inexact = compress(exact, map(ne, exact, times_ns))
        if not least or min(inexact, default=units.ROUNDS_FROM) < units.ROUNDS_FROM:
            return None
    return times_ns if max(times_ns) < units.LARGEST else None


@lru_cache(maxsize=2**16)
def _length(form: bytes) -> int:
    return len(units.format_time(int(form)))


def formatted_length(times_ns: Sequence[int]) -> int:
    """Of all that units.format_time gives, which depends only on where a number's zeros are."""
    forms = Counter((b"%d " * len(times_ns) % tuple(times_ns)).translate(TO_FORM).split())
    return sum(map(mul, map(_length, forms), forms.values()))
