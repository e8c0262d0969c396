# SPDX-License-Identifier: MIT
"""A module per command, each with a function `command`, and the options that several take.

A command imports its work when it is called, to keep --help quick.
"""

from typing import Annotated

from typer import Argument, Option

from rtgpu_cli.options import DeviceName

Device = Annotated[
    DeviceName,
    Option(case_sensitive=False, help="auto is $LGPU_DEVICE, or else cuda where there is a card."),
]
Duration = Annotated[str, Option(metavar="TIME", help="How long jobs are released for.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Program = Annotated[
    list[str], Argument(metavar="PROGRAM", help="After --: the program and its arguments.")
]
TaskName = Annotated[
    str | None, Option("--name", metavar="TEXT", help="The task's name. Default: the program's.")
]
