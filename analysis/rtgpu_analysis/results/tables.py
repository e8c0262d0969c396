# SPDX-License-Identifier: MIT
"""Writes jobs.csv, overheads.csv and summary.json."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import BinaryIO, TypeAlias

import numpy as np

from rtgpu_analysis.results import measures
from rtgpu_analysis.results.expectations import Expectation, Expectations
from rtgpu_analysis.results.summary import OVERHEAD_FIGURES, Overhead, Summary
from rtgpu_analysis.trace.model import DISTANCES, NO_TIME, NONE, Ints, Mask, Records, Trace

JOB_COLUMNS = (
    "task",
    "job",
    "release_ns",
    "deadline_ns",
    "finish_ns",
    "response_ns",
    "token_wait_ns",
    "engine_wait_ns",
    "gpu",
    "start_ns",
    "paper_response_ns",
    "missed",
    "warmup",
    "cpu_ns",
    "copy_in_ns",
    "execute_ns",
    "copy_out_ns",
    "migration_ns",
    "tokens",
    "distance",
    "predicted_hold_ns",
    "actual_hold_ns",
    "over_bound",
    "over_costs",
)
_ROWS_AT_ONCE = 8192
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # East Asian locales take the wide ones too

Cell: TypeAlias = str | int | float | None


def _text_cell(text: str) -> str:
    """A spreadsheet takes a cell that begins with an apostrophe as text, never as a formula."""
    if text.lstrip().startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r", "\n", "'")):
        text = "'" + text
    # Some spreadsheets split at semicolons or tabs, where a formula could begin.
    if any(character in text for character in ',;"\t\r\n'):
        text = '"' + text.replace('"', '""') + '"'
    return text


def _cell(value: Cell) -> str:
    if isinstance(value, str):
        return _text_cell(value)
    return "" if value is None or value != value else str(value)


def write_csv(file: BinaryIO, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """None and NaN leave their cells empty."""
    lines = (",".join(map(_cell, row)) + "\n" for row in (columns, *rows))
    file.write("".join(lines).encode(errors="replace"))


def _job_rows(
    name: str, jobs: Records, eligible_ns: Ints, warmup_ns: int, expected: Expectation
) -> Iterable[str]:
    derived = {
        "response_ns": jobs["finish_ns"] - jobs["release_ns"],
        "paper_response_ns": jobs["finish_ns"] - eligible_ns,
        "missed": measures.is_miss(jobs, end_ns=0).astype(np.uint8),
        "warmup": (jobs["release_ns"] < warmup_ns).astype(np.uint8),
        "over_bound": expected.is_over_bound(jobs, end_ns=0).astype(np.uint8),
        "over_costs": expected.is_over_costs(jobs).astype(np.uint8),
    }
    absent: dict[str, Mask] = {
        "deadline_ns": jobs["deadline_ns"] == NO_TIME,
        "gpu": (jobs["gpu"] == NONE) | (jobs["tokens"] == 0),
        "distance": jobs["distance"] >= DISTANCES,
        "predicted_hold_ns": jobs["predicted_hold_ns"] == 0,
        "actual_hold_ns": jobs["actual_hold_ns"] == 0,
        "over_bound": np.full(len(jobs), expected.bound_ns is None),
        "over_costs": np.full(len(jobs), not expected.allowances),
    }
    columns = []
    for column in JOB_COLUMNS[1:]:
        cells = derived[column] if column in derived else jobs[column]
        if column in absent:
            cells = cells.astype(object)
            cells[absent[column]] = ""
        columns.append(cells.tolist())
    row = _text_cell(name).replace("%", "%%") + ",%s" * len(columns) + "\n"
    return map(row.__mod__, zip(*columns, strict=True))


def write_jobs(file: BinaryIO, trace: Trace, warmup_ns: int, expected: Expectations) -> None:
    file.write(",".join(JOB_COLUMNS).encode() + b"\n")
    for index, task in enumerate(trace.tasks):
        jobs = trace.jobs_of(index)
        finished = np.flatnonzero(measures.is_finished(jobs))
        eligible_ns = measures.eligible_ns(jobs)
        for first in range(0, len(finished), _ROWS_AT_ONCE):
            at = finished[first : first + _ROWS_AT_ONCE]
            rows = _job_rows(
                task.name, jobs.take(at), eligible_ns[at], warmup_ns, expected.of(task)
            )
            file.write("".join(rows).encode())


def write_overheads(file: BinaryIO, overheads: Sequence[Overhead], summary: Summary) -> None:
    origin = ("backend", "device", "hardware")
    columns = ["overhead", "count", *(f"{figure}_ns" for figure in OVERHEAD_FIGURES), *origin]
    cycles = [f"{figure}_cycles" for figure in OVERHEAD_FIGURES]
    cycles *= any(row.cycles for row in overheads)
    where = [getattr(summary, name) for name in origin]
    rows = (
        [row.overhead, row.count, *row.times_ns, *where, *(row.cycles or [None] * len(cycles))]
        for row in overheads
    )
    write_csv(file, columns + cycles, rows)


def write_summary(file: BinaryIO, summary: Summary) -> None:
    file.write(json.dumps(asdict(summary), indent=2, allow_nan=False).encode() + b"\n")
