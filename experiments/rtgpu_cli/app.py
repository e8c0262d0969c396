# SPDX-License-Identifier: MIT
"""The command line. Each command imports its work when it is called, to keep --help quick."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rtgpu_cli.options import BackendName, DeviceName, Statistic, time_ns

app = typer.Typer(
    help="Real-time GPU sharing for Linux.",
    epilog="Exit status: 0 done, 2 bad input, 3 the run failed.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Device = Annotated[
    DeviceName,
    Option(case_sensitive=False, help="auto is $LGPU_DEVICE, or else cuda where there is a card."),
]
Duration = Annotated[str, Option(metavar="TIME", help="How long jobs are released for.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


@app.command(epilog="Example: rtgpu run set.toml --set gpusync.chunk=off -o results/unchunked")
def run(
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
    """Run a task set, and write its results and report."""
    from rtgpu_analysis.taskset import read_taskset
    from rtgpu_cli.run.command import run_and_show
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
    run_and_show(read_taskset(taskset, overrides or ()), options)


@app.command(epilog="Example: rtgpu report results/driver results/gpusync -o comparison.html")
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results folders.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Default: report.html, or comparison.html, in the first DIR.",
        ),
    ] = None,
) -> None:
    """Redraw a run's report, or compare several runs."""
    from rtgpu_cli.report import report

    report(folders, output)


@app.command(epilog="Example: rtgpu calibrate --statistic max >> set.toml")
def calibrate(
    device: Device = DeviceName.AUTO,
    statistic: Annotated[
        Statistic, Option(case_sensitive=False, help="Which figure of each overhead to give.")
    ] = Statistic.P99,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Also write it to a file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure this host's [costs] table."""
    from rtgpu_cli.calibrate import calibrate

    calibrate(device, statistic, output, as_json=as_json)


@app.command(epilog="Example: rtgpu doctor --json")
def doctor(as_json: Json = False) -> None:
    """Say what this host offers, and how to get what it lacks."""
    from rtgpu_cli.doctor import doctor

    doctor(as_json=as_json)


@app.command(epilog="Example: rtgpu bench locks")
def bench(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Leave it out to list the benchmarks.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a benchmark beside its baselines and targets."""
    from rtgpu_cli.benches.command import bench

    bench(name, as_json=as_json)
