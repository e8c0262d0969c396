# SPDX-License-Identifier: MIT
"""The files of a results folder, and how to tell them from a user's files of the same names."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from rtgpu_analysis.atomic import remove
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results.summary import FORMAT
from rtgpu_analysis.trace.layout import MAGIC

TRACE_FILE = "trace.bin"
TASKSET_FILE = "taskset.toml"
JOBS_FILE = "jobs.csv"
SUMMARY_FILE = "summary.json"
OVERHEADS_FILE = "overheads.csv"
PERFETTO_FILE = "perfetto.json.gz"
REPORT_FILE = "report.html"
PLOTS_FOLDER = "plots"
GRAPHS_DRAWN = 6
RUN_PLOTS = (
    "responses",
    "parts",
    "timeline",
    "costs",
    "schedule",
    "schedule-all",
    "schedule-start",
    "graph-responses",
    *(f"graph-{number}" for number in range(GRAPHS_DRAWN)),
)
SCHEDULES_COMPARED = 4
COMPARISON_PLOTS = (
    "ranges",
    "responses",
    "parts",
    *(f"{window}-{run}" for run in range(SCHEDULES_COMPARED) for window in ("start", "worst")),
)

SVG_PROLOGUE = b'<?xml version="1.0" encoding="utf-8"?>\n<!-- Drawn by rtgpu -->\n'
_BEGINNINGS = {
    SUMMARY_FILE: rb'\{\s+"format": \d+,\s+"label": ',
    JOBS_FILE: rb"task,job,release_ns,deadline_ns,finish_ns,response_ns,token_wait_ns,",
    OVERHEADS_FILE: rb"overhead,count,min_ns,mean_ns,p50_ns,",
    PERFETTO_FILE: rb'\{"traceEvents":\[\n\{"ph": "M", "pid": 1, "name": "process_name"',
    REPORT_FILE: rb"(?s)\s*<!DOCTYPE html>.*<title>[^<]* \xc2\xb7 rtgpu</title>",
}


def plot_files(stem: Path) -> tuple[Path, ...]:
    """The SVG is first. It is written first and removed last, as it vouches for the others."""
    return tuple(stem.with_name(f"{stem.name}.{kind}") for kind in ("svg", "pdf", "csv"))


RESULT_FILES = (
    *_BEGINNINGS,
    *(str(path) for name in RUN_PLOTS for path in plot_files(Path(PLOTS_FOLDER, name))),
)


def plots_beside(page: Path) -> Path:
    """The folder for the plots of a comparison."""
    return page.with_name(f"{page.stem}-{PLOTS_FOLDER}")


def _beginning(path: Path, pattern: bytes) -> re.Match[bytes] | None:
    if not path.is_file():
        return None
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return re.match(pattern, file.read(2**16))
    except (OSError, EOFError, zlib.error):
        return None


def _begins(path: Path, pattern: bytes) -> bool:
    return _beginning(path, pattern) is not None


def has_own_trace(folder: Path) -> bool:
    return _begins(folder / TRACE_FILE, MAGIC)


def _is_own_plot(stem: Path) -> bool:
    return _begins(plot_files(stem)[0], re.escape(SVG_PROLOGUE))


def _refuse_any(paths: Iterable[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        raise InputError(
            f"{path}: rtgpu did not write this file, and would replace it; rename it, or move it "
            "elsewhere"
        )


def check_plots_replaceable(plots: Path, names: Iterable[str]) -> None:
    _refuse_any([] if plots.is_dir() else [plots])
    for name in names:
        _refuse_any([] if _is_own_plot(plots / name) else plot_files(plots / name))


def check_page_replaceable(page: Path) -> None:
    _refuse_any([] if _begins(page, _BEGINNINGS[REPORT_FILE]) else [page])


def check_not_newer(folder: Path) -> None:
    """To draw a later release's results again would lose what this one does not know."""
    path = folder / SUMMARY_FILE
    found = _beginning(path, rb'\{\s*"format": (\d{1,9}),\s*"label": ')
    if found and int(found[1]) > FORMAT:
        raise InputError(
            f"{path}: it has format {int(found[1])}, and this rtgpu reads format {FORMAT}; "
            "update rtgpu"
        )


def check_results_replaceable(folder: Path) -> None:
    """For a folder that no run made, in which any name may be the user's."""
    _refuse_any(
        folder / name for name, own in _BEGINNINGS.items() if not _begins(folder / name, own)
    )
    check_plots_replaceable(folder / PLOTS_FOLDER, RUN_PLOTS)


def remove_plots(plots: Path, names: Iterable[str]) -> None:
    """Only those that rtgpu drew."""
    for stem in (plots / name for name in names):
        for path in reversed(plot_files(stem)) if _is_own_plot(stem) else ():
            remove(path)
