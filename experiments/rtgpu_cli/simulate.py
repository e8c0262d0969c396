# SPDX-License-Identifier: MIT
"""One simulation, from a task set to a results folder."""

import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rtgpu_analysis import results
from rtgpu_analysis.atomic import write_output
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.simulation import resolve, simulate
from rtgpu_analysis.taskset import JobCost, Task, TaskSet
from rtgpu_analysis.trace.model import EVENT, JOB
from rtgpu_analysis.units import format_time, show_size
from rtgpu_cli.run.folder import ResultsFolder
from rtgpu_cli.run.options import RunOptions
from rtgpu_cli.run.progress import ProgressBar
from rtgpu_cli.run.runner import describe_run, finish_results
from rtgpu_cli.run.signals import InterruptedRunError, Signals
from rtgpu_cli.tables import show_run
from rtgpu_cli.terminal import counted, say

_EVENTS_PER_OPERATION = 6  # grant, submit, suspend, resume, complete, release


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _trace_bytes(task: Task, taskset: TaskSet, duration_ns: int) -> int:
    """Roughly, for a task that has the host to itself."""
    cost, costs, chunk = task.cost or JobCost(), taskset.costs, taskset.gpusync.chunk_bytes
    copies = [size for size in (cost.input_bytes, cost.output_bytes) if size]
    chunks = sum(1 if chunk == "off" else -(-size // chunk) for size in copies)
    job_ns = cost.cpu_ns + sum(cost.kernels_ns) + len(cost.kernels_ns) * costs.launch_ns
    job_ns += chunks * costs.copy_setup_ns + sum(copies) * 10**9 // costs.copy_bandwidth_bytes_per_s
    active_ns = max(duration_ns - task.phase_ns, 0)
    begun = released = -(-active_ns // max(job_ns, 1))
    if task.period_ns:
        released = -(-active_ns // (task.period_ns + task.jitter_ns // 2))
    operations = (chunks + len(cost.kernels_ns)) * min(begun, released * task.overrun_requests)
    events = 2 * min(begun, released) + _EVENTS_PER_OPERATION * operations
    return released * JOB.itemsize + events * EVENT.itemsize


def _check_room(taskset: TaskSet, options: RunOptions) -> None:
    """Simulated time is cheap, so a slip such as "50ns" or "10h" would fill the disk at once."""
    sizes = [_trace_bytes(task, taskset, options.duration_ns) for task in taskset.tasks]
    if sum(sizes) > (free := shutil.disk_usage(options.folder).free):
        raise InputError(
            f"{options.source}: --duration {format_time(options.duration_ns)} makes a trace of "
            f"about {show_size(sum(sizes))}, and {options.folder} has no room for it "
            f"({show_size(free)} free); make room, shorten it, or check the units of "
            "gpusync.chunk and of task "
            f"{taskset.tasks[sizes.index(max(sizes))].name!r}"
        )


def _note_seed(folder: Path, options: RunOptions, seed: int) -> None:
    """With this line the folder's task set holds all that decided the results."""
    file = folder / results.TASKSET_FILE
    line = f"# Simulated with --seed {seed} --duration {format_time(options.duration_ns)}"
    write_output(file, f"{line}{' --threads' * options.threads}\n".encode() + file.read_bytes())


def _record(
    taskset: TaskSet, options: RunOptions, seed: int, folder: Path, signals: Signals
) -> None:
    with ProgressBar("Simulating") as bar, _naming(options.source):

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
            trace=folder / results.TRACE_FILE,
            keep_jobs=False,
            on_progress=on_progress,
        )


def simulate_to_folder(taskset: TaskSet, options: RunOptions, seed: int) -> results.Summary:
    with _naming(options.source):
        taskset = resolve(taskset)
    with ResultsFolder(options.folder, force=options.force) as folder:
        with Signals() as signals:
            _check_room(taskset, options)
            describe_run(folder.work, taskset, options)
            _note_seed(folder.work, options, seed)
            _record(taskset, options, seed, folder.work, signals)
        folder.keep()
        summary = finish_results(folder)
        folder.publish()
    return summary


def simulate_and_show(taskset: TaskSet, options: RunOptions, seed: int) -> None:
    summary = simulate_to_folder(taskset, options, seed)
    tasks = counted(len(taskset.tasks), "task")
    say(f"Simulated {tasks} for {format_time(options.duration_ns)} with seed {seed}")
    show_run(summary)
    say(f"Report: {options.folder / results.REPORT_FILE}")
