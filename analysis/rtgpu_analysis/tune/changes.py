# SPDX-License-Identifier: MIT
"""How a tuned set differs from the given one, in the words of the task-set file."""

from collections.abc import Iterator
from dataclasses import dataclass

from rtgpu_analysis.bounds.clusters import topology_of
from rtgpu_analysis.taskset import TaskSet, keys, place


@dataclass(frozen=True)
class Change:
    key: str  # as --set takes it
    before: str | None  # None: left to the default
    after: str | None


def _differences(table: str, known: keys.Keys, old: object, new: object) -> Iterator[Change]:
    for name, key in known.items():
        values = getattr(old, key.field), getattr(new, key.field)
        if values[0] != values[1]:
            before, after = (None if value is None else str(key.write(value)) for value in values)
            yield Change(f"{table}.{name}", before, after)


def changes_between(given: TaskSet, tuned: TaskSet) -> Iterator[Change]:
    """A task's cluster is compared as placed, whether or not a file names it."""
    yield from _differences("platform", keys.PLATFORM, given.platform, tuned.platform)
    yield from _differences("gpusync", keys.GPUSYNC, given.gpusync, tuned.gpusync)
    placed = (place(each, topology_of(each.platform)).tasks for each in (given, tuned))
    graphs = {graph.name for graph in given.graphs}
    for old, new in zip(*placed, strict=True):
        table = "ptask" if old.started_by in graphs else "task"
        yield from _differences(f"{table}.{old.name}", keys.TASK, old, new)
