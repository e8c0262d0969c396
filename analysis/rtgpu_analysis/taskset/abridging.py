# SPDX-License-Identifier: MIT
"""Leaves out of a large TOML file what is long to parse and least likely to be wrong.

Of 4 MiB, nearly all can only be comments, variables, or items of lists. Patterns pass over those
many times as fast as a parser, and Python takes a step only for each bracket.

The invariant: if a task set or a study is sound, so is its abridgement. So a reader may refuse a
file for a mistake in its abridgement, but must read the whole to accept it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rtgpu_analysis import units
from rtgpu_analysis.bulk_times import ShapeLimit, TimeParser
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset.model import MAX_CPUS, MAX_GPUS, MAX_KERNELS, MAX_TASKS

_MOST_BRACKETS = 20 * MAX_TASKS  # a graph of one ptask may have 16
_SHORT_CHARS = 128
_MOST_KEYS = 128  # more than any table has, even the top one with dotted keys, but for `env`
_ODD_ITEMS = 8
_MOST_ESCAPES = 8  # that differ, in a list of times
_FIRST_KERNELS = 2  # a ptask may have one
_COUNTED_LISTS = ("cpus", "values")  # a message gives their length

_COMMENT = r"#[^\n]*+"
_GAP = rf"[ \t\n]*+(?:{_COMMENT}[ \t\n]*+)*+"
_STRING = (
    r'"(?!"")[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
    r"|'(?!'')[^'\n]*+'"
    r'|"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+"{3,5}+'
    r"|'''(?:[^']++|'(?!''))*+'{3,5}+"
)
_SCALAR = rf"(?:{_STRING}|[\w.:+-]++)"
_CONTROL = r"\x00-\x08\n-\x1f\x7f"
# Will do as an argument or as a variable's value. Most escapes do, but not a NUL's.
_PLAIN = (
    rf'(?:"[^"\\{_CONTROL}]*+(?:\\(?:["\\nt]|u(?!0000|[dD])[0-9a-fA-F]{{4}})[^"\\{_CONTROL}]*+)*+"'
    rf"|[1-9][0-9]{{0,18}}+|'[^'{_CONTROL}]*+'|[-+]?+(?:0|[1-9][0-9]{{0,18}}+))"
)
_VARIABLE = r"""(?:(?!LGPU_)[\w-]++|"(?!LGPU_)[^"\\=\n]++"|'(?!LGPU_)[^'=\n]++')"""
_ENV = r"""["']?env["']?[ \t]*+"""
_KEY = rf"(?:[\w. \t-]++|{_STRING})++"
_PAIR_END = rf"[ \t]*+(?:[\n,]|{_COMMENT}\n)"

_TO_BRACKET = re.compile(rf"""(?:[^"'#\[\]{{}}]++|{_STRING}|{_COMMENT}\n?)*+[\[\]{{}}]?""")
_LAST_KEY = re.compile(r"""(?<![\w-])(\w++)["']?[ \t]*+=[ \t]*+\Z""")
_ENV_HEADER = re.compile(rf"\s*+\w++\s*+\.\s*+{_ENV}")

_ITEM = rf"{_GAP}{_SCALAR}{_GAP},"
_PLAIN_ITEMS = re.compile(rf"(?:{_PLAIN},|{_GAP}{_PLAIN}{_GAP},)*+{_GAP}")
_PLAIN_VALUE = re.compile(rf"({_PLAIN})[ \t\n,]*+|{_COMMENT}")
_ONE_ITEM, _ALL_ITEMS = re.compile(_ITEM), re.compile(rf"(?:{_ITEM})*+")
_FIRST_ITEMS = {
    key: re.compile(rf"(?:{_ITEM}){{0,{kept}}}+")
    for key, kept in {
        "kernels": _FIRST_KERNELS,
        "after": 1,
        "command": 24,  # more than a message shows
        None: MAX_CPUS + 1,  # more than any other list may have
    }.items()
}

_PAIR = rf"{_KEY}=[ \t]*+{_SCALAR}{_PAIR_END}"
_PLAIN_VARIABLE = rf"{_VARIABLE}[ \t]*+=[ \t]*+{_PLAIN}{_PAIR_END}"
_PLAIN_VARIABLES = re.compile(rf"{_GAP}(?:{_PLAIN_VARIABLE}{_GAP})*+")
_DOTTED_VARIABLES = re.compile(rf"{_GAP}(?:{_ENV}\.[ \t]*+{_PLAIN_VARIABLE}{_GAP})*+")
_ONE_PAIR, _ALL_PAIRS = re.compile(_PAIR), re.compile(rf"(?:{_GAP}{_PAIR})*+")
_MAY_BE_ENV = re.compile(rf"""{_ENV}\.|"\w*+\\""")
_AXIS_VALUES = re.compile(r"values[\"']?[ \t]*+=[ \t]*+\[")
_ESCAPE = re.compile(r"\\u(?!0000)([0-9a-fA-F]{4})")
_COMMA = re.compile(f"{_GAP},")
_AFTER_BRACKET = re.compile(r"[ \t]*+,?")


class ExcessError(Exception):
    """At `offset` the file passes a limit that keeps it quick to check."""

    def __init__(self, offset: int, message: str) -> None:
        super().__init__(message)
        self.offset = offset


class _Cut(NamedTuple):
    start: int
    end: int
    instead: str = ""  # has no line break


@dataclass(frozen=True)
class Abridgement:
    text: str
    _cut_lines: list[int]  # of `text`, after each of which lines are left out
    _lines_lost: list[int]  # in all, before the first of them and after each

    def original_line(self, number: int) -> int:
        return number + self._lines_lost[bisect_left(self._cut_lines, number)]


