# SPDX-License-Identifier: MIT
"""A run for its trace alone: a benchmark has no time for the report, and its output no room."""

from pathlib import Path

from rtgpu_analysis.errors import RunError
from rtgpu_analysis.results import TRACE_FILE
from rtgpu_analysis.taskset import TaskSet
from rtgpu_analysis.trace import Trace, read_trace
from rtgpu_cli.installed import describe_exit
from rtgpu_cli.options import DeviceName
from rtgpu_cli.run import domain as domains
from rtgpu_cli.run.options import RunOptions
from rtgpu_cli.run.processes import Processes
from rtgpu_cli.run.programs import plan
from rtgpu_cli.run.signals import InterruptedRunError, Signals
from rtgpu_cli.run.supervisor import Supervisor


def record(
    taskset: TaskSet,
    folder: Path,
    duration_ns: int,
    *,
    threads: bool,
    device: DeviceName = DeviceName.AUTO,
) -> Trace:
    """`folder` is empty. Raises an Error unless the run is whole, and has every job's record."""
    options = RunOptions(
        source="the benchmark's set",
        folder=folder,
        duration_ns=duration_ns,
        threads=threads,
        device=device,
    )
    with Signals() as signals, domains.create(taskset, options) as domain:
        domain.record(folder / TRACE_FILE)
        domains.declare(domain, domains.resolve(taskset, domain.info, options), options)
        with Processes(signals) as processes:
            supervisor = Supervisor(domain, taskset.tasks, processes, signals)
            try:
                supervisor.start(plan(taskset.tasks, options), folder, options.ready_timeout_ns)
                supervisor.watch(supervisor.release(duration_ns), duration_ns)
            finally:
                domain.stop()
            supervisor.wind_down()
        domain.record_end()
    if signals.received:
        raise InterruptedRunError("interrupted; there are no figures", signals.received[0])
    for process in processes.all:
        if process.status:
            raise RunError(
                f"{process.program.title} {describe_exit(process.status)}{process.last_words()}"
            )
    trace = read_trace(folder / TRACE_FILE)
    if trace.jobs_lost:
        raise RunError(f"{trace.jobs_lost:,} jobs were not recorded; try again on an idle host")
    return trace
