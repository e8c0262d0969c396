# SPDX-License-Identifier: MIT
"""The terminal's tables: one run, or several side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from rtgpu_analysis.results import GraphSummary, Summary, TaskSummary
from rtgpu_analysis.results.flags import flags_of
from rtgpu_analysis.trace.model import NO_GPU
from rtgpu_analysis.units import show_time
from rtgpu_cli import terminal
from rtgpu_cli.terminal import counted, one_line, say, warn

_RUN_WIDTH = 34  # of one run's columns in a comparison
_GRAPHS_LISTED = 10
_UNREAL_DEVICES = {"emulated": "the emulated device", "simulated": "simulated"}


def _time(time_ns: int | None) -> Text:
    return Text("-" if time_ns is None else show_time(time_ns))


def _misses(task: TaskSummary) -> Text:
    if task.best_effort:
        return Text("-")
    return Text(f"{task.misses:,}", "bold red" if task.misses else "")


def _bound(task: TaskSummary) -> Text:
    bound = _time(task.response_bound_ns)
    bound.style = "bold red" if task.jobs_over_bound else ""
    return bound


def _rate(jobs_per_s: float) -> str:
    return f"{jobs_per_s:,.{0 if jobs_per_s >= 1000 else 1}f}"


_COLUMNS: Mapping[str, Callable[[TaskSummary], Text]] = {
    "jobs": lambda task: Text(f"{task.jobs:,}"),
    "jobs/s": lambda task: Text(_rate(task.jobs_per_s)),
    "misses": _misses,
    "skipped": lambda task: Text(f"{task.skipped:,}"),
    "overruns": lambda task: Text(
        f"{task.budget_overruns:,}" if task.budget_ns or task.budget_overruns else "-"
    ),
    "p50": lambda task: _time(task.response_p50_ns),
    "p99": lambda task: _time(task.response_p99_ns),
    "max": lambda task: _time(task.response_max_ns),
    "bound": _bound,
}
_COMPARED = ("jobs/s", "misses", "p50", "p99")


def _heading(summary: Summary) -> str:
    device = _UNREAL_DEVICES.get(summary.device, summary.hardware)
    facts = [f"{summary.arbitration} arbitration", device, counted(summary.cpus, "CPU")]
    if summary.device == NO_GPU:
        facts[0] = "LITMUS^RT trace"
    if not summary.cpu_priorities_enforced:
        facts[-1] += " without priorities"
    return one_line(f"{summary.label}: {', '.join(facts)}, {show_time(summary.duration_ns)}")


def _totals(summary: Summary) -> str:
    real_time = [task for task in summary.tasks if not task.best_effort]
    batch = [task for task in summary.tasks if task.best_effort]
    parts = []
    if real_time:
        jobs = counted(sum(task.released for task in real_time), "real-time job")
        parts.append(f"{summary.misses:,} of {jobs} missed")
    if released := sum(graph.released for graph in summary.graphs):
        misses = sum(graph.misses for graph in summary.graphs)
        parts.append(f"{misses:,} of {counted(released, 'frame')} missed")
    if batch:
        parts.append(f"batch throughput {_rate(sum(task.jobs_per_s for task in batch))} jobs/s")
    return "; ".join(parts)


def _show_tasks(summary: Summary) -> None:
    hidden = {
        "skipped": not any(task.skipped for task in summary.tasks),
        "overruns": not any(task.budget_ns or task.budget_overruns for task in summary.tasks),
        "bound": not any(task.response_bound_ns for task in summary.tasks),
    }
    columns = [column for column in _COLUMNS if not hidden.get(column)]
    table = terminal.plain_table()
    table.add_column("task", overflow="fold")
    for column in columns:
        table.add_column(
            "response p50" if column == "p50" else column, justify="right", no_wrap=True
        )
    for task in summary.tasks:
        name = Text(one_line(task.name) + (" (died)" if task.died else ""))
        table.add_row(name, *(_COLUMNS[column](task) for column in columns))
    say(f"\n{_heading(summary)}\n")
    terminal.show(table)
    say(f"\n{_totals(summary)}")


def _frame_cells(graph: GraphSummary) -> Iterator[Text]:
    yield Text(f"{graph.frames:,}")
    yield Text(f"{graph.misses:,}", "bold red" if graph.misses else "")
    yield from map(_time, (graph.response_p50_ns, graph.response_p99_ns, graph.response_max_ns))
    yield _time(graph.response_bound_ns)


def _show_graphs(graphs: Sequence[GraphSummary]) -> None:
    table = terminal.plain_table()
    table.add_column("graph", overflow="fold")
    for column in ("frames", "misses", "end to end p50", "p99", "max", "bound"):
        table.add_column(column, justify="right", no_wrap=True)
    for graph in graphs:
        if graph.period_ns:
            table.add_row(Text(one_line(graph.name)), *_frame_cells(graph))
    say("")
    if table.row_count:
        terminal.show(table)
    batch = [graph for graph in graphs if not graph.period_ns]
    for graph in batch[:_GRAPHS_LISTED]:
        invocations = counted(sum(ptask.invocations for ptask in graph.ptasks), "invocation")
        ptasks = counted(len(graph.ptasks), "ptask")
        say(f"Best-effort graph {one_line(graph.name)}: {invocations} of {ptasks}")
    if batch[_GRAPHS_LISTED:]:
        say(f"summary.json has {len(batch) - _GRAPHS_LISTED:,} more")


def show_run(summary: Summary) -> None:
    if summary.tasks:
        _show_tasks(summary)
    if summary.graphs:
        _show_graphs(summary.graphs)
    for flag in flags_of(summary):
        say(one_line(flag))
    for warning in summary.warnings:
        warn(warning)


def _cells(tasks: Mapping[str, TaskSummary], name: str) -> Iterator[Text]:
    for column in _COMPARED:
        yield _COLUMNS[column](tasks[name]) if name in tasks else Text("")


def _names(summaries: Sequence[Summary]) -> list[str]:
    return list(dict.fromkeys(task.name for summary in summaries for task in summary.tasks))


def _side_by_side(summaries: Sequence[Summary]) -> Table:
    """Each run is a table of its own below its label, and no cell wraps, so the rows line up."""
    names = _names(summaries)
    parts = [terminal.plain_table()]
    parts[0].add_column("task", no_wrap=True)
    for name in names:
        parts[0].add_row(Text(one_line(name)))
    for summary in summaries:
        parts.append(terminal.plain_table())
        for column in _COMPARED:
            parts[-1].add_column(column, justify="right", no_wrap=True)
        tasks = {task.name: task for task in summary.tasks}
        for name in names:
            parts[-1].add_row(*_cells(tasks, name))
    grid = Table.grid(padding=(0, 3))
    grid.add_row("", *(Text(one_line(s.label), "bold", overflow="fold") for s in summaries))
    grid.add_row(*parts)
    return grid


def show_comparison(summaries: Sequence[Summary]) -> None:
    names = ["task", *map(one_line, _names(summaries))]
    room = terminal.console().width - max(map(cell_len, names))
    abreast = max(room // _RUN_WIDTH, 1)
    for first in range(0, len(summaries), abreast):
        say("")
        terminal.show(_side_by_side(summaries[first : first + abreast]))
    say("\np50 and p99 are response times.")
    for summary in summaries:
        say(f"{_heading(summary)}\n  {_totals(summary)}")
        for flag in flags_of(summary):
            say(f"  {one_line(flag)}")
    for summary in summaries:
        for warning in summary.warnings:
            warn(f"{one_line(summary.label)}: {warning}")
