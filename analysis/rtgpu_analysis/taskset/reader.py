# SPDX-License-Identifier: MIT
"""Reads a task set, and checks the rules that involve more than one key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import keys, values
from rtgpu_analysis.taskset.graph_reader import read_graphs
from rtgpu_analysis.taskset.model import (
    MAX_GPUS,
    MAX_TASKS,
    Costs,
    GpuSync,
    JobCost,
    Platform,
    Release,
    Task,
    TaskSet,
)
from rtgpu_analysis.taskset.overrides import Override, parse_override
from rtgpu_analysis.taskset.scheduler import scheduled_by
from rtgpu_analysis.taskset.source import Source, read_text
from rtgpu_analysis.taskset.table import Table, check_pins, located, unknown_target
from rtgpu_analysis.taskset.versions import check_versions

_REAL_TIME_KEYS = ("period", "deadline", "release", "jitter", "on_late", "max_tardiness")


def read_taskset(path: Path, overrides: Sequence[str] = ()) -> TaskSet:
    """Reads a file, and applies each "table.key=value" in turn. Raises InputError."""
    text = read_text(path)
    is_piped = not path.is_file() or path.absolute().parent in (Path("/dev"), Path("/dev/fd"))
    return parse_taskset(text, overrides, name=str(path), folder=None if is_piped else path.parent)


def parse_taskset(
    text: str, overrides: Sequence[str] = (), *, name: str = "task set", folder: Path | None = None
) -> TaskSet:
    """As read_taskset. Messages call the text `name`; its relative paths start at `folder`."""
    changes = [parse_override(override) for override in overrides]
    source = Source.of(name, text)
    folder = (folder or Path()).absolute()
    return source.read(lambda document: read_tables(source, document, changes, folder))


def read_tables(
    source: Source, document: dict[str, Any], changes: Sequence[Override], folder: Path
) -> TaskSet:
    def table(title: str) -> Table:
        result = Table(source, title, document.get(title, {}))
        result.refuse_unknown_keys()
        for change in changes:
            if change.table == title:
                result = result.overridden(change)
        return result

    _check_top_level(source, document)
    platform = _read_platform(table("platform"))
    gpusync = _read_gpusync(table("gpusync"))
    costs = Costs(**table("costs").fields(keys.COSTS))
    task_changes = [change for change in changes if change.table == "task"]
    tasks = _read_tasks(source, document.get("task", []), task_changes, platform, folder)
    taskset = TaskSet(tasks=tasks, platform=platform, gpusync=gpusync, costs=costs)
    return read_graphs(source, document.get("graph", []), changes, taskset, folder)


def _check_top_level(source: Source, document: dict[str, Any]) -> None:
    def refuse(key: str, problem: str) -> InputError:
        return InputError(f"{source.place(None, 0, key)}: {problem}")

    check_versions(source, document)
    for key, value in document.items():
        if key in ("task", "graph"):
            if not isinstance(value, list) or not all(isinstance(task, dict) for task in value):
                raise refuse(key, f"each {key} begins with [[{key}]], in double brackets")
        elif key in keys.TOP_LEVEL:
            if not isinstance(value, dict):
                raise refuse(key, f"{key} is one table; begin it with [{key}]")
        elif key != "format":
            raise refuse(key, keys.unknown_key(key, None))
    if not document.get("task") and not document.get("graph"):
        raise InputError(f"{source.name}: there is no task; add a [[task]] with name and period")


def _read_platform(table: Table) -> Platform:
    platform = Platform(**table.fields(keys.PLATFORM))
    scheduler = table.read("scheduler") if "scheduler" in table.entries else None
    try:
        platform = scheduled_by(scheduler, platform)
    except InputError as error:
        raise table.error("scheduler", str(error)) from None
    cpus, size = platform.cpu_count, platform.cluster_size
    if cpus and size and cpus % size:
        raise table.error("cluster_size", f"{size} does not divide {cpus} CPUs; choose a divisor")
    if platform.gpus > MAX_GPUS:
        raise table.error(
            "partitions",
            f"{platform.cards} cards of {platform.partitions} make {platform.gpus} GPUs; "
            f"the limit is {MAX_GPUS}",
        )
    if platform.distances is not None and len(platform.distances) != platform.gpus:
        raise table.error(
            "distances",
            f"there are {len(platform.distances)} rows; give one for each of the "
            f"{platform.gpus} GPUs (cards times partitions)",
        )
    return platform


def _read_gpusync(table: Table) -> GpuSync:
    gpusync = GpuSync(**table.fields(keys.GPUSYNC))
    for mode in ("pipeline", "overtake"):
        if getattr(gpusync, mode) and gpusync.engine_depth > 1:
            raise table.error(
                mode, "it takes the place of an engine_depth above 1; remove one of the two"
            )
    if gpusync.lookahead and not gpusync.pipeline:
        raise table.error("lookahead", "it needs pipeline = true; add that, or remove lookahead")
    return gpusync


def _read_tasks(
    source: Source,
    tables: Sequence[dict[str, Any]],
    changes: Sequence[Override],
    platform: Platform,
    folder: Path,
) -> tuple[Task, ...]:
    tasks: dict[str, Task] = {}
    homes: dict[str, Table] = {}
    addressable: set[str] = set()
    for index, entries in enumerate(tables):
        table = Table(source, "task", entries, index)
        table.refuse_unknown_keys()
        if "name" not in table.entries:
            raise table.error("name", 'missing; add a line such as name = "camera"')
        addressable.add(table.read("name"))
        for task in _read_copies(table, changes, platform, folder, addressable):
            if task.name in tasks:
                raise table.error(
                    "name",
                    f"{task.name!r} is also a name of the task at {homes[task.name].place}; "
                    "rename one",
                )
            if len(tasks) == MAX_TASKS:
                raise table.error("count", f"the limit is {MAX_TASKS} tasks in all; remove some")
            tasks[task.name], homes[task.name] = task, table
    for change in changes:
        if change.task not in addressable:
            raise unknown_target(source, change, addressable)
    programs = [task.name for task in tasks.values() if task.command]
    for task in tasks.values():
        if task.started_by is not None and task.started_by not in programs:
            cure = values.suggest(task.started_by, programs) if programs else "give one a command"
            raise homes[task.name].error(
                "started_by", f"no task with a command is named {task.started_by!r}; {cure}"
            )
    return tuple(tasks.values())


def _read_copies(
    table: Table, changes: Sequence[Override], platform: Platform, folder: Path, names: set[str]
) -> Iterator[Task]:
    """The tasks that one table stands for. Adds the name of each copy to `names`."""
    name = table.read("name")
    for change in changes:
        if change.task == name:
            table = table.overridden(change)
    model = _read_task(table, platform, folder)
    if "count" not in table.entries:
        yield model
        return
    for number in range(table.read("count")):
        copy = replace(table, entries={**table.entries, "name": f"{model.name}-{number}"})
        name = copy.read("name")
        names.add(name)
        for change in changes:
            if change.task == name:
                copy = copy.overridden(change)
                if change.key == "count":
                    raise copy.error("count", f"this is a copy; set task.{model.name}.count")
        is_changed = copy.overrides is not table.overrides
        yield _read_task(copy, platform, folder) if is_changed else replace(model, name=name)


def _read_task(table: Table, platform: Platform, folder: Path) -> Task:
    if "name" not in table.entries:
        raise table.error("name", "a task needs one")
    cost = table.fields(keys.JOB_COST)
    task = Task(**table.fields(keys.TASK), cost=JobCost(**cost) if cost else None)
    _check_timing(table, task)
    check_pins(table, task.cluster, task.gpu, platform)
    for key in ("command", "env", "cwd") if task.started_by else ():
        if key in table.entries:
            raise table.error(key, f"it is a thread of {task.started_by!r}; remove {key}")
    if task.command is None and task.shim:
        raise table.error("shim", "there is no program to put under it; add a command")
    if (task.command or task.started_by) and cost.keys() == {"variation"}:
        raise table.error("variation", "there is no cost to vary; add cpu or kernels")
    return located(task, folder)


def _check_timing(table: Table, task: Task) -> None:
    if task.best_effort:
        for key in _REAL_TIME_KEYS:
            if key in table.entries:
                raise table.error(key, f"a best-effort task loops without pause; remove {key}")
    elif task.period_ns is None:
        raise table.error("period", 'missing; add period = "50ms", say, or best_effort = true')
    elif task.nice:
        raise table.error("nice", "it ranks best-effort tasks only; remove it")
    if task.jitter_ns and task.release is not Release.SPORADIC:
        raise table.error("jitter", 'periodic releases have none; add release = "sporadic"')
    if "on_overrun" in table.entries and not (task.budget_ns or task.hold_budget_ns):
        raise table.error("on_overrun", 'there is nothing to overrun; add budget = "5ms", say')
