# SPDX-License-Identifier: MIT
"""Thousands of times at once, with the results that `units` gives for each.

A file may hold 700,000 kernel times, and Python takes microseconds for each. But they come in few
shapes: "7.31ms" and "2.50ms" are both "1.11ms". So `units` reads each shape once, which shows what
its digits count, and analysis/times/times.h does the rest.
"""

import re
import struct
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from itertools import takewhile
from operator import mul
from typing import TYPE_CHECKING

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError

if TYPE_CHECKING:
    from ctypes import CDLL

MOST_SHAPES = 8192  # unrounded floats in four units have about 100

_SCALE = struct.Struct("Bb")
_NOT_OF_THE_NUMBER = re.compile(r"e(?![-+]?[0-9])|[^-0-9e]")
_TO_FORM = bytes.maketrans(b"23456789", b"1" * 8)  # a number's form shows only where its zeros are


@cache
def _library() -> "CDLL":
    """Most task sets have too few kernels to need it, or ctypes, or the bindings."""
    from ctypes import c_char_p, c_size_t, c_uint64, c_void_p

    from rtgpu_analysis import libraries

    library = libraries.load("lib/librtgpu-times.so", "the reader of kernel times")
    library.times_find_shapes.argtypes = [c_char_p, c_size_t, c_void_p, c_void_p, c_void_p]
    library.times_find_shapes.restype = c_size_t
    library.times_convert.argtypes = [c_char_p, c_size_t, c_char_p, c_uint64, c_uint64, c_void_p]
    library.times_convert.restype = None
    return library


def _address(buffer: "array[int]") -> int:
    return buffer.buffer_info()[0]


def _encoded(joined: str) -> bytes:
    return units.folded(joined).encode(errors="replace").lower() + b"\0"


def _find_shapes(texts: bytes) -> tuple[list[bytes], "array[int]"]:
    """The shapes, and for each text the place of its own."""
    shapes, size = array("B", [0]) * len(texts), array("L", [0])
    places = array("Q", [0]) * (len(texts) // 2)
    count = _library().times_find_shapes(
        texts, len(texts), _address(shapes), _address(size), _address(places)
    )
    return shapes[: size[0]].tobytes().split(b"\0")[:-1], places[:count]


def shapes_of(joined: str) -> set[str]:
    """Of the texts between NULs."""
    return {*map(bytes.decode, _find_shapes(_encoded(joined))[0])}


class ShapeLimit:
    """For the parsers of one file. There is room in 4 MiB for enough shapes to take seconds."""

    def __init__(self) -> None:
        self._shapes = 0

    def count(self) -> None:
        self._shapes += 1
        if self._shapes > MOST_SHAPES:
            raise InputError(
                f"the limit is {MOST_SHAPES:,} ways to write a time; give them all the same "
                "spaces, decimals and unit"
            )


class TimeParser:
    """`respell` turns a text into one for `units`, and may go by its shape alone."""

    def __init__(
        self, respell: Callable[[str], str] = str, limit: ShapeLimit | None = None
    ) -> None:
        self._respell, self._limit = respell, limit
        self._scale = lru_cache(maxsize=2 * MOST_SHAPES)(self._find_scale)

    def parse(self, joined: str) -> "array[int]":
        """The nanoseconds of the texts between NULs, but for the blank ones.

        The first text that is zero or wrong gives 0, for the caller to read it by itself. Later
        ones may then give 0 too.
        """
        texts = _encoded(joined)
        shapes, values = _find_shapes(texts)
        scales = b"".join(takewhile(bool, map(self._scale, shapes)))
        scales = scales.ljust(_SCALE.size * len(shapes), b"\0")
        _library().times_convert(
            texts, len(texts), scales, units.ROUNDS_FROM, units.LARGEST, _address(values)
        )
        return values

    def _find_scale(self, shape: bytes) -> bytes:
        """The nanoseconds that the last digit counts, as a struct times_scale; or empty."""
        if self._limit:
            self._limit.count()
        text = shape.decode()
        try:
            exact_ns = units.exact_time(self._respell(text))
        except InputError:
            return b""
        if not exact_ns:
            return b""
        scale = units.EXACT.divide(exact_ns, Decimal(_NOT_OF_THE_NUMBER.sub("", text))).normalize()
        power = int(scale.as_tuple().exponent)
        return _SCALE.pack(int(scale.scaleb(-power)), power)


@lru_cache(maxsize=2**16)
def _length(form: bytes) -> int:
    return len(units.format_time(int(form)))


def formatted_length(times_ns: Sequence[int]) -> int:
    """Of all that units.format_time gives, which depends only on where a number's zeros are."""
    forms = Counter((b"%d " * len(times_ns) % tuple(times_ns)).translate(_TO_FORM).split())
    return sum(map(mul, map(_length, forms), forms.values()))
