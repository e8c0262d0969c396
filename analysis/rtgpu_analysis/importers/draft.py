# SPDX-License-Identifier: MIT
"""What every importer fills in: tasks in the words of a task-set file, and notes for the user."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from rtgpu_analysis import units
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers.list_sizes import ListSizes
from rtgpu_analysis.taskset import keys
from rtgpu_analysis.taskset.model import MAX_CPUS, MAX_FILE_BYTES, MAX_TASKS

T = TypeVar("T")
R = TypeVar("R")

_SUBJECTS_NAMED = 8
_ORDER = ("name", "count", *keys.TABLES["task"])
_SHORT_LISTS: dict[str, object] = {"command": ["program"], "env": {}}
LISTS = ("kernels", *_SHORT_LISTS)  # which may take nearly all of 4 MiB
MOST_PIECES = 64 * MAX_TASKS  # to read all that 4 MiB can hold would take many seconds


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """What a file may leave open."""

    cpus: int | None = None
    time_unit: str | None = None  # of bare numbers, in CSV and SchedCAT files
    decimal: Literal[",", "."] | None = None  # in CSV files
    pick: int | None = None  # among a file's sets, from 1

    def __post_init__(self) -> None:
        if self.cpus is not None and not 1 <= self.cpus <= MAX_CPUS:
            raise InputError(f"--cpus {self.cpus}: give a number from 1 to {MAX_CPUS}")
        if self.time_unit and not units.is_time_unit(self.time_unit):
            raise InputError(f"{self.time_unit!r} is not a unit of time; give ns, us, ms or s")
        if self.pick is not None and self.pick < 1:
            raise InputError(f"--pick {self.pick}: the sets count from 1; give 1 or more")


@dataclass
class Entry:
    """One [[task]] table, with its values as TOML would give them."""

    line: int
    values: dict[str, object]
    affinity: frozenset[int] | None = None
    kernels_ns: Sequence[int] = ()  # not among the values, as it takes long to spell them

    def table(self, *, in_full: bool) -> dict[str, object]:
        """Unless in full, its lists are cut to what the other keys and the load depend on."""
        values = {**self.values}
        if self.kernels_ns:
            times_ns = self.kernels_ns if in_full else [sum(self.kernels_ns)]
            values["kernels"] = [*map(units.format_time, times_ns)]
        if not in_full:
            values |= {key: short for key, short in _SHORT_LISTS.items() if key in values}
        return {key: values[key] for key in sorted(values, key=_ORDER.index)}


class Notes:
    """What holds for several subjects is said once, followed by their names."""

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, text: str, subject: str | None = None) -> None:
        subjects = self._subjects.setdefault(text, {})
        if subject is not None:
            subjects[subject] = None

    def __len__(self) -> int:
        return len(self._subjects)

    def __iter__(self) -> Iterator[str]:
        for text, subjects in self._subjects.items():
            named = ", ".join([*subjects][:_SUBJECTS_NAMED])
            if len(subjects) > _SUBJECTS_NAMED:
                named += f" and {len(subjects) - _SUBJECTS_NAMED} more"
            yield f"{named}: {text}" if named else text


@dataclass
class Draft:
    name: str  # of the file, for messages
    options: ImportOptions
    entries: list[Entry] = field(default_factory=list)
    cluster_size: int | None = None
    dropped: Notes = field(default_factory=Notes)  # what the set lacks
    assumed: Notes = field(default_factory=Notes)  # what the file left open, and what was chosen
    _lists: ListSizes = field(default_factory=ListSizes, init=False)
    _pieces: int = field(default=0, init=False)

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}:{line}: {problem}")

    def count(self, line: int, pieces: str, number: int = 1) -> None:
        """An importer counts what it takes a step for, and `pieces` is its word for that."""
        self._pieces += number
        if self._pieces > MOST_PIECES:
            raise self.error(
                line, f"the limit is {MOST_PIECES:,} {pieces}; keep only what describes the tasks"
            )

    def read(self, line: int, what: str, reader: Callable[[T], R], value: T) -> R:
        try:
            return reader(value)
        except InputError as error:
            raise self.error(line, f"{what}: {error}") from None

    def value(self, line: int, what: str, key: str, value: object) -> object:
        """Checks the value of a task's key, which the file calls `what`, and tidies it."""
        known = keys.TABLES["task"][key]
        return known.write(self.read(line, what, known.read, value))

    def add(self, entry: Entry) -> None:
        if len(self.entries) == MAX_TASKS:
            raise self.error(entry.line, f"the limit is {MAX_TASKS} tasks; remove some")
        self.entries.append(entry)
        self._lists.add(
            entry.kernels_ns, {k: entry.values[k] for k in _SHORT_LISTS if k in entry.values}
        )
        if self._lists.estimate > MAX_FILE_BYTES:
            self.check_size(0)

    def check_size(self, other_bytes: int) -> None:
        """`other_bytes` are those of the set's file but for the lines of LISTS."""
        if self._lists.exact() + other_bytes > MAX_FILE_BYTES:
            raise InputError(f"{self.name}: the set would pass 4 MiB; import a part of it")

    def next_name(self, stem: str) -> str:
        return f"{stem}{len(self.entries) + 1}"