def _values_in(items: str) -> list[str]:
    """Of plain items, each of which has its comma."""
    if "#" not in items and '\\"' not in items:
        for quote, other in ("\"'", "'\""):
            if other not in items and items.count(quote) == 2 * items.count(","):
                return items.split(",")[:-1]  # each is one string, and holds no comma
    return [*filter(None, _PLAIN_VALUE.findall(items))]


def _unquoted(value: str) -> str:
    """Or blank, unless it is a string. An escape's digits would pass for those of the time."""
    value = value.strip()
    return value[1:-1] if value[0] in "\"'" and "\\" not in value else ""


def _condensed(values: list[str], parser: TimeParser) -> list[str]:
    """The first that may be wrong, and one or two times for the sum of the others."""
    joined = "\0".join(values)
    for _ in range(_MOST_ESCAPES):
        if not (escape := _ESCAPE.search(joined)):
            break
        joined = joined.replace(escape[0], chr(int(escape[1], 16)))
    times_ns = parser.parse(joined)
    doubtful = [] if all(times_ns) else [values[times_ns.index(0)]]
    first_ns = min(total_ns := sum(times_ns), units.LARGEST)
    parts_ns = filter(None, (first_ns, min(total_ns - first_ns, units.LARGEST)))
    return [*doubtful, *(f'"{part_ns}ns"' for part_ns in parts_ns)]


def _listed(values: list[str]) -> str:
    return ",".join([*map(str.strip, values), ""])


class _Cutter:
    def __init__(self, text: str) -> None:
        self._text = text
        self._parser = TimeParser(_unquoted, ShapeLimit())
        self._has_long_job = False  # one will do for the reader to refuse

    def _end(self, pattern: re.Pattern[str], start: int, end: int) -> int:
        match = pattern.match(self._text, start, end)
        return match.end() if match else start

    def cuts(self) -> Iterator[_Cut]:
        """Goes from bracket to bracket. It stops at an open quote, which the parser will name."""
        text, earlier, start = self._text, 0, 0
        is_in_list: list[bool] = []
        for _ in range(_MOST_BRACKETS):
            end = self._end(_TO_BRACKET, start, len(text))
            if end - start > _SHORT_CHARS:
                before = text[max(earlier, start - _SHORT_CHARS) : max(start - 1, 0)]
                key = match[1] if (match := _LAST_KEY.search(before)) else None
                if not is_in_list or not is_in_list[-1]:
                    is_env = key == "env" or _ENV_HEADER.fullmatch(before)
                    yield from self._pairs(start, end, bool(is_env))
                elif key not in _COUNTED_LISTS:
                    yield from self._items(start, end, key)
            if end == start or text[end - 1] not in "[]{}":
                return
            if text[end - 1] in "[{":
                is_in_list.append(text[end - 1] == "[")
            else:
                del is_in_list[-1:]
            earlier, start = start, end
        if not _AXIS_VALUES.search(text):  # an axis may have a thousand matrices
            raise ExcessError(
                start,
                f"there are more lists and tables than {MAX_TASKS} tasks and {MAX_GPUS} GPUs can "
                "have; remove some",
            )

    def _items(self, start: int, end: int, key: str | None) -> Iterator[_Cut]:
        start = self._end(_AFTER_BRACKET, start, end)
        start = self._end(_FIRST_ITEMS.get(key, _FIRST_ITEMS[None]), start, end)
        for _ in range(_ODD_ITEMS):
            stop = self._end(_PLAIN_ITEMS, start, end)
            yield _Cut(start, stop, self._kernels(start, stop) if key == "kernels" else "")
            if (start := self._end(_ONE_ITEM, stop, end)) == stop:
                return
        yield _Cut(start, self._end(_ALL_ITEMS, start, end))

    def _kernels(self, start: int, end: int) -> str:
        times = _values_in(self._text[start:end])
        has_more = self._text[end : end + 1] != "]"
        if _FIRST_KERNELS + len(times) + has_more > MAX_KERNELS and not self._has_long_job:
            self._has_long_job = True
            return _listed(times[:MAX_KERNELS])
        try:
            return _listed(_condensed(times, self._parser))
        except InputError as error:
            raise ExcessError(start, f"kernels: {error}") from None

    def _pairs(self, start: int, end: int, is_env: bool) -> Iterator[_Cut]:
        """Keeps what is no plain variable, until that alone shows a key to be unknown."""
        start, keys = self._end(_AFTER_BRACKET, start, end), 0
        for _ in range(2 * _MOST_KEYS):  # odd variables among the keys are not counted
            stop = self._end(_PLAIN_VARIABLES if is_env else _DOTTED_VARIABLES, start, end)
            if _COMMA.match(self._text, stop):  # in braces, on a later line than its pair
                return
            if stop - start > _SHORT_CHARS:
                yield _Cut(start, stop)
            if (start := self._end(_ONE_PAIR, stop, end)) == stop:
                return
            if is_env or not _MAY_BE_ENV.match(self._text, stop):
                keys += 1
            if keys > _MOST_KEYS:
                stop = self._end(_ALL_PAIRS, start, end)
                if not _COMMA.match(self._text, stop):
                    yield _Cut(start, stop)
                return


def abridge(text: str) -> Abridgement:
    """May raise an ExcessError."""
    parts, cut_lines, lines_lost = [], [], [0]
    line, position = 1, 0
    for start, end, instead in _Cutter(text).cuts():
        parts += [text[position:start], instead]
        line += text.count("\n", position, start)
        if breaks := text.count("\n", start, end):
            parts.append("\n")
            cut_lines.append(line)
            lines_lost.append(lines_lost[-1] + breaks - 1)
            line += 1
        position = end
    return Abridgement("".join([*parts, text[position:]]), cut_lines, lines_lost)
