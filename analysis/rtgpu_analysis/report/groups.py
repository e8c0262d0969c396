# SPDX-License-Identifier: MIT
"""Pools tasks, so that a picture has at most ten series however many tasks there are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtgpu_analysis.report import palette, text
from rtgpu_analysis.results.measures import mean, percentile
from rtgpu_analysis.results.statistics import RunStatistics, TaskStatistics
from rtgpu_analysis.results.summary import TaskSummary
from rtgpu_analysis.trace.model import Ints

_COPY_NUMBER = re.compile(r"-\d+$")
_SHOWN_SINGLY = 6
_BANDS = 6


@dataclass(frozen=True)
class Group:
    name: str
    colour: str
    members: tuple[str, ...]


@dataclass(frozen=True)
class Distribution:
    ascending_ns: Ints

    def at(self, percent: int) -> int | None:
        return percentile(self.ascending_ns, percent)

    @property
    def mean_ns(self) -> int | None:
        return mean(self.ascending_ns)


@dataclass(frozen=True)
class Pool:
    """The jobs of a group's tasks in one run, as if they were one task's."""

    name: str
    colour: str
    tasks: tuple[TaskStatistics, ...]

    def total(self, field: str) -> float:
        return sum(getattr(task.summary, field) for task in self.tasks)

    @cached_property
    def response(self) -> Distribution:
        return _merged(task.responses_ns for task in self.tasks)

    @cached_property
    def paper_response(self) -> Distribution:
        return _merged(task.paper_responses_ns for task in self.tasks)

    @cached_property
    def deadlines_ns(self) -> list[int]:
        """Ascending, and empty for best-effort tasks."""
        return sorted({task.summary.deadline_ns or 0 for task in self.tasks} - {0})

    @property
    def bound_ns(self) -> int | None:
        """What holds for every job of the pool: its tasks' largest bound, if all have one."""
        bounds_ns = [task.summary.response_bound_ns or 0 for task in self.tasks]
        return max(bounds_ns) if bounds_ns and all(bounds_ns) else None

    @property
    def worst_share(self) -> float | None:
        """The largest share of its relative deadline that a finished job took."""
        pairs = ((task.summary.response_max_ns, task.summary.deadline_ns) for task in self.tasks)
        return max((worst / due for worst, due in pairs if worst is not None and due), default=None)


def _merged(parts_ns: Iterable[Ints]) -> Distribution:
    return Distribution(np.sort(np.concatenate([np.empty(0, np.int64), *parts_ns])))


def _families(tasks: Sequence[TaskSummary]) -> list[tuple[str, list[str]]]:
    copies: dict[tuple[str, int | None], list[str]] = defaultdict(list)
    for task in tasks:
        copies[_COPY_NUMBER.sub("", task.name), task.deadline_ns].append(task.name)
    stems = [stem for stem, _ in copies]

    def name(stem: str, deadline_ns: int | None, count: int) -> str:
        alone = stems.count(stem) == 1
        return f"{stem} ×{count}" + (
            "" if alone else f", {text.setting(deadline_ns) if deadline_ns else 'best effort'}"
        )

    if len(copies) > palette.SERIES_COUNT:
        return []
    return [(n[0] if len(n) == 1 else name(*key, len(n)), n) for key, n in copies.items()]


def _bands(tasks: Sequence[TaskSummary]) -> list[tuple[str, list[str]]]:
    deadlines_ns = sorted({task.deadline_ns for task in tasks if task.deadline_ns})
    size = max(-(-len(deadlines_ns) // _BANDS), 1)
    bands = []
    for first in range(0, len(deadlines_ns), size):
        low_ns, high_ns = deadlines_ns[first], deadlines_ns[first : first + size][-1]
        names = [task.name for task in tasks if low_ns <= (task.deadline_ns or 0) <= high_ns]
        due = " to ".join(dict.fromkeys((text.setting(low_ns), text.setting(high_ns))))
        bands.append((f"due in {due} ×{len(names)}", names))
    if names := [task.name for task in tasks if task.best_effort]:
        bands.append((f"best effort ×{len(names)}", names))
    return bands


def group_tasks(tasks: Sequence[TaskSummary], singly: int = _SHOWN_SINGLY) -> list[Group]:
    """Each task alone; or else the copies of a task together; or else bands of deadlines."""
    if len(tasks) <= singly:
        named = [(task.name, [task.name]) for task in tasks]
    else:
        named = _families(tasks) or _bands(tasks)
    return [Group(name, palette.series(i), tuple(names)) for i, (name, names) in enumerate(named)]


def pools_of(run: RunStatistics, groups: Sequence[Group]) -> list[Pool]:
    """One for each group; it is empty if the run has none of the group's tasks."""
    tasks = {task.summary.name: task for task in run.tasks}
    return [
        Pool(group.name, group.colour, tuple(tasks[n] for n in group.members if n in tasks))
        for group in groups
    ]


def task_colours(run: RunStatistics, groups: Sequence[Group]) -> list[str]:
    """A shade of its group's colour for each task; with one group, all colours are free."""
    colours = {
        name: palette.shade(group.colour, index) if len(groups) > 1 else palette.series(index)
        for group in groups
        for index, name in enumerate(group.members)
    }
    return [colours[task.name] for task in run.summary.tasks]
