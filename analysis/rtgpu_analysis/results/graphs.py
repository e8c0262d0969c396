# SPDX-License-Identifier: MIT
"""The figures of a run's graphs: a periodic one's from its jobs, others' from their invocations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from rtgpu_analysis.results.expectations import Expectations
from rtgpu_analysis.results.measures import is_finished, percentile
from rtgpu_analysis.results.summary import GraphSummary, PtaskSummary
from rtgpu_analysis.trace.layout import MAX_GPUS
from rtgpu_analysis.trace.model import NO_TIME, NONE, Graph, Ints, Records, Trace, select

_NEVER_NS = 2**62


@dataclass(frozen=True)
class GraphStatistics:
    graph: Graph
    summary: GraphSummary
    responses_ns: Ints  # of its finished frames, ascending


class _Tally:
    """Sums over invocations, by ptask. They come in batches, as they may outgrow memory."""

    def __init__(self, ptasks: int) -> None:
        self._counts = np.zeros(ptasks, np.int64)
        self._totals_ns = np.zeros((2, ptasks))
        self._longest_ns = np.zeros((2, ptasks), np.int64)
        self._gpus = np.zeros((ptasks, MAX_GPUS + 1), bool)  # the last stands for a CPU

    def add(self, rows: Ints, gpus: Ints, waits_ns: Ints, runs_ns: Ints) -> None:
        np.add.at(self._counts, rows, 1)
        self._gpus[rows, np.minimum(gpus, MAX_GPUS)] = True
        for kind, times_ns in enumerate((waits_ns, runs_ns)):
            np.add.at(self._totals_ns[kind], rows, times_ns.astype(float))
            np.maximum.at(self._longest_ns[kind], rows, times_ns)

    def summary(self, row: int, name: str, on_gpu: bool) -> PtaskSummary:
        count = int(self._counts[row])
        times_ns = (
            round(time_ns) if count else None
            for total_ns, longest_ns in zip(self._totals_ns, self._longest_ns, strict=True)
            for time_ns in (float(total_ns[row]) / max(count, 1), int(longest_ns[row]))
        )
        gpus = tuple(np.flatnonzero(self._gpus[row, :MAX_GPUS]).tolist())
        return PtaskSummary(name, on_gpu, gpus, count, *times_ns)


def _tally(trace: Trace, warmup_ns: int) -> _Tally:
    """Its rows are the ptasks, graph after graph."""
    tasks = [task for graph in trace.graphs for task in graph.tasks or [NONE] * len(graph.ptasks)]
    tally = _Tally(len(tasks))
    for row, task in enumerate(tasks):
        jobs = trace.jobs_of(task) if task != NONE else trace.jobs[:0]
        if len(jobs := select(jobs, is_finished(jobs) & (jobs["release_ns"] >= warmup_ns))):
            waits_ns = jobs["start_ns"] - jobs["release_ns"]
            waits_ns += jobs["token_wait_ns"] + jobs["engine_wait_ns"]
            runs_ns = jobs["finish_ns"] - jobs["release_ns"] - waits_ns
            gpus = np.where(jobs["tokens"] > 0, jobs["gpu"], NONE)
            tally.add(np.full(len(jobs), row), gpus, waits_ns, runs_ns)
    has_jobs = np.array(tasks) != NONE
    for batch in trace.invocations():
        counted = (batch["start_ns"] >= warmup_ns) & ~has_jobs[batch["ptask"]]
        own = select(batch, counted)
        waits_ns = np.maximum(own["start_ns"] - own["queued_ns"], 0)
        tally.add(own["ptask"], own["gpu"], waits_ns, own["finish_ns"] - own["start_ns"])
    return tally


def frames_of(trace: Trace, graph: Graph) -> tuple[Ints, Ints]:
    """Each frame's release and finish, which may be NO_TIME.

    Frame j is job j of every ptask. It is released once all ptasks that no other feeds are.
    """
    fed, feeding = {to for _, to in graph.channels}, {source for source, _ in graph.channels}
    jobs = [trace.jobs_of(task) for task in graph.tasks]
    first = [own for place, own in enumerate(jobs) if place not in fed]
    last = [own for place, own in enumerate(jobs) if place not in feeding]
    numbers = reduce(np.intersect1d, (own["job"] for own in first))

    def latest_ns(tasks: Sequence[Records], column: str) -> Ints:
        found_ns = np.full((len(tasks), len(numbers)), _NEVER_NS)
        for times_ns, own in zip(found_ns, tasks, strict=True):
            _, frames, rows = np.intersect1d(numbers, own["job"], return_indices=True)
            times_ns[frames] = own[column][rows]
        is_known = ((found_ns != _NEVER_NS) & (found_ns != NO_TIME)).all(0)
        return np.where(is_known, found_ns.max(0), NO_TIME)

    return latest_ns(first, "release_ns"), latest_ns(last, "finish_ns")


def _with_frames(
    trace: Trace, graph: Graph, summary: GraphSummary, warmup_ns: int, expected: Expectations
) -> GraphStatistics:
    own = expected.graphs.get(graph.name)
    deadline_ns, bound_ns = (own.deadline_ns, own.bound_ns) if own else (graph.deadline_ns, None)
    release_ns, finish_ns = frames_of(trace, graph)
    release_ns, finish_ns = release_ns[release_ns >= warmup_ns], finish_ns[release_ns >= warmup_ns]
    finished = finish_ns != NO_TIME
    # No job is released after the run's end, so an unfinished frame ages only until then.
    took_ns = np.where(finished, finish_ns, trace.duration_ns) - release_ns
    responses_ns = np.sort(took_ns[finished])
    period_ns = trace.tasks[graph.tasks[0]].period_ns or 1
    periods = int(np.ptp(release_ns)) // period_ns + 1 if len(release_ns) else 0
    summary = replace(
        summary,
        period_ns=period_ns,
        deadline_ns=deadline_ns,
        released=len(release_ns),
        frames=len(responses_ns),
        misses=int((took_ns > min(deadline_ns or _NEVER_NS, _NEVER_NS)).sum()),
        periods_lost=max(periods - len(release_ns), 0),
        frames_per_s=round(len(responses_ns) * 1e9 / max(trace.duration_ns - warmup_ns, 1), 3),
        response_p50_ns=percentile(responses_ns, 50),
        response_p99_ns=percentile(responses_ns, 99),
        response_max_ns=percentile(responses_ns, 100),
        response_bound_ns=bound_ns,
        frames_over_bound=int((took_ns > min(bound_ns or _NEVER_NS, _NEVER_NS)).sum()),
    )
    return GraphStatistics(graph, summary, responses_ns)


def measure_graphs(
    trace: Trace, warmup_ns: int, expected: Expectations
) -> Iterator[GraphStatistics]:
    if not trace.graphs:
        return
    tally, first = _tally(trace, warmup_ns), 0
    for graph in trace.graphs:
        rows = enumerate(zip(graph.ptasks, graph.on_gpu, strict=True), first)
        ptasks = tuple(tally.summary(row, *ptask) for row, ptask in rows)
        first += len(ptasks)
        summary = GraphSummary(name=graph.name, channels=len(graph.channels), ptasks=ptasks)
        if graph.tasks:
            yield _with_frames(trace, graph, summary, warmup_ns, expected)
        else:
            yield GraphStatistics(graph, summary, np.empty(0, np.int64))
