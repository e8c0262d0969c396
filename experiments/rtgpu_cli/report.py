# SPDX-License-Identifier: MIT
"""`rtgpu report`."""

from collections.abc import Sequence
from pathlib import Path

from rtgpu_analysis.atomic import write_output
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.results import REPORT_FILE, write_comparison, write_results
from rtgpu_analysis.results.files import OVERHEADS_FILE, check_page_replaceable
from rtgpu_cli.run.folder import COMPARISON_FILE, unpublished
from rtgpu_cli.tables import show_comparison, show_run
from rtgpu_cli.terminal import say, warn

_SLOWEST_MHZ, _FASTEST_MHZ = 10, 20_000  # beyond these, it was given in GHz or kHz


def _check_output(output: Path) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"-o {output}: name a file in a folder that exists, such as report.html")
    if output.is_file() and output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"-o {output}: it exists, and is not a report; name an .html file")


def report(folders: Sequence[Path], output: Path | None, cpu_mhz: float | None = None) -> None:
    if cpu_mhz is not None and not _SLOWEST_MHZ <= cpu_mhz <= _FASTEST_MHZ:
        raise InputError(
            f"--cpu-mhz {cpu_mhz:g}: give the cycle counter's rate in MHz, such as 2400"
        )
    if output is not None:
        _check_output(output)

    for later in filter(None, map(unpublished, folders)):
        warn(f"a later run with --force has not finished; what it recorded is in {later}")
    if len(folders) > 1:
        if output is None:
            output = folders[0] / COMPARISON_FILE
            check_page_replaceable(output)
        show_comparison(write_comparison(folders, output))
    else:
        drawn = folders[0] / REPORT_FILE
        summary = write_results(folders[0], cpu_mhz=cpu_mhz)
        show_run(summary)
        if not summary.tasks:
            say(f"Overheads: {folders[0] / OVERHEADS_FILE}")
        output = output or drawn
        if output.resolve() != drawn.resolve():
            write_output(output, drawn.read_bytes())
    say(f"Report: {output}")
