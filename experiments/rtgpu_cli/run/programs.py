# SPDX-License-Identifier: MIT
"""Which processes a task set needs. All that can be refused is refused before any is started."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from rtgpu import paths
from rtgpu_analysis.taskset import Graph, JobCost, OnOverrun, Task, TaskSet
from rtgpu_analysis.taskset.graph import gpu_of
from rtgpu_cli.installed import require
from rtgpu_cli.run.options import RunOptions, title_of
from rtgpu_cli.shim.environment import shim_variables

_SYNTHETIC = "gpuspin"
_SYNTHETIC_GRAPH = "graphspin"
_THREADED_APPS = (_SYNTHETIC, _SYNTHETIC_GRAPH, "gesture", "klt-tracker", "plasma-control")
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
    is_unmodified: bool = False  # it runs under the shim

    @property
    def learns_of_the_end(self) -> bool:
        return not self.is_unmodified or self.env.get("RTGPU_SHIM_JOBS") == "marker"


Owner = Task | Graph  # of a program


def plan(tasks: Sequence[Task], options: RunOptions, graphs: Sequence[Graph] = ()) -> list[Program]:
    owners: list[Owner] = [*(task for task in tasks if task.started_by is None), *graphs]
    task_ids: dict[str, list[int]] = {owner.name: [] for owner in owners}
    for graph in graphs:
        _check_period_and_folder(graph, options)
    for task_id, task in enumerate(tasks):
        _refuse_unavailable(task, options)
        task_ids[task.started_by or task.name].append(task_id)
    if options.threads:
        return [_threads(owners, task_ids, options)]
    return [_process(owner, task_ids[owner.name], options) for owner in owners]


def _check_budget(task: Task, options: RunOptions) -> None:
    def refuse(key: str, problem: str) -> NoReturn:
        raise options.task_error(task, key, problem)

    is_synthetic = not (task.command or task.started_by)
    if task.shim and task.on_overrun is not OnOverrun.REPORT:
        refuse("on_overrun", 'an unmodified program cannot be held to a budget; use "report"')
    if task.shim and task.hold_budget_ns:
        refuse("hold_budget", "the shim ends an unmodified program's holds itself; remove it")
    if task.on_overrun is OnOverrun.SIGNAL and options.threads and not is_synthetic:
        refuse("on_overrun", 'the signal would end every task; use "postpone", or no --threads')
    for key in ("overrun_cpu", "overrun_requests"):
        if getattr(task, key) > 1 and not is_synthetic:
            refuse(key, "only a task without a command acts out an overrun; remove it")


def _refuse_unavailable(task: Task, options: RunOptions) -> None:
    _check_budget(task, options)
    if task.shim and options.threads:
        raise options.task_error(
            task, "shim", "an unmodified program needs a process of its own; leave out --threads"
        )
    _check_period_and_folder(task, options)


def _check_period_and_folder(task: Owner, options: RunOptions) -> None:
    if task.period_ns is not None and task.period_ns < _SHORTEST_PERIOD_NS:
        raise options.task_error(task, "period", "a run needs at least 10us; check the unit")
    if task.cwd is not None and not task.cwd.is_dir():
        raise options.task_error(
            task, "cwd", f"{task.cwd} is not a folder; give a path from the task set's own folder"
        )


def _synthetic_arguments(task: Task, seed: int) -> list[str]:
    cost = task.cost or JobCost()
    given = {
        "--cpu-ns": cost.cpu_ns * task.overrun_cpu,
        "--variation": cost.variation,
        "--input-bytes": cost.input_bytes,
        "--kernels-ns": ",".join(map(str, cost.kernels_ns)),
        "--output-bytes": cost.output_bytes,
        "--state-bytes": cost.state_bytes,
        "--repeats": task.overrun_requests - 1,
        "--seed": seed,
    }
    return [word for option, value in given.items() if value for word in (option, str(value))]


def _graph_arguments(graph: Graph, seed: int) -> Iterator[str]:
    yield f"--name={_for_the_system(graph.name)}"
    yield from (f"--period-ns={graph.period_ns}", f"--deadline-ns={graph.deadline_ns}")
    yield from (f"--capacity={graph.capacity}", f"--seed={seed}")
    for ptask in graph.ptasks:
        cost = ptask.cost or JobCost()
        given = {
            "--cpu-ns": cost.cpu_ns,
            "--variation": cost.variation,
            "--input-bytes": cost.input_bytes,
            "--kernel-ns": sum(cost.kernels_ns),
            "--output-bytes": cost.output_bytes,
            "--gpu": gpu_of(graph, ptask),
        }
        yield f"--ptask={_for_the_system(ptask.name)}"
        yield from (f"--after={_for_the_system(name)}" for name in ptask.after)
        yield from (f"{option}={value}" for option, value in given.items() if value)


def _command(owner: Owner, task_id: int) -> Sequence[str]:
    if owner.command:
        return owner.command
    if isinstance(owner, Graph):
        return [_SYNTHETIC_GRAPH, *_graph_arguments(owner, task_id + 1)]
    return [_SYNTHETIC, *_synthetic_arguments(owner, task_id + 1)]


def _locate(task: Owner, options: RunOptions) -> str:
    if task.command is None:
        synthetic = _SYNTHETIC_GRAPH if isinstance(task, Graph) else _SYNTHETIC
        return str(require(paths.command(synthetic)))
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


def check_shims(taskset: TaskSet, options: RunOptions) -> None:
    for task in taskset.tasks:
        if task.shim and task.gpu is None and taskset.platform.gpus > 1:
            raise options.task_error(
                task, "shim", "an unmodified program stays on one GPU; pin it with gpu = 0, say"
            )


def _environment(task: Owner) -> dict[str, str]:
    own = {**dict(task.env), "LGPU_TASK": _for_the_system(task.name)}
    if isinstance(task, Graph) or not task.shim:
        return own
    return own | shim_variables(
        {**os.environ, **own},
        gpu=task.gpu or 0,
        name=own["LGPU_TASK"],
        period_ns=task.period_ns or 0,
        deadline_ns=task.deadline_ns or 0,
        nice=task.nice,
    )


def _process(task: Owner, task_ids: Sequence[int], options: RunOptions) -> Program:
    task_id = task_ids[0]
    return Program(
        title=title_of(task),
        task_ids=task_ids,
        argv=[_locate(task, options), *_command(task, task_id)[1:]],
        env=_environment(task),
        cwd=task.cwd,
        log_name=_for_the_system(_log_name(task.name, task_id)),
        is_unmodified=isinstance(task, Task) and task.shim,
    )


def _threaded_app(program: str) -> str | None:
    for app in _THREADED_APPS:
        if program == app or os.path.realpath(program) == os.path.realpath(paths.command(app)):
            return app
    return None


def _shared_environment(tasks: Sequence[Owner], options: RunOptions) -> dict[str, str]:
    first: dict[str, tuple[str, Owner]] = {}
    for task in tasks:
        for variable, value in task.env:
            earlier, owner = first.setdefault(variable, (value, task))
            if earlier != value:
                raise options.task_error(
                    task,
                    "env",
                    f"threads share one environment, and {title_of(owner)} gives {variable} "
                    "another value; make them agree, or leave out --threads",
                )
    return {variable: value for variable, (value, _) in first.items()}


def _threads(
    tasks: Sequence[Owner], task_ids: Mapping[str, Sequence[int]], options: RunOptions
) -> Program:
    # A thread needs unshare() for a folder other than its process's, and containers forbid that.
    cwd = next((task.cwd for task in tasks if task.cwd), Path()).resolve()
    words: list[str] = []
    for task in tasks:
        program, *arguments = _command(task, task_ids[task.name][0])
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
        task_ids=range(sum(map(len, task_ids.values()))),
        argv=[str(require(paths.helper("rtgpu-threads"))), *words],
        env=env,
        cwd=cwd,
        log_name="threads.log",
    )
