# SPDX-License-Identifier: MIT
"""`rtgpu report` on a million simulated GPU jobs with all their events, as a process of its own."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.results.files import REPORT_FILE, SUMMARY_FILE, TASKSET_FILE, TRACE_FILE
from rtgpu_analysis.simulation import resolve, simulate
from rtgpu_analysis.taskset import format_taskset, parse_taskset
from rtgpu_cli.benches.result import BenchResult

JOBS = 1_000_000

_MIB = 2**20
_STREAMS = """
[[task]]
name = "{name}"
count = {count}
period = "{period}"
cpu = "1ms"
variation = 0.3
input = "1MiB"
kernels = ["200us"]
output = "64KiB"
"""
# Schedulable, so that the report has bounds to draw and to check.
_TASKSET = (
    'platform = { cpus = 8 }\ncosts = { copy_bandwidth = "50GB/s" }\n'
    + _STREAMS.format(name="fast", count=8, period="20ms")
    + _STREAMS.format(name="slow", count=12, period="33ms")
)


def _record(folder: Path, jobs: int) -> None:
    taskset = resolve(parse_taskset(_TASKSET))
    (folder / TASKSET_FILE).write_text(format_taskset(taskset), "utf-8")
    jobs_per_ns = sum(1 / task.period_ns for task in taskset.tasks if task.period_ns)
    duration_ns = round(jobs / jobs_per_ns)
    simulate(taskset, duration_ns=duration_ns, trace=folder / TRACE_FILE, keep_jobs=False)


def _report(folder: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "rtgpu_cli", "report", str(folder)]
    start_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start_s
    if child.returncode:
        raise RunError(f"the benchmark's report failed, with status {child.returncode}")
    return {
        "seconds": seconds,
        "peak_mib": usage.ru_maxrss * 1024 / _MIB,
        "page_mib": (folder / REPORT_FILE).stat().st_size / _MIB,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
    }


def run(jobs: int = JOBS) -> BenchResult:
    with tempfile.TemporaryDirectory(prefix="rtgpu-report-") as name:
        folder = Path(name)
        _record(folder, jobs)
        figures = _report(folder)
        tasks = json.loads((folder / SUMMARY_FILE).read_bytes())["tasks"]
        figures["jobs"] = sum(task["jobs"] for task in tasks)
        figures["trace_mib"] = (folder / TRACE_FILE).stat().st_size / _MIB
    return BenchResult(
        bench="report",
        hardware=f"one {platform.machine()} core",
        figures=figures,
        notes=[
            "One run of `rtgpu report`, from its start to its exit. It writes every results file, "
            "and each plot as PDF, SVG and CSV.",
            "The trace is of 20 simulated tasks on 8 CPUs and a GPU, with every event.",
        ],
    )
