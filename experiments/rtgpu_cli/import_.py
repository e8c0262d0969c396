# SPDX-License-Identifier: MIT
"""Writes an imported task set, and tells what the import left out or assumed."""

import os
import shlex
from pathlib import Path

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.errors import InputError
from rtgpu_analysis.importers import Imported, ImportOptions, import_file
from rtgpu_cli.terminal import counted, say


def import_and_show(file: Path, output: Path, options: ImportOptions, *, force: bool) -> None:
    imported = import_file(file, options)
    _check_output(file, output, force=force)
    with replacing(output.resolve() if output.is_symlink() else output) as written:
        written.write(imported.text.encode())
    _show(imported, output)


def _check_output(file: Path, output: Path, *, force: bool) -> None:
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no folder {output.parent}; make it, or change -o")
    if not output.exists():
        return
    if not output.is_file():
        raise InputError(f"{output}: this is not a plain file; give -o a name such as set.toml")
    if output.samefile(file):
        raise InputError(f"{output}: this is the file to import; give -o another name")
    if not force:
        raise InputError(f"{output}: it exists; give -o another name, or replace it with --force")


def _show(imported: Imported, output: Path) -> None:
    platform = imported.taskset.platform
    cpus = platform.cpu_count or 0
    tasks = counted(len(imported.taskset.tasks), "task")
    say(f"{output}: {tasks} on {counted(cpus, 'CPU')}, from {imported.format}")
    for title, notes in (("Not carried over", imported.dropped), ("Assumed", imported.assumed)):
        if notes:
            say(f"\n{title}:\n" + "\n".join(f"  - {note}" for note in notes))
    say(f"\nNext: rtgpu analyze {shlex.quote(str(output))}")
    if cpus > (here := len(os.sched_getaffinity(0))):
        say(f"This host has {counted(here, 'CPU')}: it can simulate the set, but not run it.")
