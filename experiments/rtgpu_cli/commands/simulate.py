# SPDX-License-Identifier: MIT
"""`rtgpu simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgpu_cli.commands import Duration
from rtgpu_cli.options import time_ns


def command(
    taskset: Annotated[Path, Argument(metavar="SET.toml", help="The task set.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The results folder.")],
    duration: Duration = "10s",
    warmup: Annotated[
        str, Option(metavar="TIME", help="Leave jobs released before this out of the statistics.")
    ] = "0s",
    seed: Annotated[
        int,
        Option(metavar="N", min=0, max=2**64 - 1, help="Decides variation and sporadic releases."),
    ] = 0,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change TABLE.KEY or task.NAME.KEY. Repeatable."),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="TEXT", help="The run's name in reports. Default: DIR's name.")
    ] = None,
    threads: Annotated[
        bool, Option("--threads", help="As in one process: no kernel pays for a process switch.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace earlier results in DIR.")] = False,
) -> None:
    """Simulate a task set, and write the same results as a run.

    Example: rtgpu simulate set.toml --set platform.gpus=8 --seed 1 -o results/eight
    """
    from rtgpu_analysis.taskset import read_taskset
    from rtgpu_cli.run.options import RunOptions

    options = RunOptions(
        source=str(taskset),
        folder=output,
        duration_ns=time_ns("--duration", duration),
        warmup_ns=time_ns("--warmup", warmup, may_be_zero=True),
        label=label,
        threads=threads,
        force=force,
    )
    read = read_taskset(taskset, overrides or ())
    # Only now, so that bad input does not wait for NumPy.
    from rtgpu_cli.simulate import simulate_and_show

    simulate_and_show(read, options, seed)
