# SPDX-License-Identifier: MIT
"""Turns the traces in a results folder into the folder's other files."""

from collections.abc import Sequence
from pathlib import Path

from rtgpu_analysis.atomic import replacing, together
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import files, tables, windows
from rtgpu_analysis.results.expectations import read_expectations
from rtgpu_analysis.results.perfetto import write_perfetto
from rtgpu_analysis.results.sources import Source, open_source
from rtgpu_analysis.results.statistics import RunStatistics, measure_run
from rtgpu_analysis.results.summary import Summary
from rtgpu_analysis.taskset import TaskSet, format_taskset
from rtgpu_analysis.trace.window import Window, cut_windows

_TASKSET_SHOWN_BYTES = 256 * 1024


def _measure(folder: Path, source: Source) -> RunStatistics:
    threads = bool(source.info.threads)
    expectations = read_expectations(folder / files.TASKSET_FILE, source.trace, threads=threads)
    return measure_run(source.trace, source.info, expectations)


def write_taskset(folder: Path, taskset: TaskSet) -> None:
    with replacing(folder / files.TASKSET_FILE) as file:
        file.write(format_taskset(taskset).encode(errors="surrogateescape"))


def _taskset_text(folder: Path) -> str | None:
    try:
        with (folder / files.TASKSET_FILE).open("rb") as file:
            text = file.read(_TASKSET_SHOWN_BYTES).decode(errors="replace").replace("\r\n", "\n")
            return text + (f"\n... (the rest is in {files.TASKSET_FILE})" if file.read(1) else "")
    except OSError:
        return None


@together()
def write_results(folder: Path, *, cpu_mhz: float | None = None) -> Summary:
    """Writes RESULT_FILES from the folder's traces, the figures before the pictures.

    `cpu_mhz` is the rate of the cycle counter behind LITMUS^RT's overhead traces.
    """
    source = open_source(folder, cpu_mhz)
    if source.is_foreign:
        files.check_results_replaceable(folder)
    trace, run = source.trace, _measure(folder, source)
    summary, overheads = run.summary, source.overheads()
    with replacing(folder / files.SUMMARY_FILE) as file:
        tables.write_summary(file, summary)
    with replacing(folder / files.JOBS_FILE) as file:
        tables.write_jobs(file, trace, summary.warmup_ns, run.expectations)
    with replacing(folder / files.OVERHEADS_FILE) as file:
        tables.write_overheads(file, (*overheads, *source.kernel_overheads), summary)

    choices = (windows.whole_run, windows.around_worst_job, windows.first_periods)
    exported, worst, first = cut_windows(trace, [choose(trace, run) for choose in choices])
    with replacing(folder / files.PERFETTO_FILE) as file:
        write_perfetto(file, trace, exported)

    # Imported late: matplotlib takes longer to load than most commands take to run.
    from rtgpu_analysis.report.run_page import run_page

    page = run_page(
        run,
        name=summary.label or folder.resolve().name,
        overheads=overheads,
        kernel_overheads=source.kernel_overheads,
        worst=worst,
        first=first,
        exported=exported,
        taskset=_taskset_text(folder),
        plots=folder / files.PLOTS_FOLDER,
    )
    with replacing(folder / files.REPORT_FILE) as file:
        file.write(page.encode())
    return summary


def _digest(folder: Path) -> tuple[RunStatistics, Window, Window]:
    """All that a comparison keeps of a run, so that one trace at a time is in memory."""
    source = open_source(folder, with_overheads=False)
    trace, run = source.trace, _measure(folder, source)
    wishes = [windows.around_worst_job(trace, run), windows.first_periods(trace, run)]
    worst, first = cut_windows(trace, wishes)
    return run, worst, first


@together()
def write_comparison(folders: Sequence[Path], out: Path) -> list[Summary]:
    """Writes the page `out`, and its plots beside it. The first run is the baseline."""
    if not folders:
        raise InputError("there is nothing to compare; give one or more results folders")
    plots = files.plots_beside(out)
    files.check_plots_replaceable(plots, files.COMPARISON_PLOTS)
    runs, worst, first = zip(*map(_digest, folders), strict=True)

    from rtgpu_analysis.report.comparison_page import comparison_page

    page = comparison_page(runs, [folder.resolve().name for folder in folders], worst, first, plots)
    with replacing(out) as file:
        file.write(page.encode())
    return [run.summary for run in runs]
