# SPDX-License-Identifier: MIT
"""CSV as spreadsheets save it: a row per task, under a header row that names the task's keys."""

import csv
import difflib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress, filterfalse, islice
from typing import NamedTuple

from rtgpu_analysis.bulk_times import shapes_of
from rtgpu_analysis.importers import cells
from rtgpu_analysis.importers.cells import NOTHING, CellReader, Column
from rtgpu_analysis.importers.draft import Draft, Entry
from rtgpu_analysis.importers.kernel_cells import KernelReader, before_commas
from rtgpu_analysis.taskset import keys, values
from rtgpu_analysis.taskset.model import MAX_KERNELS, MAX_TASKS
from rtgpu_analysis.taskset.values import shown

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 100
_MOST_COLUMNS = 256
_NO_HEADING = re.compile(r"""[="'\[]*+[0-9]|\Z""")  # most of the cells that are searched
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?", re.IGNORECASE)
_SUMMARY = re.compile(r"(?:sum|summe|average|mean):?", re.IGNORECASE)
# A column that is filled in all the way down must neither rename camera to camera-0, nor give a
# best-effort task keys that it may not have.
_DEFAULTS = {
    "count": 1,
    "release": "periodic",
    "jitter": "0s",
    "on_late": "run",
    "on_overrun": "report",
}


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def filled(self) -> Iterator[str]:
        return filterfalse(NOTHING.fullmatch, filter(None, self.cells))


def _rows(text: str, delimiter: str, draft: Draft | None = None) -> Iterator[_Row]:
    """Those that hold anything. Without a draft to complain to, they end at the first flaw."""
    data = text.encode()  # a StringIO would take four bytes for each character
    source = io.BytesIO(data)
    reader = csv.reader(map(bytes.decode, source), delimiter=delimiter, skipinitialspace=True)
    empty = re.compile(rf'(?:[ \n{delimiter}-]++|""(?=[\n{delimiter}]))*+'.encode())
    has_marks = "\ufeff" in text or "\u200b" in text
    line, start = 1, 0
    try:
        while True:
            # A spreadsheet may save a million empty rows.
            end = source.tell()
            if skipped := empty.match(data, end):
                end = max(end, data.rfind(b"\n", end, skipped.end()) + 1)
            line, start = line + data.count(b"\n", start, end), source.seek(end)
            if (row := next(reader, None)) is None:
                return
            # An open quote would take the rest of the file into one cell.
            if draft and row and "\n" in row[-1] and data.count(b'"', start, source.tell()) % 2:
                raise draft.error(line, 'a quote is not closed; add the missing "')
            if len(row) > _MOST_COLUMNS:  # of the rest, it matters only whether they hold anything
                row[_MOST_COLUMNS:] = islice(filter(str.strip, row[_MOST_COLUMNS:]), _MOST_COLUMNS)
            row = [*map(str.strip, row)]
            result = _Row(line, [cell.strip("\ufeff\u200b") for cell in row] if has_marks else row)
            if any(result.filled()):
                yield result
    except csv.Error:
        if draft:
            raise draft.error(line, "a cell is too long; close its quote, or shorten it") from None


@lru_cache(maxsize=1)
def _find_header(text: str) -> tuple[str, _Row] | None:
    """The delimiter and the first row under which the most keys are named, at least two."""
    best, found = 1, None
    for delimiter in filter(text.__contains__, _DELIMITERS):
        for row in islice(_rows(text, delimiter), _HEADER_WITHIN_ROWS):
            headings = filterfalse(_NO_HEADING.match, row.cells[:_MOST_COLUMNS])
            named = len({cells.column(heading).key for heading in headings} - {None})
            if named > best:
                best, found = named, (delimiter, row)
    return found


def recognises(text: str) -> bool:
    """A script's comment may list the columns of its rtspin lines."""
    found = _find_header(text)
    return found is not None and not (found[1].cells[0].startswith("#") and "rtspin" in text)


def read(text: str, draft: Draft) -> None:
    found = _find_header(text)
    assert found  # as the text was recognised
    delimiter, header = found
    rows = []
    for row in _rows(text, delimiter, draft):
        draft.count(row.line, "rows")
        if row.line > header.line and row.cells != header.cells:
            rows.append(row)
        elif row.line < header.line and not row.cells[0].lower().startswith("sep="):
            draft.dropped.add(f"line {row.line}, above the header: {shown(' '.join(row.filled()))}")
        if len(rows) > 2 * MAX_TASKS:
            raise draft.error(row.line, f"the limit is {MAX_TASKS} tasks; remove some")

    columns = _columns(header, rows, draft)
    rows = [row for row in rows if _is_task(row, columns, draft)]
    # Only at the foot of the table: further up, "sum" is as likely to be a task.
    while rows[1:] and _SUMMARY.fullmatch(next(rows[-1].filled())):
        _note_no_task(rows.pop(), draft)
    decimal = draft.options.decimal or cells.proven_decimal(_numbers(rows, columns, draft))
    reader = CellReader(delimiter, decimal, draft.options.time_unit)
    tasks = _TaskReader(columns, reader, draft)
    for row in rows:
        draft.add(tasks.entry(row))


def _numbers(rows: Sequence[_Row], columns: Sequence[Column], draft: Draft) -> set[str]:
    """The shapes that may prove a decimal mark. A comma that may part kernels proves nothing."""

    def shapes(is_chosen: list[bool]) -> set[str]:
        found: set[str] = set()
        for row in rows:
            new = shapes_of("\0".join(compress(row.cells, is_chosen))) - found
            draft.count(row.line, "rows and forms of cell", len(new))
            found |= new
        return found

    singles = shapes([column.key not in (None, "kernels", *cells.TEXTS) for column in columns])
    lists = shapes([column.key == "kernels" for column in columns])
    firsts = map(before_commas, lists)
    return singles | {each for each in firsts if "," not in each or each.startswith("0,")}


