# SPDX-License-Identifier: MIT
"""`rtgpu run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgpu_cli.commands import Device, Duration
from rtgpu_cli.options import BackendName, DeviceName, time_ns


def command(
    taskset: Annotated[Path, Argument(metavar="SET.toml", help="The task set.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The results folder.")],
    duration: Duration = "10s",
    warmup: Annotated[
        str, Option(metavar="TIME", help="Leave jobs released before this out of the statistics.")
    ] = "0s",
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change TABLE.KEY or task.NAME.KEY. Repeatable."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="TEXT", help="The run's name in reports. Default: DIR's name.")
    ] = None,
    backend: Annotated[
        BackendName, Option(case_sensitive=False, help="What schedules the CPUs.")
    ] = BackendName.AUTO,
    device: Device = DeviceName.AUTO,
    threads: Annotated[bool, Option("--threads", help="Run all tasks in one process.")] = False,
    strict: Annotated[
        bool, Option("--strict", help="Refuse to run unless CPU priorities are enforced.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace earlier results in DIR.")] = False,
    ready_timeout: Annotated[
        str, Option(metavar="TIME", help="Give up if no further task gets ready for this long.")
    ] = "30s",
) -> None:
    """Run a task set, and write its results and report.

    Example: rtgpu run set.toml --set gpusync.chunk=off -o results/unchunked
    """
    from rtgpu_analysis.taskset import read_taskset
    from rtgpu_cli.run.options import RunOptions

    options = RunOptions(
        source=str(taskset),
        folder=output,
        duration_ns=time_ns("--duration", duration),
        warmup_ns=time_ns("--warmup", warmup, may_be_zero=True),
        ready_timeout_ns=time_ns("--ready-timeout", ready_timeout),
        label=label,
        backend=backend,
        device=device,
        threads=threads,
        strict=strict,
        force=force,
    )
    read = read_taskset(taskset, overrides or ())
    # Only now, so that bad input does not wait for NumPy.
    from rtgpu_cli.run.command import run_and_show

    run_and_show(read, options)
