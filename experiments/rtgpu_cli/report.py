# SPDX-License-Identifier: MIT
"""`rtgpu report`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import REPORT_FILE, TRACE_FILE, write_comparison, write_results
from rtgpu_cli.run.folder import COMPARISON_FILE
from rtgpu_cli.tables import show_comparison, show_run
from rtgpu_cli.terminal import say


def _check_output(output: Path) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"-o {output}: name a file in a folder that exists, such as report.html")
    if output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o {output}: it exists, and is not a report; name an .html file")


def report(folders: Sequence[Path], output: Path | None) -> None:
    for folder in folders:
        if not (folder / TRACE_FILE).is_file():
            raise InputError(
                f"{folder}: there is no {TRACE_FILE} here; name a folder that `rtgpu run -o` wrote"
            )
    if output is not None:
        _check_output(output)

    if len(folders) > 1:
        output = output or folders[0] / COMPARISON_FILE
        show_comparison(write_comparison(folders, output))
    else:
        drawn = folders[0] / REPORT_FILE
        show_run(write_results(folders[0]))
        output = output or drawn
        if output.resolve() != drawn.resolve():
            shutil.copyfile(drawn, output)
    say(f"Report: {output}")
