# SPDX-License-Identifier: MIT
"""The command line."""

from importlib import import_module

import typer

app = typer.Typer(
    help="Real-time GPU sharing for Linux.\n\nExample: rtgpu init && rtgpu run set.toml -o results",
    epilog="Exit status: 0 done, 1 not shown schedulable, 2 bad input, 3 the run failed.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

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
    app.command(name.rstrip("_"))(import_module(f"rtgpu_cli.commands.{name}").command)
