# SPDX-License-Identifier: MIT
"""Output for people. Users' text is shown as it is, and never acts on the terminal."""

import contextlib
import json
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

_UNWRAPPED_WIDTH = 400


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """For a name, which must not pass for a further row or message."""
    return printable(text).replace("\n", r"\n").replace("\t", r"\t")


def _write(line: str, stream: TextIO) -> None:
    # A terminal that has hung up must not cost a run its results.
    with contextlib.suppress(OSError):
        encoded = printable(line).encode(stream.encoding, "backslashreplace")
        print(encoded.decode(stream.encoding), file=stream, flush=True)


def say(line: str) -> None:
    _write(line, sys.stdout)


def warn(line: str) -> None:
    _write(f"rtgpu: {line}", sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False)


def console(stream: TextIO | None = None) -> "Console":
    from rich.console import Console

    stream = stream or sys.stdout
    if reconfigure := getattr(stream, "reconfigure", None):
        reconfigure(errors="replace")
    width = None if stream.isatty() else _UNWRAPPED_WIDTH
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def show(table: "Table") -> None:
    output = console()
    with output.capture() as captured:
        output.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def plain_table() -> "Table":
    from rich import box
    from rich.table import Table

    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
