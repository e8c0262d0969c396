# SPDX-License-Identifier: MIT
"""Reduces a run's jobs to the figures that the summary lists and the report draws."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rtgpu_analysis.results import measures
from rtgpu_analysis.results.expectations import Expectation, Expectations
from rtgpu_analysis.results.graphs import GraphStatistics, measure_graphs
from rtgpu_analysis.results.measures import mean, percentile
from rtgpu_analysis.results.run_info import RunInfo
from rtgpu_analysis.results.summary import FORMAT, CostExcess, Summary, TaskSummary
from rtgpu_analysis.trace.model import (
    DISTANCES,
    MEASURED_PARTS,
    Floats,
    Ints,
    Outcome,
    Platform,
    Records,
    Task,
    Trace,
    select,
)

# A response is the sum of these.
PARTS = ("backlog_ns", "start_delay_ns", *MEASURED_PARTS, "preempted_ns")
_MAX_TIME_BINS = 100


@dataclass(frozen=True)
class Parts:
    """Where the time of some jobs went."""

    jobs: int
    total_ns: Floats  # by PARTS


@dataclass(frozen=True)
class Holds:
    """The token holds that had a prediction."""

    distance: Ints
    predicted_ns: Ints
    actual_ns: Ints


@dataclass(frozen=True)
class TaskStatistics:
    summary: TaskSummary
    responses_ns: Ints  # ascending, as are the next
    paper_responses_ns: Ints
    parts: Parts
    tail_parts: Parts  # of the jobs from the 99th percentile up
    holds: Holds
    # By the time bin of the job's release.
    misses_in_bin: Ints
    worst_share_in_bin: Floats  # response over relative deadline; NaN where no job finished


@dataclass(frozen=True)
class WorstJob:
    task: int
    job: int
    finished: bool
    release_ns: int
    eligible_ns: int  # the later of its release and the previous job's finish
    end_ns: int  # the run's end, if it did not finish


@dataclass(frozen=True)
class RunStatistics:
    summary: Summary
    platform: Platform
    tasks: tuple[TaskStatistics, ...]
    bin_edges_ns: Floats
    worst: WorstJob | None
    jobs_missing: bool  # records of jobs were lost or damaged
    expectations: Expectations
    graphs: tuple[GraphStatistics, ...]


@dataclass(frozen=True)
class PredictionError:
    """|predicted - actual| / actual, over the holds at one distance."""

    distance: int
    count: int
    p50: float
    p90: float


def _parts(finished: Records, eligible_ns: Ints) -> Floats:
    """A row for each of PARTS, a column for each job."""
    parts = np.empty((len(PARTS), len(finished)))
    parts[0] = eligible_ns - finished["release_ns"]
    parts[1] = np.maximum(finished["start_ns"] - eligible_ns, 0)
    for row, part in enumerate(MEASURED_PARTS, 2):
        parts[row] = finished[part]
    parts[-1] = np.maximum(finished["finish_ns"] - finished["release_ns"] - parts[:-1].sum(0), 0)
    return parts


def _holds(finished: Records) -> Holds:
    predicted = (finished["predicted_hold_ns"] > 0) & (finished["actual_hold_ns"] > 0)
    predicted &= finished["distance"] < DISTANCES
    columns = ("distance", "predicted_hold_ns", "actual_hold_ns")
    return Holds(*(finished[column][predicted].astype(np.int64) for column in columns))


def _bin_edges_ns(trace: Trace, warmup_ns: int) -> Floats:
    """No bin is shorter than the median period, so that few are empty."""
    length_ns = max(trace.duration_ns - warmup_ns, 1)
    periods_ns = sorted(task.period_ns for task in trace.tasks if task.period_ns) or [1]
    bins = min(max(length_ns // periods_ns[len(periods_ns) // 2], 1), _MAX_TIME_BINS)
    return np.linspace(warmup_ns, warmup_ns + max(length_ns, warmup_ns * 1e-9), bins + 1)


def _jobs_per_s(task: Task, finished: Records, start_ns: int, end_ns: int) -> float:
    """The time includes the last job's whole period, or as long as that job took."""
    if len(finished):
        last = finished[-1]
        end_ns = max(
            end_ns, int(last["finish_ns"]), int(last["release_ns"]) + (task.period_ns or 0)
        )
    return round(len(finished) * 1e9 / max(end_ns - start_ns, 1), 3)


