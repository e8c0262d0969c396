# SPDX-License-Identifier: MIT
"""What a run's jobs are held against: the analysis' bounds, and the tasks' declared costs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rtgpu_analysis.bounds import Analysis, Bounds, analyze
from rtgpu_analysis.bounds.clusters import split
from rtgpu_analysis.bounds.graphs import bound_graph
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results.measures import is_finished
from rtgpu_analysis.taskset import Arbitration, Graph, JobCost, TaskSet, read_taskset
from rtgpu_analysis.taskset.keys import OVERHEADS
from rtgpu_analysis.trace.model import Ints, Mask, Outcome, Records, Task, Trace

# A measurement includes some of the library's and the driver's time, which a task set need not
# declare. A cost counts as exceeded only beyond this margin.
_MARGIN_PERCENT = 10
_MARGIN_PER_STEP_NS = 100_000
_EMULATED_MARGIN_PER_STEP_NS = 1_000_000  # its engines are threads, which wait for CPUs too
_GPU_PARTS = {"input": "copy_in_ns", "kernels": "execute_ns", "output": "copy_out_ns"}
_WITHOUT_LOOKAHEAD = (
    "The simulator leaves lookahead out: best-effort work makes no room for expected requests."
)


@dataclass(frozen=True)
class Allowance:
    cost: str  # its key in the task set
    declared_ns: int
    limit_ns: int  # with overheads and the margin

    def measured_ns(self, jobs: Records) -> Ints:
        """GPU work is timed until the task sees it complete, and so includes waits for a CPU.

        The hold that the predictor sampled leaves those out; what it lacks is taken off.
        """
        if self.cost not in _GPU_PARTS:
            return np.asarray(jobs["cpu_ns"])
        seen_ns = sum((jobs[part] for part in _GPU_PARTS.values()), jobs["migration_ns"])
        sampled = (jobs["tokens"] == 1) & (jobs["actual_hold_ns"] > 0)
        waited_ns = np.maximum(seen_ns - jobs["actual_hold_ns"], 0) * sampled
        return np.asarray(jobs[_GPU_PARTS[self.cost]] - waited_ns)

    def is_exceeded(self, jobs: Records) -> Mask:
        return is_finished(jobs) & (self.measured_ns(jobs) > self.limit_ns)


@dataclass(frozen=True)
class Expectation:
    bound_ns: int | None = None
    allowances: tuple[Allowance, ...] = ()

    def is_over_bound(self, jobs: Records, end_ns: int) -> Mask:
        """An unfinished job is, if the recording lasted longer than its bound."""
        if self.bound_ns is None:
            return np.zeros(len(jobs), bool)
        until_ns = np.where(is_finished(jobs), jobs["finish_ns"], end_ns)
        over = until_ns - jobs["release_ns"] > min(self.bound_ns, 2**62)
        return np.asarray(over & (jobs["outcome"] != Outcome.SKIPPED))

    def is_over_costs(self, jobs: Records) -> Mask:
        over = np.zeros(len(jobs), bool)
        for allowance in self.allowances:
            over |= allowance.is_exceeded(jobs)
        return over


@dataclass(frozen=True)
class GraphExpectation:
    deadline_ns: int  # the task set's, which wins over the program's
    bound_ns: int | None


@dataclass(frozen=True)
class Expectations:
    by_name: Mapping[str, Expectation] = field(default_factory=dict)
    why_unbounded: str = ""  # a sentence, if a real-time task has no bound
    without_overheads: bool = False  # the task set declares none, so the bounds have none
    warnings: tuple[str, ...] = ()
    graphs: Mapping[str, GraphExpectation] = field(default_factory=dict)
    why_no_graph_bound: str = ""  # a sentence, if a graph of the task set has none

    def of(self, task: Task) -> Expectation:
        """Without a task set, a trace may still have the cost that its task declared."""
        if task.name in self.by_name:
            return self.by_name[task.name]
        if not task.cost_ns:
            return Expectation()
        return Expectation(None, (_allowance("cpu", task.cost_ns, 0, _MARGIN_PER_STEP_NS),))


def _allowance(cost: str, declared_ns: int, overhead_ns: int, margin_ns: int) -> Allowance:
    limit_ns = (declared_ns + overhead_ns) * (100 + _MARGIN_PERCENT) // 100
    return Allowance(cost, declared_ns, min(limit_ns + margin_ns, 2**62))


def _allowances(
    cost: JobCost, taskset: TaskSet, link_sharers: int, step_ns: int
) -> Iterator[Allowance]:
    costs, sync = taskset.costs, taskset.gpusync

    def chunks(size_bytes: int) -> int:
        return (
            int(size_bytes > 0) if sync.chunk_bytes == "off" else -(-size_bytes // sync.chunk_bytes)
        )

    kernels = len(cost.kernels_ns)
    locks = 1 + kernels + chunks(cost.input_bytes) + chunks(cost.output_bytes)
    locks += 2 * (chunks(cost.state_bytes) + sum(chunks(size) for _, size in cost.fetches))
    yield _allowance("cpu", cost.cpu_ns, locks * costs.lock_ns, locks * _MARGIN_PER_STEP_NS)
    # Unless an engine has one user at a time, its work is timed together with the driver's queue.
    if sync.arbitration != Arbitration.GPUSYNC or sync.engine_depth > 1:
        return
    per_kernel_ns = costs.launch_ns + costs.process_switch_ns + costs.interrupt_ns
    if "overtake" not in sync.modes:
        kernels_ns = sum(cost.kernels_ns)
        extra_ns = kernels * per_kernel_ns + math.ceil(kernels_ns * (costs.kernel_slowdown - 1))
        yield _allowance("kernels", kernels_ns, extra_ns, max(kernels, 1) * step_ns)
    if "pipeline" in sync.modes:
        return
    for key, size_bytes, bytes_per_s, chunk_ns in (
        ("input", cost.input_bytes, min(costs.inbound_bytes_per_s), costs.copy_setup_ns),
        ("output", cost.output_bytes, min(costs.outbound_bytes_per_s), costs.outbound_setup_ns),
    ):
        copy_ns = -(-size_bytes * 10**9 // bytes_per_s)
        slowed_ns = math.ceil(copy_ns * (max(link_sharers, 1) * costs.copy_slowdown - 1))
        setup_ns = chunks(size_bytes) * (chunk_ns + costs.interrupt_ns)
        setup_ns += costs.cold_copy_ns * (size_bytes > 0)
        yield _allowance(key, copy_ns, setup_ns + slowed_ns, max(chunks(size_bytes), 1) * step_ns)


def _bounds_ns(
    analyses: Sequence[Analysis], taskset: TaskSet, trace: Trace
) -> tuple[dict[str, int], str]:
    """Each task's least, with the last analysis' reason why a real-time task has none."""
    declared = {task.name: (task.period_ns, task.deadline_ns) for task in taskset.tasks}
    has_programs = bool(taskset.graphs) or any(task.command for task in taskset.tasks)
    for index, task in enumerate(trace.tasks):
        if task.name not in declared and not len(trace.jobs_of(index)):
            continue
        if task.name not in declared and has_programs:
            return {}, (
                f"A program started the task {task.name}, which the task set lacks. Declare it as "
                "a [[task]] with started_by, or as a [[graph.ptask]]."
            )
        if declared.get(task.name) != (task.period_ns, task.deadline_ns):
            return {}, (
                f"The task set does not describe this run: it has no task {task.name} with the "
                "recorded period and deadline."
            )
    bounds_ns: dict[str, int] = {}
    for bounds in (bounds for analysis in analyses for bounds in analysis.tasks):
        if (time_ns := bounds.response_ns) is not None:
            bounds_ns[bounds.name] = min(time_ns, bounds_ns.get(bounds.name, time_ns))
    return bounds_ns, "".join(
        f"In {reason.replace(': ', ', ', 1)}." for reason in analyses[-1].reasons[:1]
    )


def _graph_bound_ns(
    graph: Graph, bounds_ns: Mapping[str, int], trace: Trace
) -> tuple[int | None, str]:
    """From each ptask's least bound; or else why there is none."""
    channels = {(name, ptask.name) for ptask in graph.ptasks for name in ptask.after}
    for run in trace.graphs:
        recorded = {(run.ptasks[source], run.ptasks[to]) for source, to in run.channels}
        if run.name == graph.name and recorded != channels:
            source, to = min(recorded ^ channels)
            return None, (
                f"The task set and the program disagree on whether graph {graph.name} has a "
                f"channel from {source} to {to}, so it has no bound."
            )
    found = bound_graph(graph, [bounds_ns.get(graph.task_name(ptask)) for ptask in graph.ptasks])
    return found.response_ns, "" if found.response_ns else f"There is no bound for {found.reason}."


