# SPDX-License-Identifier: MIT
"""A spreadsheet's headings and cells, as values of a task-set file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import words
from rtgpu_analysis.taskset import keys
from rtgpu_analysis.taskset.values import shown

TIMES = ("period", "deadline", "phase", "jitter", "max_tardiness", "budget", "cpu", "kernels")
SIZES = ("input", "output", "state")
TEXTS = ("name", "command", "env", "cwd")
NOTHING = re.compile(r"[-:\u2013\u2014]*|n/?a|none|null", re.IGNORECASE)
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
_USUAL_NUMBER = re.compile(r"[0-9]++(\.[0-9]++)?+ ?+[A-Za-z]*+")
_BARE_NUMBER = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")
_FORMULA = re.compile(r'="(.*)"')  # how exporters keep a number as text
_OTHER_MARK = {",": ".", ".": ","}
_LONGEST_HEADING = 80


@dataclass(frozen=True)
class Column:
    heading: str
    key: str | None  # None if it is not a task's key
    unit: str = ""

    @cached_property
    def title(self) -> str:
        return f"column {shown(self.heading)}"


def plain(text: str) -> str:
    """Without the odd spaces, minus signs and digits that spreadsheets and keyboards bring."""
    if not text.isascii():
        text = units.folded(text).replace("\u2212", "-").replace("\u200b", "")
    return text.strip()


def is_unit(text: str) -> bool:
    return text == "%" or units.is_time_unit(text) or units.is_size_unit(text)


def _key(text: str) -> str | None:
    word = re.sub(r"[ _-]", "", text.lower())
    return "kernels" if re.fullmatch("kernel[0-9]+", word) else _KEYS.get(word)


def column(heading: str) -> Column:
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
        if not (units.is_time_unit if is_time else units.is_size_unit)(column.unit):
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


def proven_decimal(shapes: Iterable[str]) -> str | None:
    """The decimal mark that the shapes of a table's numbers prove, if they agree."""
    numbers = filter(None, (_DIGITS.search(plain(shape[:_LONGEST_HEADING])) for shape in shapes))
    marks = {*map(_decimal_mark, {number[0] for number in numbers})} - {None}
    return marks.pop() if len(marks) == 1 else None


@dataclass(frozen=True)
class CellReader:
    delimiter: str
    decimal: str | None
    time_unit: str | None

    @cached_property
    def prefers_comma(self) -> bool:
        """As its decimal mark, so that a point may group digits."""
        return self.decimal == "," or (not self.decimal and self.delimiter == ";")

    def value(self, column: Column, cell: str) -> object:
        if column.key in TEXTS:
            return _text(column.key, cell)
        cell = plain(cell).removeprefix("'")
        if formula := _FORMULA.fullmatch(cell):
            cell = formula[1]
        if column.key in TIMES or column.key in SIZES:
            return self.quantity(column, cell)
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
        if (usual := _USUAL_NUMBER.fullmatch(cell)) and not (usual[1] and self.prefers_comma):
            return cell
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

    def quantity(self, column: Column, cell: str) -> str:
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


def _text(key: str | None, cell: str) -> object:
    if key not in ("command", "env"):
        return cell
    found = words.split(cell)
    if key == "command":
        if cell.startswith("["):
            raise InputError(f"{shown(cell)} is a list; write the words with spaces between them")
        return found
    try:
        return dict(map(str.split, found, repeat("="), repeat(1)))
    except ValueError:
        raise InputError(f"{shown(cell)} must be settings such as LEVEL=2 MODE=fast") from None