def _costs_exceeded(finished: Records, expected: Expectation) -> Iterator[CostExcess]:
    for allowance in expected.allowances:
        if jobs := int(allowance.is_exceeded(finished).sum()):
            max_ns = int(allowance.measured_ns(finished).max())
            yield CostExcess(allowance.cost, allowance.declared_ns, max_ns, jobs)


def _task_statistics(
    trace: Trace, index: int, info: RunInfo, expected: Expectation, edges_ns: Floats
) -> TaskStatistics:
    task, jobs = trace.tasks[index], trace.jobs_of(index)
    counted = jobs["release_ns"] >= info.warmup_ns
    done = counted & measures.is_finished(jobs)
    missed = counted & measures.is_miss(jobs, trace.end_ns)
    finished, eligible_ns = select(jobs, done), measures.eligible_ns(jobs)[done]
    response_ns = finished["finish_ns"] - finished["release_ns"]
    responses_ns, paper_ns = np.sort(response_ns), np.sort(finished["finish_ns"] - eligible_ns)

    budget_ns = info.budgets_ns.get(task.name)
    overran = finished["overruns"] != 0
    if budget_ns is not None:  # under the shim the library keeps no account
        overran |= finished["cpu_ns"] > budget_ns
    tardiness_ns = None
    if len(finished) and not task.best_effort:
        tardiness_ns = int((finished["finish_ns"] - finished["deadline_ns"]).max(initial=0))
    summary = TaskSummary(
        name=task.name,
        best_effort=task.best_effort,
        period_ns=task.period_ns,
        deadline_ns=task.deadline_ns,
        released=int(counted.sum()),
        jobs=len(finished),
        skipped=int((counted & (jobs["outcome"] == Outcome.SKIPPED)).sum()),
        unfinished=int((counted & (jobs["outcome"] == Outcome.UNFINISHED)).sum()),
        misses=int(missed.sum()),
        response_p50_ns=percentile(responses_ns, 50),
        response_p99_ns=percentile(responses_ns, 99),
        response_max_ns=percentile(responses_ns, 100),
        response_mean_ns=mean(responses_ns),
        paper_response_p50_ns=percentile(paper_ns, 50),
        paper_response_p99_ns=percentile(paper_ns, 99),
        paper_response_max_ns=percentile(paper_ns, 100),
        paper_response_mean_ns=mean(paper_ns),
        tardiness_max_ns=tardiness_ns,
        jobs_per_s=_jobs_per_s(task, finished, info.warmup_ns, trace.duration_ns),
        migrations=int((counted & measures.has_migrated(jobs)).sum()),
        budget_ns=budget_ns,
        budget_overruns=int(overran.sum()),
        died=index in trace.died,
        response_bound_ns=expected.bound_ns,
        jobs_over_bound=int((counted & expected.is_over_bound(jobs, trace.end_ns)).sum()),
        jobs_over_costs=int(expected.is_over_costs(finished).sum()),
        costs_exceeded=tuple(_costs_exceeded(finished, expected)),
    )

    parts = _parts(finished, eligible_ns)
    slowest = response_ns >= (summary.response_p99_ns or 0)
    bins = len(edges_ns) - 1
    bin_of = np.clip(np.searchsorted(edges_ns, jobs["release_ns"], "right") - 1, 0, bins - 1)
    worst_share = np.full(bins, np.nan)
    if task.deadline_ns:
        np.fmax.at(worst_share, bin_of[done], response_ns / float(task.deadline_ns))
    return TaskStatistics(
        summary=summary,
        responses_ns=responses_ns,
        paper_responses_ns=paper_ns,
        parts=Parts(len(finished), parts.sum(1)),
        tail_parts=Parts(int(slowest.sum()), parts[:, slowest].sum(1)),
        holds=_holds(finished),
        misses_in_bin=np.bincount(bin_of[missed], minlength=bins),
        worst_share_in_bin=worst_share,
    )


