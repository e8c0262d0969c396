# SPDX-License-Identifier: MIT
"""`rtgpu analyze`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from rtgpu_cli.commands import Json
from rtgpu_cli.options import Statistic, time_ns

_NOT_SCHEDULABLE = 1


class BoundsName(StrEnum):
    SAFE = "safe"
    PAPER = "paper"
    FINE = "fine"


def command(
    taskset: Annotated[Path, Argument(metavar="SET.toml", help="The task set.")],
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change TABLE.KEY or task.NAME.KEY. Repeatable."),
    ] = None,
    bounds: Annotated[
        BoundsName,
        Option(
            case_sensitive=False,
            help="safe: the paper's blocking bounds, corrected. paper: as printed, and unsafe. "
            "fine: safe and smaller, from each task's own request lengths and period.",
        ),
    ] = BoundsName.SAFE,
    threads: Annotated[
        bool, Option("--threads", help="As in one process: no kernel pays for a process switch.")
    ] = False,
    overheads: Annotated[
        Path | None,
        Option(metavar="DIR", help="Take the overheads that a run measured from its results."),
    ] = None,
    statistic: Annotated[
        Statistic | None,
        Option(case_sensitive=False, help="Which figure of each of those. Default: p99."),
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="Search for the best settings and placement, and write them.")
    ] = False,
    time_limit: Annotated[
        str | None,
        Option(metavar="TIME", help="After this, --tune keeps the best so far. Default: 60s."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="For --tune. Default: ./SET.tuned.toml."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace FILE if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Bound each task's blocking, tardiness and response time.

    Exits with 1 if the set cannot be shown schedulable.

    Example: rtgpu analyze set.toml --bounds fine --tune -o tuned.toml
    """
    from rtgpu_analysis.taskset import read_taskset

    time_limit_ns = None if time_limit is None else time_ns("--time-limit", time_limit)
    read = read_taskset(taskset, overrides or ())
    # Only now, so that bad input does not wait for them.
    from rtgpu_analysis.bounds import Bounds
    from rtgpu_cli.analyze.command import AnalyzeOptions, analyze_and_show

    options = AnalyzeOptions(
        source=taskset,
        bounds=Bounds(bounds),
        threads=threads,
        overheads=overheads,
        statistic=statistic,
        tune=tune,
        time_limit_ns=time_limit_ns,
        output=output,
        force=force,
        as_json=as_json,
    )
    if not analyze_and_show(read, options).schedulable:
        raise Exit(_NOT_SCHEDULABLE)
