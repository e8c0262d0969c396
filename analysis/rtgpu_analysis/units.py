# SPDX-License-Identifier: MIT
"""Times, sizes and bandwidths as people write them, held as integers.

parse_* reads a text, or raises an InputError to which the caller adds the place. format_* is its
exact inverse, for files. show_* rounds, for people.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from functools import lru_cache

from rtgpu_analysis.errors import InputError

# A clock reading plus a few of these still fits the library's 64 bits.
LARGEST = 2**61
# From here up, rounding to a whole nanosecond or byte changes a value by under 0.05%.
ROUNDS_FROM = 1000

_Scale = Sequence[tuple[str, int]]

_TIME: _Scale = (("s", 10**9), ("ms", 10**6), ("us", 10**3), ("ns", 1))
_BINARY: _Scale = (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10), ("B", 1))
_DECIMAL: _Scale = (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3), ("B", 1))

_NANOSECONDS = {
    spelling: factor
    for factor, spellings in {
        1: "ns nsec nanosecond nanoseconds",
        10**3: "us μs usec μsec microsecond microseconds",
        10**6: "ms msec millisecond milliseconds",
        10**9: "s sec secs second seconds",
        60 * 10**9: "min minute minutes",
        3600 * 10**9: "h hour hours",
    }.items()
    for spelling in spellings.split()
}
_BYTES = {unit.lower(): factor for unit, factor in (*_BINARY, *_DECIMAL)} | {"byte": 1, "bytes": 1}

_QUANTITY = re.compile(
    r"(?P<sign>[-+\u2212]?)"
    r"(?P<digits>[0-9]+(?:[_ ][0-9]{3})*(?:[.,][0-9]*)?|[.,][0-9]+)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    r"\s*(?P<unit>(?:[^\W\d_][\w/ ]*)?)"
)
_PLAIN = re.compile(r"([0-9]{1,18}+)(?![0-9])\.?+([0-9]{0,9}+) ?+([A-Za-z]{1,4}+)")
_COMMA_MAY_GROUP = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_LONGEST_TEXT = 64
EXACT = Context(prec=2 * _LONGEST_TEXT)


def _time_factor(unit: str) -> int | None:
    return _NANOSECONDS.get(unit.lower())


def _size_factor(unit: str) -> int | None:
    could_be_bits = unit[0].isupper() and unit.endswith("b")
    return None if could_be_bits else _BYTES.get(unit.lower())


def _bandwidth_factor(unit: str) -> int | None:
    size, _, per = unit.replace(" ", "").partition("/")
    return _size_factor(size) if per.lower() in ("s", "sec") else None


@dataclass(frozen=True)
class _Kind:
    name: str
    factor: Callable[[str], int | None]
    units: str
    usual: str
    smallest: str


_A_TIME = _Kind("time", _time_factor, "ns, us, ms, s, min or h", "ms", "nanoseconds")
_A_SIZE = _Kind("size", _size_factor, "B, kB, MB, GB, KiB, MiB or GiB", "MiB", "bytes")
_A_BANDWIDTH = _Kind(
    "bandwidth", _bandwidth_factor, "MB/s, GB/s, MiB/s or GiB/s", "GB/s", "bytes per second"
)


def folded(text: str) -> str:
    """In NFKC, which makes mu of the micro sign, and spaces of no-break spaces."""
    # With the usual ones out of the way, a long text is passed ten times as fast.
    text = text.replace("\u00b5", "\u03bc").replace("\u00a0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFKC", text)


def _unrounded(text: str, kind: _Kind) -> Decimal:
    if len(text) > _LONGEST_TEXT:
        raise InputError(f'{text[:20]!r}... is too long for a {kind.name}; write "5{kind.usual}"')
    match = _QUANTITY.fullmatch(folded(text).strip())
    if not match:
        raise InputError(
            f'{text!r} is not a {kind.name}; write a number and a unit, such as "5{kind.usual}"'
        )
    digits, exponent, unit = match["digits"], match["exponent"] or "", match["unit"]
    if _COMMA_MAY_GROUP.fullmatch(digits):
        whole, decimal = digits.replace(",", ""), digits.replace(",", ".")
        raise InputError(f"{text!r} is ambiguous; write {whole}{unit} or {decimal}{unit}")
    number = Decimal(digits.replace(" ", "").replace(",", ".") + exponent)
    if number and match["sign"] not in ("", "+"):
        raise InputError(f"{text!r} is negative; a {kind.name} is zero or more")
    if not unit:
        if not number:
            return number
        raise InputError(
            f'{text.strip()} has no unit; write "{text.strip()}{kind.usual}", say ({kind.units})'
        )
    factor = kind.factor(unit)
    if factor is None:
        raise InputError(f"{text!r} has an unknown or ambiguous unit; use {kind.units}")
    return EXACT.multiply(number, factor)


def _parse(text: str, kind: _Kind) -> int:
    if (plain := _PLAIN.fullmatch(text)) and (factor := kind.factor(plain[3])):  # most are
        whole, rest = divmod(int(plain[1] + plain[2]) * factor, 10 ** len(plain[2]))
        if not rest and whole <= LARGEST:
            return int(whole)
    value = _unrounded(text, kind)
    if value > LARGEST:
        raise InputError(f"{text!r} is too large; the limit is 2^61 {kind.smallest}")
    if value < ROUNDS_FROM and value != round(value):
        raise InputError(f"{text!r} is not a whole number of {kind.smallest}; check its unit")
    return round(value)


@lru_cache(maxsize=1024)
def parse_time(text: str) -> int:
    """Nanoseconds, from "50ms", "50 ms" or "0.05s"."""
    return _parse(text, _A_TIME)


def exact_time(text: str) -> Decimal:
    """As parse_time, but neither rounded nor limited."""
    return _unrounded(text, _A_TIME)


def parse_size(text: str) -> int:
    """Bytes, from "2MB" (10^6) or "2 MiB" (2^20)."""
    return _parse(text, _A_SIZE)


def parse_bandwidth(text: str) -> int:
    """Bytes per second, from "10GB/s"."""
    return _parse(text, _A_BANDWIDTH)


def is_time_unit(text: str) -> bool:
    return bool(_time_factor(folded(text).strip()))


def is_size_unit(text: str) -> bool:
    return bool((unit := folded(text).strip()) and _size_factor(unit))


def _exact(value: int, scale: _Scale) -> str:
    """In the largest unit that needs no more than three decimals."""
    for unit, factor in scale:
        if value >= factor and not value * 1000 % factor:
            thousandths = value * 1000 // factor
            return f"{thousandths // 1000}.{thousandths % 1000:03}".rstrip("0").rstrip(".") + unit
    return f"{value}{scale[-1][0]}"


def format_time(time_ns: int) -> str:
    return _exact(time_ns, _TIME) if time_ns else "0s"


def format_size(size_bytes: int) -> str:
    return min(_exact(size_bytes, _BINARY), _exact(size_bytes, _DECIMAL), key=len)


def format_bandwidth(bytes_per_s: int) -> str:
    return min(_exact(bytes_per_s, _DECIMAL), _exact(bytes_per_s, _BINARY), key=len) + "/s"


def _rounded(value: float, scale: _Scale) -> str:
    """To three digits, in the largest unit that leaves one before the point."""
    unit, factor = next((u for u in scale if abs(value) >= 0.9995 * u[1]), scale[-1])
    number = abs(value) / factor
    decimals = 0 if factor == 1 or number >= 99.95 else 1 if number >= 9.995 else 2
    return f"{value / factor:.{decimals}f} {unit}"


def show_time(time_ns: float) -> str:
    return _rounded(time_ns, _TIME).replace("us", "µs")


def show_size(size_bytes: float) -> str:
    return _rounded(size_bytes, _BINARY)


def show_bandwidth(bytes_per_s: float) -> str:
    return _rounded(bytes_per_s, _DECIMAL) + "/s"
