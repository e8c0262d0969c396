# SPDX-License-Identifier: MIT
"""Writes a first task set, sized for this host."""

import os
import shlex
from importlib import resources
from pathlib import Path

from rtgpu_analysis.atomic import replacing
from rtgpu_analysis.errors import InputError
from rtgpu_cli.terminal import say

_MOST_CPUS = 4  # one for each task


def init(file: Path, *, force: bool) -> None:
    if not file.parent.is_dir():
        raise InputError(f"{file}: there is no folder {file.parent}; make it first")
    if file.exists() and not file.is_file():
        raise InputError(f"{file}: this is not a plain file; give a name such as set.toml")
    if os.path.lexists(file) and not force:
        raise InputError(f"{file}: it exists; give another name, or replace it with --force")
    cpus = min(len(os.sched_getaffinity(0)), _MOST_CPUS)
    text = resources.files("rtgpu_cli").joinpath("init.toml").read_text(encoding="utf-8")
    with replacing(file.resolve()) as written:
        written.write(text.replace("cpus = 1", f"cpus = {cpus}", 1).encode())

    name = shlex.quote(f"./{file}" if str(file).startswith("-") else str(file))
    say(f"Wrote {file}. Next:")
    say(f"  rtgpu analyze {name}")
    say(f"  rtgpu simulate {name} -o results/simulated")
    say(f"  rtgpu run {name} -o results/run    # and `rtgpu top` in another terminal")
