# SPDX-License-Identifier: MIT
"""The command line."""

import gc
from importlib import import_module
from typing import Annotated

import typer

app = typer.Typer(
    help="Real-time GPU sharing for Linux.\n\nExample: rtgpu init && rtgpu run set.toml -o results",
    epilog="Exit status: 0 done, 1 not shown schedulable, 2 bad input, 3 the run failed.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"rtgpu {metadata.version('rtgpu')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    # What has been loaded so far stays. Collections in it would take a fifth of a short command.
    gc.freeze()
    gc.enable()


for name in [
    "init",
    "run",
    "exec",
    "profile",
    "top",
    "simulate",
    "analyze",
    "report",
    "sweep",
    "import_",
    "paper",
    "experiment",
    "calibrate",
    "doctor",
    "bench",
]:
    # Whatever follows a program's name is the program's, even an option such as --gpu.
    settings = {"allow_interspersed_args": name not in ("exec", "profile")}
    command = import_module(f"rtgpu_cli.commands.{name}").command
    app.command(name.rstrip("_"), context_settings=settings)(command)
