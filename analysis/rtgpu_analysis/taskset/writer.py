# SPDX-License-Identifier: MIT
"""Writes a task set as TOML that reads back equal."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from rtgpu_analysis.taskset import keys
from rtgpu_analysis.taskset.model import FORMAT, Graph, JobCost, Ptask, Task, TaskSet

_CONTROL = re.compile(r"[\x01-\x1f\x7f-\x9f]")


def _escaped(text: str) -> str:
    """But for any NUL."""
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    while control := _CONTROL.search(text):
        text = text.replace(control[0], f"\\u{ord(control[0]):04x}")
    return text


def _joined(items: Collection[Any], joint: str) -> str:
    """A list of texts may have a million, so they are spelt all at once."""
    if {*map(type, items)} == {str} and (text := "\0".join(items)).count("\0") < len(items):
        return '"' + _escaped(text).replace("\0", f'"{joint}"') + '"'
    return joint.join(map(toml_value, items))


def toml_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return '"' + _escaped(value).replace("\0", "\\u0000") + '"'
    if isinstance(value, tuple | list):
        return f"[{_joined(value, ', ')}]"
    if isinstance(value, dict):
        names, texts = (_joined(each, "\0").split("\0") for each in (value, value.values()))
        pairs = zip(names, texts, strict=True) if value else ()
        return "{ " + ", ".join(map(" = ".join, pairs)) + " }"
    return repr(value)


def _lines(known: keys.Keys, holder: object, defaults: object = None) -> Iterator[str]:
    for name, key in known.items():
        value = getattr(holder, key.field)
        if value is not None and value != getattr(defaults, key.field, None):
            yield f"{name} = {toml_value(key.write(value))}"


def _cost_lines(cost: JobCost | None) -> Iterator[str]:
    if cost is not None:
        # Writing cpu even when it is zero keeps a command's stated cost apart from an unknown one.
        yield from _lines(keys.JOB_COST, cost, JobCost(cpu_ns=-1))


def _graph_lines(taskset: TaskSet, graph: Graph) -> Iterator[str]:
    defaults = Graph(name="", period_ns=0, deadline_ns=0, ptasks=(), capacity=0)
    yield from ("", "[[graph]]", *_lines(keys.GRAPH, graph, defaults))
    for ptask, place in zip(graph.ptasks, taskset.ptasks_of(graph), strict=True):
        yield from ("", "[[graph.ptask]]", *_lines(keys.PTASK, ptask, Ptask(name="")))
        yield from _lines(keys.PTASK_PLACE, taskset.tasks[place])
        yield from _cost_lines(ptask.cost)


def _task_lines(task: Task, implied_deadline_ns: int | None = None) -> list[str]:
    defaults = Task(name="", deadline_ns=implied_deadline_ns)
    return ["[[task]]", *_lines(keys.TASK, task, defaults), *_cost_lines(task.cost)]


def format_task(task: Task) -> str:
    """For a person to edit, so a deadline that is the period is left to follow it."""
    return "\n".join(_task_lines(task, task.period_ns)) + "\n"


def format_taskset(taskset: TaskSet) -> str:
    """Settings are written even where they are defaults, so that the file records them."""
    lines = [f"format = {FORMAT}"]
    lines += ["", "[platform]", *_lines(keys.PLATFORM, taskset.platform)]
    lines += ["", "[gpusync]", *_lines(keys.GPUSYNC, taskset.gpusync)]
    lines += ["", "[costs]", *_lines(keys.COSTS, taskset.costs)]
    graphs = {graph.name for graph in taskset.graphs}
    for task in taskset.tasks:
        if task.started_by not in graphs:
            lines += ["", *_task_lines(task)]
    for graph in taskset.graphs:
        lines += _graph_lines(taskset, graph)
    return "\n".join(lines) + "\n"
