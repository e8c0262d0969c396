# SPDX-License-Identifier: MIT
"""Knows a format by its content, and turns its importer's draft into a task-set file."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import rt_app, rtspin, schedcat, spreadsheet
from rtgpu_analysis.importers.draft import Draft, ImportOptions
from rtgpu_analysis.importers.platform import choose_platform, loosened, refuse_past_limits
from rtgpu_analysis.taskset import TaskSet, keys, parse_taskset
from rtgpu_analysis.taskset.model import FORMAT, LARGE_FILE_CHARS, MAX_FILE_BYTES
from rtgpu_analysis.taskset.placement import utilisation
from rtgpu_analysis.taskset.source import Source, read_text
from rtgpu_analysis.taskset.writer import _toml as toml_value

_KNOWN = (
    "give rt-app JSON, SchedCAT XML, rtspin lines, or CSV with a header row such as "
    "name,period (ms),cpu (ms), of up to 4 MiB"
)
_NOT_TEXT = "save a workbook as CSV, or give a folder of traces to rtgpu report"
_FENCE = re.compile(r"^```[\w-]*[ \t]*$", re.MULTILINE)  # pasted along from Markdown
_TASK_TABLE = re.compile(r"^[ \t]*\[\[[ \t]*task[ \t]*\]\]", re.MULTILINE)
_STRAY_NULS = 3  # any more, and the file is binary
_DRAFT = "\0"  # names the draft in the task-set reader's messages; no user's text holds it raw


@dataclass(frozen=True)
class _Format:
    name: str
    recognises: Callable[[str], bool]
    read: Callable[[str, Draft], None]
    options: tuple[str, ...] = ()
    skims: bool = False


# A table may name rtspin in a cell, so it goes first.
_FORMATS = (
    _Format("rt-app JSON", rt_app.recognises, rt_app.read),
    _Format("SchedCAT XML", schedcat.recognises, schedcat.read, ("time_unit", "pick")),
    _Format("CSV", spreadsheet.recognises, spreadsheet.read, ("time_unit", "decimal"), skims=True),
    _Format("rtspin lines", rtspin.recognises, rtspin.read),
)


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
    if kind.skims and len(text) >= LARGE_FILE_CHARS:
        skimmed = Draft(name, draft.options, is_skimmed=True)
        kind.read(text, skimmed)
        if skimmed.entries:
            refuse_past_limits(skimmed, _checked(skimmed, loosened(skimmed)))
    kind.read(text, draft)
    if not draft.entries:
        raise InputError(f"{name}: it reads as {kind.name}, but has no task; add one")

    platform = choose_platform(draft, _checked(draft, loosened(draft)))
    taskset = _checked(draft, platform)
    for task in taskset.tasks:
        if (utilisation(task, taskset.costs) or 0) > 1:
            draft.assumed.add(
                "the units are right, though a job outlasts its period", repr(task.name)
            )
    dropped, assumed = tuple(draft.dropped), tuple(draft.assumed)
    lines = [
        *_comment(f"Imported from {Path(name).name} ({kind.name})."),
        *_notes("Not carried over:", dropped),
        *_notes("Assumed:", assumed),
        "",
        *(line for line, _ in _body(draft, platform)),
    ]
    result = "\n".join(lines) + "\n"
    if len(result.encode()) > MAX_FILE_BYTES:
        raise InputError(f"{name}: the set and its notes would pass 4 MiB; import a part of it")
    return Imported(kind.name, result, taskset, dropped, assumed)


def _recognise(text: str, name: str) -> _Format:
    if not text.strip():
        raise InputError(f"{name}: the file is empty; {_KNOWN}")
    if text.count("\0") > _STRAY_NULS or re.search("[\ud800-\udfff]", text):
        raise InputError(f"{name}: this is not text; {_NOT_TEXT}")
    if "\0" in text:
        line = 1 + text.count("\n", 0, text.index("\0"))
        raise InputError(f"{name}:{line}: the line holds a NUL character; remove it")
    if "[[" in text and _TASK_TABLE.search(text):
        raise InputError(f"{name}: this is a task set already; give it to analyze, simulate or run")
    for kind in _FORMATS:
        if kind.recognises(text):
            return kind
    raise InputError(f"{name}: the format is unknown; {_KNOWN}")


def _comment(text: str, first: str = "# ", later: str = "# ") -> list[str]:
    # A line break in a user's text would end the comment, and let the rest be read as TOML.
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return textwrap.wrap(
        text, 100, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def _notes(title: str, notes: Iterable[str]) -> list[str]:
    lines = [line for note in notes for line in _comment(note, "# - ", "#   ")]
    return ["#", f"# {title}", *lines] if lines else []


def _body(draft: Draft, platform: dict[str, object]) -> Iterator[tuple[str, int | None]]:
    """Each line, with the line of the user's file that it comes from."""
    for line in (f"format = {FORMAT}", "", "[platform]"):
        yield line, None
    for key, value in platform.items():
        yield f"{key} = {toml_value(value)}", None
    order = dict.fromkeys(("name", "count", *keys.TABLES["task"]))
    for entry in draft.entries:
        yield "", entry.line
        yield "[[task]]", entry.line
        for key in order:
            if key in entry.values:
                yield f"{key} = {toml_value(entry.values[key])}", entry.line


def _checked(draft: Draft, platform: dict[str, object]) -> TaskSet:
    """Every command's reader judges the text; its complaints get the places in the user's file."""
    lines, origins = zip(*_body(draft, platform), strict=True)

    def place(match: re.Match[str]) -> str:
        origin = origins[int(match[1]) - 1] if match[1] else None
        return f"{draft.name}:{origin}" if origin else draft.name

    try:
        return parse_taskset("\n".join(lines), name=_DRAFT)
    except InputError as error:
        raise InputError(re.sub(_DRAFT + r"(?::(\d+))?", place, str(error))) from None
