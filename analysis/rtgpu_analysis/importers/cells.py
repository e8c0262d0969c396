# SPDX-License-Identifier: MIT
"""A spreadsheet's headings and cells, as values of a task-set file."""

import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import keys
from rtgpu_analysis.taskset.sampling import forms_of
from rtgpu_analysis.taskset.values import shown

TIMES = ("period", "deadline", "phase", "jitter", "max_tardiness", "budget", "cpu", "kernels")
SIZES = ("input", "output", "state")
TEXTS = ("name", "command", "env", "cwd")
_INTEGERS = ("count", "cluster", "gpu", "nice")
_SWITCHES = ("best_effort", "shim")
_OTHER_NAMES = {
    **dict.fromkeys(("task", "task_name"), "name"),
    **dict.fromkeys(("wcet", "cpu_time", "execution_time"), "cpu"),
    "offset": "phase",
    "kernel": "kernels",
}
_KEYS = {
    spelling.replace("_", ""): key
    for spelling, key in ({key: key for key in keys.TABLES["task"]} | _OTHER_NAMES).items()
}
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "x", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "0", "falsch", "faux", "falso"), False),
}
_BRACKETED = re.compile(r"(.*?) ?[(\[] ?(?:in )?([^()\[\]]*?) ?[)\]]")
_SUFFIXED = re.compile(r"(.*?)(?: in |[ _/,-]+)([^ _/,-]+)")
_DIGITS = re.compile(r"[0-9.,]*[0-9](?:[ '\u2019][0-9]{3}(?![0-9])[0-9.,]*)*")
_GROUPED = {mark: re.compile(rf"[1-9][0-9]{{0,2}}(?:\{mark}[0-9]{{3}})+") for mark in ",."}
_KERNEL_BREAK = re.compile(
    r"\s*[;|\n]\s*|(?<![eE])\s*\+\s*|,\s+|(?<=[^\W\d]),|(?<=\w)\s+(?=[0-9.])"
)
_BARE_NUMBER = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")
_OTHER_MARK = {",": ".", ".": ","}
_LONGEST_HEADING = 80


@dataclass(frozen=True)
class Column:
    heading: str
    key: str | None  # None if it is not a task's key
    unit: str = ""


def kernel_places(columns: Sequence[Column]) -> dict[str, list[int]]:
    """By unit."""
    places = defaultdict(list)
    for place, column in enumerate(columns):
        if column.key == "kernels":
            places[column.unit].append(place)
    return places


def plain(text: str) -> str:
    """Without the odd spaces, minus signs and digits that spreadsheets and keyboards bring."""
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u200b", "").strip()


def _parses(parse: Callable[[str], int], unit: str) -> bool:
    try:
        return unit[:1].isalpha() and bool(parse(f"1{unit}"))
    except InputError:
        return False


def is_unit(text: str) -> bool:
    return text == "%" or _parses(units.parse_time, text) or _parses(units.parse_size, text)


def _key(words: str) -> str | None:
    word = re.sub(r"[ _-]", "", words.lower())
    return "kernels" if re.fullmatch("kernel[0-9]+", word) else _KEYS.get(word)


def column(heading: str) -> Column:
    if heading[:1].isdigit():  # most of the cells among which the header is sought
        return Column(heading, None)
    text = " ".join(plain(heading[:_LONGEST_HEADING]).split()).lstrip("# ").rstrip(":* ")
    if key := _key(text):
        return Column(heading, key)
    if (match := _BRACKETED.fullmatch(text)) and (key := _key(match[1])):
        return Column(heading, key, match[2].replace(" ", ""))
    if (match := _SUFFIXED.fullmatch(text)) and (key := _key(match[1])) and is_unit(match[2]):
        return Column(heading, key, match[2])
    return Column(heading, None)


def check_unit(column: Column) -> None:
    if not column.unit:
        return
    if column.key in TIMES or column.key in SIZES:
        is_time = column.key in TIMES
        if not _parses(units.parse_time if is_time else units.parse_size, column.unit):
            known = "time; use ns, us, ms or s" if is_time else "size; use B, kB, MB, KiB or MiB"
            raise InputError(f"{shown(column.unit)} is not a unit of {known}")
    elif is_unit(column.unit) and (column.key, column.unit) != ("variation", "%"):
        cure = "call it kernels" if column.key == "gpu" else "remove it, or rename the column"
        raise InputError(f"{column.key} takes no unit; {cure}")


def _decimal_mark(digits: str) -> str | None:
    """The one that a number proves; 1,500 proves none."""
    marks = [character for character in digits if character in ",."]
    if len(set(marks)) == 2:
        return marks[-1]
    if len(marks) > 1:
        return _OTHER_MARK[marks[0]]
    return marks[0] if marks and not _GROUPED[marks[0]].fullmatch(digits) else None


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that a table's numbers prove, if they agree."""
    forms = set(forms_of([cell[:_LONGEST_HEADING] for cell in cells]))
    numbers = (_DIGITS.search(plain(form.decode())) for form in forms)
    marks = {_decimal_mark(number[0]) for number in numbers if number} - {None}
    return marks.pop() if len(marks) == 1 else None


