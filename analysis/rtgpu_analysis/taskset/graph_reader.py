# SPDX-License-Identifier: MIT
"""Reads the [[graph]] tables, and checks the rules that involve more than one key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import keys, values
from rtgpu_analysis.taskset.graph import gpu_of, tasks_of
from rtgpu_analysis.taskset.model import (
    MAX_NAME_BYTES,
    MAX_TASKS,
    Graph,
    JobCost,
    Platform,
    Ptask,
    Task,
    TaskSet,
)
from rtgpu_analysis.taskset.overrides import Override
from rtgpu_analysis.taskset.source import Source
from rtgpu_analysis.taskset.table import Table, check_pins, located, unknown_target


class _Reader:
    def __init__(
        self, source: Source, changes: Sequence[Override], taskset: TaskSet, folder: Path
    ) -> None:
        self._source, self._changes, self._folder = source, changes, folder
        self._platform: Platform = taskset.platform
        self._taken = {task.name for task in taskset.tasks}
        self._room = MAX_TASKS - len(taskset.tasks)
        self._ptask_tables = 0
        self.addressable: dict[str, list[str]] = {"graph": [], "ptask": []}

    def _changed(self, table: Table, prefix: str = "") -> Table:
        table.refuse_unknown_keys()
        if "name" in table.entries:
            name = prefix + table.read("name")
            self.addressable[table.name].append(name)
            for change in self._changes:
                if (change.table, change.task) == (table.name, name):
                    table = table.overridden(change)
        if "name" not in table.entries:
            raise table.error("name", 'missing; add a line such as name = "vision"')
        return table

    def _take(self, table: Table, name: str) -> None:
        if name in self._taken:
            raise table.error("name", f"{name!r} is the name of something else too; rename one")
        if len(name.encode()) > MAX_NAME_BYTES:
            raise table.error(
                "name", f"{values.shown(name)} is too long; keep it to {MAX_NAME_BYTES} bytes"
            )
        self._taken.add(name)

    def _tables(self, graph: Table, prefix: str, ptasks: object) -> Iterator[Table]:
        if not isinstance(ptasks, list) or not ptasks or not all(type(p) is dict for p in ptasks):
            raise graph.error("ptask", "a graph needs some; begin each with [[graph.ptask]]")
        self._room -= len(ptasks)
        if self._room < 0:
            raise graph.error("ptask", f"the limit is {MAX_TASKS} tasks and ptasks; remove some")
        for entries in ptasks:
            yield self._changed(Table(self._source, "ptask", entries, self._ptask_tables), prefix)
            self._ptask_tables += 1

    def _ptask(self, table: Table, has_command: bool) -> Ptask:
        cost = table.fields(keys.PTASK_COST)
        ptask = Ptask(
            **table.fields(keys.PTASK), cost=JobCost(**cost) if cost or not has_command else None
        )
        if ptask.cost and len(ptask.cost.kernels_ns) > 1:
            raise table.error("kernels", "a ptask has one kernel; make a ptask of each")
        if ptask.cost and not ptask.cost.kernels_ns and ptask.gpu is not None:
            raise table.error("gpu", "without a kernel a ptask runs on the CPU; add kernels")
        for key in ("input", "output"):
            if cost.get(f"{key}_bytes") == 1:
                raise table.error(key, "CUDA gives one byte to no copy engine; make it two")
        if has_command and cost and not cost.keys() & {"cpu_ns", "kernels_ns"}:
            raise table.error("cpu", "its time is unknown; add cpu or kernels")
        return ptask

    def read(self, entries: dict[str, Any], index: int) -> tuple[Graph, list[Task]]:
        own = {key: value for key, value in entries.items() if key != "ptask"}
        table = self._changed(Table(self._source, "graph", own, index))
        if "period" not in table.entries:
            raise table.error(
                "period", 'missing; add period = "50ms", say. A best-effort graph is a [[task]]'
            )
        prefix = f"{own.get('name')}/"
        tables = list(self._tables(table, prefix, entries.get("ptask")))
        fields = table.fields(keys.GRAPH)
        fields.setdefault("deadline_ns", fields["period_ns"])
        ptasks = tuple(self._ptask(each, "command" in fields) for each in tables)
        graph = located(Graph(**fields, ptasks=ptasks), self._folder)
        check_pins(table, None, graph.gpu, self._platform)
        self._take(table, graph.name)
        for each, ptask in zip(tables, ptasks, strict=True):
            self._take(each, graph.task_name(ptask))
        _check_channels(tables, graph)
        pins = [each.fields(keys.PTASK_PLACE) for each in tables]
        for each, ptask, pin in zip(tables, ptasks, pins, strict=True):
            check_pins(each, pin.get("cluster"), gpu_of(graph, ptask), self._platform)
        try:
            tasks = tasks_of(graph)
        except InputError as cycle:
            raise table.error("after", str(cycle)) from None
        return graph, [replace(task, **pin) for task, pin in zip(tasks, pins, strict=True)]


def _check_channels(tables: Sequence[Table], graph: Graph) -> None:
    ptasks = {ptask.name: ptask for ptask in graph.ptasks}
    unknown = next((ptask for ptask in graph.ptasks if ptask.cost is None), None)
    for table, ptask in zip(tables, graph.ptasks, strict=True):
        for name in ptask.after:
            if name not in ptasks:
                cure = values.suggest(name, (other for other in ptasks if other != ptask.name))
                raise table.error("after", f"graph {graph.name!r} has no ptask {name!r}; {cure}")
        if unknown and ptask.cost:
            raise table.error(
                "name",
                f"its copies depend on {unknown.name!r}, which has no cost keys; give them to "
                "every ptask of the graph, or to none",
            )


def read_graphs(
    source: Source,
    tables: Sequence[dict[str, Any]],
    changes: Sequence[Override],
    taskset: TaskSet,
    folder: Path,
) -> TaskSet:
    """`taskset` with the graphs, and with their ptasks as its last tasks."""
    reader = _Reader(source, changes, taskset, folder)
    found = [reader.read(entries, index) for index, entries in enumerate(tables)]
    for change in changes:
        names = reader.addressable.get(change.table)
        if names is not None and change.task not in names:
            raise unknown_target(source, change, names)
    ptasks = [task for _, tasks in found for task in tasks]
    return replace(
        taskset, tasks=(*taskset.tasks, *ptasks), graphs=tuple(graph for graph, _ in found)
    )
