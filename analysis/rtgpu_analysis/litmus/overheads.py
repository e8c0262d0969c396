# SPDX-License-Identifier: MIT
"""Pairs Feather-Trace's time stamps into samples of each overhead.

As in LITMUS^RT's own tools, a sample is dropped if a record was lost or an interrupt came within
it, and a CPU's sample if it concerned no real-time task.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtgpu_analysis.litmus import layout
from rtgpu_analysis.litmus.layout import STAMP_BITS, STAMP_RECORD
from rtgpu_analysis.litmus.recording import read_records
from rtgpu_analysis.trace.model import Ints, Mask, Records, join, select

_STAMP_MASK = 2**STAMP_BITS - 1
# Two marks have one epoch if they are of one CPU and nothing disturbed the time between them.
_MARK = np.dtype(
    [("stamp", "<i8"), ("epoch", "<i8"), ("pid", "<u2"), ("event", "u1"), ("real_time", "?")]
)


@dataclass(frozen=True)
class Samples:
    name: str
    values: Ints
    in_cycles: bool  # or else in nanoseconds


@dataclass(frozen=True)
class OverheadTraces:
    samples: tuple[Samples, ...]  # for each event that was recorded, even if no sample is left
    records_lost: int
    cpus: tuple[int, ...]


def _devices(path: Path) -> Iterator[Records]:
    """Older kernels have one device, and so one sequence, for all CPUs."""
    records = read_records(path, STAMP_RECORD)
    records = select(records, records["event"] != 0)  # a slot that its writer never filled
    cpus = np.flatnonzero(np.bincount(records["cpu"]))
    apart = [select(records, records["cpu"] == cpu) for cpu in cpus] if len(cpus) > 1 else []
    in_step = sum(int((np.diff(part["sequence"]) == 1).sum()) for part in apart)
    yield from apart if in_step >= 0.9 * (len(records) - len(cpus)) and apart else [records]


def _marks_by_cpu(records: Records) -> tuple[dict[int, Records], int]:
    """A device's records in the order of their writing, and the number that it lost."""
    position = np.cumsum(np.append(0, np.diff(records["sequence"]).astype(np.int32)))
    order = np.argsort(position, kind="stable")
    records, steps = records.take(order), np.diff(position[order], prepend=position.min())
    gaps = np.cumsum(steps > 1)
    marks = {}
    for cpu in np.flatnonzero(np.bincount(records["cpu"])).tolist():
        at = np.flatnonzero(records["cpu"] == cpu)
        own = records.take(at)
        marks[cpu] = mark = np.empty(len(own), _MARK)
        mark["stamp"] = own["stamp_and_pid"] & np.uint64(_STAMP_MASK)
        mark["pid"] = own["stamp_and_pid"] >> np.uint64(STAMP_BITS)
        mark["event"] = own["event"]
        mark["real_time"] = own["flags"] & layout.TASK_TYPE_MASK == layout.REAL_TIME
        mark["epoch"] = gaps[at] + np.cumsum(own["flags"] & layout.INTERRUPTED != 0) + (cpu << 40)
    return marks, int((steps[steps > 1] - 1).sum())


def _steps(marks: Records) -> tuple[Ints, Mask]:
    """The cycles from each mark to the next, and whether they are undisturbed."""
    cycles = np.diff(marks["stamp"]) & _STAMP_MASK
    # A message can seem to arrive before it was sent, as two CPUs' counters differ.
    return cycles, (np.diff(marks["epoch"]) == 0) & (cycles <= _STAMP_MASK // 2)


def _cpu_span(marks: Records, start: int) -> Ints:
    marks = select(marks, marks["event"] & 0xFE == start)
    cycles, clean = _steps(marks)
    clean &= (marks["event"][:-1] == start) & (marks["event"][1:] == start + 1)
    return np.asarray(cycles[clean & (marks["real_time"][:-1] | marks["real_time"][1:])])


def _thread_span(marks: Records, start: int) -> Ints:
    """`marks` are by thread, then by time. A wait within the span does not count."""
    suspend, resume = layout.LOCK_SUSPEND, layout.LOCK_RESUME
    marks = select(marks, np.isin(marks["event"], (start, start + 1, suspend, resume)))
    event = marks["event"]
    cycles, clean = _steps(marks)
    works = np.isin(event[:-1], (start, resume)) & np.isin(event[1:], (suspend, start + 1))
    waits = (event[:-1] == suspend) & (event[1:] == resume)
    sound = (np.diff(marks["pid"]) == 0) & (waits | (works & clean))
    faults, total = np.cumsum(np.append(0, ~sound)), np.cumsum(np.append(0, cycles * works))

    opened = np.maximum.accumulate(np.where(event == start, np.arange(len(marks)), -1))
    ends = np.flatnonzero((event == start + 1) & (opened >= 0))
    ends = ends[faults[ends] == faults[opened[ends]]]
    return np.asarray(total[ends] - total[opened[ends]])


def read_overheads(paths: Sequence[Path]) -> OverheadTraces:
    values: dict[int, list[Ints]] = defaultdict(list)
    of_threads, cpus, lost = [], set[int](), 0
    for device in (device for path in paths for device in _devices(path)):
        marks_by_cpu, device_lost = _marks_by_cpu(device)
        cpus.update(marks_by_cpu)
        lost += device_lost
        for marks in marks_by_cpu.values():
            present = set(np.flatnonzero(np.bincount(marks["event"])).tolist())
            for start in present.intersection(layout.CPU_SPANS):
                values[start].append(_cpu_span(marks, start))
            for event in present.intersection(layout.LATENCIES):
                values[event].append(marks["stamp"][(marks["event"] == event) & marks["real_time"]])
            of_threads.append(select(marks, np.isin(marks["event"], layout.THREAD_EVENTS)))

    marks = join(of_threads, _MARK)
    marks = marks.take(np.lexsort((marks["stamp"], marks["pid"])))
    for start in layout.THREAD_SPANS:
        if (marks["event"] == start).any():
            values[start].append(_thread_span(marks, start))
    names = layout.CPU_SPANS | layout.LATENCIES | layout.THREAD_SPANS
    samples = (
        Samples(name, np.concatenate(values[event]), event not in layout.LATENCIES)
        for event, name in names.items()
        if event in values
    )
    return OverheadTraces(tuple(samples), lost, tuple(sorted(cpus)))
