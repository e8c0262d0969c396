# SPDX-License-Identifier: MIT
"""`rtgpu exec`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from rtgpu_analysis.errors import InputError
from rtgpu_cli.commands import Program, TaskName
from rtgpu_cli.completion import domains
from rtgpu_cli.options import time_ns

_LONGEST_NS = 3600 * 10**9


class JobRule(StrEnum):
    AUTO = "auto"
    SYNC = "sync"
    MARKER = "marker"


def _time(option: str, text: str | None, *, may_be_zero: bool = False) -> int | None:
    value = None if text is None else time_ns(option, text, may_be_zero=may_be_zero)
    if value and value > _LONGEST_NS:
        raise InputError(f"{option} {text}: it is longer than an hour; check the unit")
    return value


def command(
    program: Program,
    domain: Annotated[
        str | None,
        Option(
            metavar="NAME",
            autocompletion=domains,
            help="Made if need be. Default: $LGPU_DOMAIN, or your own.",
        ),
    ] = None,
    period: Annotated[
        str | None, Option(metavar="TIME", help="Make it a real-time task with this period.")
    ] = None,
    deadline: Annotated[str | None, Option(metavar="TIME", help="Default: the period.")] = None,
    best_effort: Annotated[
        bool, Option("--best-effort", help="Below all real-time tasks. The default.")
    ] = False,
    nice: Annotated[
        int | None, Option(metavar="N", min=-20, max=19, help="Its share among best-effort tasks.")
    ] = None,
    name: TaskName = None,
    gpu: Annotated[int, Option(metavar="N", min=0, max=63, help="The domain's GPU to use.")] = 0,
    jobs: Annotated[
        JobRule | None,
        Option(
            case_sensitive=False,
            help="What ends a job: the next period (auto), each wait for kernels, or the marker.",
        ),
    ] = None,
    burst: Annotated[
        str | None,
        Option(metavar="TIME", help="GPU time queued if a real-time task may ask. Default: 500us."),
    ] = None,
    ahead: Annotated[
        str | None, Option(metavar="TIME", help="GPU time queued otherwise. Default: 4ms.")
    ] = None,
    guard: Annotated[
        str | None,
        Option(metavar="TIME", help="Be off the GPU this long before a release. Default: 100us."),
    ] = None,
    grace: Annotated[
        str | None,
        Option(metavar="TIME", help="Stay off it this long for a late job. Default: 1ms."),
    ] = None,
    hold_limit: Annotated[
        str | None,
        Option(metavar="TIME", help="Give up a lock whose work stands still. Default: 250ms."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Append the counts, as a line of JSON.")
    ] = None,
    quiet: Annotated[
        bool, Option("--quiet", "-q", help="Report only what was not arbitrated.")
    ] = False,
) -> None:
    """Run an unmodified CUDA program as a task.

    The exit status is the program's.

    Example: rtgpu exec --period 33ms --deadline 20ms -- python detect.py --camera 0
    """
    from rtgpu_cli.shim import launch
    from rtgpu_cli.shim.environment import shim_variables

    if period is not None and (best_effort or nice is not None):
        option = "--best-effort" if best_effort else "--nice"
        raise InputError(f"{option} is for a task without --period; leave out one of them")
    if deadline is not None and period is None:
        raise InputError("--deadline is for a real-time task; add --period")
    environment = dict(os.environ)
    if domain is not None:
        launch.check_domain(domain)
        environment["LGPU_DOMAIN"] = domain
    environment |= shim_variables(
        environment,
        gpu=gpu,
        name=launch.task_name(program, name),
        period_ns=_time("--period", period) or 0,
        deadline_ns=_time("--deadline", deadline) or 0,
        nice=nice or 0,
        jobs=jobs,
        burst_ns=_time("--burst", burst),
        ahead_ns=_time("--ahead", ahead),
        guard_ns=_time("--guard", guard, may_be_zero=True),
        grace_ns=_time("--grace", grace, may_be_zero=True),
        hold_limit_ns=_time("--hold-limit", hold_limit),
        report=report and launch.check_appendable("--report", report),
        quiet=1 if quiet else None,
    )
    launch.become(program, environment)
