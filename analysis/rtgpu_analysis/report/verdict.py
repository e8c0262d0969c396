# SPDX-License-Identifier: MIT
"""The answer to "did everyone meet their deadlines", and what limits trust in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rtgpu_analysis.report import text
from rtgpu_analysis.report.text import counted
from rtgpu_analysis.results.flags import listed
from rtgpu_analysis.results.statistics import RunStatistics
from rtgpu_analysis.results.summary import Summary
from rtgpu_analysis.trace.model import NO_GPU
from rtgpu_analysis.units import show_size


@dataclass(frozen=True)
class Verdict:
    tone: Literal["met", "missed", "unsure"]
    headline: str
    detail: str


def worst_job(run: RunStatistics) -> str:
    if not run.worst:
        return ""
    worst, task = run.worst, run.summary.tasks[run.worst.task]
    response_ns = worst.end_ns - worst.release_ns
    took = "took" if worst.finished else "was still unfinished after"
    sentence = (
        f"The worst job, number {worst.job:,} of {task.name}, {took} {text.time(response_ns)}"
    )
    if not task.deadline_ns:
        return f"{sentence}."
    ratio = response_ns / task.deadline_ns
    share = f"{text.percent(ratio)} of" if ratio < 10 else f"{ratio:,.0f} times"
    return f"{sentence}: {share} its deadline of {text.setting(task.deadline_ns)}."


def verdict_of(run: RunStatistics) -> Verdict:
    summary = run.summary
    tasks = [task for task in summary.tasks if not task.best_effort]
    released, jobs = sum(task.released for task in tasks), sum(task.jobs for task in tasks)
    if late := [graph for graph in summary.graphs if graph.misses]:
        misses = sum(graph.misses for graph in late)
        frames = counted(sum(graph.released for graph in summary.graphs), "frame")
        return Verdict(
            "missed",
            f"{misses:,} of {frames} and {summary.misses:,} of {counted(released, 'job')} missed "
            "their deadlines",
            f"Graphs with misses: {listed([graph.name for graph in late])}. {worst_job(run)}",
        )
    if summary.misses:
        skipped = sum(task.skipped for task in tasks)
        missing = sorted((task for task in tasks if task.misses), key=lambda task: -task.misses)
        return Verdict(
            "missed",
            f"{summary.misses:,} of {counted(released, 'job')} missed "
            f"{'its deadline' if summary.misses == 1 else 'their deadlines'} "
            f"({text.percent(summary.misses / released)})",
            f"Tasks with misses: {listed([task.name for task in missing])}. "
            + (f"The misses include {counted(skipped, 'skipped job')}. " if skipped else "")
            + (
                "No graph missed its own deadline. "
                if any(g.frames for g in summary.graphs)
                else ""
            )
            + worst_job(run),
        )
    if not summary.tasks and summary.device == NO_GPU:
        return Verdict("unsure", "Overheads only", "The folder has no schedule trace with a job.")
    if not jobs:
        headline = "No job with a deadline finished" if tasks else "No task had a deadline"
        return Verdict("unsure", headline, worst_job(run))
    whole = summary.trace_complete and not run.jobs_missing
    is_troubled = summary.incidents.stalls or summary.incidents.hung
    if not whole or is_troubled or any(task.died or not task.jobs for task in tasks):
        return Verdict("unsure", "No miss was recorded, but see the notes below", worst_job(run))
    headline = f"All {jobs:,} jobs met their deadlines" if jobs > 1 else "The job met its deadline"
    undecided = f" Unfinished at the end, and not yet due: {released - jobs:,}."
    return Verdict("met", headline, worst_job(run) + (undecided if released > jobs else ""))


def notes_of(summary: Summary) -> list[str]:
    notes = list(summary.warnings)
    for names, what in (
        ([task.name for task in summary.tasks if task.died], "Died during the run"),
        ([task.name for task in summary.tasks if not task.jobs], "Finished no counted job"),
        ([task.name for task in summary.tasks if task.budget_overruns], "Overran a budget"),
    ):
        if names:
            notes.append(f"{what}: {listed(names)}.")
    if not summary.cpu_priorities_enforced:
        why = summary.why_unenforced.rstrip(".")
        notes.append(
            "CPU priorities were not enforced, so Linux shared the CPUs without regard to "
            "deadlines." + (f" The cause: {why}." if why else "")
        )
    if summary.device == "emulated":
        notes.append(
            "The GPU was emulated. These figures show the scheduling, not any card's speed."
        )
    if summary.device == "simulated":
        notes.append("The run was simulated. These figures follow from the declared costs alone.")
    return notes


def bound_notes(run: RunStatistics) -> Iterator[str]:
    """Where the bounds come from, and why one is missing or need not hold."""
    summary, expected = run.summary, run.expectations
    bounded = [task for task in summary.tasks if task.response_bound_ns]
    if unbounded := [t.name for t in summary.tasks if not (t.best_effort or t.response_bound_ns)]:
        which = f" for {listed(unbounded)}" if bounded else ""
        yield f"There is no bound{which}. {expected.why_unbounded}"
    if not bounded:
        return
    yield "A bound is the smaller of those from rtgpu analyze --bounds safe and --bounds fine."
    if not any(task.jobs_over_bound for task in bounded):
        share = max((task.response_max_ns or 0) / (task.response_bound_ns or 1) for task in bounded)
        yield f"No job exceeded its bound; the nearest took {text.percent(share)} of it."
    if expected.without_overheads and summary.device != "simulated":
        yield "The task set declares no overheads, so the bounds have none; see rtgpu calibrate."


def facts_of(run: RunStatistics) -> dict[str, str]:
    summary, platform = run.summary, run.platform
    clusters = len(platform.clusters)
    if summary.device == NO_GPU:
        facts = {"Hardware": summary.hardware, "Backend": summary.backend}
        facts |= {"Scheduler": platform.scheduler or "not recorded", "CPUs": str(summary.cpus)}
        if summary.tasks:
            facts |= {
                "Tasks": f"{len(summary.tasks):,}",
                "Duration": text.time(summary.duration_ns),
            }
        return facts
    facts = {
        "Arbitration": text.arbitration(summary),
        "Hardware": summary.hardware,
        "Device": summary.device,
        "Backend": summary.backend,
        "CPUs": f"{summary.cpus}" + (f" in {clusters} clusters" if clusters > 1 else ""),
        "GPUs": f"{summary.gpus}"
        + (
            f" partitions of {counted(summary.gpus // platform.partitions, 'card')}"
            if platform.partitions > 1
            else ""
        ),
        "Tasks": f"{len(summary.tasks):,}"
        + {True: ", as threads", False: ", as processes", None: ""}[summary.threads],
        "Duration": text.setting(summary.duration_ns)
        + (f", warm-up {text.setting(summary.warmup_ns)}" if summary.warmup_ns else ""),
    }
    if summary.arbitration != "driver":
        facts["Tokens per GPU"] = str(platform.tokens_per_gpu or "unlimited")
    if summary.arbitration == "gpusync":
        facts["Engine order"] = platform.engine_order
    if platform.modes:
        facts["Fast modes"] = ", ".join(platform.modes)
    facts["Chunk"] = (
        show_size(platform.chunk_bytes).replace(".00 ", " ") if platform.chunk_bytes else "off"
    )
    return facts
