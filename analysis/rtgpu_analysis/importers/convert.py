# SPDX-License-Identifier: MIT
"""Knows a format by its content, and turns its importer's draft into a task-set file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import filterfalse
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.draft import LISTS, Draft, ImportOptions
from rtgpu_analysis.importers.platform import choose_platform, loosened
from rtgpu_analysis.taskset import TaskSet, parse_taskset
from rtgpu_analysis.taskset.model import FORMAT
from rtgpu_analysis.taskset.placement import utilisation
from rtgpu_analysis.taskset.reader import read_tables
from rtgpu_analysis.taskset.source import Source, read_text
from rtgpu_analysis.taskset.writer import toml_value

_KNOWN = (
    "give rt-app JSON, SchedCAT XML, rtspin lines, or CSV with a header row such as "
    "name,period (ms),cpu (ms), of up to 4 MiB"
)
_NOT_TEXT = "save a workbook as CSV, or give a folder of traces to rtgpu report"
_FENCE = re.compile(r"^```[\w-]*[ \t]*$", re.MULTILINE)  # pasted along from Markdown
_TASK_TABLE = re.compile(r"^[ \t]*\[\[[ \t]*task[ \t]*\]\]", re.MULTILINE)
_LINE = re.compile(r"\S(?:.{0,94}\S(?!\S)|\S{0,95})")
_STRAY_NULS = 3  # any more, and the file is binary
_DRAFT = "\0"  # names the draft in the task-set reader's messages; no user's text holds it raw


class _Format(NamedTuple):
    name: str
    module: str  # with recognises() and read()
    options: tuple[str, ...] = ()
    starts: str = ""  # what its first character may be, if few will do

    @property
    def importer(self) -> ModuleType:
        """Loaded only when needed, since to load all four takes a fifth of a short import."""
        return import_module(f"rtgpu_analysis.importers.{self.module}")


# A table may name rtspin in a cell, so it goes first.
_FORMATS = (
    _Format("rt-app JSON", "rt_app", starts="{[/#"),
    _Format("SchedCAT XML", "schedcat", ("time_unit", "pick"), starts="<"),
    _Format("CSV", "spreadsheet", ("time_unit", "decimal")),
    _Format("rtspin lines", "rtspin"),
)


class _Line(NamedTuple):
    text: str
    origin: int | None = None  # the line of the user's file that it comes from
    key: str | None = None


@dataclass(frozen=True)
class Imported:
    format: str
    text: str  # the task-set file, with the notes as comments
    taskset: TaskSet  # what that text reads back as
    dropped: tuple[str, ...]
    assumed: tuple[str, ...]


def import_file(path: Path, options: ImportOptions | None = None) -> Imported:
    """Raises InputError, and nothing else, for a file that cannot be imported."""
    try:
        text = read_text(path)
    except InputError as error:
        cause = str(error).rpartition("; ")[0]
        cure = _NOT_TEXT if cause.endswith("not text") else _KNOWN
        raise InputError(f"{cause}; {cure}") from None
    return import_text(text, options, name=str(path))


def import_text(text: str, options: ImportOptions | None = None, *, name: str = "text") -> Imported:
    draft = Draft(name, options or ImportOptions())
    text = Source.of(name, text).text
    text = _FENCE.sub("", text) if "```" in text else text
    kind = _recognise(text, name)
    for option in ("time_unit", "decimal", "pick"):
        if getattr(draft.options, option) is not None and option not in kind.options:
            raise InputError(
                f"{name}: --{option.replace('_', '-')} has no meaning for {kind.name}; remove it"
            )
    kind.importer.read(text, draft)
    if not draft.entries:
        raise InputError(f"{name}: it reads as {kind.name}, but has no task; add one")

    # Whatever can refuse the set comes before its lists are spelt out, which may take seconds.
    taskset = _outline(draft)
    head = _head(choose_platform(draft, taskset))
    for task in taskset.tasks:
        if (utilisation(task, taskset.costs) or 0) > 1:
            draft.assumed.add(
                "the units are right, though a job outlasts its period", repr(task.name)
            )
    dropped, assumed = tuple(draft.dropped), tuple(draft.assumed)
    notes = [
        *_comment(f"Imported from {Path(name).name} ({kind.name})."),
        *_notes("Not carried over:", dropped),
        *_notes("Assumed:", assumed),
        "",
    ]
    rest = (line for line in (*head, *_tables(draft, in_full=False)) if line.key not in LISTS)
    draft.check_size(len(_text(notes, rest).encode()))
    body = [*head, *_tables(draft, in_full=True)]
    return Imported(kind.name, _text(notes, body), _checked(draft, body), dropped, assumed)


def _has_surrogates(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def _recognise(text: str, name: str) -> _Format:
    if not text or text.isspace():
        raise InputError(f"{name}: the file is empty; {_KNOWN}")
    if text.count("\0") > _STRAY_NULS or _has_surrogates(text):
        raise InputError(f"{name}: this is not text; {_NOT_TEXT}")
    if "\0" in text:
        line = 1 + text.count("\n", 0, text.index("\0"))
        raise InputError(f"{name}:{line}: the line holds a NUL character; remove it")
    if "[[" in text and _TASK_TABLE.search(text):
        raise InputError(f"{name}: this is a task set already; give it to analyze, simulate or run")
    first = next(filterfalse(str.isspace, text))
    for kind in _FORMATS:
        if first in (kind.starts or first) and kind.importer.recognises(text):
            return kind
    raise InputError(f"{name}: the format is unknown; {_KNOWN}")


def _comment(text: str, first: str = "# ", later: str = "# ") -> list[str]:
    # A line break in a user's text would end the comment, and let the rest be read as TOML.
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    # textwrap would take a second over the notes of a large file.
    return [(later if n else first) + line for n, line in enumerate(_LINE.findall(text))]


def _notes(title: str, notes: Iterable[str]) -> list[str]:
    lines = [line for note in notes for line in _comment(note, "# - ", "#   ")]
    return ["#", f"# {title}", *lines] if lines else []


def _head(platform: dict[str, object]) -> list[_Line]:
    settings = (f"{key} = {toml_value(value)}" for key, value in platform.items())
    return [*map(_Line, (f"format = {FORMAT}", "", "[platform]", *settings))]


def _tables(draft: Draft, *, in_full: bool) -> Iterator[_Line]:
    for entry in draft.entries:
        yield from (_Line("", entry.line), _Line("[[task]]", entry.line))
        for key, value in entry.table(in_full=in_full).items():
            yield _Line(f"{key} = {toml_value(value)}", entry.line, key)


def _text(notes: Iterable[str], body: Iterable[_Line]) -> str:
    return "\n".join([*notes, *(line.text for line in body), ""])


def _outline(draft: Draft) -> TaskSet:
    """The tasks with short lists. Only a mistake needs their text, for its line."""
    platform, tables = loosened(draft), [entry.table(in_full=False) for entry in draft.entries]
    try:
        return read_tables(Source(_DRAFT, ""), {"platform": platform, "task": tables}, (), Path())
    except InputError:
        return _checked(draft, [*_head(platform), *_tables(draft, in_full=False)])


def _checked(draft: Draft, body: Sequence[_Line]) -> TaskSet:
    """Every command's reader judges the text; its complaints get the places in the user's file."""

    def place(match: re.Match[str]) -> str:
        origin = body[int(match[1]) - 1].origin if match[1] else None
        return f"{draft.name}:{origin}" if origin else draft.name

    try:
        return parse_taskset(_text((), body), name=_DRAFT)
    except InputError as error:
        raise InputError(re.sub(_DRAFT + r"(?::(\d+))?", place, str(error))) from None
