# SPDX-License-Identifier: MIT
"""The command line."""

import gc
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer

_COMMANDS = [
    "init",
    "run",
    "exec",
    "profile",
    "top",
    "simulate",
    "analyze",
    "report",
    "sweep",
    "import",
    "paper",
    "experiment",
    "calibrate",
    "doctor",
    "bench",
]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"rtgpu {metadata.version('rtgpu')}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    # What has been loaded so far stays. Collections in it would take a fifth of a short command.
    gc.freeze()
    gc.enable()


def make_app(wanted: str = "") -> typer.Typer:
    """With only that command, if it is one: to load them all takes a tenth of a short run."""
    app = typer.Typer(
        callback=_options,
        help="Real-time GPU sharing for Linux.\n\n"
        "Example: rtgpu init && rtgpu run set.toml -o results",
        epilog="Exit status: 0 done, 1 not shown schedulable, 2 bad input, 3 the run failed.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        # Whatever follows a program's name is the program's, even an option such as --gpu.
        settings = {"allow_interspersed_args": name not in ("exec", "profile")}
        module = import_module(f"rtgpu_cli.commands.{name}{'_' * iskeyword(name)}")
        app.command(name, context_settings=settings)(module.command)
    return app
