# SPDX-License-Identifier: MIT
"""From what the shim saw of a program to its jobs, and from those to a task's costs."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import accumulate, groupby, pairwise
from statistics import median

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.taskset import JobCost

FEWEST_JOBS = 8  # to tell a warm-up and a period
_LEAST_SLEEP = 0.1  # of a program's time, if it has a period of its own
_US = 1000


@dataclass(frozen=True)
class Stretch:
    """GPU work from one rest to the next."""

    start_ns: int
    end_ns: int
    gap_ns: int  # since the one before
    cpu_ns: int  # in that gap
    execute_ns: int
    longest_ns: int
    input_bytes: int
    output_bytes: int


Job = Sequence[Stretch]
_RECORDS = ({"pid", "marker_ns"}, {"pid", *(field.name for field in fields(Stretch))} - {"gap_ns"})


@dataclass(frozen=True)
class Observed:
    jobs: Sequence[Job]  # those that count
    left_out: int
    is_marked: bool
    processes: int


def _record(number: int, line: str) -> dict[str, int]:
    with suppress(ValueError):
        record: dict[str, int] = json.loads(line)
        if set(record) in _RECORDS and all(
            type(value) is int and 0 <= value < 2**64 for value in record.values()
        ):
            return record
    raise RunError(f"line {number} of the shim's log is damaged; check the free space in $TMPDIR")


def _stretches(records: Iterable[dict[str, int]]) -> list[Stretch]:
    stretches: list[Stretch] = []
    for record in records:
        gap_ns = max(record["start_ns"] - stretches[-1].end_ns, 0) if stretches else 0
        # The CPU time is that of all threads, and a task is one.
        own = record | {"gap_ns": gap_ns, "cpu_ns": min(record["cpu_ns"], gap_ns)}
        stretches.append(Stretch(**{key: v for key, v in own.items() if key != "pid"}))
    return stretches


def _split_at_gaps(stretches: Sequence[Stretch]) -> list[Job]:
    """Most idle time lies between jobs. So does any gap of half the length of those."""
    gaps = sorted(stretch.gap_ns for stretch in stretches[len(stretches) // 2 :])
    typical_ns = gaps[bisect_left([*accumulate(gaps)], sum(gaps) / 2)]
    jobs: list[list[Stretch]] = []
    for stretch in stretches:
        if not jobs or 2 * stretch.gap_ns >= typical_ns:
            jobs.append([])
        jobs[-1].append(stretch)
    return [*jobs]


def observe(lines: Iterable[str]) -> Observed | None:
    """Of the process that worked most often. None if none used the GPU."""
    records = [_record(n, line) for n, line in enumerate(lines, 1) if line.endswith("}\n")]
    pids = Counter(record["pid"] for record in records if "start_ns" in record)
    if not pids:
        return None
    [(pid, _)] = pids.most_common(1)
    own = [record for record in records if record["pid"] == pid]
    markers = [record["marker_ns"] for record in own if "marker_ns" in record]
    stretches = _stretches(record for record in own if "start_ns" in record)
    numbered = groupby(stretches, lambda stretch: bisect_left(markers, stretch.start_ns))
    marked: list[Job] = [[*job] for number, job in numbered if number]
    jobs = marked or _split_at_gaps(stretches)
    # The first quarter warms up, and the last may be cut short or clear up.
    kept = jobs[len(jobs) // 4 : -1] if len(jobs) >= FEWEST_JOBS else jobs
    return Observed(kept, len(jobs) - len(kept), bool(marked), len(pids))


def own_period_ns(observed: Observed) -> int | None:
    """None for a program that loops without pause."""
    jobs = observed.jobs
    slept_ns = sum(s.gap_ns - s.cpu_ns for job in jobs[1:] for s in job)
    if not observed.left_out or slept_ns < _LEAST_SLEEP * (
        jobs[-1][0].start_ns - jobs[0][0].start_ns
    ):
        return None
    period_ns = median(b[0].start_ns - a[0].start_ns for a, b in pairwise(jobs))
    coarse_ns, fine_ns = (round(float(f"{period_ns:.{digits}e}")) for digits in (1, 2))
    return coarse_ns if abs(coarse_ns - period_ns) < period_ns / 200 else fine_ns


def _whole_us(time_ns: int) -> int:
    return -(-time_ns // _US) * _US


def worst_cost(jobs: Sequence[Job], burst_ns: int) -> JobCost:
    """A hold that others wait for ends after a burst, or after one kernel that is longer."""

    def most(field: str) -> int:
        return max(sum(int(getattr(stretch, field)) for stretch in job) for job in jobs)

    hold_ns = _whole_us(max(burst_ns, *(stretch.longest_ns for job in jobs for stretch in job)))
    holds, rest_ns = divmod(_whole_us(most("execute_ns")), hold_ns)
    return JobCost(
        cpu_ns=_whole_us(most("cpu_ns")),
        input_bytes=most("input_bytes"),
        kernels_ns=(hold_ns,) * holds + ((rest_ns,) if rest_ns else ()),
        output_bytes=most("output_bytes"),
    )
