# SPDX-License-Identifier: MIT
"""Readers of single values. Each takes what TOML gave; the caller adds the place to its errors."""

import difflib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from rtgpu_analysis import units
from rtgpu_analysis.bulk_times import TimeParser
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.model import MAX_CPUS, MAX_GPUS, MAX_KERNELS, MAX_NAME_BYTES, MAX_TASKS

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)
Reader = Callable[[object], T]

_LONGEST_QUOTATION = 60
_HIGHEST_CPU_NUMBER = 8191  # the most that Linux can be configured for
_FARTHEST_CLASS = 3
_GREATEST_FACTOR = 1000
_FEW_KERNELS = 16
_TIMES = TimeParser()
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def shown(value: object) -> str:
    """A user's value, short and harmless enough for a message."""
    try:
        text = str(value).lower() if isinstance(value, bool) else repr(value)
    except (ValueError, RecursionError):  # thousands of digits, or of brackets
        return "the value"
    return text if len(text) <= _LONGEST_QUOTATION else text[:_LONGEST_QUOTATION] + "..."


def suggest(word: str, known: Iterable[str]) -> str:
    """The cure for a word that is not one of those known."""
    known = list(known)
    close = difflib.get_close_matches(word[:_LONGEST_QUOTATION].lower(), known, n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    return "use one of " + ", ".join(known[:24]) + (", ..." if known[24:] else "")


def integer(least: int, most: int) -> Reader[int]:
    def read(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*[-+]?[0-9]{1,18}\s*", value):
            value = int(value)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
            raise InputError(f"{shown(value)} must be a whole number from {least} to {most}")
        return value

    return read


def boolean(value: object) -> bool:
    word = str(value).strip().lower() if isinstance(value, bool | str) else ""
    if word not in ("true", "false"):
        raise InputError(f"{shown(value)} must be true or false")
    return word == "true"


def share(value: object) -> float:
    if isinstance(value, str) and re.fullmatch(r"\s*[01]([.,][0-9]{1,18})?\s*", value):
        value = float(value.replace(",", "."))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{shown(value)} must be a number from 0 to 1; write 0.2 for 20%")
    return float(value)


def factor(value: object) -> Fraction:
    """As written in decimal, and rounded up to thousandths."""
    if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,4}([.,][0-9]{1,18})?\s*", value):
        value = float(value.replace(",", "."))
    if isinstance(value, bool) or not (
        isinstance(value, int | float) and 1 <= value <= _GREATEST_FACTOR
    ):
        raise InputError(
            f"{shown(value)} must be a number from 1 to {_GREATEST_FACTOR}; "
            "write 1.2 for 20% slower"
        )
    return Fraction(math.ceil(Fraction(str(value)) * 1000), 1000)


def choice(kind: type[E]) -> Reader[E]:
    def read(value: object) -> E:
        word = unicodedata.normalize("NFKC", value) if isinstance(value, str) else ""
        word = word.strip().lower().replace("_", "-")
        try:
            return kind(word)
        except ValueError:
            cure = suggest(word, (member.value for member in kind))
            raise InputError(f"{shown(value)} is not a choice here; {cure}") from None

    return read


def or_word(word: str, read_other: Reader[int]) -> Reader[int | str]:
    def read(value: object) -> int | str:
        if isinstance(value, str) and value.strip().lower() == word:
            return word
        try:
            return read_other(value)
        except InputError as error:
            raise InputError(f'{error}; or write "{word}"') from None

    return read


def _quantity(parse: Callable[[str], int]) -> Reader[int]:
    return lambda value: parse(value if isinstance(value, str) else shown(value))


time = _quantity(units.parse_time)
size = _quantity(units.parse_size)
bandwidth = _quantity(units.parse_bandwidth)


def positive(read_any: Reader[int]) -> Reader[int]:
    def read(value: object) -> int:
        number = read_any(value)
        if not number:
            raise InputError(f"{shown(value)} must be more than zero")
        return number

    return read


def check_kernels(times_ns: Sequence[int]) -> None:
    _check_kernel_count(len(times_ns))
    if sum(times_ns) > units.LARGEST:
        raise InputError(
            "their sum is too large; the limit is 2^61 nanoseconds, so check the units"
        )


def _check_kernel_count(count: int) -> None:
    if count > MAX_KERNELS:
        raise InputError(f"a job may have {MAX_KERNELS} kernels; join some")


def _many_times(times: list[Any]) -> Sequence[int] | None:
    """None if they are few, or if one may be wrong."""
    if len(times) <= _FEW_KERNELS or {*map(type, times)} != {str}:
        return None
    joined = "\0".join(times)
    times_ns = _TIMES.parse(joined)
    return times_ns if all(times_ns) and len(times_ns) == len(times) > joined.count("\0") else None


def kernels(value: object) -> tuple[int, ...]:
    times: list[Any] = value if isinstance(value, list) else [value]
    _check_kernel_count(len(times))
    times_ns = _many_times(times) or [*map(positive(time), times)]
    check_kernels(times_ns)
    return tuple(times_ns)


def text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{shown(value)} must be text; put it in quotes")
    if "\0" in value:
        raise InputError(f"{shown(value)} holds a NUL character; remove it")
    return value


def name(value: object) -> str:
    result = text(value)
    if not result.strip():
        raise InputError('the name is empty; write one such as "camera"')
    if len(result.encode(errors="replace")) > MAX_NAME_BYTES:
        raise InputError(f"{shown(result)} is too long; keep it to {MAX_NAME_BYTES} bytes")
    if _CONTROL.search(result):
        raise InputError(f"{shown(result)} holds a control character; remove it")
    return result


_known_name = lru_cache(maxsize=MAX_TASKS)(name)  # a graph may have 500,000 channels


def names(value: object) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else [value]
    found = tuple(map(_known_name if {*map(type, listed)} == {str} else name, listed))
    if len(set(found)) < len(found):
        raise InputError(f"{Counter(found).most_common(1)[0][0]!r} is listed twice; remove one")
    return found


def path(value: object) -> Path:
    return Path(text(value))


def _word_or_number(value: object) -> str:
    # An integer has one spelling. A float does not, and a program might care about 1.10.
    is_number = type(value) is int and abs(value) < 2**64
    return str(value) if is_number else text(value)


def _words(listed: Collection[object]) -> tuple[str, ...]:
    """Each that differs is looked at once: there may be two million."""
    types = {*map(type, listed)}
    if types == {str} and "\0" not in "".join(cast("Collection[str]", listed)):
        return tuple(cast("Collection[str]", listed))
    distinct = dict.fromkeys(listed) if types <= {str, int} else listed
    words = {value: _word_or_number(value) for value in distinct}
    return tuple(map(words.__getitem__, listed))


def command(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not value or value[0] == "":
        raise InputError(
            f'{shown(value)} must be a list such as ["program", "argument"]; no shell splits it'
        )
    return _words(value)


def environment(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise InputError(f'{shown(value)} must be a table such as {{ NAME = "value" }}')
    if "" in value or "=" in (names := "".join(value)) or "\0" in names:
        wrong = next(each for each in value if not each or "=" in each or "\0" in each)
        raise InputError(f"{shown(wrong)} cannot name a variable; rename it")
    for variable in ("LGPU_DOMAIN", "LGPU_TASK"):
        if variable in value:
            raise InputError(f"rtgpu sets {variable} itself; remove it")
    return tuple(zip(value, _words(value.values()), strict=True))


def cpus(value: object) -> int | tuple[int, ...]:
    if not isinstance(value, list):
        try:
            return integer(1, MAX_CPUS)(value)
        except InputError as error:
            raise InputError(f"{error}, or a list of CPU numbers such as [2, 3]") from None
    if not 1 <= len(value) <= MAX_CPUS:
        raise InputError(f"the list has {len(value)} CPUs; give from 1 to {MAX_CPUS}")
    numbers = tuple(map(integer(0, _HIGHEST_CPU_NUMBER), value))
    if len(set(numbers)) < len(numbers):
        raise InputError(f"CPU {Counter(numbers).most_common(1)[0][0]} is listed twice; remove one")
    return numbers


def distances(value: object) -> tuple[tuple[int, ...], ...]:
    if isinstance(value, list) and len(value) > MAX_GPUS:
        raise InputError(f"there are {len(value)} rows; the limit is {MAX_GPUS} GPUs")
    if not isinstance(value, list) or not all(
        isinstance(row, list) and len(row) == len(value) for row in value
    ):
        raise InputError("must be a square matrix with a row per GPU, such as [[0, 1], [1, 0]]")
    rows = tuple(tuple(map(integer(0, _FARTHEST_CLASS), row)) for row in value)
    for gpu, row in enumerate(rows):
        if row[gpu]:
            raise InputError(f"GPU {gpu} is at distance {row[gpu]} from itself; write 0")
    return rows