def read_expectations(path: Path, trace: Trace, *, threads: bool) -> Expectations:
    """A run's figures never depend on its task set, so a bad one costs only a warning."""
    if not trace.tasks:
        return Expectations()
    if not path.exists():
        return Expectations(why_unbounded=f"The folder has no {path.name}.")
    try:
        taskset = read_taskset(path)
        # Both hold, and less blocking need not give every task a smaller response bound.
        analyses = [analyze(taskset, bounds=b, threads=threads) for b in (Bounds.SAFE, Bounds.FINE)]
    except InputError as error:
        return Expectations(
            why_unbounded=f"{path.name} could not be analysed.",
            warnings=(f"No bound or declared cost is checked: {error}.",),
        )

    bounds_ns, why_unbounded = _bounds_ns(analyses, taskset, trace)
    link_sharers = max(cluster.link_sharers for cluster in split(taskset))
    emulated = trace.platform.device == "emulated"
    step_ns = _EMULATED_MARGIN_PER_STEP_NS if emulated else _MARGIN_PER_STEP_NS
    by_name = {
        task.name: Expectation(
            bounds_ns.get(task.name) or None,
            tuple(_allowances(task.cost, taskset, link_sharers, step_ns)) if task.cost else (),
        )
        for task in taskset.tasks
    }
    overheads_ns = (getattr(taskset.costs, f"{key}_ns") for key in OVERHEADS)
    is_left_out = trace.platform.device == "simulated" and "lookahead" in taskset.gpusync.modes
    warnings = (_WITHOUT_LOOKAHEAD,) if is_left_out else ()
    graphs, why_no_graph_bound = {}, ""
    for graph in reversed(taskset.graphs):
        bound_ns, why = _graph_bound_ns(graph, bounds_ns, trace)
        graphs[graph.name] = GraphExpectation(graph.deadline_ns, bound_ns)
        why_no_graph_bound = why or why_no_graph_bound
    return Expectations(
        by_name, why_unbounded, not any(overheads_ns), warnings, graphs, why_no_graph_bound
    )
