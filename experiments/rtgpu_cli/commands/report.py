# SPDX-License-Identifier: MIT
"""`rtgpu report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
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
    """Redraw a run's report, or compare several runs.

    Example: rtgpu report results/driver results/gpusync -o comparison.html
    """
    from rtgpu_cli.report import report

    report(folders, output)
