# SPDX-License-Identifier: MIT
"""`rtgpu init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    file: Annotated[Path, Argument(metavar="SET.toml", help="The file to write.")] = Path(
        "set.toml"
    ),
    force: Annotated[bool, Option("--force", help="Replace SET.toml if it exists.")] = False,
) -> None:
    """Write a commented task set to begin with.

    Example: rtgpu init robot.toml
    """
    from rtgpu_cli.init import init

    init(file, force=force)