@dataclass(frozen=True)
class CellReader:
    delimiter: str
    decimal: str | None
    time_unit: str | None

    def value(self, column: Column, cell: str) -> object:
        if column.key in TEXTS:
            return _text(column.key, cell)
        cell = plain(cell).removeprefix("'")
        if formula := re.fullmatch(r'="(.*)"', cell):  # how exporters keep a number as text
            cell = formula[1]
        if column.key == "kernels":
            return self._plain_kernels(column, cell) or [
                self._quantity(column, time) for time in self._kernels(cell)
            ]
        if column.key in TIMES or column.key in SIZES:
            return self._quantity(column, cell)
        if column.key in _SWITCHES:
            return _TRUTHS.get(cell.lower(), cell)
        if column.key in (*_INTEGERS, "variation"):
            is_percent = column.key == "variation" and "%" in (column.unit, cell[-1:])
            try:
                number = float(self._with_point(cell.rstrip("% ") if is_percent else cell))
            except ValueError:
                return cell
            return round(number / 100, 15) if is_percent else number
        return cell

    def _with_point(self, cell: str) -> str:
        """The cell, its number having a decimal point and no grouping."""
        match = _DIGITS.search(cell[:_LONGEST_HEADING])
        if not match:
            return cell
        digits = re.sub("[ '\u2019]", "", match[0])
        decimal = _decimal_mark(match[0]) or self.decimal
        if decimal is None and ("," in digits or ("." in digits and self.delimiter == ";")):
            raise InputError(
                f"{shown(cell)} could be a decimal or thousands; give --decimal point or "
                "--decimal comma"
            )
        whole, _, fraction = digits.partition(decimal or ".")
        grouping = _OTHER_MARK[decimal or "."]
        if _GROUPED[grouping].fullmatch(whole):
            whole = whole.replace(grouping, "")
        if not re.fullmatch("[0-9]*", whole + fraction):
            raise InputError(f"{shown(cell)} is not one number; write one such as 2.5")
        number = f"{whole}.{fraction}" if fraction else whole
        return cell[: match.start()] + number + cell[match.end() :]

    def _quantity(self, column: Column, cell: str) -> str:
        cell = self._with_point(cell)
        if not _BARE_NUMBER.fullmatch(cell):
            return cell
        is_time = column.key in TIMES
        unit = column.unit or (self.time_unit if is_time else None)
        if not unit and re.fullmatch(r"[0-9.]*[1-9][0-9.]*", cell[:_LONGEST_HEADING]):
            raise InputError(
                f"{shown(cell)} has no unit; write one in the cell, or in the header, as "
                + (
                    f'"{column.key} (ms)", or give --time-unit'
                    if is_time
                    else f'"{column.key} (MiB)"'
                )
            )
        return cell + (unit or "")

    def _plus_between(self, cell: str) -> str | None:
        """With + between kernels, and with decimal points. None if a point might group digits."""
        for spaced in (" + ", "; ", " | ", ", "):
            cell = cell.replace(spaced, "+")
        cell = cell.replace(";", "+").replace("|", "+")
        if self.decimal == "," and "." not in cell:
            return cell.replace(",", ".")
        may_group = self.decimal == "," or (not self.decimal and self.delimiter == ";")
        return None if may_group and "." in cell else cell

    def spaced_kernels(self, cells: Iterable[str]) -> str:
        """The times of sound cells, with decimal points and with spaces between them."""
        text = "+".join(filter(None, cells))
        if "e+" in text or "E+" in text:
            text = text.replace("e+", "e").replace("E+", "E")
        return (self._plus_between(text) or "").replace("s,", "s ").replace("+", " ")

    def _plain_kernels(self, column: Column, written: str) -> list[str] | None:
        """The same for several times that leave no doubt, all at once: there may be a million."""
        unit = column.unit or self.time_unit
        if (cell := self._plus_between(written)) is None:
            return None
        if unit and not cell.strip("0123456789.+"):
            cell = cell.replace("+", unit + "+") + unit
        times = cell.split("+")
        return times if times[1:] and units.are_plain_times(times) else None

    def _kernels(self, cell: str) -> list[str]:
        cell = re.sub(r"[\[\]\"']", "", cell).strip()
        if re.search(r"(?<![0-9.,])[0-9]{1,3} [0-9]{3}(?![0-9])", cell):
            raise InputError(f"{shown(cell)} could be one time or two; put + between kernels")
        times = [time for time in _KERNEL_BREAK.split(cell) if time]
        decimal = self.decimal or ("," if self.delimiter == ";" else None)
        for time in times:
            is_plainly_decimal = time.count(",") == 1 and (decimal == "," or time.startswith("0,"))
            if "," in time and not is_plainly_decimal:
                raise InputError(
                    f"{shown(time)} could be one time or several; put + between kernels, and "
                    "write numbers as 1500 or 1.5"
                )
        is_zero = len(times) == 1 and re.fullmatch(r"0[0.,]*\s*[^\W\d]*", times[0])
        return [] if is_zero else times


def _text(key: str | None, cell: str) -> object:
    if key not in ("command", "env"):
        return cell
    try:
        words = shlex.split(cell)
    except ValueError:
        raise InputError(f"{shown(cell)} has an open quote or escape; close it") from None
    if key == "command":
        if cell.startswith("["):
            raise InputError(f"{shown(cell)} is a list; write the words with spaces between them")
        return words
    if not all("=" in word for word in words):
        raise InputError(f"{shown(cell)} must be settings such as LEVEL=2 MODE=fast")
    return dict(word.split("=", 1) for word in words)
