# SPDX-License-Identifier: MIT
"""`rtgpu experiment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgpu_analysis.errors import InputError
from rtgpu_cli.commands import Device
from rtgpu_cli.options import DeviceName, ExperimentName, Load, time_ns

_LEAST_BYTES, _MOST_BYTES = 2**10, 64 * 2**20


def _point_ns(text: str) -> int:
    value_ns = time_ns("--time", text)
    if value_ns > 10**9:
        raise InputError(f"--time {text}: that is for each of many points; give 1s or less")
    return value_ns


def _largest_bytes(text: str) -> int:
    from rtgpu_analysis.units import parse_size

    try:
        size_bytes = parse_size(text)
    except InputError as error:
        raise InputError(f"--largest: {error}") from None
    if not _LEAST_BYTES <= size_bytes <= _MOST_BYTES:
        raise InputError(f"--largest {text}: give a size from 1KiB to 64MiB")
    return size_bytes


def command(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For plots and data.")],
    names: Annotated[
        list[ExperimentName] | None,
        Argument(
            metavar="NAME",
            case_sensitive=False,
            help=f"{', '.join(ExperimentName)}. Default: all.",
        ),
    ] = None,
    device: Device = DeviceName.AUTO,
    time: Annotated[
        str | None,
        Option("--time", metavar="TIME", help="Measured per point. Default: 9ms to 27ms."),
    ] = None,
    largest: Annotated[
        str | None, Option(metavar="SIZE", help="Leave out larger copies. Default: 64MiB.")
    ] = None,
    loads: Annotated[
        list[Load] | None,
        Option("--load", case_sensitive=False, help="Only this load, beside none. Repeatable."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace earlier results in DIR.")] = False,
    redraw: Annotated[
        bool, Option("--redraw", help="Run nothing, and draw the CSV files in DIR again.")
    ] = False,
) -> None:
    """Compare the transfer methods and I/O schemes, in plots.

    Example: rtgpu experiment methods -o results/transfers
    """
    point_ns = None if time is None else _point_ns(time)
    largest_bytes = _MOST_BYTES if largest is None else _largest_bytes(largest)
    # Only now, so that bad input does not wait for them.
    from rtgpu_cli.transfers import command as experiments
    from rtgpu_cli.transfers.measure import Settings

    chosen = [*dict.fromkeys(names or ExperimentName)]
    if redraw:
        if time or largest or loads or device is not DeviceName.AUTO:
            raise InputError(
                "--redraw runs nothing; leave out --device, --time, --largest and --load"
            )
        stored = [name for name in chosen if names or (output / f"{name}.csv").exists()]
        experiments.redraw(stored or chosen, output)
        return
    if loads and ExperimentName.LOAD not in chosen:
        raise InputError("--load is for the experiment 'load'; name that too, or leave it out")
    settings = Settings(
        device=device,
        point_ns=point_ns,
        largest_bytes=largest_bytes,
        loads=[*dict.fromkeys([Load.NONE, *(loads or Load)])],
    )
    experiments.run(chosen, output, settings, force=force)
