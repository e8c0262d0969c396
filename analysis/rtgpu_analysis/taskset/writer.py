# SPDX-License-Identifier: MIT
"""Writes a task set as TOML that reads back equal."""

import re
from collections.abc import Iterator

from rtgpu_analysis.taskset import keys
from rtgpu_analysis.taskset.model import FORMAT, JobCost, Task, TaskSet

_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f-\x9f]')


def _escape(match: re.Match[str]) -> str:
    return "\\" + match[0] if match[0] in '"\\' else f"\\u{ord(match[0]):04x}"


def _toml(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f'"{_NEEDS_ESCAPE.sub(_escape, value)}"'
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    return repr(value)


def _lines(known: keys.Keys, holder: object, defaults: object = None) -> Iterator[str]:
    for name, key in known.items():
        value = getattr(holder, key.field)
        if value is not None and value != getattr(defaults, key.field, None):
            yield f"{name} = {_toml(key.write(value))}"


def _task_lines(task: Task) -> Iterator[str]:
    yield from _lines(keys.TASK, task, Task(name=""))
    if task.cost is not None:
        # Writing cpu even when it is zero keeps a command's stated cost apart from an unknown one.
        yield from _lines(keys.JOB_COST, task.cost, JobCost(cpu_ns=-1))


def format_taskset(taskset: TaskSet) -> str:
    """Settings are written even where they are defaults, so that the file records them."""
    lines = [f"format = {FORMAT}"]
    lines += ["", "[platform]", *_lines(keys.PLATFORM, taskset.platform)]
    lines += ["", "[gpusync]", *_lines(keys.GPUSYNC, taskset.gpusync)]
    lines += ["", "[costs]", *_lines(keys.COSTS, taskset.costs)]
    for task in taskset.tasks:
        lines += ["", "[[task]]", *_task_lines(task)]
    return "\n".join(lines) + "\n"