def _worst_job(trace: Trace, warmup_ns: int) -> WorstJob | None:
    """The job that used the largest share of its deadline; without deadlines, the longest.

    An overdue unfinished job competes with the time since it became eligible. So one that hangs
    is picked, and one that merely waited behind a backlog when the run ended is not.
    """
    ranked = []
    for index, task in enumerate(trace.tasks):
        jobs = trace.jobs_of(index)
        finished, eligible_ns = measures.is_finished(jobs), measures.eligible_ns(jobs)
        hung = (jobs["outcome"] == Outcome.UNFINISHED) & measures.is_miss(jobs, trace.end_ns)
        end_ns = np.where(finished, jobs["finish_ns"], trace.end_ns)
        took_ns = end_ns - np.where(finished, jobs["release_ns"], eligible_ns)
        candidates = np.flatnonzero((finished | hung) & (jobs["release_ns"] >= warmup_ns))
        if len(candidates):
            at = candidates[np.argmax(took_ns[candidates])]
            times_ns = (int(column[at]) for column in (jobs["release_ns"], eligible_ns, end_ns))
            job = WorstJob(index, int(jobs["job"][at]), bool(finished[at]), *times_ns)
            ranked.append(((not task.best_effort, int(took_ns[at]) / (task.deadline_ns or 1)), job))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None


def _warnings(trace: Trace, info: RunInfo) -> tuple[str, ...]:
    warnings = list(trace.warnings)
    if trace.jobs_lost:
        warnings.append(
            f"The trace lost job records ({trace.jobs_lost:,}). Those jobs are in no figure, "
            "and may have missed their deadlines."
        )
    if trace.events_lost:
        warnings.append(
            f"The trace lost events ({trace.events_lost:,}). The schedule and the wake-up "
            "latencies have gaps; response times and misses do not depend on events."
            + " Best-effort graphs may lack invocations."
            * bool(trace.graphs)
        )
    if info.warmup_ns and info.warmup_ns >= trace.duration_ns:
        warnings.append("The run ended within its warm-up, so no job is counted.")
    return tuple(warnings)


def measure_run(trace: Trace, info: RunInfo, expected: Expectations | None = None) -> RunStatistics:
    """Jobs released before the end of the warm-up are left out."""
    platform, edges_ns = trace.platform, _bin_edges_ns(trace, info.warmup_ns)
    expected = expected or Expectations()
    tasks = tuple(
        _task_statistics(trace, index, info, expected.of(task), edges_ns)
        for index, task in enumerate(trace.tasks)
    )
    graphs = tuple(measure_graphs(trace, info.warmup_ns, expected))
    summary = Summary(
        format=FORMAT,
        label=info.label,
        backend=platform.backend,
        device=platform.device,
        hardware=platform.hardware,
        arbitration=platform.arbitration,
        threads=info.threads,
        cpus=sum(map(len, platform.clusters)),
        gpus=platform.gpus,
        cpu_priorities_enforced=platform.cpu_priorities_enforced,
        why_unenforced=platform.why_unenforced,
        duration_ns=trace.duration_ns,
        warmup_ns=info.warmup_ns,
        trace_complete=trace.complete,
        trace_records_lost=trace.events_lost + trace.jobs_lost,
        warnings=_warnings(trace, info) + expected.warnings,
        tasks=tuple(task.summary for task in tasks),
        graphs=tuple(graph.summary for graph in graphs),
        incidents=info.incidents,
    )
    worst = _worst_job(trace, info.warmup_ns)
    return RunStatistics(
        summary, platform, tasks, edges_ns, worst, trace.jobs_lost > 0, expected, graphs
    )


def prediction_errors(run: RunStatistics) -> list[PredictionError]:
    holds = [task.holds for task in run.tasks]
    errors = []
    for distance in range(DISTANCES):
        shares = [
            (abs(h.predicted_ns - h.actual_ns) / h.actual_ns)[h.distance == distance] for h in holds
        ]
        if count := sum(map(len, shares)):
            p50, p90 = np.percentile(np.concatenate(shares), (50, 90), method="inverted_cdf")
            errors.append(PredictionError(distance, count, float(p50), float(p90)))
    return errors
