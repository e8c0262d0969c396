# SPDX-License-Identifier: MIT
"""Merges the CPUs' schedule traces, and splits them again by thread."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtgpu_analysis.litmus.layout import NAME_RECORD, PARAM_RECORD, SCHED_RECORD, Sched
from rtgpu_analysis.litmus.recording import is_sound, read_records
from rtgpu_analysis.trace.model import Records, join, select
from rtgpu_analysis.trace.platform import text_of


@dataclass(frozen=True)
class Thread:
    """One stay of a thread in real-time mode. A trace begun later lacks name and parameters."""

    pid: int
    records: Records  # the timed ones, by time
    name: str
    cost_ns: int | None  # like the period, modulo 2^32
    period_ns: int | None

    def of_type(self, kind: int) -> Records:
        return select(self.records, self.records["type"] == kind)


@dataclass(frozen=True)
class Merged:
    threads: tuple[Thread, ...]
    cpus: tuple[int, ...]
    start_ns: int | None  # the first common release
    end_ns: int
    is_old: bool  # known to be of a kernel whose completions have no CPU time and no forced bit
    damaged: int


def _admissions(records: Records) -> Iterator[tuple[int, Records]]:
    """Each NAME and PARAM. They have no time, so they take that of the file's next record."""
    untimed = np.flatnonzero(records["type"] <= Sched.PARAM)
    timed = np.flatnonzero(records["type"] > Sched.RELEASE)
    times_ns = np.append(records["time_ns"][timed], 2**62)[np.searchsorted(timed, untimed)]
    for time_ns, at in zip(times_ns.tolist(), untimed.tolist(), strict=True):
        yield time_ns, records[at : at + 1].copy()


def _stays(records: Records) -> list[Records]:
    """Job numbers start again if a thread is admitted again, or another gets its pid."""
    at = np.flatnonzero((records["type"] > Sched.RELEASE) & (records["type"] <= Sched.RESUME))
    job = records["job"][at].astype(np.int64)
    ends = at[:-1][(job[1:] <= 2) & (job[1:] < job[:-1] - 1)] + 1
    return np.split(records, ends)


def _threads(pid: int, records: Records, admissions: Sequence[Records]) -> Iterator[Thread]:
    names = [r.view(NAME_RECORD)[0] for r in admissions if r["type"][0] == Sched.NAME]
    params = [r.view(PARAM_RECORD)[0] for r in admissions if r["type"][0] == Sched.PARAM]
    stays = _stays(records)
    # From the end, as it is the first admission that a trace can have missed.
    for back, stay in enumerate(stays, -len(stays)):
        name = text_of(names[back]["name"]) if -back <= len(names) else ""
        if -back <= len(params):
            yield Thread(
                pid, stay, name, int(params[back]["cost_ns"]), int(params[back]["period_ns"])
            )
        else:
            yield Thread(pid, stay, name, None, None)


def merge(paths: Sequence[Path]) -> Merged:
    parts, damaged = [], 0
    admitted: list[tuple[int, Records]] = []
    for path in paths:
        read = read_records(path, SCHED_RECORD)
        sound = select(read, is_sound(read))
        damaged += len(read) - len(sound)
        admitted += _admissions(sound)
        parts.append(select(sound, sound["type"] > Sched.PARAM))
    records = join(parts, SCHED_RECORD)
    parts.clear()
    records = records.take(np.lexsort((records["job"], records["time_ns"], records["pid"])))
    admissions = defaultdict(list)
    for _, record in sorted(admitted, key=lambda entry: entry[0]):
        admissions[int(record["pid"][0])].append(record)

    nobodys = select(records, (records["pid"] == 0) & (records["job"] == 0))
    starts = select(nobodys, np.isin(nobodys["type"], (Sched.ACTION, Sched.SYS_RELEASE)))
    starts = select(starts, (starts["value"] >= starts["time_ns"]) & (starts["value"] < 2**60))
    records_of = np.split(records, np.flatnonzero(np.diff(records["pid"])) + 1)
    return Merged(
        threads=tuple(
            thread
            for own in records_of
            if len(own)
            for thread in _threads(int(own["pid"][0]), own, admissions[int(own["pid"][0])])
        ),
        cpus=tuple(np.flatnonzero(np.bincount(records["cpu"])).tolist()),
        start_ns=int(starts["value"][0]) if len(starts) else None,
        end_ns=int(records["time_ns"][records["type"] != Sched.RELEASE].max(initial=0)),
        is_old=bool(len(starts)) and bool((starts["type"] == Sched.ACTION).all()),
        damaged=damaged,
    )
