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
    no_table: Annotated[
        bool, Option("--no-table", help="Leave the stored transfer table as it is.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Measure this host's [costs], and store its transfer table.

    Example: rtgpu calibrate --statistic max >> set.toml
    """
    from rtgpu_cli.calibrate import calibrate
    from rtgpu_cli.transfers import table

    with table.ignored():  # no cost depends on it, and it may be damaged
        calibrate(device, statistic, output, as_json=as_json)
    if not no_table:
        table.measure_and_store(device)
