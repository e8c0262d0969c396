# SPDX-License-Identifier: MIT
"""Overheads from a results folder, in place of those under [costs]."""

import csv
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results.files import OVERHEADS_FILE, TASKSET_FILE, TRACE_FILE
from rtgpu_analysis.results.measures import is_finished, percentile
from rtgpu_analysis.results.run_info import read_run_info
from rtgpu_analysis.taskset import Arbitration, Costs, JobCost, TaskSet, read_taskset
from rtgpu_analysis.taskset.source import read_text
from rtgpu_analysis.trace import read_trace
from rtgpu_analysis.trace.model import Ints, Records, select
from rtgpu_analysis.units import LARGEST

Statistic = Literal["p50", "p99", "max"]

_PERCENT: Mapping[Statistic, int] = {"p50": 50, "p99": 99, "max": 100}
_DISPATCH = ("SCHED", "SCHED2", "CXS")
# A key is the largest of its sums of rows, and a sum counts if its first row was measured. The
# rows in capitals are those of LITMUS^RT's overhead traces.
_SUMS = (
    ("release", ("release_latency",)),
    ("release", ("RELEASE_LATENCY", "RELEASE", "SEND_RESCHED", *_DISPATCH)),
    ("wakeup", ("token_wakeup_latency",)),
    ("wakeup", ("engine_wakeup_latency",)),
    ("wakeup", (*_DISPATCH, "SEND_RESCHED")),
    ("lock", ("LOCK", "UNLOCK")),
)


@dataclass(frozen=True)
class RecordedCosts:
    costs: Costs
    measured: tuple[str, ...]  # the keys of [costs] that the run gave


def _rows_ns(path: Path, statistic: Statistic) -> Iterator[tuple[str, int]]:
    """Those that have samples and enter a sum."""
    cure = "`rtgpu report` on its folder writes it anew"
    column, wanted = f"{statistic}_ns", {name for _, names in _SUMS for name in names}
    rows = csv.DictReader(read_text(path).splitlines(), restval="?", strict=True)
    try:
        if not {"overhead", column} <= set(rows.fieldnames or ()):
            raise InputError(f"{path}: it lacks the columns overhead and {column}; {cure}")
        for row in (row for row in rows if row["overhead"].strip() in wanted):
            cell = row[column].strip()
            if cell.isdecimal() and len(cell) <= len(str(LARGEST)) and int(cell) <= LARGEST:
                yield row["overhead"].strip(), int(cell)
            elif cell:
                raise InputError(f"{path}:{rows.line_num}: {column} is not whole ns; {cure}")
            elif row.get(f"{statistic}_cycles"):
                raise InputError(
                    f"{path}:{rows.line_num}: the overheads are in cycles; give their rate with "
                    "`rtgpu report --cpu-mhz`"
                )
    except csv.Error as error:
        raise InputError(f"{path}: not CSV ({error}); {cure}") from None


def _latencies_ns(path: Path, statistic: Statistic) -> dict[str, int]:
    rows_ns = dict(_rows_ns(path, statistic))
    found_ns: dict[str, int] = {}
    for key, names in _SUMS:
        if names[0] in rows_ns:
            sum_ns = sum(rows_ns.get(name, 0) for name in names)
            found_ns[key] = max(found_ns.get(key, 0), sum_ns)
    return found_ns


def _excesses_ns(
    jobs: Records, cost: JobCost, chunk_bytes: int | str, costs: Costs
) -> Iterator[tuple[str, Ints]]:
    """For each job, what a kernel or a chunk took on average beyond its declared time."""
    if cost.kernels_ns and not cost.variation:
        yield "launch", -((sum(cost.kernels_ns) - jobs["execute_ns"]) // len(cost.kernels_ns))
    for column, size, bytes_per_s in (
        ("copy_in_ns", cost.input_bytes, min(costs.inbound_bytes_per_s)),
        ("copy_out_ns", cost.output_bytes, min(costs.outbound_bytes_per_s)),
    ):
        if size:
            chunks = 1 if isinstance(chunk_bytes, str) else -(-size // chunk_bytes)
            transfer_ns = min(size * 10**9 // bytes_per_s, LARGEST)
            yield "copy_setup", -((transfer_ns - jobs[column]) // chunks)


def _device_overheads_ns(folder: Path, statistic: Statistic, costs: Costs) -> dict[str, int]:
    """From synthetic tasks, whose work is known, that had each engine to themselves."""
    if not (folder / TRACE_FILE).is_file() or not (folder / TASKSET_FILE).is_file():
        return {}
    ran = read_taskset(folder / TASKSET_FILE)
    if ran.gpusync.arbitration is not Arbitration.GPUSYNC or ran.gpusync.engine_depth > 1:
        return {}
    known = {task.name: task.cost for task in ran.tasks if task.command is None}
    trace, warmup_ns = read_trace(folder / TRACE_FILE), read_run_info(folder).warmup_ns
    samples_ns: dict[str, list[Ints]] = {}
    for index, task in enumerate(trace.tasks):
        jobs = trace.jobs_of(index)
        jobs = select(jobs, is_finished(jobs) & (jobs["release_ns"] >= warmup_ns))
        # A best-effort job's times are mostly waits for a CPU.
        if (cost := known.get(task.name)) and len(jobs) and not task.best_effort:
            for key, excess_ns in _excesses_ns(jobs, cost, ran.gpusync.chunk_bytes, costs):
                samples_ns.setdefault(key, []).append(excess_ns)
    # These modes time work together with what was ahead of it on the engine.
    for mode, key in (("pipeline", "copy_setup"), ("overtake", "launch")):
        if mode in ran.gpusync.modes:
            samples_ns.pop(key, None)
    return {
        key: max(percentile(np.sort(np.concatenate(parts)), _PERCENT[statistic]) or 0, 0)
        for key, parts in samples_ns.items()
    }


def recorded_costs(taskset: TaskSet, folder: Path, statistic: Statistic = "p99") -> RecordedCosts:
    """The set's costs, with each overhead that the run in `folder` measured. Raises InputError."""
    if folder.name == OVERHEADS_FILE and folder.is_file():
        folder = folder.parent
    if not (folder / OVERHEADS_FILE).is_file():
        raise InputError(
            f"{folder}: there is no {OVERHEADS_FILE}; name the results folder of a run"
        )
    found_ns = _latencies_ns(folder / OVERHEADS_FILE, statistic)
    found_ns |= _device_overheads_ns(folder, statistic, taskset.costs)
    if not found_ns:
        raise InputError(
            f"{folder}: the run measured none of the overheads under [costs]; record a longer "
            "one, or use `rtgpu calibrate`"
        )
    fields: dict[str, Any] = {f"{key}_ns": ns for key, ns in found_ns.items()}
    costs = replace(taskset.costs, **fields)
    if "copy_setup" in found_ns:  # it was measured in both directions
        costs = replace(costs, copy_out_setup_ns=None)
    return RecordedCosts(costs, tuple(sorted(found_ns)))
