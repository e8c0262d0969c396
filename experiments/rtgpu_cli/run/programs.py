# SPDX-License-Identifier: MIT
"""Which processes a task set needs. All that can be refused is refused before any is started."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rtgpu import paths
from rtgpu_analysis.taskset import JobCost, OnOverrun, Task
from rtgpu_cli.installed import require
from rtgpu_cli.run.options import RunOptions

_SYNTHETIC = "gpuspin"
_THREADED_APPS = (_SYNTHETIC, "klt-tracker", "plasma-control")
# Every released job has a record, so a slip such as "50ns" would fill the disk.
_SHORTEST_PERIOD_NS = 10_000


@dataclass(frozen=True, kw_only=True)
class Program:
    title: str  # what messages call it
    task_ids: Sequence[int]
    argv: Sequence[str]
    env: Mapping[str, str]  # beyond the runner's own
    cwd: Path | None
    log_name: str


def plan(tasks: Sequence[Task], options: RunOptions) -> list[Program]:
    for task in tasks:
        _refuse_unavailable(task, options)
    if options.threads:
        return [_threads(tasks, options)]
    return [_process(task, task_id, options) for task_id, task in enumerate(tasks)]


def _refuse_unavailable(task: Task, options: RunOptions) -> None:
    if task.on_overrun is not OnOverrun.REPORT:
        raise options.task_error(
            task,
            "on_overrun",
            f'"{task.on_overrun}" is not available in this release; use "report"',
        )
    if task.shim:
        raise options.task_error(
            task, "shim", "it is not available in this release; link the program to liblitmus-gpu"
        )
    if task.period_ns is not None and task.period_ns < _SHORTEST_PERIOD_NS:
        raise options.task_error(task, "period", "a run needs at least 10us; check the unit")
    if task.cwd is not None and not task.cwd.is_dir():
        raise options.task_error(
            task, "cwd", f"{task.cwd} is not a folder; give a path from the task set's own folder"
        )


def _synthetic_arguments(cost: JobCost, seed: int) -> list[str]:
    given = {
        "--cpu-ns": cost.cpu_ns,
        "--variation": cost.variation,
        "--input-bytes": cost.input_bytes,
        "--kernels-ns": ",".join(map(str, cost.kernels_ns)),
        "--output-bytes": cost.output_bytes,
        "--state-bytes": cost.state_bytes,
        "--seed": seed,
    }
    return [word for option, value in given.items() if value for word in (option, str(value))]


def _command(task: Task, task_id: int) -> Sequence[str]:
    return task.command or [_SYNTHETIC, *_synthetic_arguments(task.cost or JobCost(), task_id + 1)]


def _locate(task: Task, options: RunOptions) -> str:
    if task.command is None:
        return str(require(paths.command(_SYNTHETIC)))
    name = task.command[0]
    search = dict(task.env).get("PATH", os.environ.get("PATH", os.defpath))
    found = shutil.which(name, path=f"{paths.command(name).parent}{os.pathsep}{search}")
    if found:
        return str(Path(found).absolute())
    if "/" not in name:
        problem = (
            f"{name!r} is neither beside rtgpu nor on PATH; give each argument as an item of its "
            'own, and write "./NAME" for a program beside the task set'
        )
    elif Path(name).is_file():
        problem = f"{name} is not executable; chmod +x it"
    else:
        problem = f"there is no program {name}; give a path from the task set's own folder"
    raise options.task_error(task, "command", problem)


def _for_the_system(name: str) -> str:
    """The library matches a name's UTF-8, so a child must get those bytes in every locale."""
    return os.fsdecode(name.encode())


def _log_name(name: str, task_id: int) -> str:
    """A task's name may be any text. The id keeps apart those that had to be changed."""
    safe = re.sub(r"^[.-]|[^\w.-]", "_", name)
    return f"{name}.log" if safe == name else f"{safe}~{task_id}.log"


def _process(task: Task, task_id: int, options: RunOptions) -> Program:
    return Program(
        title=f"task {task.name!r}",
        task_ids=[task_id],
        argv=[_locate(task, options), *_command(task, task_id)[1:]],
        env={**dict(task.env), "LGPU_TASK": _for_the_system(task.name)},
        cwd=task.cwd,
        log_name=_for_the_system(_log_name(task.name, task_id)),
    )


def _threaded_app(program: str) -> str | None:
    for app in _THREADED_APPS:
        if program == app or os.path.realpath(program) == os.path.realpath(paths.command(app)):
            return app
    return None


def _shared_environment(tasks: Sequence[Task], options: RunOptions) -> dict[str, str]:
    first: dict[str, tuple[str, Task]] = {}
    for task in tasks:
        for variable, value in task.env:
            earlier, owner = first.setdefault(variable, (value, task))
            if earlier != value:
                raise options.task_error(
                    task,
                    "env",
                    f"threads share one environment, and task {owner.name!r} gives {variable} "
                    "another value; make them agree, or leave out --threads",
                )
    return {variable: value for variable, (value, _) in first.items()}


def _threads(tasks: Sequence[Task], options: RunOptions) -> Program:
    # A thread needs unshare() for a folder other than its process's, and containers forbid that.
    cwd = next((task.cwd for task in tasks if task.cwd), Path()).resolve()
    words: list[str] = []
    for task_id, task in enumerate(tasks):
        program, *arguments = _command(task, task_id)
        app = _threaded_app(program)
        if app is None:
            raise options.task_error(
                task,
                "command",
                f"only {', '.join(_THREADED_APPS)} can run as threads, not {program!r}; "
                "leave out --threads",
            )
        words += [_for_the_system(task.name), str((task.cwd or cwd).resolve())]
        words += [str(1 + len(arguments)), app, *arguments]
    env = _shared_environment(tasks, options)
    return Program(
        title="the tasks' process",
        task_ids=range(len(tasks)),
        argv=[str(require(paths.helper("rtgpu-threads"))), *words],
        env=env,
        cwd=cwd,
        log_name="threads.log",
    )
