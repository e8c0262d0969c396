# SPDX-License-Identifier: MIT
"""A spreadsheet's kernel times, of which a cell may have thousands, and a row hundreds of cells.

Each pattern begins with a fixed character, which makes a search many times as fast.
"""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, compress, repeat

from rtgpu_analysis.bulk_times import ShapeLimit, TimeParser
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.cells import NOTHING, CellReader, Column, plain
from rtgpu_analysis.taskset import values
from rtgpu_analysis.taskset.values import shown

_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_EMPTY_CELL = re.compile(rf"\0(?![0-9])(?:{NOTHING.pattern})(?=\0)", re.IGNORECASE)
_FORMULA = re.compile(r"""\0\s*+'?=(?="[^\0\n]*"\s*+\0)""")
_ZERO_CELL = re.compile(r"\0[ ;]*+0[0.]*+(?:,[0.]*+)?+ *+[^\W\d]*+[ ;]*+(?=\0)")
_MAY_BE_GROUPED = re.compile(rb" 000(?!0)(?<=0 000)(?<![0.,]000 000)(?<![.,]00 000)(?<![.,]0 000)")
_PLUS = re.compile(r"\+(?<![eE]\+)")
_COMMA_AFTER_UNIT = re.compile(r",(?<=[^\W\d],)")
_COMMA_BETWEEN = re.compile(rf",\s|{_COMMA_AFTER_UNIT.pattern}")
_SPACE_BEFORE_NUMBER = re.compile(r" (?=[0-9.])")
_PLAIN_MARKS = {
    **dict.fromkeys("\t\v\f\x1c\x1d\x1e\x1f\x85\u1680\u2028\u2029", " "),
    **dict.fromkeys((",\n", ", ", "\n", "|"), ";"),
}


def _may_split_a_number(text: str) -> bool:
    """As the space in 1 500, in 1 ,5 or in 1. 5 may."""
    shape = text.encode().translate(_TO_ZEROS)
    return b"0 ,0" in shape or b"0. 0" in shape or bool(_MAY_BE_GROUPED.search(shape))


def _separated(cells: Sequence[str]) -> str | None:
    """With a NUL around each cell, and ; between its times. None if two times might be one."""
    text = "\0".join(["", *cells, ""]).replace("µs", "us")  # ASCII is twice as fast
    text = plain(_EMPTY_CELL.sub("\0", text))
    if "=" in text:  # how exporters keep a number as text
        text = _FORMULA.sub("\0", text)
    for mark in "[]\"'":
        text = text.replace(mark, "")
    if " " in text and _may_split_a_number(text):
        return None
    for mark, plainer in _PLAIN_MARKS.items():
        if mark[0] in text:
            text = text.replace(mark, plainer)
    text = _PLUS.sub(";", text) if "e+" in text or "E+" in text else text.replace("+", ";")
    if "," in text:
        text = _COMMA_AFTER_UNIT.sub(";", text)
    if " " in text:
        text = _SPACE_BEFORE_NUMBER.sub(";", text.replace(" ; ", ";").replace("; ", ";"))
    return _ZERO_CELL.sub("\0", text)


def before_commas(cell: str) -> str:
    """Up to the first comma that plainly parts two kernels."""
    return _COMMA_BETWEEN.split(cell, maxsplit=1)[0]


def _times(separated: str) -> list[str]:
    times: Iterable[str] = separated.replace("\0", ";").split(";")
    return [*filter(None, map(str.strip, times) if " " in separated else times)]


def _number(column: Column) -> int:
    """Kernel 1 runs before kernel 2, wherever their columns are."""
    digits = re.search("[0-9]{1,9}", plain(column.heading))
    return int(digits[0]) if digits else 0


class KernelReader:
    def __init__(self, columns: Sequence[Column], cells: CellReader) -> None:
        self._cells = cells
        places = [place for place, column in enumerate(columns) if column.key == "kernels"]
        self.places = sorted(places, key=lambda place: _number(columns[place]))
        kernel_columns = [columns[place] for place in self.places]
        self._units = [column.unit.lower() for column in kernel_columns]
        limit = ShapeLimit()
        self._parsers = {
            unit: TimeParser(partial(self._respell, column), limit)
            for unit, column in zip(self._units, kernel_columns, strict=True)
        }
        self._has_unit = {unit: [*map(unit.__eq__, self._units)] for unit in self._parsers}

    def read_row(self, cells: Sequence[str]) -> Sequence[int] | None:
        """The nanoseconds of all its kernels. None if read_cell must find the mistake.

        There must be a cell for each column.
        """
        given = [*map(cells.__getitem__, self.places)]
        if not given:
            return []
        if (text := _separated(given)) is None:
            return None
        if len(self._parsers) == 1:
            return self._parse(self._units[0], text)
        return self._in_several_units(text.split("\0")[1:-1], ";" in text)

    def _parse(self, unit: str, separated: str) -> Sequence[int] | None:
        times_ns = self._parsers[unit].parse(separated.replace(";", "\0"))
        return times_ns if all(times_ns) else None

    def _in_several_units(self, cells: list[str], has_lists: bool) -> list[int] | None:
        by_unit = {}
        for unit, has_unit in self._has_unit.items():
            if (found := self._parse(unit, ";".join(compress(cells, has_unit)))) is None:
                return None
            by_unit[unit] = iter(found)
        units: Iterable[str] = compress(self._units, map(str.strip, cells))  # one for each time
        if has_lists:
            units = chain.from_iterable(map(repeat, self._units, map(len, map(_times, cells))))
        return [*map(next, map(by_unit.__getitem__, units))]

    def read_cell(self, column: Column, cell: str) -> tuple[int, ...]:
        """Slowly, and with an InputError that says what is wrong."""
        if (text := _separated([cell])) is None:
            raise InputError(f"{shown(cell)} could be one time or two; put + between kernels")
        return values.kernels([self._respell(column, time) for time in _times(text)])

    def _respell(self, column: Column, time: str) -> str:
        time = time.strip()
        may_be_decimal = self._cells.prefers_comma or time.startswith("0,")
        is_plainly_decimal = time.count(",") == 1 and may_be_decimal
        if "," in time and not is_plainly_decimal:
            raise InputError(
                f"{shown(time)} could be one time or several; put + between kernels, and "
                "write numbers as 1500 or 1.5"
            )
        return self._cells.quantity(column, time)
