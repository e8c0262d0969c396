# SPDX-License-Identifier: MIT
"""`rtgpu report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    folders: Annotated[
        list[Path],
        Argument(metavar="DIR", help="Results folders, or folders of LITMUS^RT traces."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Default: report.html, or comparison.html, in the first DIR.",
        ),
    ] = None,
    cpu_mhz: Annotated[
        float | None,
        Option(metavar="MHZ", help="The rate of the cycles in LITMUS^RT overhead traces."),
    ] = None,
) -> None:
    """Redraw a report, compare runs, or read LITMUS^RT traces.

    Example: rtgpu report results/driver results/gpusync -o comparison.html
    """
    from rtgpu_cli.report import report

    report(folders, output, cpu_mhz)
