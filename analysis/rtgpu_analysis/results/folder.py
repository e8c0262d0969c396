# SPDX-License-Identifier: MIT
"""Turns the trace in a results folder into the folder's other files."""

from collections.abc import Sequence
from pathlib import Path

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import tables, windows
from rtgpu_analysis.results.atomic import replacing
from rtgpu_analysis.results.overheads import measure_overheads
from rtgpu_analysis.results.perfetto import write_perfetto
from rtgpu_analysis.results.run_info import read_run_info
from rtgpu_analysis.results.statistics import RunStatistics, measure_run
from rtgpu_analysis.results.summary import Summary
from rtgpu_analysis.trace import Trace, read_trace
from rtgpu_analysis.trace.window import Window, cut_windows

TRACE_FILE = "trace.bin"
TASKSET_FILE = "taskset.toml"
JOBS_FILE = "jobs.csv"
SUMMARY_FILE = "summary.json"
OVERHEADS_FILE = "overheads.csv"
PERFETTO_FILE = "perfetto.json.gz"
REPORT_FILE = "report.html"
RESULT_FILES = (JOBS_FILE, SUMMARY_FILE, OVERHEADS_FILE, PERFETTO_FILE, REPORT_FILE)

_TASKSET_SHOWN_BYTES = 256 * 1024


def _read_run(folder: Path) -> tuple[Trace, RunStatistics]:
    trace = read_trace(folder / TRACE_FILE)
    return trace, measure_run(trace, read_run_info(folder))


def _taskset_text(folder: Path) -> str | None:
    try:
        with (folder / TASKSET_FILE).open("rb") as file:
            text = file.read(_TASKSET_SHOWN_BYTES).decode(errors="replace").replace("\r\n", "\n")
            return text + (f"\n... (the rest is in {TASKSET_FILE})" if file.read(1) else "")
    except OSError:
        return None


def write_results(folder: Path) -> Summary:
    """Writes RESULT_FILES from the folder's trace, the figures before the pictures."""
    trace, run = _read_run(folder)
    summary = run.summary
    with replacing(folder / SUMMARY_FILE) as file:
        tables.write_summary(file, summary)
    with replacing(folder / JOBS_FILE) as file:
        tables.write_jobs(file, trace, summary.warmup_ns)
    overheads = measure_overheads(trace, summary.warmup_ns)
    with replacing(folder / OVERHEADS_FILE) as file:
        tables.write_overheads(file, overheads, summary)

    choices = (windows.whole_run, windows.around_worst_job, windows.first_periods)
    exported, worst, first = cut_windows(trace, [choose(trace, run) for choose in choices])
    with replacing(folder / PERFETTO_FILE) as file:
        write_perfetto(file, trace, exported)

    # Imported late: matplotlib takes longer to load than most commands take to run.
    from rtgpu_analysis.report.run_page import run_page

    page = run_page(
        run,
        name=summary.label or folder.resolve().name,
        overheads=overheads,
        worst=worst,
        first=first,
        exported=exported,
        taskset=_taskset_text(folder),
    )
    with replacing(folder / REPORT_FILE) as file:
        file.write(page.encode())
    return summary


def _digest(folder: Path) -> tuple[RunStatistics, Window, Window]:
    """All that a comparison keeps of a run, so that one trace at a time is in memory."""
    trace, run = _read_run(folder)
    wishes = [windows.around_worst_job(trace, run), windows.first_periods(trace, run)]
    worst, first = cut_windows(trace, wishes)
    return run, worst, first


def write_comparison(folders: Sequence[Path], out: Path) -> list[Summary]:
    """Writes the page `out`, in which the first run is the baseline. The folders are only read."""
    if not folders:
        raise InputError("there is nothing to compare; give one or more results folders")
    runs, worst, first = zip(*map(_digest, folders), strict=True)

    from rtgpu_analysis.report.comparison_page import comparison_page

    page = comparison_page(runs, [folder.resolve().name for folder in folders], worst, first)
    with replacing(out) as file:
        file.write(page.encode())
    return [run.summary for run in runs]
