# SPDX-License-Identifier: MIT
"""`rtgpu bench`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgpu_cli.commands import Json
from rtgpu_cli.completion import benches


def command(
    name: Annotated[
        str | None,
        Argument(
            metavar="NAME", autocompletion=benches, help="Leave it out to list the benchmarks."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Also write the JSON to a file."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a benchmark beside its baselines and targets.

    Example: rtgpu bench locks
    """
    from rtgpu_cli.benches.command import bench

    bench(name, output, as_json=as_json)
