# SPDX-License-Identifier: MIT
"""`rtgpu calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rtgpu_cli.commands import Device, Json
from rtgpu_cli.options import CostStatistic, DeviceName


def command(
    device: Device = DeviceName.AUTO,
    statistic: Annotated[
        CostStatistic,
        Option(case_sensitive=False, help="Which figure of each overhead: mean to simulate."),
    ] = CostStatistic.P99,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Also write it to a file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure this host's [costs] table.

    Example: rtgpu calibrate --statistic max >> set.toml
    """
    from rtgpu_cli.calibrate import calibrate

    calibrate(device, statistic, output, as_json=as_json)
