# SPDX-License-Identifier: MIT
"""`rtgpu paper`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Option

from rtgpu_analysis.errors import InputError
from rtgpu_cli.commands import Device
from rtgpu_cli.options import DeviceName, time_ns


def _refuse(given: Mapping[str, object], why: str) -> None:
    for option, value in given.items():
        if value:
            raise InputError(f"{option} {why}")


def command(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the figures.")],
    trackers: Annotated[
        bool, Option("--trackers", help="Run real KLT trackers on four partitions of one GPU.")
    ] = False,
    device: Device = DeviceName.AUTO,
    duration: Annotated[
        str | None,
        Option(metavar="TIME", help="Measured per scenario. Default: 5min, or 3s for trackers."),
    ] = None,
    scale: Annotated[
        float | None,
        Option(metavar="X", help="The load. Default: where the driver responds as in the paper."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Only such scenarios, as 'AE*,2MB'. Repeatable."),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**64 - 1, help="Decides simulated jobs' variation.")
    ] = 0,
    cpu_in_token: Annotated[
        bool, Option("--cpu-in-token", help="Simulated jobs hold the token during their CPU time.")
    ] = False,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change TABLE.KEY or task.NAME.KEY. Repeatable."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace earlier results in DIR.")] = False,
    redraw: Annotated[
        bool, Option("--redraw", help="Run nothing, and draw the results in DIR again.")
    ] = False,
) -> None:
    """Repeat the GPUSync paper's evaluation: its figures 6 to 8.

    Example: rtgpu paper -o results/paper
    """
    from rtgpu_cli.paper.anchor import LEAST_SCALE, MOST_SCALE
    from rtgpu_cli.paper.scenarios import select

    if scale is not None and not LEAST_SCALE <= scale <= MOST_SCALE:
        raise InputError(f"--scale {scale:g}: give a number from {LEAST_SCALE:g} to {MOST_SCALE:g}")
    for_simulation = {"--seed": seed, "--cpu-in-token": cpu_in_token}
    if trackers:
        _refuse(for_simulation, "has no effect on real trackers; leave it out")
    else:
        _refuse({"--device": device is not DeviceName.AUTO}, "is for real runs; add --trackers")

    if redraw:
        given = {"--trackers": trackers, "--duration": duration, "--scale": scale}
        _refuse(
            {**given, **for_simulation, "--only": only, "--set": overrides},
            "has no effect with --redraw, which runs nothing; leave out one of them",
        )
    else:
        duration_ns = time_ns("--duration", duration or ("3s" if trackers else "5min"))
        scenarios = select(only or ())
        # Each only now, so that bad input does not wait for it.
        from rtgpu_cli.paper import testbeds

        testbed = (
            testbeds.trackers(overrides or (), device)
            if trackers
            else testbeds.simulated(overrides or (), seed, cpu_in_token=cpu_in_token)
        )
        from rtgpu_cli.paper.command import evaluate
        from rtgpu_cli.paper.measure import Window

        evaluate(
            testbed,
            scenarios,
            output,
            window=Window(duration_ns),
            scale=scale,
            seed=None if trackers else seed,
            force=force,
        )
    from rtgpu_cli.paper.command import draw_and_show

    draw_and_show(output)
