# SPDX-License-Identifier: MIT
"""An analysis and a tuning, for people and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from rich.text import Text

from rtgpu_analysis.bounds import Analysis, ClusterBounds, GraphBounds, TaskBounds
from rtgpu_analysis.bounds.verdict import show_bound, show_cpus
from rtgpu_analysis.taskset import Task, TaskSet
from rtgpu_analysis.taskset.keys import SLOWDOWNS
from rtgpu_analysis.tune import Tuning
from rtgpu_cli import terminal
from rtgpu_cli.terminal import counted, printable, say

FORMAT = 1
_LONGEST_PATH = 8
_COLUMNS = ("deadline", "CPU", "GPU", "blocking", "tardiness", "response")


def _task_json(task: TaskBounds) -> dict[str, object]:
    return {
        "name": task.name,
        "cluster": task.cluster,
        "best_effort": task.best_effort,
        "blocking_ns": task.blocking_ns,
        "tardiness_ns": task.tardiness_ns,
        "response_ns": task.response_ns,
        "cpu_ns": task.cpu_ns,
        "gpu_ns": task.gpu_ns,
        "demand_ns": task.demand_ns,
        "blocking": task.blocking and asdict(task.blocking),
    }


def _cluster_json(cluster: ClusterBounds) -> dict[str, object]:
    utilisation = cluster.utilisation
    return asdict(cluster) | {"utilisation": None if utilisation is None else float(utilisation)}


def _graph_json(graph: GraphBounds) -> dict[str, object]:
    return asdict(graph) | {"tardiness_ns": graph.tardiness_ns}


def _verdict_json(analysis: Analysis) -> dict[str, object]:
    return {"schedulable": analysis.schedulable, "deadlines_met": analysis.deadlines_met}


def analysis_json(taskset: TaskSet, analysis: Analysis) -> dict[str, object]:
    return {
        "format": FORMAT,
        "bounds": analysis.bounds,
        **_verdict_json(analysis),
        "reasons": analysis.reasons,
        "notes": analysis.notes,
        "costs": asdict(taskset.costs)
        | {name: float(getattr(taskset.costs, name)) for name in SLOWDOWNS},
        "clusters": [_cluster_json(cluster) for cluster in analysis.clusters],
        "tasks": [_task_json(task) for task in analysis.tasks],
        "graphs": [_graph_json(graph) for graph in analysis.graphs],
    }


def tuning_json(tuning: Tuning, path: Path) -> dict[str, object]:
    return {
        "file": str(path),
        "tried": tuning.tried,
        "complete": tuning.complete,
        "before": _verdict_json(tuning.before),
        "changes": [asdict(change) for change in tuning.changes],
    }


def _verdict(analysis: Analysis) -> str:
    if not analysis.schedulable:
        return "not shown schedulable"
    if analysis.deadlines_met:
        return "schedulable, and every deadline is met"
    return "schedulable: tardiness is bounded, but deadlines may be missed"


def _cell(time_ns: int | None, otherwise: str) -> Text:
    return Text(otherwise if time_ns is None else show_bound(time_ns) if time_ns else "0")


def _cells(task: Task, bounds: TaskBounds) -> list[Text]:
    no_bound = "-" if task.best_effort else "no bound"
    return [
        _cell(task.deadline_ns, "-"),
        *(_cell(ns, "unknown") for ns in (bounds.cpu_ns, bounds.gpu_ns)),
        *(_cell(ns, no_bound) for ns in (bounds.blocking_ns, bounds.tardiness_ns)),
        _cell(bounds.response_ns, no_bound),
    ]


def _heading(cluster: ClusterBounds) -> str:
    facts = [counted(cluster.cpus, "CPU"), counted(len(cluster.gpus), "GPU")]
    if cluster.gpus:
        facts.append(f"{counted(cluster.tokens_per_gpu, 'token')} per GPU")
    if cluster.utilisation is not None:
        facts.append(f"utilisation {show_cpus(cluster.utilisation)} with blocking")
    return f"cluster {cluster.number}: {', '.join(facts)}"


def _show_graphs(graphs: Sequence[GraphBounds]) -> None:
    table = terminal.plain_table()
    table.add_column("graph", overflow="fold")
    for column in ("deadline", "tardiness", "end to end", "capacity", "needed"):
        table.add_column(column, justify="right", no_wrap=True)
    table.add_column("critical path", overflow="fold")
    for graph in graphs:
        path = list(map(printable, graph.critical_path))
        if len(path) > _LONGEST_PATH:
            path[2:-2] = [f"({len(path) - 4} more)"]
        table.add_row(
            Text(printable(graph.name)),
            *(
                _cell(ns, "no bound")
                for ns in (graph.deadline_ns, graph.tardiness_ns, graph.response_ns)
            ),
            *(str(count or "-") for count in (graph.capacity, graph.needed_capacity)),
            Text(" -> ".join(path) or "-"),
        )
    terminal.show(table)
    say("")


def show_analysis(taskset: TaskSet, analysis: Analysis) -> None:
    for cluster in analysis.clusters:
        table = terminal.plain_table()
        table.add_column("task", overflow="fold")
        for column in _COLUMNS:
            table.add_column(column, justify="right", no_wrap=True)
        for task, bounds in zip(taskset.tasks, analysis.tasks, strict=True):
            if bounds.cluster == cluster.number:
                table.add_row(Text(printable(task.name)), *_cells(task, bounds))
        if table.row_count:
            say(f"{_heading(cluster)}\n")
            terminal.show(table)
            say("")
    if analysis.graphs:
        _show_graphs(analysis.graphs)
    say(f"By the {analysis.bounds} bounds the set is {_verdict(analysis)}.")
    for reason in analysis.reasons:
        say(f"  {reason}")
    for note in analysis.notes:
        say(f"Note: {note}")


def show_tuning(tuning: Tuning, path: Path) -> None:
    say(f"\nWrote {path}, the best of {counted(tuning.tried, 'configuration')}.")
    if not tuning.complete:
        say("The search ran out of time; a longer --time-limit may find a better one.")
    if not tuning.changes:
        say("None was better than the set as given.")
        return
    say(f"As given, the set was {_verdict(tuning.before)}. The changes:")
    settings = [
        change for change in tuning.changes if not change.key.startswith(("task.", "ptask."))
    ]
    for change in settings:
        say(f"  {change.key} = {change.after} (was {change.before or 'the default'})")
    for key, what in ((".cluster", "in another cluster"), (".gpu", "pinned to a GPU")):
        if tasks := sum(change.key.endswith(key) for change in tuning.changes):
            say(f"  {counted(tasks, 'task')} {what}")