def _columns(header: _Row, rows: list[_Row], draft: Draft) -> list[Column]:
    """Takes a row of units from the top of `rows`."""
    if any(header.cells[_MOST_COLUMNS:]):
        raise draft.error(header.line, f"the limit is {_MOST_COLUMNS} columns; remove some")
    columns = [cells.column(heading) for heading in header.cells[:_MOST_COLUMNS]]
    if rows and all(cells.is_unit(cells.plain(cell).strip("()[]")) for cell in rows[0].filled()):
        for index, cell in enumerate(rows.pop(0).cells[: len(columns)]):
            if not NOTHING.fullmatch(cell):
                columns[index] = replace(columns[index], unit=cells.plain(cell).strip("()[]"))

    present = [column.key for column in columns]
    absent = [key for key in keys.TABLES["task"] if key not in present]
    for number, column in enumerate(columns, start=1):
        title = f"column {shown(column.heading) if column.heading else number}"
        if column.key:
            if present.count(column.key) > 1 and column.key != "kernels":
                raise draft.error(
                    header.line, f"two columns give {column.key}; remove or rename {title}"
                )
            draft.read(header.line, title, cells.check_unit, column)
            continue
        word = re.split(r"[(\[]", column.heading[:80].lower())[0].strip()
        if close := difflib.get_close_matches(word, absent, n=1, cutoff=0.8):
            raise draft.error(
                header.line,
                f"{title} is not a task's key; did you mean {close[0]!r}? If not, remove it",
            )
        if column.heading or any(any(row.cells[number - 1 : number]) for row in rows):
            draft.dropped.add(f"{title}, which is not a task's key")
    if "period" in absent and "best_effort" in absent:
        raise draft.error(header.line, 'there is no period column; add one, as "period (ms)"')
    if "name" in absent:
        draft.assumed.add("there is no name column, so the tasks are numbered")
    if {*absent} >= {"cpu", "kernels", "command", *cells.SIZES}:
        draft.assumed.add("no column gives a cost, such as cpu or kernels, so jobs take no time")
    return columns


def _is_task(row: _Row, columns: Sequence[Column], draft: Draft) -> bool:
    """A comment, a footnote or a subtotal is not; a task that lacks its period still is."""
    first, *others = islice(row.filled(), 2)
    given = any(c.key and cell for c, cell in zip(columns, row.cells, strict=False))
    is_comment = re.match(r"#(?![0-9])", row.cells[0])
    is_total = _TOTAL.fullmatch(first)
    is_remark = not others and (" " in first and not first[0].isdigit())
    if given and not (is_comment or is_remark or is_total):
        return True
    _note_no_task(row, draft)
    return False


def _note_no_task(row: _Row, draft: Draft) -> None:
    draft.dropped.add(f"line {row.line}, which is not a task: {shown(' '.join(row.filled()))}")


class _TaskReader:
    def __init__(self, columns: Sequence[Column], reader: CellReader, draft: Draft) -> None:
        self._columns, self._reader, self._draft = columns, reader, draft
        self._kernels = KernelReader(columns, reader)
        self._singles = [
            (place, column, partial(reader.value, column))
            for place, column in enumerate(columns)
            if column.key not in (None, "kernels")
        ]
        self._has_names = any(column.key == "name" for column in columns)
        self._full_length = max(n for n, column in enumerate(columns, start=1) if column.key)

    def entry(self, row: _Row) -> Entry:
        draft, columns = self._draft, self._columns
        if any(row.cells[len(columns) :]):
            raise draft.error(
                row.line,
                f"the row has more cells than the header's {len(columns)}; put quotes around a "
                f"cell that holds {shown(self._reader.delimiter)}",
            )
        entry, given = Entry(row.line, {}), row.cells + [""] * (len(columns) - len(row.cells))
        for place, column, read in self._singles:
            cell = given[place]
            if column.key and cell and (column.key == "name" or not NOTHING.fullmatch(cell)):
                value = draft.read(row.line, column.title, read, cell)
                value = draft.value(row.line, column.title, column.key, value)
                if value != _DEFAULTS.get(column.key):
                    entry.values[column.key] = value
        entry.kernels_ns = self._kernels_ns(row.line, given)
        if not self._has_names:
            entry.values["name"] = draft.next_name("task")
        elif "name" not in entry.values:
            raise draft.error(row.line, "the task has no name; give it one, or remove the row")
        if len(row.cells) < self._full_length:
            draft.assumed.add("the row is short, so its last cells are empty", f"line {row.line}")
        if "command" in entry.values or "cwd" in entry.values:
            draft.assumed.add("relative paths in command and cwd start at the new set's folder")
        return entry

    def _kernels_ns(self, line: int, given: Sequence[str]) -> Sequence[int]:
        times_ns = self._draft.read(line, "kernels", self._kernels.read_row, given)
        if times_ns is None:
            times_ns = []
            for place in self._kernels.places:
                read = partial(self._kernels.read_cell, self._columns[place])
                times_ns += self._draft.read(line, self._columns[place].title, read, given[place])
                if len(times_ns) > MAX_KERNELS:
                    break
        self._draft.read(line, "kernels", values.check_kernels, times_ns)
        return times_ns
