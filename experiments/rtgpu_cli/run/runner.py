# SPDX-License-Identifier: MIT
"""One run, from a task set to a results folder."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import rtgpu
from rtgpu_analysis import results
from rtgpu_analysis.errors import Error, RunError
from rtgpu_analysis.taskset import TaskSet
from rtgpu_analysis.units import format_time
from rtgpu_cli.installed import describe_exit
from rtgpu_cli.run import domain as domains
from rtgpu_cli.run.folder import LOGS, ResultsFolder
from rtgpu_cli.run.lookout import Lookout
from rtgpu_cli.run.options import RunOptions
from rtgpu_cli.run.processes import Process, Processes
from rtgpu_cli.run.programs import Program, check_shims, plan
from rtgpu_cli.run.signals import InterruptedRunError, Signals
from rtgpu_cli.run.supervisor import Supervisor
from rtgpu_cli.terminal import counted, say, warn

_FAILURES_SHOWN = 3
_UNARBITRATED = "rtgpu: not arbitrated: "  # as the shim begins a line


@dataclass(frozen=True)
class Outcome:
    summary: results.Summary
    error: Error | None  # a run can fail or be interrupted, and have results all the same


def run(taskset: TaskSet, options: RunOptions, *, mention_priorities: bool = True) -> Outcome:
    """Raises an Error if there are no results. No process or shared memory outlives the call."""
    check_shims(taskset, options)
    programs = plan(taskset.tasks, options, taskset.graphs)
    with (
        Signals() as signals,
        ResultsFolder(options.folder, force=options.force) as folder,
    ):
        with domains.create(taskset, options) as domain:
            taskset = domains.resolve(taskset, domain.info, options)
            describe_run(folder.work, taskset, options)
            domain.record(folder.work / results.TRACE_FILE)
            domains.declare(domain, taskset, options)
            with Lookout(domain.info, folder.work) as lookout, Processes(signals) as processes:
                supervisor = Supervisor(domain, taskset.tasks, processes, signals, lookout)
                try:
                    supervisor.start(programs, folder.work / LOGS, options.ready_timeout_ns)
                    start_ns = supervisor.release(options.duration_ns)
                    folder.keep()
                    _announce(domain.info, programs, options, mention_priorities)
                    supervisor.watch(start_ns, options.duration_ns)
                finally:
                    domain.stop()
                supervisor.wind_down()
            hung = [taskset.tasks[i].name for process in processes.all for i in process.hung_ids]
            _end_recording(domain, lookout, hung, folder)

        _warn_of_unarbitrated(processes.all)
        _warn_of_ended(processes.all, signals)
        failures = _failures(processes.all, signals)
        summary = finish_results(folder)
        folder.publish()
    if failures:
        return Outcome(summary, RunError(failures))
    if signals.received:
        message = f"interrupted; the results so far are in {folder.path}"
        return Outcome(summary, InterruptedRunError(message, signals.received[0]))
    return Outcome(summary, None)


def describe_run(folder: Path, taskset: TaskSet, options: RunOptions) -> None:
    """Before the run, so that even a killed runner's trace can be reported."""
    results.write_taskset(folder, taskset)
    results.write_run_info(
        folder,
        label=options.label or options.folder.resolve().name,
        warmup_ns=options.warmup_ns,
        threads=options.threads,
        budgets_ns={task.name: task.budget_ns for task in taskset.tasks if task.budget_ns},
    )


def _announce(
    info: rtgpu.DomainInfo,
    programs: Sequence[Program],
    options: RunOptions,
    mention_priorities: bool,
) -> None:
    if mention_priorities and not info.cpu_priorities_enforced:
        warn(
            f"CPU priorities are not enforced: {info.why_unenforced.rstrip('.')}. The GPU is "
            "arbitrated all the same; see `rtgpu doctor`."
        )
    if mention_priorities and domains.fell_back_to_posix(info, options):
        warn("LITMUS^RT cannot run this set, so the backend is posix; --backend litmus says why")
    tasks = counted(sum(len(program.task_ids) for program in programs), "task")
    device = "the emulated device" if info.device is rtgpu.Device.EMULATED else info.hardware
    kernel = " under LITMUS^RT" if info.backend is rtgpu.Backend.LITMUS else ""
    say(f"Running {tasks} on {device}{kernel} for {format_time(options.duration_ns)}")


def _cannot_finish(folder: ResultsFolder, cause: object) -> RunError:
    earlier = "" if folder.work == folder.path else "the earlier results are untouched, and "
    return RunError(
        f"cannot write the results: {cause}; {earlier}what was recorded is in {folder.work}, "
        "for `rtgpu report`"
    )


def _end_recording(
    domain: rtgpu.Domain, lookout: Lookout, hung: Sequence[str], folder: ResultsFolder
) -> None:
    try:
        domain.record_end()
        lookout.finish(hung)
    except (rtgpu.LibraryError, Error) as error:
        raise _cannot_finish(folder, error) from None


def finish_results(folder: ResultsFolder) -> results.Summary:
    try:
        return results.write_results(folder.work)
    except (Error, OSError) as error:
        raise _cannot_finish(folder, error) from None


def _warn_of_unarbitrated(processes: Sequence[Process]) -> None:
    for process in (each for each in processes if each.program.is_unmodified):
        with contextlib.suppress(OSError), process.log.open(errors="replace") as log:
            if line := next((line for line in log if line.startswith(_UNARBITRATED)), None):
                cause = line.removeprefix("rtgpu: ").strip()
                warn(f"{process.program.title}: {cause}; see {LOGS}/{process.program.log_name}")


def _warn_of_ended(processes: Sequence[Process], signals: Signals) -> None:
    """Those whose jobs were over, and those under the shim, which may ignore their markers."""
    ended = [p for p in processes if p.was_stopped and p.program.learns_of_the_end]
    titles = [process.program.title for process in ended if not process.hung_ids]
    if titles and len(signals.received) < 2:
        others = f" and {len(titles) - 1} more" if titles[1:] else ""
        warn(f"{titles[0]}{others} did not exit after the run, and had to be ended by a signal")


def _failure(process: Process) -> str:
    what = f"{describe_exit(process.status or 0)} after the release"
    if process.hung_ids:
        what = "did not exit after the run, and had to be ended by a signal"
    return f"{process.program.title} {what}{process.last_words()}"


def _failures(processes: Sequence[Process], signals: Signals) -> str:
    """One message for all the tasks that failed, or none.

    An interruption may have come in the middle of a long job, so it excuses a task that was ended.
    """
    failed = [process for process in processes if process.status and not process.was_stopped]
    failed += [process for process in processes if process.hung_ids and not signals.received]
    lines = [*map(_failure, failed[:_FAILURES_SHOWN])]
    if failed[_FAILURES_SHOWN:]:
        lines.append(f"and {len(failed) - _FAILURES_SHOWN} more; their output is in {LOGS}/")
    return "\n  ".join(lines)
