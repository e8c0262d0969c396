# SPDX-License-Identifier: MIT
"""`rtgpu import`."""

import gc
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class TimeUnit(StrEnum):
    NS = "ns"
    US = "us"
    MS = "ms"
    S = "s"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


def command(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="rt-app JSON, SchedCAT XML, rtspin lines or CSV."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="SET.toml", help="The task set to write.")
    ],
    cpus: Annotated[
        int | None,
        Option(metavar="N", help="Default: as the file pins its tasks, else the fewest that fit."),
    ] = None,
    time_unit: Annotated[
        TimeUnit | None,
        Option(case_sensitive=False, help="Of times without one, in CSV and SchedCAT XML."),
    ] = None,
    decimal: Annotated[
        DecimalMark | None,
        Option(case_sensitive=False, help="The decimal mark, where a CSV file leaves it open."),
    ] = None,
    pick: Annotated[
        int | None,
        Option(metavar="N", help="Which of a SchedCAT file's sets to take. Default: 1, the first."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace SET.toml if it exists.")] = False,
) -> None:
    """Turn another tool's file into a task set.

    It lists what was not carried over.

    Example: rtgpu import tasks.csv -o set.toml
    """
    gc.disable()  # the process is brief, and collections would take half the time of a large file
    from rtgpu_analysis.importers import ImportOptions
    from rtgpu_cli.import_ import import_and_show

    options = ImportOptions(
        cpus=cpus,
        time_unit=time_unit,
        decimal=None if decimal is None else "," if decimal is DecimalMark.COMMA else ".",
        pick=pick,
    )
    try:
        import_and_show(file, output, options, force=force)
    finally:
        gc.freeze()  # or Python would collect at its exit
