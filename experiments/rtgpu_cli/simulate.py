# SPDX-License-Identifier: MIT
"""One simulation, from a task set to a results folder."""

import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from rtgpu_analysis import results
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.simulation import resolve, simulate
from rtgpu_analysis.taskset import TaskSet
from rtgpu_analysis.trace.model import JOB
from rtgpu_analysis.units import format_time
from rtgpu_cli.run.folder import ResultsFolder
from rtgpu_cli.run.options import RunOptions
from rtgpu_cli.run.progress import ProgressBar
from rtgpu_cli.run.runner import _describe, _write_results
from rtgpu_cli.run.signals import InterruptedRunError, Signals
from rtgpu_cli.tables import show_run
from rtgpu_cli.terminal import counted, say


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _check_room(taskset: TaskSet, options: RunOptions) -> None:
    """Simulated time is cheap, so a slip such as "50ns" or "10h" would fill the disk at once."""
    jobs = sum(
        max(options.duration_ns - task.phase_ns, 0) // (task.period_ns + task.jitter_ns)
        for task in taskset.tasks
        if task.period_ns
    )
    if jobs * JOB.itemsize > shutil.disk_usage(options.folder).free:
        raise InputError(
            f"{options.source}: --duration {format_time(options.duration_ns)} releases {jobs:,} "
            f"jobs, and {options.folder} has no room for their records; shorten it, or check the "
            "units of the periods"
        )


def _record(taskset: TaskSet, options: RunOptions, seed: int, folder: ResultsFolder) -> None:
    with Signals() as signals, ProgressBar("Simulating") as bar, _naming(options.source):

        def on_progress(share: float) -> None:
            if signals.received:
                number = signals.received[0]
                raise InterruptedRunError(
                    f"interrupted by {signal.Signals(number).name}; there are no results", number
                )
            bar.update(share, lambda: f"{share:.0%}")

        simulate(
            taskset,
            duration_ns=options.duration_ns,
            seed=seed,
            threads=options.threads,
            trace=folder.work / results.TRACE_FILE,
            keep_jobs=False,
            on_progress=on_progress,
        )


def simulate_to_folder(taskset: TaskSet, options: RunOptions, seed: int) -> results.Summary:
    with _naming(options.source):
        taskset = resolve(taskset)
    with ResultsFolder(options.folder, force=options.force) as folder:
        _check_room(taskset, options)
        _describe(folder.work, taskset, options)
        _record(taskset, options, seed, folder)
        folder.keep()
        summary = _write_results(folder)
        folder.publish()
    return summary


def simulate_and_show(taskset: TaskSet, options: RunOptions, seed: int) -> None:
    summary = simulate_to_folder(taskset, options, seed)
    tasks = counted(len(taskset.tasks), "task")
    say(f"Simulated {tasks} for {format_time(options.duration_ns)} with seed {seed}")
    show_run(summary)
    say(f"Report: {options.folder / results.REPORT_FILE}")
